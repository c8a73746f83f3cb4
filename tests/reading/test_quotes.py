"""Quotes as databases and Spark write them."""

import csv as python_csv
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LINEAR, editing_metadata, predictions, refusal, result, run, train, write

from mlsgd_cli.io.delimited.quotes import without_escapes
from mlsgd_cli.io.formats import csv

FLAGS = (*LINEAR, "--id-cols", "note")


def notes_read_from(path):
    train(path, *FLAGS)
    return [
        json.loads(line)["note"]
        for line in run("predict", "model", path, "--output-format", "jsonl").stdout.splitlines()
    ]


@pytest.fixture(params=[100, 1 << 22], ids=["many chunks", "one chunk"])
def any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(csv, "CHUNK_BYTES", request.param)


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("closer", ["never", 'says "hi" twice', '55"', '"again'])
def test_a_stray_quote_in_a_tsv_is_text(closer, pack):
    notes = ["ok", '"open', *["ok"] * 30, closer, "ok"]
    text = "label\tnote\tx\n" + "".join(f"{row % 2}\t{note}\t{row}\n" for row, note in enumerate(notes))
    assert notes_read_from(write("data.tsv", pack(text.encode()))) == notes


@pytest.mark.usefixtures("any_chunk_size")
def test_a_tsv_may_still_quote_tabs_and_line_breaks():
    notes = ["a\tb", 'two\n"lines"', "plain"] * 9
    pd.DataFrame({"label": range(27), "note": notes, "x": range(27)}).to_csv("data.tsv", sep="\t", index=False)
    assert notes_read_from("data.tsv") == notes


def test_a_stray_quote_in_a_csv_is_refused_by_line():
    text = 'label,note,x\n0,ok,1\n1,"open,2\n0,ok,3\n1,says "hi" twice,4\n0,ok,5\n'
    assert "line 3: a quote is opened" in refusal("train", write("data.csv", text), "-o", "model", *FLAGS)


@pytest.mark.usefixtures("any_chunk_size")
def test_what_spark_escapes_reads_back(spark):
    notes = ['55", wide', 'say "hi"', '55"', "C:\\dir\\", "a,\\b\\", '\\"', '"', "plain", 'two"\nlines'] * 3
    rows = [(row % 2, note, row) for row, note in enumerate(notes)]
    spark.createDataFrame(rows, "label int, note string, x int").coalesce(1).write.csv(
        str(Path.cwd() / "t"), header=True
    )
    assert notes_read_from("t") == notes


def test_an_escape_may_first_come_late():
    text = "label,note,x\n" + "0,a,1\n1,b,2\n" * 15_000 + '1,"55\\", wide",3\n'
    assert notes_read_from(write("data.csv", text))[-1] == '55", wide'


def test_a_backslash_may_end_a_quoted_cell():
    notes = ["C:\\a,b\\", "\\\\host\\", 'a\\"b'] * 2
    pd.DataFrame({"label": range(6), "note": notes, "x": range(6)}).to_csv("data.csv", index=False, quoting=1)
    assert notes_read_from("data.csv") == notes


def test_a_model_of_format_1_keeps_the_levels_that_it_misread():
    pd.DataFrame({"c": ['say \\hi\\""', "b"] * 3, "label": [10, 20] * 3}).to_parquet("as_misread.parquet")
    train("as_misread.parquet", *LINEAR)
    with editing_metadata() as metadata:
        metadata["mlsgd"]["terms"][0]["matching"] = "whole_numbers"
    assert predictions(write("new.csv", 'c,x\n"say \\"hi\\"",1\nb,1\n')).prediction.round(6).tolist() == [10, 20]
    assert not result("predict", "model", "new.csv", "-o", "scores.csv")["warnings"]


@given(st.lists(st.text('a",\\\n', min_size=1, max_size=6), min_size=1))
def test_escaped_cells_become_what_the_csv_module_reads(cells):
    def spelled(cell):
        return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"' if set(cell) & set('",\n') else cell

    text = without_escapes(",".join(map(spelled, cells)).encode()).decode()
    assert next(python_csv.reader(io.StringIO(text))) == cells
