"""The one place where --solver, --step-size and --mini-batch-fraction become a solver."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mlsgd_cli.core import Reporter, counted, flag
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.descent import minimise_kinked, minimise_smooth
from mlsgd_cli.solvers.mllib import GradientDescent
from mlsgd_cli.solvers.problem import Solution, Solver, Stop
from mlsgd_cli.solvers.svrg import MiniBatches


class Method(NamedTuple):
    name: str
    minimise: Solver
    seeks_optimum: bool = True  # False for fixed steps, whose start and coordinates are part of the answer.


def method_of(params: FitParams, family: Family, margin_unit: float = 1.0, *, has_wide_bases: bool = False) -> Method:
    fraction = params.mini_batch_fraction
    # Among many smooth terms each pass gains much, and a Newton step would spend dozens before it is judged.
    prefers_lbfgs = has_wide_bases and params.step_size is None and fraction == 1 and not isinstance(family, Kinked)
    if params.solver == "lbfgs" or prefers_lbfgs:
        return Method("L-BFGS", partial(minimise_smooth, lbfgs=True))
    if params.step_size is not None:
        judge = method_of(replace(params, step_size=None, mini_batch_fraction=1), family, margin_unit).minimise
        descent = GradientDescent(params.step_size, fraction, params.seed, judge)
        return Method("MLlib gradient descent", descent, seeks_optimum=False)
    polish = None if fraction == 1 else MiniBatches(fraction, params.seed)
    name = "Newton with SVRG" if polish else "Newton"
    if isinstance(family, Kinked) and not family.width:
        return Method(f"smoothed {name}", partial(minimise_kinked, polish=polish, first_width=margin_unit))
    return Method(name, partial(minimise_smooth, polish=polish))


def warn_about_fixed_steps(params: FitParams, solution: Solution, reporter: Reporter) -> None:
    if params.mini_batch_fraction < 1 and params.tol > 0:
        reporter.warn(
            f"With {flag('mini-batch-fraction')} below 1, sampling noise can trip the stopping test. {flag('tol', 0)} "
            "turns it off."
        )
    if params.max_iter * params.mini_batch_fraction < 1:
        reporter.warn(
            f"{flag('max-iter')} times {flag('mini-batch-fraction')} is below 1, so some rows are never used."
        )
    if solution.stop is Stop.MAX_ITER and (empty := params.max_iter - solution.iterations):
        reporter.warn(f"{counted(empty, 'iteration')} drew no rows. Raise {flag('mini-batch-fraction')}.")
