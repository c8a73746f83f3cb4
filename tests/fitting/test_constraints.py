"""Bounds, monotone columns and class weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import LINEAR, PROMPTLY, TIGHT, fit, frame, make_data, refusal, result, run, train, weights, write_csv
from truth import objective, spreads

from mlsgd.sklearn import Classifier


@pytest.mark.parametrize("l1_share", [0, 0.5])
@pytest.mark.parametrize(("algorithm", "kind"), [("logistic", "binary"), ("linear", "linear"), ("svm", "binary")])
def test_a_bounded_fit_is_as_good_as_scipys(algorithm, kind, l1_share):
    x, y = make_data(kind, columns=3)
    scale = spreads(x)
    low, high = np.array([0.1, 0, -np.inf]) / scale, np.array([0.2, np.inf, -0.1]) / scale
    bounds = "--bound", f"x0={low[0]}:{high[0]}", "--increasing", "x1", "--bound", f"x2=:{high[2]}"
    fitted = fit(
        write_csv(x, y), "--algorithm", algorithm, "--reg-param", 0.02, "--elastic-net-param", l1_share, *bounds
    )
    assert ((low <= fitted[0, :3]) & (fitted[0, :3] <= high)).all()

    def value(point):
        slopes = point[:3] / scale
        return objective(
            algorithm, x, y, np.append(slopes, point[3] - slopes @ x.mean(axis=0))[None], 0.02, l1_share, scale
        )

    box = [*zip(low * scale, high * scale, strict=True), (None, None)]
    best = minimize(value, [0.15, 0.1, -0.2, y.mean()], method="SLSQP", bounds=box, tol=1e-12).fun
    assert objective(algorithm, x, y, fitted, 0.02, l1_share, scale) == pytest.approx(
        best, 1e-3 if algorithm == "svm" else 1e-5
    )


def test_bounds_hold_for_every_class_and_in_a_resumed_stream():
    x, y = make_data("multiclass")
    assert fit(write_csv(x, y), "--bound", "x*=0:", "--reg-param", 0.01)[:, :-1].min() == 0
    x, y = make_data("linear")
    run("stream", write_csv(x[:200], y[:200]), "-o", "s", *LINEAR, "--bound", "x1=3:4", *PROMPTLY)
    run("stream", write_csv(x[200:], y[200:]), "-o", "s", *PROMPTLY)
    assert weights("s")[0, 1] == 3


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--bound x0=2:1", "no number is"),
        ("--bound x0=1: --bound x0=:0", "no coefficient for 'x0'"),
        ("--bound x0=1: --decreasing x0", "no coefficient for 'x0'"),
        ("--bound xx0=1:", "Did you mean 'x0'"),
        ("--bound x0=1", "LO:HI"),
        ("--class-weights 1=2,1.0=3", "twice"),
    ],
)
def test_contradictions_are_refused(flags, said):
    assert said in refusal("train", write_csv(*make_data()), "-o", "model", *flags.split(), code=2)


def test_class_weights_multiply_the_row_weights_everywhere():
    x, y = make_data()
    w, words = np.random.default_rng(0).uniform(0.5, 2, len(y)), np.array(["No", "Yes"])[y]
    by_row = write_csv(x, words, "rows.csv", w=w * np.where(y, 1, 10))
    by_class, tenfold = write_csv(x, words, w=w), ("--class-weights", "no=10")
    flags = "--weight-col", "w", "--reg-param", 0.01, *TIGHT
    want, found = (
        train(by_row, *flags, "--validation", by_row),
        train(by_class, *flags, "--validation", by_class, *tenfold),
    )
    assert found["metrics"] == pytest.approx(want["metrics"])
    assert found["validation"] == pytest.approx(want["validation"])
    assert result("evaluate", "model", by_class, "--weight-col", "w", *tenfold)["metrics"] == pytest.approx(
        want["metrics"]
    )
    assert "--class-weights" in run("evaluate", "model", by_class, "--weight-col", "w").stderr
    run("stream", by_row, "-o", "a", *flags, *PROMPTLY)
    run("stream", by_class, "-o", "b", *flags, *tenfold, *PROMPTLY)
    assert_allclose(weights("a"), weights("b"))
    assert "'maybe'" in refusal("train", by_class, "-o", "other", "--class-weights", "maybe=2")


def test_an_estimators_class_weights_name_its_labels():
    x, y = make_data()
    table, labels = frame(x, y).drop(columns="label"), pd.Series(y + 1)
    want = Classifier().fit(table, labels, sample_weight=np.where(y, 1, 5)).coef_
    assert_allclose(Classifier(class_weights={1: 5}).fit(table, labels).coef_, want)
