"""Solvers and penalties alone, on small problems whose answers are known."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize

from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.descent import minimise_kinked, minimise_smooth
from mlsgd_cli.solvers.line_search import backtrack
from mlsgd_cli.solvers.mllib import GradientDescent
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Problem, Stop, Stopping
from mlsgd_cli.solvers.svrg import MiniBatches

WIDTH = 6
ZEROS = np.zeros(WIDTH)
TIGHT = Stopping(500, 1e-14)
SOLVERS = {
    "lbfgs": partial(minimise_smooth, lbfgs=True),
    "newton": minimise_smooth,
    "svrg": partial(minimise_smooth, polish=MiniBatches(0.3, 0)),
}
few = settings(max_examples=15, deadline=None, derandomize=True)
seeds = given(seed=st.integers(0, 10**6))


@dataclass(frozen=True)
class LogCosh:
    """The mean of `width * log(cosh(residual / width))`, which tends to the absolute residual."""

    a: np.ndarray
    b: np.ndarray
    is_diagonal: bool = False
    width: float = 1.0
    curvature_cost: int = 3

    @classmethod
    def of(cls, seed, is_diagonal=False):
        rng = np.random.default_rng(seed)
        a = (rng.normal(size=(60, WIDTH)) + rng.normal(size=(60, 1))) * 10 ** rng.uniform(-1, 1, WIDTH)
        return cls(a, a @ rng.normal(size=WIDTH) + rng.normal(size=60), is_diagonal)

    def smooth(self, x):
        z = (self.a @ x - self.b) / self.width
        return self.width * np.mean(np.logaddexp(z, -z) - np.log(2)), np.tanh(z) @ self.a / len(z)

    def curvature(self, x):
        hessian = self.a.T * (1 - np.tanh((self.a @ x - self.b) / self.width) ** 2) @ self.a / len(self.b) / self.width
        return Curvature((hessian.diagonal() if self.is_diagonal else hessian)[None], hessian.dot, 1e-14)

    def hessian(self, x, chosen, passes):
        return None

    def sampled(self, x, fraction, seed, draw):
        rows = np.random.default_rng([seed, draw]).random(len(self.b)) < fraction
        return replace(self, a=self.a[rows], b=self.b[rows]).smooth(x)

    def rounded(self, width):
        return replace(self, width=width)

    def true_value_and_gap(self, x):
        residuals = self.a @ x - self.b
        return np.abs(residuals).mean(), np.mean(np.abs(residuals) - residuals * np.tanh(residuals / self.width))


def some_penalty(seed, l1=True, bounded=True):
    rng = np.random.default_rng(seed)
    l2, l1s = rng.uniform(0, 0.3, (2, WIDTH)) * (rng.random((2, WIDTH)) < 0.7)
    low = rng.choice([-np.inf, -0.3, 0, 0.2], WIDTH)
    high = np.maximum(rng.choice([np.inf, 0.4, 0, -0.1], WIDTH), low)
    return Penalty(l2, l1s if l1 else None, (low, high) if bounded else None)


def optimum_by_scipy(loss, penalty):
    """With each coefficient split into its positive and negative parts, L1 is smooth."""
    l1 = ZEROS if penalty.l1 is None else penalty.l1
    low, high = penalty.bounds or (ZEROS - np.inf, ZEROS + np.inf)

    def split(parts):
        x = parts[:WIDTH] - parts[WIDTH:]
        value, gradient = loss.smooth(x)
        gradient = gradient + penalty.l2 * x
        return value + penalty.l2 @ x**2 / 2 + np.tile(l1, 2) @ parts, np.append(l1 + gradient, l1 - gradient)

    ends = np.maximum([np.append(low, -high), np.append(high, -low)], 0)
    return minimize(split, ends[0], jac=True, bounds=ends.T, options={"ftol": 1e-15, "gtol": 1e-10}).fun


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("is_diagonal", [False, True])
@pytest.mark.parametrize(("l1", "bounded"), [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("seed", range(3))
def test_solvers_reach_scipys_optimum(solver, is_diagonal, l1, bounded, seed):
    loss, penalty = LogCosh.of(seed, is_diagonal), some_penalty(seed, l1, bounded)
    found = SOLVERS[solver](loss, penalty, penalty.within_bounds(ZEROS), TIGHT, None)
    assert found.stop.is_converged
    assert (found.x == penalty.within_bounds(found.x)).all()
    assert loss.smooth(found.x)[0] + penalty.value(found.x) == pytest.approx(optimum_by_scipy(loss, penalty), rel=1e-8)
    assert (np.diff(found.history) <= 0).all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solver_stops_when_told_and_says_so(solver):
    seen = []
    stopping = Stopping(2, 1e-14, lambda iteration, value: seen.append((iteration, value)))
    found = SOLVERS[solver](LogCosh.of(0), Penalty(ZEROS), ZEROS, stopping, None)
    assert (found.stop, found.iterations, seen) == (Stop.MAX_ITER, 2, list(enumerate(found.history))[1:])


def test_the_last_curvature_serves_the_next_fit():
    loss, penalty = LogCosh.of(0), Penalty(ZEROS + 0.01)
    first = SOLVERS["lbfgs"](loss, penalty, ZEROS, TIGHT)
    second = SOLVERS["lbfgs"](loss, penalty.times(1.1), first.x, Stopping(1, 0), first.curvature)
    assert second.curvature is first.curvature
    assert second.history[1] < second.history[0]


def test_smoothing_comes_within_a_thousandth_of_the_corner():
    loss = LogCosh.of(1)
    found = minimise_kinked(loss, Penalty(ZEROS), ZEROS, Stopping(100, 1e-6))
    costs, rows = np.append(ZEROS, np.ones(120) / 60), np.hstack([loss.a, np.eye(60), -np.eye(60)])
    best = linprog(costs, A_eq=rows, b_eq=loss.b, bounds=[(None, None)] * WIDTH + [(0, None)] * 120).fun
    assert best <= np.abs(loss.a @ found.x - loss.b).mean() == found.history[-1] <= best * 1.001


def test_mllib_steps_shrink_with_the_root_of_the_iteration():
    loss, x = LogCosh.of(0), ZEROS
    for rate in 0.01 / np.sqrt([1, 2, 3]):
        moved = x - rate * (loss.smooth(x)[1] + 0.2 * x)
        x = np.sign(moved) * np.maximum(np.abs(moved) - rate * 0.3, 0)
    found = GradientDescent(0.01, 1, 0, minimise_smooth)(loss, Penalty(ZEROS + 0.2, ZEROS + 0.3), ZEROS, Stopping(3, 0))
    assert_allclose(found.x, x, rtol=1e-12)


def test_the_line_search_shortens_a_long_step_and_refuses_an_uphill_one():
    problem = Problem(LogCosh.of(0), Penalty(ZEROS))
    start = problem.at(ZEROS)
    slope = -1e6 * start.gradient @ start.gradient
    assert backtrack(start, lambda length: problem.at(-1e6 * length * start.gradient), slope).value < start.value
    assert backtrack(start, lambda length: problem.at(length * start.gradient), -slope) is None


@few
@seeds
def test_the_proximal_step_is_the_least_on_a_grid(seed):
    penalty, x = some_penalty(seed), np.random.default_rng(seed).uniform(-1, 1, WIDTH)
    grid = np.clip(np.linspace(-1, 1, 2001)[:, None], *penalty.bounds)
    least = ((grid - x) ** 2 / 2 + 0.7 * penalty.l1 * np.abs(grid)).argmin(axis=0)
    assert_allclose(penalty.proximal_step(x, 0.7), grid[least, np.arange(WIDTH)], atol=1e-3)


@few
@seeds
def test_the_pseudo_gradient_is_the_steepest_way_down(seed):
    rng, penalty = np.random.default_rng(seed), replace(some_penalty(seed), l2=ZEROS)
    x, gradient = penalty.within_bounds(rng.normal(size=WIDTH) * (rng.random(WIDTH) < 0.5)), rng.normal(0, 0.3, WIDTH)

    def fall(move):
        moved = penalty.within_bounds(x + 1e-7 * move)
        return max(penalty.value(x) - penalty.value(moved) - gradient @ (moved - x), 0) / 1e-7

    assert_allclose(penalty.pseudo_gradient(x, gradient), [fall(-e) - fall(e) for e in np.eye(WIDTH)], atol=1e-6)


def test_a_step_stops_at_breakpoints():
    penalty = Penalty(np.zeros(4), np.array([1.0, 1, 0, 0]), (np.full(4, -2.0), np.full(4, 2.0)))
    moved = penalty.confined(np.array([-1.0, 1, -1, 3]), np.array([1.0, 0, 1, 1]), np.ones(4))
    assert moved.tolist() == [0, 0, -1, 2]
    assert penalty.at_breakpoint(moved).tolist() == [True, True, False, True]
