"""The compiled readers give the bits and the errors that the Arrow readers give."""

import os
import random
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CHURN, SAMPLES, result, train, weights

from mlsgd_cli.core.errors import InputError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.data.batch import Selection
from mlsgd_cli.io.chunks import Chunk
from mlsgd_cli.io.opening import open_text
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.table import ReadContext
from mlsgd_cli.kernels import library, readers
from mlsgd_cli.settings.reading import ReadOptions

pytestmark = pytest.mark.skipif(library.load() is None, reason="the compiled readers were not built")


def spelled(seed):
    rng = random.Random(seed)
    whole, fraction = ("".join(rng.choices("0123456789", k=rng.choice([1, 2, 4, 8, 9, 16, 22]))) for _ in range(2))
    body = rng.choice([whole, f"{whole}.", f".{fraction}", f"{whole}.{fraction}", f"0.{fraction}", "0"])
    return rng.choice(["", "-", "+"]) + body + rng.choice(["", "", "", f"e{rng.randint(-30, 30)}", "E+250", "e-250"])


numbers = st.integers(0, 2**32).map(spelled)
gaps = st.sampled_from(["", "NA", "-", ".", "#DIV/0!", '"NA"'])
words = st.sampled_from(
    ["", "a", " a", "a ", "café", "12345678", "123456789", "12345678_", '"a"', '"a,b;"', '""', "a\\"]
)
ODD = [
    *(bytes([byte]) for byte in b'\0"\\,;:.\r\n\t -+eE#x9\xff'),
    b"",
    b"e999",
    b"e-320",
    b"inf",
    b"nan",
    b"\xef\xbb\xbf",
]
faults = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 3), st.sampled_from(ODD)), min_size=1, max_size=2)
line_ends = st.sampled_from(["\n", "\r\n", "\n\n"])
csv_rows = st.lists(st.tuples(numbers, words, numbers | gaps, words, words), min_size=1, max_size=6)
pairs = st.dictionaries(st.integers(0, 30) | st.integers(0, 2**31 - 1), numbers, max_size=4)
libsvm_rows = st.lists(st.tuples(numbers, pairs), min_size=1, max_size=5)
CSV_COLUMNS = Selection({"a": 0, "c": 2}, {"b": 1}, verbatim={"e": 4})
LIBSVM_COLUMNS = Selection({"label": 0}, vectors={"features": 1})


def opened(head, **options):
    return open_text(
        Source(os.devnull), head.encode(), ReadContext(ReadOptions(predicts=True, **options), (), Reporter())
    )


def outcome(table, selection, data, reader):
    """Whether the compiled reader was used, and everything that was read or the error."""
    try:
        with patch.dict(os.environ, MLSGD_READER=reader):
            batch = table.parse(selection, Chunk(data, "data", int))
    except InputError as error:
        return False, str(error)
    columns = {**batch.numbers, **batch.texts, **batch.verbatim}
    cells = {name: list(map(repr, column.to_pylist())) for name, column in columns.items()}
    vectors = [(x.rows, x.width, *(repr(array.tolist()) for array in x.entries())) for x in batch.vectors.values()]
    return batch.compiled, (batch.rows, batch.odd_rows, cells, vectors)


def is_compiled_and_agrees(table, selection, data):
    (used, fast), (forced, general) = (outcome(table, selection, data, reader) for reader in ("", "arrow"))
    assert fast == general
    assert not forced
    return used


def damaged(data, changes):
    for at, length, new in changes:
        at %= len(data) + 1
        data = data[:at] + new + data[at + length :]
    return data


def csv_text(rows, end="\n"):
    return end.join(map(",".join, rows)).encode()


def libsvm_text(rows, end="\n", blank=" "):
    lines = (blank.join([label, *(f"{at}:{entries[at]}" for at in sorted(entries))]) for label, entries in rows)
    return end.join(lines).encode()


@given(rows=csv_rows, end=line_ends, european=st.booleans())
def test_clean_csv_is_read_by_the_compiled_reader_as_arrow_reads_it(rows, end, european):
    marks = bytes.maketrans(b",.;", b";,.") if european else None
    table = opened("a;b;c;d;e\n1,5;x;2;x;x\n" if european else "a,b,c,d,e\n1.5,x,2,x,x\n")
    data = csv_text([[cell if cell != "." else "" for cell in row] if european else row for row in rows], end)
    assert is_compiled_and_agrees(table, CSV_COLUMNS, data.translate(marks))


@settings(max_examples=250)
@given(rows=csv_rows, changes=faults)
def test_damaged_csv_gives_the_same_cells_or_the_same_error(rows, changes):
    is_compiled_and_agrees(opened("a,b,c,d,e\n1.5,x,2,x,x\n"), CSV_COLUMNS, damaged(csv_text(rows), changes) + b"\n")


@given(rows=libsvm_rows, end=line_ends | st.just(" \n"), blank=st.sampled_from([" ", "\t", "  "]))
def test_clean_libsvm_is_read_by_the_compiled_reader_as_arrow_reads_it(rows, end, blank):
    assert is_compiled_and_agrees(opened("1 1:1\n"), LIBSVM_COLUMNS, libsvm_text(rows, end, blank))


@settings(max_examples=250)
@given(rows=libsvm_rows, changes=faults)
def test_damaged_libsvm_gives_the_same_rows_or_the_same_error(rows, changes):
    is_compiled_and_agrees(opened("1 1:1\n"), LIBSVM_COLUMNS, damaged(libsvm_text(rows), changes) + b"\n")


def test_a_number_that_marks_a_gap_is_a_gap():
    table = opened("a,b,c,d,e\n1.5,x,2,x,x\n", null_values=("-999",))
    assert outcome(table, CSV_COLUMNS, b"1,x,-999,x,x\n", "")[1][2]["c"] == ["None"]


def test_numbers_beside_a_tie_round_as_python_rounds_them(monkeypatch):
    monkeypatch.delenv("MLSGD_READER", raising=False)
    rng = np.random.default_rng(0)
    lower = rng.uniform(1, 10, 3000) * 10.0 ** rng.integers(-12, 20, 3000)
    ties = [(Decimal(a) + Decimal(b)) / 2 for a, b in zip(lower, np.nextafter(lower, np.inf), strict=True)]
    cells = [f"{tie:.{digits}e}" for tie in ties for digits in (15, 16, 17, 18, 19, 26)] + [f"{tie:f}" for tie in ties]
    table = readers.read_csv("\n".join(cells).encode(), ",", ".", [], 1, {0: pa.float64()})
    assert table["0"].to_pylist() == list(map(float, cells))


@pytest.mark.parametrize("data", [CHURN, [SAMPLES / "spam.libsvm"]])
def test_a_run_names_its_reader_and_saves_the_same_model_with_either(data, monkeypatch):
    models = []
    for setting, reader in ("", "compiled"), ("arrow", "arrow"):
        monkeypatch.setenv("MLSGD_READER", setting)
        assert train(*data, "--reg-param", 0.01)["reader"] == reader
        assert result("evaluate", "model", data[0])["reader"] == reader
        models.append(weights())
    np.testing.assert_allclose(*models, atol=1e-9)
