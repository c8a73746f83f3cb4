"""What a user should know about a fit that has ended."""

import numpy as np

from mlsgd_cli.core.errors import listing, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.model import Model
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.training.dependence import Dependence
from mlsgd_cli.training.fit import Fit, Trainer
from mlsgd_cli.training.tails import Tails

_MOST_NAMED = 6


def warn_about_fit(
    fit: Fit, model: Model, params: FitParams, trainer: Trainer, training: Assessment, reporter: Reporter
) -> None:
    if fit.stop is Stop.MAX_ITER:
        reporter.warn(f"The fit stopped at --max-iter {params.max_iter} before it converged.")
    if fit.stop is Stop.STALLED:
        reporter.warn("The fit stalled before it converged: a few far values swamp the other rows.")
    warn_about_huge_cells(trainer.tails, model, reporter)
    _name_huge_cells(trainer.label_tail, [model.label_col] * len(trainer.label_tail.columns), reporter)
    if fit.dependence and (names := _tied_columns(fit.dependence, model)):
        reporter.warn(
            f"These columns fix each other, or nearly so: {listing(names, 2 * _MOST_NAMED)}. Their coefficients say "
            "little apart, and of equally good ones the smallest were taken. Drop a column, or add a --reg-param."
        )
    is_perfect = training.metrics.get("accuracy") == 1 or (
        params.fit_intercept and training.metrics.get("areaUnderROC") == 1
    )
    if model.family.has_probabilities and not params.reg_param and is_perfect and fit.stop is not Stop.CONSTANT_LABEL:
        reporter.warn(
            "The classes are separable, so the coefficients have no finite optimum and the probabilities are too sure. "
            "Add a --reg-param, and check that no feature gives the label away."
        )
    if model.family.is_quadratic and params.solver == "lbfgs" and params.reg_param and params.elastic_net_param < 1:
        reporter.warn(
            "As in Spark, --solver lbfgs divides the L2 term by the label's standard deviation, so this --reg-param "
            "is not the same ridge strength as under --solver sgd."
        )
    is_unused_bias = (trainer.scaling.factor == 0) & (trainer.summary.features.mean != 0)
    if not params.fit_intercept and is_unused_bias.any():
        names = model.design.names(model.weights.columns[np.flatnonzero(is_unused_bias)].tolist())
        reporter.warn(
            f"Constant features get a coefficient of 0, as in Spark, and are no intercept: {listing(names, 6)}."
        )


def warn_about_huge_cells(tails: Tails, model: Model, reporter: Reporter) -> None:
    _name_huge_cells(tails, model.design.names(model.weights.columns[tails.columns].tolist()), reporter)


def _name_huge_cells(tails: Tails, names: list[str], reporter: Reporter) -> None:
    found = [
        f"{quoted(name)} holds {value:.12g}" + (f" ({count:,} such cells)" if count > 1 else "")
        for name, value, count in zip(names, tails.farthest, tails.huge, strict=True)
        if count
    ]
    if found:
        more = f" and so on in {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
        reporter.warn(
            f"Far beyond all other values of the column, {', '.join(found[:_MOST_NAMED])}{more}. "
            "It was fitted as it is. If it stands for a gap, name it with --null-value."
        )


def _tied_columns(dependence: Dependence, model: Model) -> list[str]:
    """Levels of one column always fix each other, as do terms that share a column. That is no news."""
    design, positions = model.design, model.weights.columns[dependence.columns]
    if design.lone_vector:
        return design.names(positions[dependence.tied(np.arange(len(positions)))].tolist())
    group_of = {column: number for number, column in enumerate(design.columns)}
    for term in design.terms:
        if len(joined := {group_of[column] for column in term.columns}) > 1:
            group_of = {column: min(joined) if group in joined else group for column, group in group_of.items()}
    groups = np.array([group_of[term.columns[0]] for term in design.terms])
    tied = dependence.tied(groups[design.owners(positions)])
    return [column for column, group in group_of.items() if group in tied]
