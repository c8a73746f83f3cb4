"""Notices about a fit: its total, levels without events, and far cells."""

import re

import numpy as np
import pandas as pd
import pytest
from support import LINEAR, PROMPTLY, predictions, run, train

POISSON = "--algorithm", "poisson", "--exposure-col", "years"


def notice(words, table, *flags):
    """The one notice that holds these words, or the empty text."""
    table.to_csv("data.csv", index=False)
    found = [text for text in train("data.csv", *flags)["warnings"] if words in text]
    assert len(found) <= 1
    return "".join(found)


def motor_book(short_rate, rows=6000):
    """Policies of under a quarter of a year claim at `short_rate` times the rate of the others."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 80, rows)})
    table["years"] = np.where(rng.random(rows) < 0.4, rng.uniform(0.02, 0.25, rows), 1).round(3)
    claims = rng.poisson(table.years * np.exp(-0.01 * table.age) * np.where(table.years < 1, short_rate, 1))
    return table.assign(label=rng.gamma(4 * claims, 200).round())


def test_a_total_that_is_off_is_warned_of_with_its_size():
    flags = "--algorithm", "tweedie", "--exposure-col", "years"
    said = notice("add up to", table := motor_book(4), *flags)
    assert f"{predictions('data.csv').prediction.sum() / table.label.sum() - 1:.1%} more" in said
    assert not notice("add up to", motor_book(1), *flags)


def test_the_advice_on_the_total_works():
    table = motor_book(4)
    assert not notice("add up to", table, *POISSON)
    assert predictions("data.csv").prediction.sum() == pytest.approx(table.label.sum(), rel=1e-3)
    rates = table.assign(label=table.label / table.years)
    assert not notice("add up to", rates, "--algorithm", "tweedie", "--weight-col", "years")
    assert predictions("data.csv").prediction @ table.years == pytest.approx(table.label.sum(), rel=0.01)


@pytest.mark.parametrize(
    ("label", "flags", "is_warned"),
    [
        (lambda t: t.x + 5, (*LINEAR, "--no-fit-intercept"), True),
        (lambda t: t.x + t.z, (*LINEAR, "--no-fit-intercept"), False),
        (lambda t: 1 * (t.x + t.z > 2), ("--no-fit-intercept",), True),
        (lambda t: 1 * (t.x + t.z > 2), (), False),
        (lambda t: np.exp(t.z), ("--algorithm", "quantile"), False),
        (lambda t: np.exp(2 * np.abs(t.x) + t.x), ("--algorithm", "gamma"), True),
    ],
)
def test_only_a_fit_of_the_mean_is_held_to_its_total(label, flags, is_warned):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)), columns=["x", "z"])
    assert bool(notice("add up to", table.assign(label=label), "--drop-cols", "z", *flags)) == is_warned


def areas(rows=2000):
    """Nobody on the islet, over 75 or without a licence has claimed."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.choice(["coast", "hills", "islet"], rows, p=[0.5, 0.47, 0.03])})
    table = table.assign(age=rng.integers(18, 80, rows), licence=1 * (rng.random(rows) > 0.03))
    table = table.assign(years=rng.uniform(0.2, 1, rows).round(2), w=1)
    return table.assign(label=rng.poisson(table.years * (table.area != "islet") * (table.age < 75) * table.licence))


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (("--feature-cols", "area,age"), ["area=islet"]),
        (("--feature-cols", "area", "--solver", "sgd", "--algorithm", "tweedie"), ["area=islet"]),
        (("--feature-cols", "area", "--validation-fraction", 0.2, "--reg-param", 1e-5), ["area=islet"]),
        (("--feature-cols", "area", "--reg-param", 1), []),
        (("--feature-cols", "age"), []),
        (("--feature-cols", "licence"), ["licence other than 1"]),
        (("--feature-cols", "age", "--term", "bins(age, [40, 75])"), ["age >= 75"]),
        (("--feature-cols", "area", "--term", "hash(area)"), ["part of hash(area)"]),
    ],
)
def test_levels_without_events_are_named(flags, names):
    assert re.findall("'(.*?)'", notice("Every label is 0", areas(), *POISSON, *flags)) == names


def test_an_event_without_weight_is_no_event():
    table, flags = areas(), (*POISSON, "--feature-cols", "area")
    table.loc[table.index[table.area == "islet"][0], ["label", "w"]] = 1, 0
    assert not notice("Every label is 0", table, *flags)
    assert "islet" in notice("Every label is 0", table, *flags, "--weight-col", "w")


@pytest.mark.parametrize("labels", [[1, 1, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0]])
def test_a_column_of_both_signs_has_an_optimum(labels):
    table = pd.DataFrame({"x": [-1, 1, 0, -1, 1, 0], "label": labels, "years": 1})
    assert not notice("Every label is 0", table, *POISSON)


def test_sparse_input_and_a_cluster_name_the_same_level(cluster, tmp_path):
    rows = (f"{row.label} 1:{row.age}{' 2:1' * (row.area == 'islet')}\n" for row in areas().itertuples())
    (data := tmp_path / "data.libsvm").write_text("".join(rows))
    for engine in (), cluster.flags:
        assert "with 'features[2]', so" in train(data, "--algorithm", "poisson", *engine)["warnings"][0]


def incomes(rows=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": rng.choice(list("abcd"), rows), "income": rng.normal(50, 5, rows).round(1)})
    table = table.assign(age=rng.integers(18, 80, rows), label=(table.income + rng.normal(0, 5, rows)).round(1))
    table.loc[17, "income"] = 99999999
    return table


@pytest.mark.parametrize("term", ["spline(income)", "hash(spline(income):town, 16)", "income:town", "income:age"])
def test_a_far_value_is_named_by_its_column(term):
    said = notice("Far beyond", incomes(), *LINEAR, "--term", term, "--reg-param", 1e-3)
    assert "the column, 'income' holds 99999999. It was" in said


def test_a_stream_names_the_column_too():
    incomes().to_csv("data.csv", index=False)
    flags = *LINEAR, "--term", "spline(income)", *PROMPTLY
    assert "the column, 'income' holds" in run("stream", "data.csv", "-o", "model", *flags).stderr


def test_standard_errors_name_a_spline_and_not_its_knots():
    table = incomes().drop(index=17).assign(copy=lambda t: t.age)
    flags = *LINEAR, "--standard-errors", "--term", "spline(age)", "--term", "spline(copy)"
    assert notice("duplicate", table, *flags).endswith(": 'part of spline(copy)'.")
