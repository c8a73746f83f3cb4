"""One value is one feature, whichever tool wrote it."""

import unicodedata
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import EXACT, predictions, result, train, write
from typed_table import WRITERS, exact_fit, typed_table, written_by

import mlsgd
from mlsgd_cli.columns.canonical import canonical


def keys(*spellings):
    return canonical(pa.array(spellings, pa.string())).to_pylist()


def rows_of(column, cells, labels, path="data.csv", times=20):
    pd.DataFrame({column: list(cells) * times, "label": list(labels) * times}).to_csv(path, index=False)
    return path


def scores_of(column, cells):
    return predictions(rows_of(column, cells, [0] * len(cells), "new.csv", 1)).prediction


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("1", ["1", "1.", "1.000", "True", "TRUE", "1.0e0", "1e+00"]),
        ("0", ["-0", "-0.0", ".0", "false"]),
        ("0.1", [".1", "0.10", "1.0E-1", "0.10000000000000001", "0.10000000149011612"]),
        ("30000000", ["3.0E7", "3e+07", "30000000.0"]),
        ("612345678901234501", ["612345678901234501.000"]),
        ("", ["NaN", "nan"]),
        ("café", ["cafe\u0301"]),
        ("09:30:00", ["9:30", "09:30:00.000000"]),
        ("2024-01-02", ["2024-01-02T00:00", "2024-01-02 00:00:00.000"]),
        ("2024-01-02 03:04:05.25", ["2024-01-02T03:04:05.250000"]),
        ("2024-01-01 23:30:00Z", ["2024-01-02T05:00+05:30", "2024-01-01 16:30:00.000-0700", "2024-01-02 00:30:00+01"]),
    ],
)
def test_the_canonical_forms_are_those_of_the_model_format(key, spellings):
    assert set(keys(key, *spellings)) == {key}


def test_codes_and_names_stay_as_they_are():
    cells = [
        "007",
        "+5",
        "12E3",
        "01.50",
        "1.2.0",
        "Nan",
        "NAN",
        "NA",
        "yes",
        "25:00",
        "2023-02-30T10:00Z",
        "\uff21",
        "-",
        ".",
    ]
    cells += ["20230622063000.123456", "9007199254740993"]
    assert keys(*cells) == cells


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e15, max_value=1e15))
def test_every_way_to_print_a_double_has_one_key(value):
    printed = repr(value), f"{value:.17g}", f"{value:.16e}", pa.scalar(value).cast(pa.string()).as_py()
    (key,) = set(keys(*printed))
    assert float(key) == value or np.float32(key) == value


@given(st.lists(st.decimals(-1e6, 1e6, places=3), min_size=2, max_size=2))
def test_decimals_share_a_key_only_if_they_are_equal(pair):
    first, second = keys(f"{pair[0]:.3f}", f"{pair[1]:.6f}")
    assert (first == second) == (pair[0] == pair[1])
    assert Decimal(first) == pair[0]


@given(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), st.integers(-47, 56))
def test_an_instant_has_one_key_in_every_zone(moment, quarters):
    instant = moment.replace(tzinfo=UTC)
    here, there = keys(str(instant), instant.astimezone(timezone(timedelta(minutes=15 * quarters))).isoformat())
    assert here == there
    assert datetime.fromisoformat(here) == instant


@given(st.lists(st.sampled_from([*"0159.:-+eETZ ", "2024-01-02", "09:30", "true", "nan", "e\u0301"]), max_size=6))
def test_a_key_is_its_own_key_and_owes_nothing_to_its_neighbours(pieces):
    cell = "".join(pieces).strip()
    (key,) = keys(cell)
    assert keys(key) == [key] == keys("é.a:", cell)[1:]


@settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 2**32), trained_on=st.sampled_from(list(WRITERS)))
@pytest.mark.parametrize("function", ["levels", "hash"])
def test_a_table_scores_the_same_from_every_source(function, seed, trained_on):
    table = typed_table(seed)
    train(written_by(trained_on, table), *exact_fit(function))
    model = mlsgd.load("model")
    for source in *(written_by(writer, table) for writer in WRITERS), table, table.to_pandas(), pl.from_arrow(table):
        assert_allclose(model.predict(source)["prediction"], table["label"], atol=1e-4, err_msg=str(source)[:20])


def test_files_from_several_tools_train_as_one():
    table = typed_table(0)
    alone = train(written_by("arrow.parquet", table), *exact_fit("levels"))
    together = train(*(written_by(writer, table) for writer in WRITERS), *exact_fit("levels"))
    assert together["features"] == alone["features"]
    assert together["metrics"]["rmse"] < 1e-4
    assert any("'grade' spells some values in several ways" in notice for notice in together["warnings"])


@pytest.mark.parametrize(
    ("levels", "cells", "want"),
    [
        (["Yes", "No", "No service"], ["true", "FALSE", "1", "y"], [0, 1, None, None]),
        (["true", "false", "maybe"], ["t", "No", "1", "x"], [0, 1, 0, None]),
        (["Y", "yes", "n"], ["true", "false"], [None, 2]),
        (["1e3", "200", "1E2", "100"], ["1000.0", "2e2", "1E2", "100"], [0, 1, 2, 3]),
        (["007", "1", "01", "2,5"], ["7", "1.0", "01", "001", "2.50"], [0, 1, 2, None, 3]),
    ],
)
def test_a_cell_finds_its_level_after_a_tool_has_typed_it_unless_there_is_doubt(levels, cells, want):
    train(rows_of("code", levels, [n * n for n in range(len(levels))]), *EXACT, "--term", "levels(code)")
    unseen = scores_of("code", ["something else"])[0]
    assert_allclose(scores_of("code", cells), [unseen if n is None else n * n for n in want], atol=1e-5)


@pytest.mark.parametrize("term", ["levels(code)", "hash(code)", "missing(code)"])
def test_nan_and_any_spelling_of_a_null_value_are_gaps(term):
    flags = "--null-value", -9, "--categorical-cols", "code", "--term", term
    train(rows_of("code", ["a", "", "-9.0", "NaN"], [0, 5, 5, 5]), *EXACT, *flags)
    assert not [name for name in result("inspect", "model")["featureNames"] if "-9" in name or "NaN" in name]
    assert_allclose(scores_of("code", ["a", "-9", "-9.00", "nan", ""]), [0, 5, 5, 5, 5], atol=1e-5)


def test_a_null_value_covers_its_float32_copy():
    train(rows_of("x", [1, 3, -99.9], [1, 3, 2]), *EXACT, "--null-value", -99.9)
    pq.write_table(pa.table({"x": np.float32([-99.9, 3])}), "new.parquet")
    assert_allclose(predictions("new.parquet").prediction, [2, 3], atol=1e-5)


def test_labels_and_column_names_match_in_either_unicode_form():
    text = "durée,label\n" + "1,réglé\n2,dû\n3,réglé\n4,dû\n" * 5
    files = write("composed.csv", text), write("decomposed.csv", unicodedata.normalize("NFD", text))
    assert len(train(*files)["classes"]) == 2
    train(files[0])
    assert result("evaluate", "model", files[1])["metrics"] == result("evaluate", "model", files[0])["metrics"]


def test_segments_merge_spellings_and_keep_a_name_from_the_file():
    table = pd.DataFrame({"x": range(6), "label": range(6), "by": ["True", "true", "1.50", "1.5", "nan", ""]})
    table.to_csv("data.csv", index=False)
    train("data.csv", *EXACT, "--feature-cols", "x")
    segments = result("evaluate", "model", "data.csv", "--by", "by")["segments"]
    assert [(segment["value"], segment["rows"]) for segment in segments] == [("1.5", 2), ("True", 2), (None, 2)]


@pytest.mark.parametrize("rounded", ["6.123456789012345e+17", "6.12346E+17", "4.00638E+12"])
def test_ids_that_have_lost_digits_are_announced(rounded):
    def lost_digits(fields):
        return [notice for notice in fields["warnings"] if "lost digits ('account': 20)" in notice]

    flags = *EXACT, "--term", "hash(account)"
    assert lost_digits(train(rows_of("account", [rounded, "7"], [0, 1], "rounded.csv"), *flags))
    assert not lost_digits(train(rows_of("account", ["612345678901234501", "3e+07"], [0, 1]), *flags))
    assert lost_digits(result("evaluate", "model", "rounded.csv"))


def test_a_bare_exponent_is_hashed_as_its_number():
    train(rows_of("code", ["1e3", "2E5", "7"], [0, 1, 4]), *EXACT, "--term", "hash(code, 10)")
    assert_allclose(scores_of("code", ["1000.0", "200000", "7e0"]), [0, 1, 4], atol=1e-5)
