"""--time-col and --group-col, and what terms may learn from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import TIGHT, refusal, result, train, weights

LINEAR = "--algorithm", "linear", "--reg-param", 0.01, *TIGHT
TERMS = "--term", "spline(x, 5)", "--term", "text(note)"


def made_up(rows=400):
    """Later rows have larger numbers and new words, which a term must not learn early. The file is shuffled."""
    rng, order = np.random.default_rng(0), np.arange(rows)
    table = pd.DataFrame({"t": np.datetime64("2024-01-01") + order.astype("m8[D]"), "x": rng.random(rows) * order})
    table["note"] = [f"w{rng.integers(1 + day // 20)} common" for day in order]
    table = table.assign(label=np.sqrt(table.x) + rng.normal(size=rows))
    table.sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    return table


def on(old, new):
    """The error on `new` of a model that never saw it."""
    old.drop(columns="t").to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    return train("old.csv", *LINEAR, *TERMS, "--validation", "new.csv", model="apart")["validation"]["rmse"]


def test_the_latest_rows_are_held_out_and_teach_the_terms_nothing():
    table = made_up()
    found = train("data.csv", *LINEAR, *TERMS, "--time-col", "t", "--validation-fraction", 0.25)
    assert found["validation"]["rmse"] == pytest.approx(on(table[:300], table[300:]))
    assert result("inspect", "model")["featureNames"] == result("inspect", "apart")["featureNames"]
    assert_allclose(weights(), weights("apart"), atol=1e-6)


@pytest.mark.parametrize("where", ["here", "cluster"])
def test_each_fold_trains_on_the_past_with_terms_of_its_own(where, request):
    table, engine = made_up(), request.getfixturevalue(where).flags if where == "cluster" else ()
    found = result("tune", "data.csv", "-o", "model", *LINEAR, *TERMS, "--time-col", "t", "--folds", 3, *engine)
    assert_allclose(
        found["best"]["scores"], [on(table[:at], table[at : at + 100]) for at in (100, 200, 300)], rtol=1e-6
    )


def test_a_group_stays_on_one_side_of_every_split():
    """Each customer's name gives its label away, which only a split through a group could use."""
    groups = np.arange(600) % 60
    table = pd.DataFrame({"g": groups, "name": [f"n{g}" for g in groups], "label": np.sin(groups * 7.0)})
    table.to_csv("data.csv", index=False)
    flags = "data.csv", "-o", "model", "--overwrite", *LINEAR, "--validation-fraction", 0.3
    assert result("tune", *flags, "--drop-cols", "g")["best"]["mean"] < 0.2
    found = result("tune", *flags, "--group-col", "g")
    assert min(*found["best"]["scores"], found["validation"]["rmse"]) > 0.4
    assert found["validationRows"] == 180
    assert result("inspect", "model")["terms"] == ["name"]


def test_a_row_without_a_time_is_refused_by_line():
    pd.DataFrame({"t": [1, None, 3], "x": [1, 2, 3], "label": [0, 1, 0]}).to_csv("data.csv", index=False)
    assert "line 3" in refusal("train", "data.csv", "-o", "model", "--time-col", "t", "--validation-fraction", 0.4)
