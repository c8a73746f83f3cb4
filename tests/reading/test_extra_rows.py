"""Totals, repeated headers and row names are not data; rows that only look like them are."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import LINEAR, notices, predictions, refusal, result, train, weights, write

from mlsgd_cli.io.formats import csv

_rng = np.random.default_rng(0)
SHOPS = pd.DataFrame({"shop": [f"s{row // 10}" for row in range(40)], "units": _rng.permutation(40) + 101})
SHOPS["label"] = (3 * SHOPS.units + _rng.normal(0, 9, 40)).round()
CSV = SHOPS.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


def sums(name, rows=SHOPS):
    return f"{name},{rows.units.sum()},{rows.label.sum()}\n"


SUBTOTALS = HEADER + "\n"
for _shop, _rows in SHOPS.groupby("shop"):
    SUBTOTALS += _rows.to_csv(index=False, header=False) + sums(f"{_shop} Total", _rows)
FIRST, SECOND = (rows.to_csv(index=False) for rows in (SHOPS[:25], SHOPS[25:]))
WITH_EXTRA_ROWS = {
    "total": (CSV + sums("Total"), "1 row of totals"),
    "grand total after a blank row": (CSV + ",,\n" + sums('"GRAND TOTAL:"') + "\n\n", "1 row of totals"),
    "total on top": (HEADER + "\n" + sums("Gesamt") + BODY, "1 row of totals"),
    "no word": (CSV + sums(""), "1 row of totals"),
    "a word that we do not know": (CSV + sums("Yhteensä"), "1 row of totals"),
    "one sum, with groups": (CSV + f'Total,,"{SHOPS.label.sum():,.2f}"\n', "1 row of totals"),
    "total of more rows than are shown": (CSV + "Total,99999,299999\n", "1 row of totals"),
    "total and mean": (CSV + sums("Sum") + f"Average,{SHOPS.units.mean()},{SHOPS.label.mean():.1f}\n", "2 rows of"),
    "subtotals": (SUBTOTALS + sums("Grand Total"), "5 rows of totals"),
    "cat": (FIRST + SECOND, "1 row repeating the header"),
    "cat with a BOM and quotes": (FIRST + '\ufeff"shop","units","label"\r' + SECOND[len(HEADER) :], "1 row repeating"),
    "cat with totals": (FIRST + sums("Total", SHOPS[:25]) + SECOND + sums("Total", SHOPS[25:]), "2 rows of totals"),
    "row names": (SHOPS.to_csv(index_label=False, sep="\t"), "row names"),
    "quoted row names": (
        SHOPS.rename(lambda row: f"r {row}").to_csv(index_label=False, sep=" ", quoting=2),
        "row names",
    ),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    train(write(folder / "clean.csv", CSV), *LINEAR, model=folder / "model")
    return weights(folder / "model")


@pytest.mark.parametrize("name", WITH_EXTRA_ROWS)
def test_they_are_left_out_with_a_notice(name, clean):
    text, notice = WITH_EXTRA_ROWS[name]
    report = train(write("data.csv", text), *LINEAR)
    assert report["rows"] == 40
    assert notice in notices(report)
    assert_allclose(weights(), clean, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_they_are_found_in_a_file_of_many_chunks(pack, monkeypatch):
    monkeypatch.setattr(csv, "CHUNK_BYTES", 200)
    assert train(write("data", pack((CSV + sums("Total") + CSV + sums("Total")).encode())), *LINEAR)["rows"] == 80
    monkeypatch.setattr(csv, "CHUNK_BYTES", len(SUBTOTALS))
    twice = write("data", pack((SUBTOTALS + SUBTOTALS.removeprefix(HEADER)).encode()))
    assert "is a subtotal" in refusal("train", twice, "-o", "other", *LINEAR)


@pytest.mark.parametrize("seed", range(8))
def test_levels_named_total_and_average_are_data(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"loss": rng.choice(["Total", "Average", "Minor"], 30), "cars": rng.integers(1, 4, 30)})
    table = table.assign(label=rng.integers(0, 2, 30))
    table.loc[29, "loss"] = "Total"
    assert train(write("data.csv", table.to_csv(index=False)), *LINEAR)["rows"] == 30


def test_a_last_row_that_is_only_large_or_only_named_is_data():
    for last in "Total,120,360\n", "s1,999999999,999999999\n":
        assert train(write("data.csv", CSV + last), *LINEAR)["rows"] == 41


def test_predict_scores_a_total_so_that_rows_line_up_and_evaluate_does_not():
    train(write("data.csv", FIRST + SECOND + sums("Total")), *LINEAR)
    assert len(predictions("data.csv")) == 41
    assert result("evaluate", "model", "data.csv")["rows"] == 40


def test_lines_are_numbered_past_the_rows_left_out():
    assert "line 43, column 'units'" in refusal(
        "train", write("data.csv", FIRST + SECOND + "s1,?!,3\n"), "-o", "model", *LINEAR
    )


def test_a_header_in_another_order_is_refused():
    text = "plan,label\n" + "a,Yes\nb,No\n" * 5 + "label,plan\nYes,a\n"
    assert "line 12: the header comes again" in refusal("train", write("data.csv", text), "-o", "model")


def test_a_short_header_over_ids_or_repeats_is_refused():
    for text in "id,x,label\n1,2,5,0\n2,3,5,1\n", "x,label\n1,5,0\n1,7,1\n":
        assert "line 2: " in refusal("train", write("data.csv", text), "-o", "model")


ANSWERS = pd.DataFrame({"id": range(100, 160), "food": _rng.choice(["Good", "Poor"], 60)})
ANSWERS["label"] = _rng.choice(["Yes", "No"], 60)
SUBHEADERS = {
    "SurveyMonkey": ",Response,Response\n",
    "SurveyMonkey, with numbered rows": "0,Response,Response\n",
    "Qualtrics": 'Id,"How was\nthe food",Again\n' + ",".join(['"{""ImportId"":""QID1""}"'] * 3) + "\n",
    "words that we do not know": "Nummer,Antwort,Antwort\n",
    "one question": ",,Would you come again?\n",
}


@pytest.mark.parametrize("name", SUBHEADERS)
def test_further_header_lines_are_neither_a_class_nor_scored(name):
    text = ANSWERS.to_csv(index=False).replace("\n", "\n" + SUBHEADERS[name], 1)
    report = train(write("data.csv", text), "--id-cols", "id")
    assert (report["rows"], report["classes"]) == (60, ["No", "Yes"])
    assert "part of the header" in notices(report)
    shares = (ANSWERS.label == "Yes").groupby(ANSWERS.food).transform("mean")
    assert_allclose(predictions("data.csv").probability, shares, atol=1e-4)
    assert train(write("twice.csv", text * 2), "--id-cols", "id")["rows"] == 120


@pytest.mark.parametrize("first", ["99,Awful,Maybe", ",Awful,No", ",Awful,", "NA,Awful,NA"])
def test_a_first_row_that_is_only_rare_is_data(first):
    train(write("data.csv", ANSWERS.to_csv(index=False)), "--id-cols", "id")
    assert len(predictions(write("new.csv", ANSWERS.to_csv(index=False).replace("\n", f"\n{first}\n", 1)))) == 61


def first_row_is_kept(header, first, table):
    text = f"{header}\n{first}\n" + table.to_csv(index=False, header=False)
    return train(write("data.csv", text), "--reg-param", 0.1)["rows"] == len(table) + 1


@pytest.mark.parametrize(
    ("first", "is_data"),
    [
        ("Awful,Maybe", True),
        ("Could it be worse?,Maybe", True),
        ("Antwort,Antwort", False),
        ("Food rating,Would return", False),
        ("How was the food?,Would you come again?", False),
    ],
)
def test_rare_levels_in_a_table_of_words_are_no_header(first, is_data):
    assert first_row_is_kept("food,label", first, ANSWERS[["food", "label"]]) == is_data


def test_the_line_that_names_tick_boxes_is_no_row():
    boxes = ANSWERS.assign(bus=_rng.choice(["Bus", ""], 60), bike=_rng.choice(["Bike", ""], 60))
    assert not first_row_is_kept("How?,,label", "Bus,Bike,Response", boxes[["bus", "bike", "label"]])
