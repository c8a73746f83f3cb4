"""Measuring a model on labelled blocks."""

from typing import TypeAlias

import numpy as np

from mlsgd_cli.core.block import Block
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.classification import ClassTally
from mlsgd_cli.metrics.ranking import coarsened
from mlsgd_cli.metrics.regression import ErrorTally
from mlsgd_cli.model import Model

Tally: TypeAlias = ClassTally | ErrorTally


def tally(block: Block, model: Model, centre: float | None = None, sampled: bool = False) -> Tally | None:
    """With a `centre`, scores are coarsened about that margin before they are ranked."""
    margins, y, weights = model.margins(block.x), block.y, block.weight
    if block.fold is not None and not weights.all():  # These rows belong to another fold.
        rows = np.flatnonzero(weights)
        margins, y, weights = margins[:, rows], y[rows], weights[rows]
    if model.labels is None:
        return ErrorTally.of(y, model.family.mean(margins), weights, sampled) if weights.any() else None
    probabilities = model.family.probabilities(margins)
    scores = None
    if model.classes == 2:
        scores = margins[0] if probabilities is None else probabilities[1]
        if centre is not None and np.isfinite(model.weights.intercepts).all():
            scores = coarsened(margins[1] - margins[0] if model.multinomial else margins[0], centre)
            scores = scores if probabilities is None else np.exp(-np.logaddexp(0, -scores))
    predicted = model.decide(margins, probabilities)
    return ClassTally.of(
        model.classes, y.astype(np.intp), predicted, weights, probabilities, scores, centre is not None
    )


def assess(total: Tally | None, model: Model, name: str, bins: int = 0) -> Assessment:
    if total is None or not total.rows:
        raise DataError(f"{name}: no row has both a label and a weight above zero.")
    return total.assess(model.labels.names if model.labels else (), bins)
