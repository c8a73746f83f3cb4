"""`converged` means that the optimum has been reached, also where steps gain little far from it."""

from itertools import product

import numpy as np
import pytest
from ill_conditioned import Case, CountedPasses
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.sparse import csr_array
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
from support import SAMPLES, make_data, train, weights, write_csv

from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.combine import side_by_side
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.parts import Indexed, Sparse
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.optimality import minimise_quadratic
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.training import objective as training_objective
from mlsgd_cli.training.fit import Trainer


def tolerance(case):
    return 2e-3 if case.loss in ("svm", "quantile") else 1e-4


@pytest.mark.parametrize("seed", [0, 33, 18, 3, 28, 21, 38, 7])
def test_every_solver_reaches_the_optimum_of_columns_that_are_nearly_one(seed):
    case = Case.of(seed)
    least = case.optimum()
    for solver, is_wide in product(set(case.solvers) - {"fixed steps"}, [False, True]):
        fit, value, _ = case.fit(solver, is_wide)
        assert fit.stop.is_converged, (solver, is_wide)
        assert value == pytest.approx(least, rel=tolerance(case)), (solver, is_wide)


@pytest.mark.parametrize("seed", [9, 13, 19, 26, 28])
def test_brisk_progress_on_large_data_is_no_proof(seed, monkeypatch):
    monkeypatch.setattr(training_objective, "_SMALL_JOB", 0)
    case = Case.of(seed)
    fit, value, _ = case.fit("lbfgs")
    assert fit.stop.is_converged
    assert value == pytest.approx(case.optimum(), rel=1e-4)


def floored_counts(seed, floor):
    """Twenty columns are nearly one, and the first ten have a floor."""
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(40, 1)) + rng.normal(0, 0.01, (40, 20))).round(4)
    y = rng.poisson(np.exp(0.5 * x[:, 0])).astype(float)
    return Case("poisson", x, y, np.ones(40), 1e-3, 1, np.repeat([floor, -np.inf], 10), False)


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize(("seed", "floor"), [(0, 0.3), (1, 0.3), (2, 0.3), (3, 1.2)])
def test_the_command_reaches_the_optimum_under_lasso_and_bounds(seed, floor, solver):
    """The higher floor also forces a start whose objective is in the billions."""
    case = floored_counts(seed, floor)
    lasso = "--reg-param", case.reg, "--elastic-net-param", 1, "--bound", f"x?={floor}:"
    assert train(write_csv(case.x, case.y), "--algorithm", "poisson", "--solver", solver, *lasso)["converged"]
    assert case.objective(weights()[:, :-1], weights()[:, -1]) == pytest.approx(case.optimum(), rel=1e-4)


def test_mini_batches_do_not_run_off_beyond_the_largest_exponent():
    case = Case.of(98)
    assert case.fit("svrg")[1] == pytest.approx(case.optimum(), rel=1e-4)


@pytest.mark.parametrize("algorithm", ["logistic", "svm", "linear"])
def test_fixed_steps_that_are_merely_short_have_not_converged(algorithm):
    x, y = make_data()
    report = train(write_csv(x, y), "--algorithm", algorithm, "--solver", "sgd", "--step-size", 1e-7)
    assert (report["iterations"], report["converged"], report["stopReason"]) == (2, False, "stalled")
    assert any("Raise --step-size" in notice for notice in report["warnings"])


def ordinary(reg, l1_share):
    x, y = make_data()
    return Case("logistic", x, y.astype(float), np.ones(len(y)), reg, l1_share, np.full(5, -np.inf), False)


def test_fixed_steps_that_arrive_have_converged():
    x, y = make_data()
    flags = write_csv(x, y), "--solver", "sgd", "--reg-param", 0.1
    assert train(*flags, "--step-size", 4, "--max-iter", 1000)["converged"]
    case = ordinary(0.1, 0)
    assert case.objective(weights()[:, :-1], weights()[:, -1]) == pytest.approx(case.optimum(), rel=1e-3)


def test_a_label_far_from_zero_does_not_loosen_the_verdict_on_fixed_steps():
    x, y = make_data("linear")
    report = train(write_csv(x, y + 1e6), "--algorithm", "linear", "--step-size", 0.5, "--max-iter", 1000)
    least = np.linalg.lstsq(np.column_stack([x, np.ones(len(y))]), y)[1][0] / len(y) / 2
    assert report["objective"] > 1.1 * least
    assert (report["converged"], report["stopReason"]) == (False, "stalled")


@pytest.mark.parametrize("seed", range(5))
def test_the_active_set_method_agrees_with_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(50, 1)) + rng.normal(0, 1e-3, (50, 30)), rng.normal(size=50)
    bounds, zeros = (rng.choice([-np.inf, -5, 0], 30), rng.choice([np.inf, 20], 30)), np.zeros(30)
    x, gain = minimise_quadratic(zeros, -b @ a, a.T @ a, Penalty(zeros, None, bounds))
    least = lsq_linear(a, b, bounds, method="bvls", tol=1e-14).cost
    assert np.sum((a @ x - b) ** 2) / 2 == pytest.approx(least, rel=1e-8)
    assert gain == pytest.approx(b @ b / 2 - least, rel=1e-6)
    assert (np.clip(x, *bounds) == x).all()


@pytest.mark.parametrize(("solver", "most"), [("lbfgs", 9), ("newton", 10)])
def test_the_verdict_on_ordinary_data_costs_no_pass(solver, most):
    fit, _, passes = ordinary(0.01, 1).fit(solver)
    assert fit.stop.is_converged
    assert passes <= most


@pytest.mark.parametrize("form", ["dense", "sparse", "mixed"])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_the_hessian_of_some_coefficients_is_the_slope_of_their_gradient(kind, form):
    (x, y), rng = make_data(kind), np.random.default_rng(0)
    x[:, 3:] = rng.random((len(y), 2)) < 0.3
    matrix = {
        "dense": Matrix.dense(np.asfortranarray(x)),
        "sparse": Matrix.of(Sparse.of_scipy(csr_array(x))),
        "mixed": side_by_side([Matrix.dense(x[:, :3]), Matrix.of(Indexed(np.tile([0, 1], (len(y), 1)), 2, x[:, 3:]))]),
    }[form]
    data, classes = CountedPasses(Block(matrix, y.astype(float), rng.random(len(y)))), y.max() + 1
    params = FitParams(solver="lbfgs")
    trainer, rows = Trainer(data, 5, classes, params, Reporter()), classes if classes > 2 else 1
    loss = training_objective.Objective(data, trainer.summary, trainer.scaling, family_of(params, classes), rows)
    point, chosen = rng.normal(size=6 * rows), np.flatnonzero(np.arange(6 * rows) % 6 != 1)[1:]
    nudges = 1e-6 * np.eye(len(point))[chosen]
    slopes = [(loss.smooth(point + nudge)[1] - loss.smooth(point - nudge)[1])[chosen] / 2e-6 for nudge in nudges]
    assert_allclose(loss.hessian(point, chosen, 1), slopes, atol=1e-8)


@pytest.mark.parametrize("intercept", ["--fit-intercept", "--no-fit-intercept"])
def test_a_fit_in_which_no_feature_can_move_has_converged(intercept):
    x, y = make_data("multiclass")
    assert train(write_csv(np.ones_like(x), y), "--reg-param", 0.1, "--elastic-net-param", 1, intercept)["converged"]


def test_a_wide_svm_that_separates_its_rows_does_not_give_up_just_short_of_the_optimum():
    x, y = load_svmlight_file(SAMPLES / "spam.libsvm")
    x, signs = x.toarray(), np.where(y > 0, 1, -1)
    x = x[:, x.any(axis=0)] / x[:, x.any(axis=0)].std(axis=0, ddof=1)
    peer = SVC(kernel="linear", C=1 / (0.1 * len(y)), tol=1e-8).fit(x, signs)
    optimum = np.maximum(1 - signs * peer.decision_function(x), 0).mean() + 0.1 / 2 * (peer.coef_**2).sum()
    found = train(SAMPLES / "spam.libsvm", "--algorithm", "svm", "--reg-param", 0.1)
    assert found["converged"]
    assert found["objective"] == pytest.approx(optimum, rel=1e-3)
