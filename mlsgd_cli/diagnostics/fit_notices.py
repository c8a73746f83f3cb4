"""What a user should know about a fit that has ended."""

import numpy as np

from mlsgd_cli.core import Reporter, flag, listing
from mlsgd_cli.diagnostics.feature_names import recognisable_names
from mlsgd_cli.diagnostics.huge_cells import warn_about_huge_cells, warn_about_huge_labels
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.directions import RATIO
from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.training.dependence import Dependence
from mlsgd_cli.training.fit import Fit, Trainer

_MOST_IMBALANCE = 0.05
_STANDARD_ERRORS = 3
_IF_STALLED = (
    f"Look for far values that swamp the other rows. If columns are nearly alike, add an L2 {flag('reg-param')}."
)
_IF_STEPS_STALL = (
    f"Raise {flag('step-size')} or lower {flag('tol')}, or leave {flag('step-size')} out to have the steps worked out."
)


def warn_about_fit(
    fit: Fit, model: Model, params: FitParams, trainer: Trainer, training: Assessment, reporter: Reporter
) -> None:
    if fit.stop is Stop.MAX_ITER:
        reporter.warn(f"The fit stopped at {flag('max-iter', params.max_iter)} before it converged.")
    if fit.stop is Stop.STALLED:
        reporter.warn(f"The fit stalled before it converged. {_IF_STEPS_STALL if params.step_size else _IF_STALLED}")
    warn_about_huge_cells(trainer.tails, model, reporter)
    warn_about_huge_labels(trainer.label_tail, model, reporter)
    _warn_of_imbalance(model, training, trainer, params, reporter)
    if fit.dependence and (names := _collinear_columns(fit.dependence, model)):
        reporter.warn(
            f"These columns fix each other, or nearly so: {listing(names, 12)}. Their coefficients say "
            "little apart, and of equally good ones the smallest were taken. Drop a column, or add a "
            f"{flag('reg-param')}."
        )
    metrics = training.metrics
    is_perfect = metrics.get("accuracy") == 1 or (params.fit_intercept and metrics.get("areaUnderROC") == 1)
    if model.family.has_probabilities and not params.reg_param and is_perfect and fit.stop is not Stop.CONSTANT_LABEL:
        reporter.warn(
            "The classes are separable, so the coefficients have no finite optimum and the probabilities are too sure. "
            f"Add a {flag('reg-param')}, and check that no feature gives the label away."
        )
    if not (params.reg_param or model.inference) and (smooth := [t.spelling for t in model.design.terms if t.bases]):
        reporter.warn(
            f"Without {flag('reg-param')} nothing keeps these terms smooth: {listing(smooth)}. tune finds one."
        )
    if model.family.is_quadratic and params.solver == "lbfgs" and params.reg_param and params.elastic_net_param < 1:
        reporter.warn(
            f"As in Spark, {flag('solver', 'lbfgs')} divides the L2 term by the label's standard deviation, so this "
            f"{flag('reg-param')} is not the same ridge strength as under {flag('solver', 'sgd')}."
        )
    is_unused_bias = (trainer.scaling.factor == 0) & (trainer.summary.features.mean != 0)
    if not params.fit_intercept and is_unused_bias.any():
        constants = dict.fromkeys(recognisable_names(model.design, model.weights.columns[is_unused_bias]))
        reporter.warn(
            f"Constant features get a coefficient of 0, as in Spark, and are no intercept: {listing(constants, 6)}."
        )


def _warn_of_imbalance(
    model: Model, training: Assessment, trainer: Trainer, params: FitParams, reporter: Reporter
) -> None:
    # A quantile or a margin is no mean, and labels of both signs may have no total to speak of.
    family, summary, ratio = model.family, trainer.summary, training.metrics.get(RATIO)
    if not family.predicts_mean or ratio is None or not abs(ratio - 1) > _MOST_IMBALANCE:
        return
    error_of_mean = summary.deviation(summary.label)[0] / np.sqrt(summary.rows)
    if family.is_quadratic and abs(summary.label.mean[0]) < _STANDARD_ERRORS * error_of_mean:
        return
    if not params.fit_intercept:
        advice = "An intercept would take up the difference."
    elif not (model.training["converged"] and trainer.method.seeks_optimum):
        advice = "The fit has not reached its optimum."
    elif model.offset and model.offset.is_exposure:
        advice = (
            "This loss gives rows of little exposure more say than their share. Fit the label per unit of exposure, "
            f"with the exposure as {flag('weight-col')}, or use {flag('algorithm', 'poisson')}, which keeps the total."
        )
    else:
        advice = "This loss does not hold a fit to the total. Terms that fit better bring it closer."
    reporter.warn(
        f"The predictions for the training rows add up to {abs(ratio - 1):.1%} {'more' if ratio > 1 else 'less'} than "
        f"their labels ({RATIO} is {ratio:.3f}). {advice}"
    )


def _collinear_columns(dependence: Dependence, model: Model) -> list[str]:
    """Name the collinear columns. The levels of one column always are, so terms that share a column count as one."""
    design, positions = model.design, model.weights.columns[dependence.columns]
    if design.lone_vector:
        return design.names(positions[dependence.tied(np.arange(len(positions)))].tolist())
    group_of = {column: number for number, column in enumerate(design.columns)}
    for term in design.terms:
        joined = {group_of[column] for column in term.columns}
        if len(joined) > 1:
            group_of = {column: min(joined) if group in joined else group for column, group in group_of.items()}
    groups = np.array([group_of[term.columns[0]] for term in design.terms])
    tied = dependence.tied(groups[design.owners(positions)])
    return [column for column, group in group_of.items() if group in tied]
