"""Rows that hold nothing or omit their last cells are read, and rows that are damaged are refused, by both readers."""

import csv as python_csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import LINEAR, notices, predictions, refusal, result, run, train, write

from mlsgd_cli.io.delimited.short_rows import row_bounds
from mlsgd_cli.io.formats import csv

_rng = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "label": _rng.normal(size=90).round(3),
        "shop": _rng.choice(["north", 'the "old", mill', "two\nlines"], 90),
        "units": _rng.integers(100, 999, 90) + 0.5,
        "coupon": _rng.choice(["spring", "staff", "", "", ""], 90),
        "tip": np.where(_rng.random(90) < 0.3, _rng.random(90).round(2), np.nan),
    }
)
PLAIN = ORDERS.drop(columns=["shop", "tip"])


@pytest.fixture(params=["", "arrow"], autouse=True)
def reader(request, monkeypatch):
    monkeypatch.setenv("MLSGD_READER", request.param)


def without_empty_ends(text):
    return re.sub(r"(?m)[,;\t]+(\r?)$", r"\1", text)


def least_squares(table):
    x = pd.get_dummies(table.drop(columns="label").fillna(table.mean(numeric_only=True))).assign(one=1).astype(float)
    return x @ np.linalg.lstsq(x, table.label)[0]


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        (ORDERS, {}),
        (ORDERS, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
        (PLAIN, {"sep": "\t"}),
        (ORDERS[["label", "tip"]], {"sep": ";", "decimal": ","}),
        (ORDERS.sort_values(["tip", "coupon"], na_position="first"), {}),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [csv.CHUNK_BYTES, 600])
def test_rows_without_their_empty_last_cells(table, layout, chunk_bytes, monkeypatch):
    monkeypatch.setattr(csv, "CHUNK_BYTES", chunk_bytes)
    report = train(write("data.csv", without_empty_ends(table.to_csv(index=False, **layout))), *LINEAR, "--tol", 1e-12)
    assert f"Read {table.iloc[:, -1].replace('', None).isna().sum()} short rows" in notices(report)
    assert_allclose(predictions("data.csv").prediction, least_squares(table), atol=1e-5)


def test_one_short_row_is_read_if_its_cells_can_stand_nowhere_else():
    table = PLAIN.assign(coupon=PLAIN.coupon.replace("", "none").where(PLAIN.index != 7, ""))
    train(write("data.csv", without_empty_ends(table.to_csv(index=False))), *LINEAR, "--tol", 1e-12)
    assert_allclose(predictions("data.csv").prediction, least_squares(table), atol=1e-5)


def test_short_rows_that_are_sorted_to_the_end_are_read():
    table = PLAIN.sort_values("coupon", ascending=False)
    train(write("data.csv", without_empty_ends(table.to_csv(index=False))), *LINEAR, "--tol", 1e-12)
    assert_allclose(predictions("data.csv").prediction, least_squares(table), atol=1e-5)


FULL = PLAIN.to_csv(index=False)
SHORT = without_empty_ends(FULL)
NUMBERS = "x,y,label\n" + "".join(f"{row}.5,{row}.25,{row % 2}\n" for row in range(30))
DAMAGED = {
    "cut off": (FULL + "0.5,12", "line 92: 2 cells"),
    "cut off among short rows": (SHORT + "0.5,12", "line 92: 2 cells"),
    "cut off, and the line ended": (FULL + "0.5,12\n", "line 92: 2 cells"),
    "a lost cell among short rows": (SHORT + "0.5,staff\n0.5,120,staff\n", "line 92: 2 cells"),
    "several lost cells": (re.sub(r"(?m)^(\d\.5),.*,", r"\1,", NUMBERS), "line 2: 2 cells"),
    "a lone quote": ('x,label\n"\n', "line 2: a quote is opened"),
    "a footer": (SHORT + "Source: our tills\n", "line 92: 1 cell"),
    "a name too many": ("id," + NUMBERS, "line 2: 3 cells"),
    "a long row among short rows": (SHORT + "0.5,1,200,staff\n", "line 92: 4 cells"),
    "aligned columns": (SHORT.replace(",", "  "), "2 cells"),
    "a word below short rows": (SHORT + "0.5,many,staff\n", "line 92, column 'units'"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damaged_rows_are_refused_by_line(name):
    text, mention = DAMAGED[name]
    aligned = ("--delimiter", "space") if name == "aligned columns" else ()
    assert mention in refusal("train", write("data.csv", text), "-o", "model", *LINEAR, *aligned)


def test_a_short_line_of_empty_cells_is_blank():
    assert train(write("data.csv", FULL + '"",""\n,\n'), *LINEAR)["rows"] == 90


def test_a_stream_reads_short_rows_and_refuses_a_pipe_that_is_cut_off():
    flags = ("stream", "-", *LINEAR, "--batch-rows", 40, "-o")
    run(*flags, "model", stdin=SHORT.encode())
    run(*flags, "whole", stdin=FULL.encode())
    assert result("inspect", "model")["coefficients"] == result("inspect", "whole")["coefficients"]
    assert "line 92: 2 cells" in refusal(*flags, "cut", stdin=(SHORT + "0.5,12").encode())


@given(st.lists(st.lists(st.sampled_from(["a", "", '5" b', '"a,\n""b"', '""']), min_size=1, max_size=4), max_size=6))
def test_cells_are_counted_as_the_csv_module_counts_them(rows):
    text = "\r\n".join(",".join(["x", *row]) for row in rows)
    assert row_bounds(text.encode(), ",", 5)[0].tolist() == [*map(len, python_csv.reader(io.StringIO(text)))]


@pytest.mark.parametrize(
    ("text", "flags"),
    [('x\n""\n1\n""\n3\n""', ()), ('x,y\n,\n1,\n"",""\n3,\n""\n', ()), ('""\n1\n""\n3\n""\n', ("--no-header",))],
)
def test_predict_scores_a_row_that_holds_nothing(text, flags):
    name = "_c0" if flags else "x"
    train(write("data.csv", f"{name},label\n1,2\n3,6\n8,16\n"), *LINEAR)
    assert_allclose(predictions(write("new.csv", text), *flags).prediction, [8, 2, 8, 6, 8], atol=1e-5)


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_predict_skips_the_bare_delimiters_below_a_table(delimiter, end):
    train(write("data.csv", "x,label\n1,2\n3,6\n8,16\n"), *LINEAR)
    write("new.csv", "x,y\n1,\n,\n3,\n,\n,\n".replace(",", delimiter).replace("\n", end))
    assert_allclose(predictions("new.csv").prediction, [2, 8, 6], atol=1e-5)
    assert "Skipped 2 rows of bare delimiters" in run("predict", "model", "new.csv").stderr


@pytest.mark.parametrize("role", ["--id-cols", "--offset-col"])
def test_predict_skips_a_spacer_where_rows_have_an_id_or_an_offset(role):
    train(write("data.csv", "x,other,label\n1,0,2\n3,0,6\n8,0,16\n"), *LINEAR, role, "other")
    assert_allclose(predictions(write("new.csv", "x,other\n,\n1,0\n,\n3,0\n")).prediction, [2, 6], atol=1e-5)


def test_lines_are_numbered_past_empty_rows_and_blank_lines_are_counted():
    train(write("data.csv", "x,label\n1,2\n3,6\n8,16\n"), *LINEAR)
    assert "line 5, column 'x'" in refusal("predict", "model", write("new.csv", 'x\n""\n1\n\nword\n'))
    assert "Skipped 1 blank line." in run("predict", "model", write("new.csv", "x\n1\n\n3\n\n")).stderr
