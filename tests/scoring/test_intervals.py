"""--interval holds its level on new rows, at every size of prediction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CHURN, LINEAR, PROMPTLY, metadata_of, predictions, refusal, result, run, train, write_table

from mlsgd_cli.metrics.intervals import ErrorSummary

LABELS = {
    "linear": lambda rng, x: 5 * x - 4 + rng.standard_t(4, len(x)) * (0.2 + x),
    "quantile": lambda rng, x: rng.gamma(2, 1 + 4 * x),
    "gamma": lambda rng, x: rng.gamma(1.5, np.exp(x)),
    "poisson": lambda rng, x: rng.poisson(rng.gamma(8, np.exp(1 + x) / 8)),
    "tweedie": lambda rng, x: rng.gamma(2 * rng.poisson(np.exp(x / 2 - 0.5)), 10),
}


def rows_for(algorithm, count, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, count)
    return pd.DataFrame({"x": x, "label": LABELS[algorithm](rng, x)})


@pytest.mark.parametrize("algorithm", LABELS)
def test_low_middle_and_high_predictions_are_covered_alike(algorithm):
    train(write_table(rows_for(algorithm, 9000, 0)), "--algorithm", algorithm, "--folds", 3)
    new = rows_for(algorithm, 15_000, 1)
    for level in (0.8, 0.99) if algorithm == "tweedie" else (0.5, 0.8, 0.99):
        found = predictions(write_table(new, "new.csv"), "--interval", level)
        inside = new.label.between(found.lower, found.upper)
        assert inside.groupby(pd.qcut(found.prediction, 3)).mean().to_numpy() == pytest.approx(level, abs=0.04)
        assert algorithm == "linear" or found.lower.min() >= (1e-9 if algorithm == "gamma" else 0)
        metrics = result("evaluate", "model", "new.csv", "--interval", level)["metrics"]
        assert metrics["intervalCoverage"] == pytest.approx(inside.mean())
        assert metrics["intervalWidth"] == pytest.approx((found.upper - found.lower).mean())
    run("evaluate", "model", "new.csv", "--interval", 0.8, "--min", "intervalCoverage=0.9", code=3)


def test_weights_decide_whose_errors_count_and_one_huge_label_does_not():
    rng = np.random.default_rng(0)
    is_heavy = rng.random(6000) < 0.5
    table = pd.DataFrame({"x": rng.normal(size=6000), "w": np.where(is_heavy, 1000, 1)})
    table["label"] = table.x + rng.normal(size=6000) * np.where(is_heavy, 1, 10)
    train(write_table(table), *LINEAR, "--weight-col", "w", model="unmeasured")
    table.loc[np.flatnonzero(is_heavy)[0], "label"] = 1e12
    train("data.csv", *LINEAR, "--weight-col", "w", "--validation", write_table(table, "held.csv"))
    found = predictions("data.csv", "--interval", 0.9)
    assert (found.upper - found.lower).median() == pytest.approx(2 * 1.645, rel=0.1)
    assert "--validation-fraction, --validation or --folds" in refusal(
        "predict", "unmeasured", "data.csv", "--interval", 0.9, code=2
    )


def test_an_exposure_scales_the_interval_and_none_gives_nothing():
    table = rows_for("poisson", 3000, 0).assign(years=1.0)
    result("tune", write_table(table), "-o", "model", "--algorithm", "poisson", "--exposure-col", "years", "--folds", 2)
    found = predictions(write_table(pd.DataFrame({"x": 1, "years": [0, 1, 100]}), "new.csv"), "--interval", 0.8)
    assert found.loc[0].tolist() == [0, 0, 0]
    assert found.upper[1] < found.lower[2] < found.prediction[2] < found.upper[2]


def test_the_summary_is_bounded_and_a_short_one_says_so():
    train(write_table(rows_for("gamma", 150_000, 0)), "--algorithm", "gamma", "--validation-fraction", 0.9)
    assert len(metadata_of()["mlsgd"]["errors"]["quantiles"]) < 500
    train(write_table(rows_for("gamma", 100, 0)), "--algorithm", "gamma", "--validation-fraction", 0.19)
    assert "to hold 90% of the labels" in run("predict", "model", "data.csv", "--interval", 0.95).stderr


def test_a_model_without_errors_of_its_own_has_no_intervals():
    train(write_table(rows_for("linear", 200, 0)), *LINEAR, "--folds", 2)
    assert "--format sql" in refusal("export", "model", "-o", "pipeline", "--interval", 0.8, code=2)
    assert not Path("pipeline").exists()
    run("stream", "data.csv", "-o", "streamed", "--initial-model", "model", *PROMPTLY)
    assert "holds none" in refusal("predict", "streamed", "data.csv", "--interval", 0.8, code=2)
    train(*CHURN, "--folds", 2)
    assert "regression" in refusal("predict", "model", CHURN[0], "--interval", 0.8, code=2)


SIZES = st.sampled_from([0.0, 1.0, 2.0, 1e-9, 1e12]) | st.floats(0, 100)


@given(
    st.lists(st.tuples(SIZES, SIZES), min_size=1, max_size=30), st.integers(1, 40), st.booleans(), st.floats(0.5, 0.99)
)
def test_the_ends_never_cross_or_go_below_zero(pairs, copies, is_relative, level):
    sample = np.tile([(prediction + 1e-6, label, 1.0) for prediction, label in pairs], (copies, 1))
    lower, upper = (
        ErrorSummary.of(sample, is_relative=is_relative).intervals(level).around(np.geomspace(1e-9, 1e15, 50))
    )
    assert (lower >= 0).all()
    assert (lower <= upper).all()
    assert np.isfinite(upper).all()


def test_a_few_heavy_rows_are_too_few_for_a_high_level():
    table = rows_for("linear", 2000, 0).assign(w=np.where(np.arange(2000) < 10, 1e4, 1))
    train(data := write_table(table), *LINEAR, "--weight-col", "w", "--validation", data)
    assert "worth 10 rows" in run("predict", "model", data, "--interval", 0.95).stderr
