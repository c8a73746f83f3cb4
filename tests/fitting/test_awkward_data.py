"""Huge cells and columns that fix each other, in every solver."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from support import LINEAR, PROMPTLY, fit, peak_megabytes, predictions, run, train, weights, write_csv
from truth import objective


def strong_column(rows=1000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3)).round(3)
    return x, (rng.random(rows) < expit(3 * x[:, 0] + x[:, 1])).astype(int)


def logit(x, y):
    peer = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cholesky").fit(x, y)
    return np.append(peer.coef_, peer.intercept_)[None]


@pytest.mark.parametrize("flags", [(), ("--solver", "sgd"), ("--solver", "sgd", "--mini-batch-fraction", 0.2)])
@pytest.mark.parametrize(("value", "cells"), [(1e7, 1), (999999999, 1), (999999999, 40), (1e15, 1)])
def test_huge_cells_on_the_right_side_leave_the_fit_to_the_other_rows(flags, value, cells):
    x, y = strong_column()
    rows = np.flatnonzero(y)[:cells]
    want = logit(np.delete(x, rows, 0), np.delete(y, rows))
    x[rows, 0] = value
    report = train(write_csv(x, y), *flags)
    assert report["converged"]
    assert_allclose(weights(), want, atol=0.01)
    assert f"'x0' holds {value:.12g}" in report["warnings"][0]


def test_a_huge_cell_on_the_wrong_side_is_fitted_as_it_is():
    x, y = strong_column()
    row = y.argmin()
    without_column = logit(np.delete(x, row, 0)[:, 1:], np.delete(y, row))
    x[row, 0] = 1e9
    assert_allclose(fit(write_csv(x, y))[:, 1:], without_column, atol=0.01)


def test_a_huge_cell_in_wide_sparse_data_and_under_the_hinge():
    x, y = strong_column()
    x = np.hstack([x, np.eye(1000), np.eye(1000, 100)])
    flags = "data.libsvm", "--reg-param", 0.01, "--no-standardization"
    for algorithm in "logistic", "svm":
        found = []
        for value in 30, 999999999:
            x[y.argmax(), 0] = value
            dump_svmlight_file(x, y, "data.libsvm", zero_based=False)
            found.append(objective(algorithm, x, y, fit(*flags, "--algorithm", algorithm), 0.01))
        assert found[1] == pytest.approx(found[0], rel=1e-5 if algorithm == "logistic" else 2e-3)


def test_fixed_steps_do_not_claim_to_converge_beside_a_huge_cell():
    x, y = strong_column()
    x[y.argmax(), 0] = 1e9
    report = train(write_csv(x, y), "--solver", "sgd", "--step-size", 1, "--tol", 1e-3, "--max-iter", 1000)
    assert (report["converged"], report["stopReason"]) == (False, "stalled")


def test_a_long_tail_and_a_rare_level_are_no_huge_cells():
    x, y = strong_column()
    x[:, 1], x[:, 2] = np.exp(2 * x[:, 1]), np.arange(1000) == 7
    assert train(write_csv(x, y), "--reg-param", 0.01)["warnings"] == []


@pytest.mark.parametrize(("batch", "size", "label"), [(0, 300, 1), (3, 300, 1), (0, 300, 0), (1, 300, 0), (5, 10, 0)])
def test_a_stream_gets_over_a_huge_cell(batch, size, label):
    x, y = strong_column(6000)
    want = logit(x, y)
    x[batch * size + (y[batch * size :] == label).argmax(), 0] = 9999
    starts = [*range(0, (batch + 2) * size, size), 2000, 4000, 6000]
    files = [write_csv(x[a:b], y[a:b], f"{a}.csv") for a, b in pairwise(starts)]
    assert "'x0' holds 9999" in run("stream", *files, "-o", "model", *PROMPTLY).stderr
    assert weights()[0, 0] == pytest.approx(want[0, 0], rel=0.05 if label else 0.5)


def towns(noise=0.0):
    rng = np.random.default_rng(3)
    town = rng.integers(0, 60, 300)
    postcode = rng.integers(3000, 4000, 60)[town] + rng.normal(0, noise, 300)
    table = pd.DataFrame({"town": [f"t{t}" for t in town], "zip": postcode, "rooms": rng.integers(1, 6, 300)})
    return table.assign(label=250 + 45 * table.rooms + rng.normal(0, 40, 60)[town] + rng.normal(0, 20, 300))


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_columns_that_fix_each_other_get_the_least_norm(solver, noise):
    (table := towns(noise)).to_csv("data.csv", index=False)
    x = pd.get_dummies(table.drop(columns="label"), dtype=float)
    least = np.linalg.lstsq((x - x.mean()) / x.std(), table.label - table.label.mean(), rcond=1e-4)[0]
    new = pd.DataFrame({"town": ["new"], "zip": [3950], "rooms": [3]})
    new.to_csv("new.csv", index=False)
    want = table.label.mean() + ((new.reindex(columns=x.columns, fill_value=0) - x.mean()) / x.std()) @ least
    (notice,) = train("data.csv", *LINEAR, "--solver", solver)["warnings"]
    assert "fix each other, or nearly so: 'town', 'zip'." in notice
    assert_allclose(predictions("new.csv").prediction, want, rtol=1e-4)


def test_the_levels_of_one_column_are_no_news():
    towns().drop(columns="zip").to_csv("data.csv", index=False)
    assert train("data.csv", *LINEAR, "--term", "spline(rooms)", "--term", "rooms")["warnings"] == []


def test_a_faint_difference_that_the_label_follows_is_kept():
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(0, 3e7, 500).round(), rng.uniform(0, 600, 500).round()
    data = write_csv(np.column_stack([start, start + duration]), duration + rng.normal(size=500))
    assert_allclose(fit(data, *LINEAR)[0, :2], [-1, 1], atol=0.01)


def test_many_classes_stay_within_the_memory_limit():
    data = write_csv(np.random.default_rng(0).normal(size=(10_000, 5)).round(3), np.arange(10_000) % 2000)
    flags = "--family", "multinomial", "--reg-param", 0.01, "--max-iter", 2, "--memory-limit", "300MB"
    assert peak_megabytes("train", data, "-o", "model", *flags) < 360


def test_a_row_of_sentinels_does_not_tie_its_columns_together():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    y = (x @ [1.2, 0.8] + rng.logistic(size=300) > 0) * 1
    want = fit(write_csv(x, y))
    found = train(write_csv(np.vstack([x, [1e7, 1e7]]), np.append(y, 1)))
    assert "fix each other" not in str(found["warnings"])
    assert_allclose(weights(), want, atol=3e-3)
