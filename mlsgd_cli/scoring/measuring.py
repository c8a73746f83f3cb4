"""Measuring a model on labelled blocks."""

import numpy as np

from mlsgd_cli.core.block import Block, Floats
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.core.sums import add_all
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.links import Link
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.ranking import coarsened
from mlsgd_cli.metrics.scored import Scored
from mlsgd_cli.metrics.tally import Tally as Tally
from mlsgd_cli.model import Model


def scored(model: Model, margins: Floats, block: Block, centre: float | None = None) -> Scored:
    """With a `centre`, scores are coarsened about that margin before they are ranked."""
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
    return Scored(block.y, block.weight, predicted, model.classes, probabilities, scores, centre is not None)


def scored_means(family: Family, predicted: Floats, block: Block) -> Scored:
    """A regression's predictions, under the metrics of `family`."""
    own = family.row_metrics(block.y, predicted)
    exposure = Link("log").mean(block.offset) if family.link.name == "log" and block.offset is not None else None
    return Scored(block.y, block.weight, predicted, family_means=own, deviance=family.deviance, exposure=exposure)


def counted_rows(rows: Scored, block: Block) -> Scored:
    """Without the rows that belong to another fold."""
    return rows if block.fold is None or block.weight.all() else rows.take(np.flatnonzero(block.weight))


def tally(block: Block, model: Model, centre: float | None = None, sampled: bool = False) -> Tally:
    parts = block.parts(len(model.weights.intercepts))
    rows = (counted_rows(scored(model, model.margins(part.x, part.offset), part, centre), part) for part in parts)
    total: Tally = add_all(Tally.of(some, sampled) for some in rows)
    return total


def assess(total: Tally | None, model: Model, name: str, bins: int = 0) -> Assessment:
    return assessed(total, model.labels.names if model.labels else (), name, bins)


def assessed(total: Tally | None, classes: tuple[str, ...], name: str, bins: int = 0) -> Assessment:
    if total is None or not total.rows:
        raise DataError(f"{name}: no row has both a label and a weight above zero.")
    return total.assess(classes, bins)
