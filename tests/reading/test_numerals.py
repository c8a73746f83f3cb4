"""Numbers and gaps as people spell them, in training and in scoring."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import LINEAR, fit, notices, predictions, refusal, result, train

from mlsgd_cli.columns.numerals import MISSING_MARKERS, are_plain_words, as_digits, marks_that_fit, read_numbers
from mlsgd_cli.columns.units import UNIT
from mlsgd_cli.data.batch import NumberStyle
from mlsgd_cli.io.formats import csv

UNITS = np.random.default_rng(0).permutation(np.arange(101, 161))
NUMBERS = {
    "12%": 0.12, "12.5 %": 0.125, "12,5\u00a0%": 0.125, "%12": 0.12, "(12%)": -0.12, "-0.5%": -0.005,
    "₹120": 120, "₹1,20,000": 120_000, "Rs. 99.50": 99.5, "USD 120": 120, "120 EUR": 120, "CHF 1'200.50": 1200.5,
    "R$ 120": 120, "R$ 1.234,50": 1234.5, "HK$5": 5, "$5 CAD": 5, "120 zł": 120, "500円": 500, "Rp 1.200.000": 1.2e6,
    "$41,250": 41_250, "41,250 USD": 41_250, "$3.459": 3.459, "$ (12.00)": -12, "($12.00)": -12, "(12.00) €": -12,
    "-$12": -12, "$-12": -12, "12.00-": -12, "\u201312": -12, "−1e-3": -0.001,
}  # fmt: skip
WORDS = ["SKU 120", "R1", "RM101", "A4", "5 kg", "$", "$$", "%", "10-20", "2024-01-31", "(-12)", "$1.2M", "1,23,4"]


def table(cells, path="t.csv", label=None):
    pd.DataFrame({"x": cells, "label": 3 * UNITS[: len(cells)] if label is None else label}).to_csv(path, index=False)
    return path


def spelled(pattern):
    return [pattern.format(value) for value in UNITS]


@pytest.mark.parametrize("cell", NUMBERS)
def test_a_spelling_has_its_value(cell):
    reading = read_numbers(pa.array([cell]), NumberStyle())
    assert (reading.values[0], reading.is_faulty[0]) == (pytest.approx(NUMBERS[cell]), False)
    assert marks_that_fit(cell)


def test_words_with_digits_stay_words():
    assert read_numbers(pa.array(WORDS), NumberStyle()).is_word.all()
    assert not any(map(marks_that_fit, WORDS))


def test_a_currency_and_a_dash_is_zero_and_a_dash_alone_is_a_gap():
    assert_allclose(read_numbers(pa.array(["$ -", "- €", "-", "$5"]), NumberStyle()).values, [0, 0, np.nan, 5])


@pytest.mark.parametrize("cell", ["1.250 €", "Rp 120.000", "1,250 TND", "1,250%"])
def test_a_mark_that_the_unit_does_not_settle_is_asked_about(cell):
    assert "--decimal" in refusal("train", table([cell] * 4), "-o", "model", *LINEAR)


@pytest.mark.parametrize(("pattern", "scale"), [("{}%", 0.01), ("USD {}", 1), ("$ ({}.00)", -1), ("${},000", 1000)])
def test_a_spelled_column_trains_and_scores_as_numbers(pattern, scale):
    assert_allclose(fit(table(spelled(pattern)), *LINEAR)[0, 0], 3 / scale)
    assert_allclose(predictions("t.csv").prediction, 3 * UNITS)
    pd.read_csv("t.csv").to_parquet("t.parquet")
    assert_allclose(fit("t.parquet", *LINEAR)[0, 0], 3 / scale)


@pytest.mark.parametrize("word", [".", "-", "#N/A", "#DIV/0!", "\\N", "None", "none", "<NA>"])
def test_a_gap_word_is_a_gap_among_numbers_and_a_level_among_words(word):
    def with_gaps(gap):
        return [gap if row % 2 else str(value) for row, value in enumerate(UNITS)]

    want = fit(table(with_gaps(""), "clean.csv"), *LINEAR)
    assert_allclose(fit(table(with_gaps(word)), *LINEAR), want)
    assert_allclose(predictions("t.csv").prediction, predictions("clean.csv").prediction)
    for others in "mild", "":
        train(table([word, others] * 5), *LINEAR)
        assert f"x={word}" in result("inspect", "model")["featureNames"]


@pytest.mark.parametrize(("first", "last"), [("${}", "€{}"), ("{}%", "{}"), ("{}", "{}%"), ("{}%", "${}")])
def test_two_units_are_refused_across_chunks_and_files(first, last, monkeypatch):
    monkeypatch.setattr(csv, "CHUNK_BYTES", 64)
    assert "one unit" in refusal("train", table(spelled(first)[:40] + spelled(last)[40:]), "-o", "model", *LINEAR)
    files = table(spelled(first), "a.csv"), table(spelled(last), "b.csv")
    assert "one unit" in refusal("train", *files, "-o", "model", *LINEAR)
    assert "one unit" in refusal("train", *files, "-o", "model", *LINEAR, "--label-col", "x")


def test_spellings_of_one_currency_and_a_bare_zero_are_one_unit():
    assert_allclose(fit(table(spelled("${}")[:30] + spelled("{} USD")[30:]), *LINEAR)[0, 0], 3)
    assert_allclose(fit(table(["0", "50%", "100%"], label=[0, 1, 2]), *LINEAR)[0, 0], 2)


@pytest.mark.parametrize("pattern", ["{} kg", "<{}", "${}k", "XYZ {}", "{} months"])
def test_numbers_that_stay_text_are_named(pattern):
    assert "looks like numbers" in notices(train(table(spelled(pattern)[:5] * 4), *LINEAR))


def test_true_and_false_are_one_and_zero():
    digits, words = table([0, 1] * 3, "a.csv", [0, 10] * 3), table([False, True] * 3, "b.csv", [0, 10] * 3)
    for files in [digits], [words], [digits, words], [words, digits]:
        assert train(*files, *LINEAR)["features"] == 1
        assert_allclose(predictions(digits, words).prediction, [0, 10] * 6, atol=1e-9)
    assert train(table(["true", "false"] * 20 + ["maybe"]), *LINEAR)["features"] == 3


def test_true_and_one_are_one_class():
    digits, words = table([1, 2, 3, 4], "a.csv", [0, 1, 0, 1]), table([1, 2, 3, 4], "b.csv", [False, True] * 2)
    assert train(digits, words)["classes"] == ["0", "1"]
    for file in digits, words:
        train(file)
        assert result("evaluate", "model", digits)["metrics"] == result("evaluate", "model", words)["metrics"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1", "#N/A"], ["0", "1"]),
        (["+", "-"], ["+", "-"]),
        (["None", "mild", "severe"], ["mild", "None", "severe"]),
        (["10%", "25%"], ["10%", "25%"]),
    ],
)
def test_labels_keep_their_names(labels, classes):
    assert train(table(UNITS[: 4 * len(labels)], label=labels * 4))["classes"] == classes


@given(
    st.lists(st.sampled_from([*UNIT.split("|"), *MISSING_MARKERS, *"akle.-_ 1/Zé", "inf", "true", "12"]), max_size=4)
)
@settings(max_examples=500)
def test_the_quick_test_for_words_passes_no_number_or_gap(pieces):
    texts = pa.array([spell("".join(pieces)) for spell in (str, str.upper, str.title, lambda text: f"{text}12")])
    reading = read_numbers(as_digits(texts), NumberStyle())
    assert reading.is_word[are_plain_words(texts)].all()
