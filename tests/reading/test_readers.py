"""Files as people save them give the model of a clean file, or a message that names the cause."""

import bz2
import csv
import gzip
import io
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from support import fit, frame, make_data, predictions, refusal, result, run, train, write

from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.data.batch import NumberStyle, Selection
from mlsgd_cli.io.chunks import Chunk, RecordSplitter
from mlsgd_cli.io.formats import libsvm
from mlsgd_cli.io.sources import Source

TABLE = frame(*make_data(rows=60, columns=3)).round(2)
CSV = TABLE.to_csv(index=False)
LIBSVM = "".join(f"{y} 1:{a} 2:{b} 3:{c}\n" for a, b, c, y in TABLE.itertuples(index=False))


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size=25)
    return file.getvalue()


def with_line(text, number, line):
    lines = text.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:], ""])


PARQUET = parquet(pa.Table.from_pandas(TABLE))
DECIMALS = TABLE.assign(x0=[Decimal(str(value)) for value in TABLE.x0], label=TABLE.label.astype(bool))
LISTS = pa.table({"label": TABLE.label, "features": TABLE.drop(columns="label").to_numpy().tolist()})
FORMS = {
    "semicolons and decimal commas.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas.csv": TABLE.to_csv(index=False, decimal=","),
    "tabs.csv": CSV.replace(",", "\t"),
    "padded pipes.txt": CSV.replace(",", " | ").replace("label", "LABEL"),
    "aligned.txt": TABLE.to_string(index=False),
    "spreadsheet.csv": "\ufeff" + TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "carriage returns.csv": CSV.replace("\n", "\r"),
    "titles and blank rows.csv": "Export, week 12\n\n" + CSV.replace("\n", "\n,,,\n\n", 9).rstrip(),
    "pandas index.csv": TABLE.to_csv(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.csv.bz2": bz2.compress(CSV.encode()),
    "packed.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "no suffix": LIBSVM,
    "zero based.libsvm": LIBSVM.replace(" 1:", " 0:").replace(" 2:", " 1:").replace(" 3:", " 2:"),
    "untidy.libsvm": "# made 1:2\n\n" + LIBSVM.replace(" 1:", "\tqid:4  1:").replace("\n", " # note\r\n"),
    "unsorted.libsvm": "".join(f"{2 * y - 1:+} 3:{c} 1:{a} 2:{b}\n" for a, b, c, y in TABLE.itertuples(index=False)),
    "plain.parquet": PARQUET,
    "decimals.parquet": parquet(pa.Table.from_pandas(DECIMALS)),
    "lists.parquet": parquet(LISTS),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return fit(write(folder / "clean.csv", CSV), model=folder / "model")


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_model(name, clean):
    assert_allclose(fit(write(name, FORMS[name])), clean, rtol=1e-8)


@pytest.mark.parametrize("content", [CSV.encode(), gzip.compress(LIBSVM.encode()), PARQUET], ids=["csv", "gz", "pq"])
def test_standard_input(content, clean):
    assert_allclose(fit("-", stdin=content), clean, rtol=1e-8)


def test_flags_for_what_cannot_be_detected(clean):
    bare = write("bare.csv", TABLE.to_csv(index=False, header=False))
    assert_allclose(fit(bare, "--no-header", "--label-col", "_c3"), clean)
    wide = write("wide.csv", CSV.encode("utf-16"))
    assert "--encoding" in refusal("train", wide, "-o", "other")
    assert_allclose(fit(wide, "--encoding", "utf-16"), clean)


def test_part_files_may_differ_in_column_order(clean):
    write("parts/part-0.csv", TABLE[:30].to_csv(index=False))
    write("parts/part-1.csv", TABLE[30:].iloc[:, ::-1].to_csv(index=False))
    write("parts/_SUCCESS", "")
    write("parts/.part-0.csv.crc", b"\x00\xff")
    assert_allclose(fit("parts"), clean, rtol=1e-8)
    assert_allclose(fit("parts/part-*.csv"), clean, rtol=1e-8)


def test_a_first_fraction_and_gap_may_come_after_a_million_integers():
    data = write("late.csv", "x,label\n" + "1,2\n3,6\n" * 600_000 + "2.5,5\n,4\n")
    report = train(data, "--algorithm", "linear")
    assert report["rows"] == 1_200_002
    assert report["metrics"]["rmse"] < 1e-6


def test_quoted_line_breaks_survive_the_cuts_between_chunks():
    notes = [f'line one\n"two", {number}\n1,2,3' for number in range(200_000)]
    pd.DataFrame({"note": notes, "x": np.arange(200_000) % 7, "label": np.arange(200_000) % 2}).to_csv(
        "notes.csv", index=False
    )
    assert train("notes.csv", "--id-cols", "note")["rows"] == 200_000
    assert predictions("notes.csv")["note"].tolist() == notes


FAULTS = {
    "empty.csv": ("", "no rows"),
    "header.csv": ("x,label\n", "no rows"),
    "short.csv": (with_line(CSV, 40, "1,2,0"), "line 40: 3 cells"),
    "word.csv": (with_line(CSV, 41, "1,oops,2,0"), "line 41, column 'x1': 'oops'"),
    "infinite.csv": (with_line(CSV, 42, "1,inf,2,0"), "line 42, column 'x1'"),
    "quote.csv": (with_line(CSV, 43, '1,"2,2,0'), "line 43"),
    "ambiguous.csv": ('x,label\n"1,234",0\n"2,500",1\n', "--decimal"),
    "fractions.csv": ("x,label\n1,0.5\n2,1.5\n3,2.25\n", "--algorithm linear"),
    "unlabelled.csv": (CSV.replace("label", "outcome"), "outcome"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-30], "cut.csv.gz"),
    "cut.parquet": (PARQUET[:-50], "damaged"),
    "corrupt.parquet": (PARQUET[:4] + bytes(200) + PARQUET[204:], "damaged"),
    "nan.libsvm": (with_line(LIBSVM, 7, "1 1:nan"), "line 7"),
    "twice.libsvm": (with_line(LIBSVM, 8, "1 2:1 2:3"), "line 8: index 2 occurs twice"),
    "cut.libsvm": (LIBSVM + "1 3:", "line 61"),
    "several.libsvm": (with_line(LIBSVM, 5, "1,3 2:0.5"), "line 5: '1,3' is several labels"),
    "multi-label": ("1,3 2:0.5\n0,2 1:1\n", "multi-label"),
    "hashed.libsvm": (with_line(LIBSVM, 9, "1 2147483648:1"), "past the limit"),
    "classes.csv": ("x,label\n" + "".join(f"{n},{n}\n" for n in range(101)), "--algorithm linear"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named_and_nothing_is_saved(name, tmp_path):
    content, mention = FAULTS[name]
    assert mention in refusal("train", write(name, content), "-o", "model")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_limits_are_refused_by_name():
    endless = write("endless.csv", CSV + "1" * (80 << 20))
    assert "line 62" in refusal("train", endless, "-o", "model")
    pairs = " ".join(f"{index}:1" for index in range(1, 20_001))
    wide = write("wide.libsvm", f"0 {pairs}\n1 1:2\n9999 2:1\n")
    assert "100,000,000" in refusal("train", wide, "-o", "model", "--family", "multinomial")


@pytest.mark.parametrize("start", [CSV, LIBSVM], ids=["csv", "libsvm"])
def test_a_line_just_past_the_limit_is_refused(start):
    data = write("long", start + "1" * ((64 << 20) + 1) + "\n" + start.splitlines()[-1])
    assert f"line {start.count(chr(10)) + 1}: the line is longer than 64 MB" in refusal("train", data, "-o", "model")


def test_int96_timestamps_reach_the_year_9999():
    times = pa.array([datetime(9999, 12, 31), datetime(2024, 1, 1)] * 30, pa.timestamp("us"))
    table = pa.Table.from_pandas(TABLE).append_column("until", times)
    pq.write_table(table, "data.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    train("data.parquet", "--categorical-cols", "until")
    assert predictions("data.parquet", "--keep-cols", "until").until[0].startswith("9999-12-31 00:00:00")
    assert "until=2024-01-01 00:00:00.000000000" in result("inspect", "model")["featureNames"]


def test_scoring_keeps_the_index_base_and_width_of_training():
    train(write("data.libsvm", LIBSVM))
    scored = run("predict", "model", "-", stdin=b"0 1:2\n0 1:2 9:5\n")
    assert len(set(scored.stdout.splitlines()[1:])) == 1
    assert "1 " in scored.stderr
    assert "--index-base" in refusal("predict", "model", "-", stdin=b"0 0:2\n")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.dictionaries(st.integers(0, 300), finite), min_size=1), st.sampled_from([" ", "\t", "  "]))
def test_the_libsvm_parser_equals_scikit_learn(rows, blank):
    text = "".join(blank.join(["1", *(f"{i}:{row[i]!r}" for i in sorted(row))]) + "\n" for row in rows).encode()
    table = libsvm.LibsvmTable(Source("-"), text)
    batch = table.parse(Selection(vectors={"features": 1}), Chunk(text, "text", int))
    expected = load_svmlight_file(io.BytesIO(text), zero_based=True)[0]
    assert (batch.vectors["features"].to_dense() == expected.toarray()).all()


@given(st.lists(st.lists(st.text('ab",\n ', max_size=6), min_size=2, max_size=2), min_size=1), st.data())
def test_a_cut_falls_where_the_csv_module_ends_a_record(rows, data):
    file, ends = io.StringIO(), [0]
    for row in rows:
        ends.append(ends[-1] + csv.writer(file, lineterminator="\n").writerow(row))
    offset = data.draw(st.integers(0, ends[-1] - 1))
    expected = next(end for start, end in pairwise(ends) if start <= offset < end)
    assert RecordSplitter(b",").end_after(file.getvalue().encode(), offset) == expected


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_numbers(pa.array([text]), NumberStyle()).values.tolist() == [cents / 100]
