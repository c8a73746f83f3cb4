"""Quantile regression, against a linear programme."""

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from support import fit, make_data, predictions, result, train, write_csv


def pinball(x, y, fitted, level, w=None):
    return mean_pinball_loss(y, x @ fitted[:-1] + fitted[-1], sample_weight=w, alpha=level)


@pytest.mark.parametrize(("level", "unit", "lasso"), [(0.5, 1, 0), (0.05, 1e6, 0), (0.9, 1e-5, 0), (0.8, 1, 0.05)])
def test_the_objective_is_within_a_thousandth_in_any_unit(level, unit, lasso):
    (x, y), w = make_data("linear"), np.random.default_rng(0).integers(1, 4, 400)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    peer = QuantileRegressor(quantile=level, alpha=lasso).fit(x, y, w)
    flags = "--quantile", level, "--reg-param", lasso, "--elastic-net-param", 1, "--no-standardization"
    ours = fit(write_csv(x, y * unit, w=w), "--algorithm", "quantile", "--weight-col", "w", *flags)[0] / unit
    theirs, found = (
        pinball(x, y, fitted, level, w) + lasso * np.abs(fitted[:-1]).sum()
        for fitted in (np.append(peer.coef_, peer.intercept_), ours)
    )
    assert found == pytest.approx(theirs, rel=1e-3)


def test_one_huge_label_does_not_loosen_the_fit():
    x, y = make_data("linear")
    y[0] = y.max() + 100
    peer = QuantileRegressor(alpha=0).fit(x, y)
    ours = fit(write_csv(x, np.append(1e9, y[1:])), "--algorithm", "quantile")[0]
    assert pinball(x, y, ours, 0.5) == pytest.approx(pinball(x, y, np.append(peer.coef_, peer.intercept_), 0.5), 2e-3)


def test_coverage_is_best_at_the_level():
    x, y = make_data("linear")
    train(write_csv(x, y), "--algorithm", "quantile", "--quantile", 0.95, model="champion")
    metrics = train("data.csv", "--algorithm", "quantile", "--quantile", 0.8)["metrics"]
    predicted = predictions("data.csv").prediction
    assert metrics["pinball"] == pytest.approx(mean_pinball_loss(y, predicted, alpha=0.8))
    assert metrics["coverage"] == pytest.approx((y <= predicted).mean(), abs=0.006)
    gains = result("evaluate", "model", "data.csv", "--champion", "champion")["champion"]["gain"]
    assert gains["coverage"]["value"] == pytest.approx(0.15, abs=0.03)
    assert gains["pinball"]["low"] > 0
