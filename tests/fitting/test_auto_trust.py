"""--auto on awkward tables: it trains wherever plain `train` does, is never clearly worse, and says what it doubts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LINEAR, predictions, result, run_in_process, train, write_table

from mlsgd_cli.auto.backfit import Backfit

FRESH = 2000
COLUMNS = {
    "bell": lambda rng, n: rng.normal(size=n).round(3),
    "money": lambda rng, n: np.where(rng.random(n) < 0.5, rng.choice([2000, 5000], n), rng.lognormal(8, 1, n).round()),
    "mostly zero": lambda rng, n: rng.poisson(0.05, n),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, rng.random(n)),
    "one huge cell": lambda rng, n: np.append(1e11, rng.random(n - 1)),
    "tiny": lambda rng, n: 1e-9 * rng.normal(size=n),
    "far from zero": lambda rng, n: 1.7e9 + rng.integers(0, 30, n),
    "constant": lambda rng, n: np.ones(n),
    "truth": lambda rng, n: rng.random(n) < 0.3,
    "rare levels": lambda rng, n: np.char.add("t", (rng.zipf(1.6, n) % 300).astype(str)),
    "few levels": lambda rng, n: rng.choice(["a", "b", "", "c c"], n),
    "id": lambda rng, n: np.char.add("k", rng.permutation(n).astype(str)),
    "day": lambda rng, n: (np.datetime64("2024-01-01") + rng.integers(0, 90, n)).astype(str),
}
LABELS = {  # The flags, the metric, and the label for a margin.
    "two classes": ((), "logLoss", lambda rng, m: m + rng.logistic(size=len(m)) > 0),
    "rare events": ((), "logLoss", lambda rng, m: 1 * (m + rng.logistic(size=len(m)) > 3.5)),
    "stars": ((), "logLoss", lambda rng, m: 1 + np.digitize(m + rng.normal(size=len(m)), [-2, -1, 0, 1])),
    "amounts": (LINEAR, "rmse", lambda rng, m: 1e6 + 1e3 * (m + rng.standard_t(4, len(m)))),
    "counts": (("--algorithm", "poisson"), "deviance", lambda rng, m: rng.poisson(np.exp(m.clip(-3, 3) / 2))),
    "median": (("--algorithm", "quantile"), "pinball", lambda rng, m: m + rng.exponential(size=len(m))),
}


def awkward(seed, kinds, label, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({kind: COLUMNS[kind](rng, rows + FRESH) for kind in kinds})
    margin = np.zeros(len(table))
    for name, column in table.items():
        if column.dtype.kind in "fib":
            values = column.astype(float).fillna(0).clip(upper=1e10 if name != "one huge cell" else 1)
            margin += rng.choice([0, 0.7]) * (values - values.mean()) / (values.std() or 1)
        elif name not in ("id", "day"):
            margin += rng.normal(0, 0.5, 301)[pd.factorize(column)[0]]
    if "bell" in table:
        table["twin"] = 2 * table.bell
    return table.assign(w=rng.integers(0, 4, len(table)), label=LABELS[label][2](rng, margin))


def check_against_plain(seed, kinds, label, rows, copies, is_weighted):
    table, (flags, metric, _) = awkward(seed, kinds, label, rows), LABELS[label]
    flags = *flags, "--weight-col" if is_weighted else "--drop-cols", "w"
    data, fresh = write_table(pd.concat([table[:rows]] * copies)), table[rows:]
    if run_in_process("train", data, "-o", "plain", "--overwrite", *flags).returncode:
        return
    train(data, *flags, "--auto")
    fresh = write_table(
        fresh[fresh.label.isin(table.label[:rows][table.w > 0])] if metric == "logLoss" else fresh, "fresh.csv"
    )
    ours, plain = (result("evaluate", model, fresh)["metrics"][metric] for model in ("model", "plain"))
    assert ours <= plain * (1.03 + 12 / rows)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True),
    label=st.sampled_from(list(LABELS)),
    rows=st.sampled_from([6, 40, 300, 1500]),
    copies=st.sampled_from([1, 1, 3]),
    is_weighted=st.booleans(),
)
def test_it_trains_wherever_plain_does_and_is_never_clearly_worse(seed, kinds, label, rows, copies, is_weighted):
    check_against_plain(seed, kinds, label, rows, copies, is_weighted)


def numbers(rows=1500):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["a", "b"])
    return rng, table.assign(label=1 * (table.a + rng.logistic(size=rows) > 1))


@pytest.mark.parametrize("counts", [5, [1, 2, 3, 9, 20]])
@pytest.mark.parametrize("columns", [["a", "b"], ["a"]])
def test_copies_of_rows_are_not_memorised(counts, columns):
    table = numbers(4000)[1][[*columns, "label"]]
    copies = table.loc[np.arange(500).repeat(np.resize(counts, 500))]
    flags = write_table(copies), "--validation", write_table(table[500:], "new.csv")
    found = train(*flags, "--auto")
    assert found["auto"]["rows"] == len(copies.drop_duplicates())
    assert found["validation"]["logLoss"] < 1.01 * train(*flags)["validation"]["logLoss"]


def test_rows_that_are_alike_by_chance_are_no_copies():
    _, table = numbers()
    assert train(write_table(table.round(0).assign(a=table.a.round(1))), "--auto")["auto"]["rows"] == len(table)


def test_a_class_of_one_row_and_a_constant_label():
    _, table = numbers(200)
    for row in range(5):  # One of them is a checking row.
        train(write_table(table.assign(label=table.label.mask(table.index == row, 7))), "--auto")
    train(write_table(table.assign(label=5)), *LINEAR, "--auto")
    assert (predictions("data.csv").prediction == 5).all()


@pytest.mark.parametrize("cell", [12.5, "card"])
def test_a_column_that_is_filled_only_for_one_class_is_named(cell):
    rng, table = numbers()
    payout = pd.Series(cell, table.index).where((table.label == 1) & (rng.random(len(table)) < 0.6))
    for column, is_leak in (payout, True), (rng.permutation(payout), False):
        said = " ".join(train(write_table(table.assign(payout=column)), "--auto")["warnings"])
        assert ("'payout' gives the label away by its gaps" in said) == is_leak


def test_short_phrases_are_read_as_words():
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=1500)
    things = ["".join(letters) for letters in rng.choice([*"bdkmaeiou"], (300, 5))]
    review = pd.Series(np.where(label, "good ", "bad ")) + rng.choice(things, 1500)
    found = train(write_table(pd.DataFrame({"review": review, "label": label})), "--auto", "--validation-fraction", 0.3)
    assert found["auto"]["readings"] == {"review": "words"}
    assert found["validation"]["accuracy"] == 1


def test_a_few_words_among_dates_are_gaps_and_long_ids_stay_apart():
    rng = np.random.default_rng(0)
    when, shop = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 900), "D"), rng.integers(4, size=900)
    label = 3.0 * (when.day_of_week > 4) + shop % 2 + rng.normal(0, 0.1, 900)
    table = pd.DataFrame({"when": when.astype(str), "shop": 612345678901234500 + shop, "label": label})
    table.loc[[3, 8], "when"] = "pending", "2024-02-30"
    found = train(write_table(table), *LINEAR, "--auto", "--validation", "data.csv")
    assert "'pending', '2024-02-30'" in found["warnings"][0]
    assert found["validation"]["rmse"] < 0.2


def test_a_counter_is_a_curve_unless_it_names_rows_or_the_file_was_sorted():
    rng, table = numbers(600)
    by_year = table.assign(year=range(1400, 2000), label=np.sin(np.arange(600) / 90) + rng.normal(0, 0.2, 600))
    assert "smooth(year)" in train(write_table(by_year), *LINEAR, "--auto")["auto"]["terms"]["curves"]
    for name in "id", "n":
        found = train(write_table(table.sort_values("label").assign(**{name: range(600)})), "--auto")
        assert {"column": name, "reason": "each row has a value of its own"} in found["auto"]["dropped"]
        assert found["metrics"]["areaUnderROC"] < 0.8


def test_true_and_false_are_two_levels():
    _, table = numbers()
    table = table.assign(member=table.b > 0, label=np.sin(3 * table.a) + (table.b > 0)).drop(columns="b")
    assert train(write_table(table), *LINEAR, "--auto")["auto"]["terms"]["levels"] == ["levels(member)"]


def test_steps_are_never_lines_and_a_column_too_narrow_for_them_says_so():
    rng, table = numbers()
    flags = "--auto", "--max-bins", 4
    found = train(write_table(table.assign(label=rng.permutation(table.label), lon=table.a / 50 - 122.4)), *flags)
    assert {term.partition("(")[0] for term in result("inspect", "model")["terms"]} == {"bins"}
    assert "three significant digits" in found["auto"]["dropped"][-1]["reason"]
    assert train(write_table(table.assign(label=table.a * table.b > 0)), *flags)["metrics"]["accuracy"] > 0.9


@pytest.mark.parametrize("noise_where_it_acts", [1, 5])
def test_a_cross_is_judged_by_the_noise_where_it_acts(noise_where_it_acts, monkeypatch):
    rng, measure, found = np.random.default_rng(0), Backfit.noise_behind, []
    monkeypatch.setattr(Backfit, "noise_behind", lambda *args: found.append(measure(*args)) or found[-1])
    a, b = rng.random((2, 8000)) < 0.1
    noise = np.where(a & b, noise_where_it_acts, 1)
    table = pd.DataFrame({"a": a, "b": b, "label": 9 * (a & b) + noise * rng.normal(size=8000)})
    train(write_table(table), *LINEAR, "--auto")
    effect = (a - a.mean()) * (b - b.mean())
    assert found == [pytest.approx(np.average(noise**2, weights=effect**2) / np.mean(noise**2), rel=0.35)]
