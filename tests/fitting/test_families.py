"""What every registered family must do. A new one is tested by being in ALGORITHMS."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import dump_svmlight_file
from support import PROMPTLY, TIGHT, fit, predictions, result, run, train, weights, write_csv

import mlsgd
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.metrics.directions import merit
from mlsgd_cli.settings.fitting import FitParams

OWN = {"variance_power": 1.3, "quantile": 0.8}
CASES = [(algorithm, 2) for algorithm in ALGORITHMS] + [("logistic", 3)]
pytestmark = pytest.mark.parametrize(("algorithm", "classes"), CASES)


def family(algorithm, classes):
    return family_of(FitParams(algorithm, **OWN), classes)


def flags(algorithm, classes):
    own = [name for name in family(algorithm, classes).own_settings if name in OWN]
    return "--algorithm", algorithm, *(part for name in own for part in (f"--{name.replace('_', '-')}", OWN[name]))


def labels(loss, classes, rng, signal):
    """Legal ones, which follow the signal."""
    if loss.classifies:
        return (np.outer(signal, np.arange(classes)) + rng.gumbel(size=(len(signal), classes))).argmax(axis=1)
    amounts = rng.gamma(2, np.exp(signal / 2))
    return amounts * (rng.random(len(signal)) < 0.7) if loss.label_floor and loss.label_floor.allows_zero else amounts


def table(algorithm, classes, rows=200):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(rows, 3)) * (rng.random((rows, 3)) < 0.7)).round(3)
    return x, labels(family(algorithm, classes), classes, rng, x[:, 0] - x[:, 1]).round(3)


def closeness(algorithm, classes):
    """A loss with a corner is only solved to a tolerance, and may have many optima."""
    return 2e-3 if isinstance(family(algorithm, classes), Kinked) else 1e-6


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_slope_and_curvature_equal_finite_differences(algorithm, classes, seed):
    rng, loss = np.random.default_rng(seed), family(algorithm, classes).smoothed(2.0)
    shape = classes if loss.is_multinomial else 1, 20
    y, margins, change = labels(loss, classes, rng, np.zeros(20)) * 1.0, rng.normal(size=shape), rng.normal(size=shape)
    (low, low_slope), (high, high_slope) = (loss.value_and_slope(margins + h * change, y) for h in (-1e-6, 1e-6))
    assert_allclose((high - low) / 2e-6, (loss.value_and_slope(margins.copy(), y)[1] * change).sum(axis=0), atol=1e-6)
    assert_allclose((high_slope - low_slope) / 2e-6, loss.curvature_times(margins, y, change), atol=1e-6)
    first = np.eye(shape[0])[:, :1] * np.ones(shape)
    assert_allclose(loss.curvature(margins, y)[0], loss.curvature_times(margins, y, first)[0], atol=1e-12)


def test_far_margins_give_no_nan(algorithm, classes):
    loss = family(algorithm, classes)
    y = labels(loss, classes, np.random.default_rng(0), np.zeros(8)) * 1.0
    margins = np.resize([1e4, -1e4, 800.0], (classes if loss.is_multinomial else 1, 8))
    assert all(
        np.isfinite(part).all() for part in (loss.curvature(margins, y), *loss.value_and_slope(margins.copy(), y))
    )


def test_no_constant_beats_the_best_constant(algorithm, classes):
    rng, loss = np.random.default_rng(0), family(algorithm, classes)
    block = Block(Matrix(60, 0), labels(loss, classes, rng, np.ones(60)) * 1.0, rng.uniform(0.1, 3, 60))
    best = loss.best_constant(loss.label_sums(block, classes))

    def value(intercepts):
        return loss.value_and_slope(np.repeat(intercepts[:, None], 60, axis=1), block.y)[0] @ block.weight

    assert value(best) <= minimize(value, best + 0.3, method="Nelder-Mead").fun * (1 + 1e-9)


def test_a_weight_of_two_is_a_repeated_row(algorithm, classes):
    (x, y), twice = table(algorithm, classes), np.arange(200) % 3 == 0
    settings = *flags(algorithm, classes), "--reg-param", 0.05, "--no-standardization", "--tol", 1e-12
    want = train(write_csv(np.vstack([x, x[twice]]), np.append(y, y[twice])), *settings, model="repeated")
    found = train(write_csv(x, y, w=1 + twice), "--weight-col", "w", *settings)
    assert found["objective"] == pytest.approx(want["objective"], rel=1e-5)
    assert_allclose(weights(), weights("repeated"), atol=closeness(algorithm, classes))


def test_sparse_input_gives_the_dense_fit(algorithm, classes):
    x, y = table(algorithm, classes)
    dump_svmlight_file(sparse.csr_array(x), y, "data.libsvm", zero_based=False)
    settings = *flags(algorithm, classes), "--reg-param", 0.02, "--elastic-net-param", 0.5, *TIGHT
    assert_allclose(fit("data.libsvm", *settings), fit(write_csv(x, y), *settings), atol=closeness(algorithm, classes))


def test_a_saved_model_measures_as_it_did_in_training(algorithm, classes):
    trained = train(write_csv(*table(algorithm, classes)), *flags(algorithm, classes), "--reg-param", 0.01)
    assert result("inspect", "model")["algorithm"] == algorithm
    assert result("evaluate", "model", "data.csv")["metrics"] == pytest.approx(trained["metrics"])
    assert list(trained["metrics"]) == list(family(algorithm, classes).metrics(len(trained["classes"] or ())))
    mlsgd.load("model").save("again")
    assert predictions("data.csv", model="again").equals(predictions("data.csv"))


def test_each_metric_is_better_in_the_direction_that_it_declares(algorithm, classes):
    (x, y), own = table(algorithm, classes, 400), flags(algorithm, classes)
    train(write_csv(x * [-1, 0, 0], y, "misleading.csv"), *own, "--reg-param", 0.01, model="worse")
    train(write_csv(x, y), *own, "--reg-param", 0.01)
    better, worse = (result("evaluate", model, "data.csv")["metrics"] for model in ("model", "worse"))
    for name, best in family(algorithm, classes).metrics(classes).items():
        if best in ("higher", "lower") and better[name] is not None:
            assert merit(better[name], best) > merit(worse[name], best), name


def test_tune_and_auto_prefer_a_model_that_sees_the_signal(algorithm, classes):
    (x, y), own = table(algorithm, classes, 400), flags(algorithm, classes)
    data = write_csv(x, y)
    tuned = result("tune", data, "-o", "model", *own, "--folds", 2, "--reg-param", "100,0.01", "--elastic-net-param", 1)
    assert tuned["best"]["regParam"] == 0.01
    train(data, *own, "--auto")
    assert np.corrcoef(predictions(data, "--raw").iloc[:, -1], x[:, 0] - x[:, 1])[0, 1] > 0.7


def test_a_stream_ends_near_the_fit_to_all_rows(algorithm, classes):
    (x, y), settings = table(algorithm, classes, 3000), (*flags(algorithm, classes), "--reg-param", 0.01)
    files = [write_csv(x[at : at + 1000], y[at : at + 1000], f"{at}.csv") for at in (0, 1000, 2000)]
    run("stream", *files, "-o", "stream", *settings, "--solver", "sgd", *PROMPTLY, code=int(classes > 2))
    if classes == 2:
        assert_allclose(weights("stream"), fit(*files, *settings, "--solver", "sgd"), atol=0.12)
