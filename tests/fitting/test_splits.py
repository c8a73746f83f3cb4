"""--time-col and --group-col, and what terms may learn from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import RIDGE, refusal, result, train, weights

TERMS = "--term", "spline(x, 5)", "--term", "text(note)"


def made_up(rows=400):
    """Later rows have larger numbers and new words, which a term must not learn early. The file is shuffled."""
    rng, order = np.random.default_rng(0), np.arange(rows)
    table = pd.DataFrame({"t": np.datetime64("2024-01-01") + order.astype("m8[D]"), "x": rng.random(rows) * order})
    table["note"] = [f"w{rng.integers(1 + day // 20)} common" for day in order]
    table = table.assign(label=np.sqrt(table.x) + rng.normal(size=rows))
    table.sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    return table


def error_on(old, new):
    """The error on `new` of a model that never saw it."""
    old.drop(columns="t").to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    return train("old.csv", *RIDGE, *TERMS, "--validation", "new.csv", model="apart")["validation"]["rmse"]


def test_the_latest_rows_are_held_out_and_teach_the_terms_nothing():
    table = made_up()
    found = train("data.csv", *RIDGE, *TERMS, "--time-col", "t", "--validation-fraction", 0.25)
    assert found["validation"]["rmse"] == pytest.approx(error_on(table[:300], table[300:]))
    assert result("inspect", "model")["featureNames"] == result("inspect", "apart")["featureNames"]
    assert_allclose(weights(), weights("apart"), atol=1e-6)


def test_each_fold_trains_on_the_past_with_terms_of_its_own(engine_flags):
    table = made_up()
    found = result("tune", "data.csv", "-o", "model", *RIDGE, *TERMS, "--time-col", "t", "--folds", 3, *engine_flags)
    assert_allclose(
        found["best"]["scores"], [error_on(table[:at], table[at : at + 100]) for at in (100, 200, 300)], rtol=1e-6
    )


def test_a_group_stays_on_one_side_of_every_split():
    """Each customer's name gives its label away, which only a split through a group could use."""
    groups = np.arange(600) % 60
    table = pd.DataFrame({"g": groups, "name": [f"n{g}" for g in groups], "label": np.sin(groups * 7.0)})
    table.to_csv("data.csv", index=False)
    flags = "data.csv", "-o", "model", "--overwrite", *RIDGE, "--validation-fraction", 0.3
    assert result("tune", *flags, "--drop-cols", "g")["best"]["mean"] < 0.2
    found = result("tune", *flags, "--group-col", "g")
    assert min(*found["best"]["scores"], found["validation"]["rmse"]) > 0.4
    assert found["validationRows"] == 180
    assert result("inspect", "model")["terms"] == ["name"]


def test_a_row_without_a_time_is_refused_by_line():
    pd.DataFrame({"t": [1, None, 3], "x": [1, 2, 3], "label": [0, 1, 0]}).to_csv("data.csv", index=False)
    assert "line 3" in refusal("train", "data.csv", "-o", "model", "--time-col", "t", "--validation-fraction", 0.4)


def held_out_mean(table, *flags):
    """Of the labels. They are all 0 or more, and so the mean is the error of a model that predicts 0."""
    table.assign(x=0.0).sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    found = train("data.csv", *RIDGE, "--no-fit-intercept", "--validation-fraction", 0.2, *flags)
    return found["validation"]["mae"]


def test_times_are_ordered_by_instant():
    instants = pd.date_range("2023-06-22", periods=200, freq="5min", tz="UTC")
    zones = np.random.default_rng(0).choice(["America/Los_Angeles", "UTC", "Asia/Kolkata"], 200)
    times = [instant.tz_convert(str(zone)).isoformat() for instant, zone in zip(instants, zones, strict=True)]
    assert held_out_mean(pd.DataFrame({"t": times, "label": range(200)}), "--time-col", "t") == pytest.approx(179.5)


def test_short_years_are_ordered_across_1969():
    times = pd.date_range("1950-01-13", periods=200, freq="90D").strftime("%m/%d/%y")
    assert held_out_mean(pd.DataFrame({"t": times, "label": range(200)}), "--time-col", "t") == pytest.approx(179.5)


def grouped(sizes):
    """A group's label is its size."""
    table = pd.DataFrame({"g": np.repeat(np.arange(len(sizes)), sizes), "label": np.repeat(sizes, sizes)})
    table.assign(x=0.0).to_csv("data.csv", index=False)
    return "data.csv", *RIDGE, "--no-fit-intercept", "--group-col", "g"


@pytest.mark.parametrize("sizes", [[900, 660, 250, 120, 31, 20, 19], [5000, 3000, *[1] * 6000]], ids=["few", "many"])
def test_a_hold_out_of_uneven_groups_has_the_size_asked_for(sizes):
    flags = grouped(sizes)
    for seed in range(8):
        found = train(*flags, "--validation-fraction", 0.2, "--seed", seed)
        assert found["validationRows"] == pytest.approx(sum(sizes) / 5, rel=0.05)
        assert found["rows"] + found["validationRows"] == sum(sizes)
        assert not any("no nearer" in warning for warning in found["warnings"])


def test_the_seed_still_picks_the_groups():
    flags = *grouped([700, 500, *range(20, 200, 20)]), "--validation-fraction", 0.2
    assert len({train(*flags, "--seed", seed)["validation"]["mae"] for seed in range(8)}) > 3


def test_folds_of_uneven_groups_are_even():
    """Only 300 | 200 + 100 | 150 + 120 + 30 is even, and a fold's error is its mean label."""
    flags = grouped([300, 200, 150, 120, 100, 30])
    for seed in range(4):
        found = result("tune", *flags, "-o", "model", "--overwrite", "--folds", 3, "--metric", "mae", "--seed", seed)
        assert sorted(found["best"]["scores"]) == pytest.approx([126, 500 / 3, 300])


def test_a_split_that_groups_do_not_allow_is_announced():
    flags = grouped([1000, 969, 20, 11])
    found = train(*flags, "--validation-fraction", 0.2)
    assert found["validationRows"] == 31
    assert any("31 rows" in warning and "400" in warning for warning in found["warnings"])
    found = result("tune", *flags, "-o", "tuned", "--folds", 3)
    assert any("from 31 to 1,000 rows" in warning for warning in found["warnings"])


def test_a_group_in_two_spellings_is_one():
    names = [f"{g}.0" if row % 2 else str(g) for g in range(5) for row in range(20)]
    pd.DataFrame({"g": names, "x": range(100), "label": range(100)}).to_csv("data.csv", index=False)
    assert train("data.csv", *RIDGE, "--group-col", "g", "--validation-fraction", 0.1)["validationRows"] == 20
