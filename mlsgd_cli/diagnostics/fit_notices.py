"""What a user should know about a fit that has ended."""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.core.array_types import Bools, Floats, Ints
from mlsgd_cli.core.batch import Kind
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.errors import flag, listing, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.directions import RATIO
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.hashed import Hashed
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.vector import Vector
from mlsgd_cli.training.dependence import Dependence
from mlsgd_cli.training.fit import Fit, Trainer
from mlsgd_cli.training.summary import Summary
from mlsgd_cli.training.tails import Tails

_MOST_NAMED = 6
_MOST_IMBALANCE = 0.05
_STANDARD_ERRORS = 3
_NEARLY_NOTHING = 0.1  # Of the rate of all rows.
_ROUND_OFF = 1e-9
_FAR = 10  # Times the distance between a column's first and last deciles.


def warn_about_fit(
    fit: Fit, model: Model, params: FitParams, trainer: Trainer, training: Assessment, reporter: Reporter
) -> None:
    if fit.stop is Stop.MAX_ITER:
        reporter.warn(f"The fit stopped at {flag('max-iter', params.max_iter)} before it converged.")
    if fit.stop is Stop.STALLED:
        remedy = (
            f"Raise {flag('step-size')} or lower {flag('tol')}, or leave {flag('step-size')} out to have the steps "
            "worked out."
            if params.step_size is not None
            else (
                "Look for far values that swamp the other rows. If columns are nearly alike, add an L2 "
                f"{flag('reg-param')}."
            )
        )
        reporter.warn(f"The fit stalled before it converged. {remedy}")
    warn_about_huge_cells(trainer.tails, model, reporter)
    if trainer.label_tail.huge.any():
        _name_huge_cells(
            {model.label_col: _HugeCells(trainer.label_tail.farthest[0], trainer.label_tail.huge[0])}, reporter
        )
    _warn_of_imbalance(model, training, trainer, params, reporter)
    if fit.dependence and (names := _collinear_columns(fit.dependence, model)):
        reporter.warn(
            f"These columns fix each other, or nearly so: {listing(names, 2 * _MOST_NAMED)}. Their coefficients say "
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
    """Warns if the predictions do not add up to the labels."""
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
    """Names the collinear columns. The levels of one column always are, so terms that share a column count as one."""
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


def warn_of_eventless_levels(
    model: Model, data: Summable[Block], summary: Summary, reporter: Reporter, *, is_penalised: bool
) -> None:
    """Names the levels whose counts or amounts are all zero, and whose coefficients have no optimum under a log link.

    A penalty is the cure, so under one only those that are still predicted nearly nothing are named.
    """
    floor = model.family.label_floor
    events = float(summary.label.mean[0]) * summary.weight
    if not (floor and floor.allows_zero and events):
        return
    event_means = data.aggregate(_sums_over_events) / events
    is_always_one = np.isclose(event_means, 1, rtol=_ROUND_OFF, atol=0) & _are_columns(model)
    places = np.flatnonzero(((event_means == 0) | is_always_one) & (summary.features.squares > 0))
    if not len(places):
        return
    constant = float(model.family.best_constant(summary.label_sums)[0])
    found = data.aggregate(_sums_of_other_rows, model, places, is_always_one[places], constant)
    above, below, own_events, predicted, at_one_rate = found
    is_eventless = ((above > 0) != (below > 0)) & (own_events == 0)
    named = places[is_eventless & ((predicted < _NEARLY_NOTHING * at_one_rate) | (not is_penalised))]
    names = recognisable_names(model.design, model.weights.columns[named])
    names = [f"{name} other than 1" if is_always_one[at] else name for name, at in zip(names, named, strict=True)]
    if names:
        reporter.warn(
            f"Every label is 0 in the training rows with {listing(dict.fromkeys(names), 2 * _MOST_NAMED)}, so the fit "
            f"takes their rate towards 0. Merge such levels with others, or raise {flag('reg-param')}."
        )


def _are_columns(model: Model) -> Bools:
    """Marks the features that are columns of numbers. One of 0 and 1 has two levels, but a feature for only one."""
    design = model.design
    is_column = np.array([isinstance(term, Numeric | Vector) for term in design.terms])
    return np.asarray(is_column[design.owners(model.weights.columns)])


def _sums_over_events(block: Block) -> Floats:
    return block.x.rmatvec(block.weight * block.y)


def _sums_of_other_rows(block: Block, model: Model, places: Ints, is_one: Bools, constant: float) -> Floats:
    """Sums, for each feature, over the rows in which it differs from its value among the events, which is 0 or 1."""
    predicted = model.family.mean(model.margins(block.x, block.offset))
    at_one_rate = np.exp(constant + (np.zeros(len(block.y)) if block.offset is None else block.offset))
    by_row = block.weight * np.array([block.y, predicted, at_one_rate])
    sums = np.zeros((5, len(places)))
    for chosen, usual in (~is_one, 0), (is_one, 1):
        x = block.x.take_columns(places[chosen])
        if usual:
            x = Matrix.dense(x.to_dense() - usual)
        above = x.mapped(lambda values: values > 0).rmatvec(block.weight)
        below = x.mapped(lambda values: values < 0).rmatvec(block.weight)
        sums[:, chosen] = [above, below, *x.nonzero_weights(by_row)]
    return sums


def recognisable_names(design: Design, positions: Ints) -> list[str]:
    """Names each feature, or its term if it is a knot or a hash's slot, which no one can look up in their file."""
    terms = [design.terms[owner] for owner in design.owners(positions)]
    return [
        f"part of {term.spelling}" if any(isinstance(inner, Spline | Hashed) for inner in term.everything()) else name
        for term, name in zip(terms, design.names(positions.tolist()), strict=True)
    ]


class _HugeCells(NamedTuple):
    value: float | None  # The farthest, if it is known.
    cells: int = 1


def warn_about_huge_cells(tails: Tails, model: Model, reporter: Reporter) -> None:
    """Names the columns with cells far beyond all their others, such as 99999999 for a gap."""
    # A knot's or a cross's value is no cell of the file, so it is traced to its columns.
    tails = tails.only(tails.huge > 0)
    design, positions = model.design, model.weights.columns[tails.columns]
    found: dict[str, _HugeCells] = {}
    features = zip(design.owners(positions), design.names(positions.tolist()), tails.farthest, tails.huge, strict=True)
    for owner, name, value, cells in features:
        term = design.terms[owner]
        if isinstance(term, Numeric | Vector):
            found[name] = _HugeCells(value, cells)
        else:
            found |= {column: huge for column, huge in _columns_behind(term, model).items() if column not in found}
    _name_huge_cells(found, reporter)


def _columns_behind(term: Term, model: Model) -> dict[str, _HugeCells]:
    """Finds the term's columns whose training range reaches far. Failing that, all its numbers and dates."""
    summaries = [found for found in (model.profile.columns if model.profile else ()) if found.name in term.columns]
    far = {found.name: _HugeCells(value) for found in summaries if (value := _far_end(found)) is not None}
    numbers = [column.name for column in term.inputs if column.kind is Kind.NUMBER]
    dates = [column for inner in term.everything() if inner.reads_dates for column in inner.columns]
    return far or dict.fromkeys([*numbers, *dates] or term.columns, _HugeCells(None))


def _far_end(found: Distribution) -> float | None:
    if not (found.range and found.edges):
        return None
    centre = float(np.median(found.edges))
    end = max(found.range.lowest, found.range.highest, key=lambda value: abs(value - centre))
    return end if abs(end - centre) > _FAR * (found.edges[-1] - found.edges[0]) > 0 else None


def _name_huge_cells(found: dict[str, _HugeCells], reporter: Reporter) -> None:
    named = [
        f"{quoted(name)} holds {'a value' if value is None else format(value, '.12g')}"
        + (f" ({cells:,} such cells)" if cells > 1 else "")
        for name, (value, cells) in found.items()
    ]
    if named:
        more = f" and so on in {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        reporter.warn(
            f"Far beyond all other values of the column, {', '.join(named[:_MOST_NAMED])}{more}. "
            f"It was fitted as it is. If it stands for a gap, name it with {flag('null-value')}."
        )
