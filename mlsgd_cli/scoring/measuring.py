"""Measuring a model on labelled blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, Reporter, SettingError, counted, flag
from mlsgd_cli.data import Floats, Summable, add_all
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.links import Link
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.intervals import Intervals
from mlsgd_cli.metrics.ranking import coarsened
from mlsgd_cli.metrics.reservoir import Reservoir
from mlsgd_cli.metrics.scored import ScoredRows
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.model import Model

MOST_EXACT_SCORES = 1_000_000
_MOST_ERRORS = 100_000
_ROUND_OFF = 1e-6


def scored(model: Model, margins: Floats, block: Block, centre: float | None = None) -> ScoredRows:
    """Return the rows' labels beside what is predicted for them. With a `centre`, scores are coarsened about it."""
    if model.labels is None:
        return scored_means(model.family, model.family.mean(margins), block)
    probabilities = model.family.probabilities(margins)
    scores = None
    if model.classes == 2:
        scores = margins[0] if probabilities is None else probabilities[1]
        if centre is not None and np.isfinite(model.weights.intercepts).all():
            scores = coarsened(margins[1] - margins[0] if model.multinomial else margins[0], centre)
            scores = scores if probabilities is None else np.exp(-np.logaddexp(0, -scores))
    predicted = model.decide(margins, probabilities)
    return ScoredRows(block.y, block.weight, predicted, model.classes, probabilities, scores, centre is not None)


def scored_means(family: Family, predicted: Floats, block: Block) -> ScoredRows:
    """Return a regression's predictions, to be measured by the metrics of `family`."""
    means = {name: metric.of_rows(block.y, predicted) for name, metric in family.own_metrics.items()}
    exposure = Link("log").mean(block.offset) if family.link.name == "log" and block.offset is not None else None
    return ScoredRows(block.y, block.weight, predicted, family_means=means, deviance=family.deviance, exposure=exposure)


def counted_rows(rows: ScoredRows, block: Block) -> ScoredRows:
    """Leave out the rows that belong to another fold."""
    return rows if block.fold is None or block.weight.all() else rows.take(np.flatnonzero(block.weight))


def sum_over_parts(block: Block, model: Model, measure: Callable[..., Any], *args: Any) -> Any:
    """Add up `measure(model, margins, part, *args)` over parts of a block, so that many classes need little memory."""
    parts = block.parts(len(model.weights.intercepts))
    return add_all(measure(model, model.margins(part.x, part.offset), part, *args) for part in parts)


def tally(
    block: Block, model: Model, centre: float | None = None, in_detail: bool = False, *, with_gini: bool = True
) -> Tally:
    total: Tally = sum_over_parts(block, model, _tally, centre, in_detail, with_gini)
    return total


def _tally(model: Model, margins: Floats, part: Block, centre: float | None, in_detail: bool, with_gini: bool) -> Tally:
    return Tally.of(counted_rows(scored(model, margins, part, centre), part), in_detail=in_detail, with_gini=with_gini)


def error_sample(block: Block, model: Model) -> Reservoir:
    """Draw some of a regression's predictions, beside their labels and weights."""
    predictions = model.family.mean(model.margins(block.x, block.offset))
    return Reservoir.of(np.column_stack([predictions, block.y, block.weight]), _MOST_ERRORS)


def intervals_of(model: Model, level: float | None, reporter: Reporter) -> Intervals | None:
    """Return the model's intervals at the level of --interval, if that was given."""
    if level is None:
        return None
    if model.labels:
        raise SettingError(f"{flag('interval')} applies to a regression, and this model predicts classes.")
    if model.errors is None:
        raise SettingError(
            f"{flag('interval')} needs errors that were measured out of sample, and this model holds none. Train it "
            f"with {flag('validation-fraction')}, {flag('validation')} or {flag('folds')}."
        )
    if level > model.errors.highest_level:
        reporter.warn(
            f"The model saved errors that are worth {counted(model.errors.rows, 'row')}, too few for "
            f"{flag('interval', level)}. Expect these intervals to hold {model.errors.highest_level:.0%} of the labels."
        )
    return model.errors.intervals(level)


def assess(total: Tally, model: Model, name: str, bins: int = 0) -> Assessment:
    """Turn a tally into metrics. `name` says in an error which rows these are."""
    if not total.rows:
        raise InputError(f"{name}: no row has both a label and a weight above zero.")
    return total.assess(model.labels.names if model.labels else (), bins)


class EvaluationSet(NamedTuple):
    """Encoded, labelled rows that a newly fitted model can be measured on."""

    name: str
    blocks: Summable[Block]
    rows: int

    def assess(self, model: Model, *, in_detail: bool) -> Assessment:
        return assess(self.blocks.aggregate(tally, model, self.centre(model), in_detail), model, self.name)

    def centre(self, model: Model) -> float | None:
        """Return the margin of the mean training row, if the scores are too many to be ranked exactly."""
        if self.rows <= MOST_EXACT_SCORES:
            return None
        weights = model.weights
        assert weights.means is not None
        margins = weights.coefficients @ weights.means + np.nan_to_num(weights.intercepts, posinf=0, neginf=0)
        return float(margins[-1] - margins[0] if model.multinomial else margins[0])


def losses_beside_baseline(model: Model, margins: Floats, block: Block) -> Floats:
    """Return the weighted loss of the model and of the training rows' best constant, or zeros if none was saved."""
    if not (model.profile and model.profile.baseline):
        return np.zeros(2)
    constant = np.zeros_like(margins) + np.array(model.profile.baseline)[:, None]
    if block.offset is not None:
        constant += block.offset
    with np.errstate(all="ignore"):
        losses = (model.family.value_and_slope(each, block.y)[0] for each in (margins.copy(), constant))
        return np.array([block.weight @ loss for loss in losses])


def warn_if_worse(sums: Floats, model: Model, rows: str, reporter: Reporter) -> None:
    ours, constant = sums.tolist()
    if ours - constant > _ROUND_OFF * abs(constant):
        guess = "base rate" if model.labels else "mean"
        reporter.warn(
            f"On {rows} the model scores worse than always predicting the training {guess} would. It is overfitted "
            f"(try tune, or a larger {flag('reg-param')}), or these rows differ from the training rows."
        )
