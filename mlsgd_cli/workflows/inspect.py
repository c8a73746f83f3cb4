"""A model's coefficients by name, for `inspect` and reports."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Ints
from mlsgd_cli.model import Model

_MOST_LISTED = 5_000_000


@dataclass(frozen=True)
class Term:
    feature: str
    label: str | None  # The class, in a multinomial model.
    coefficient: float
    size: float  # The standardised coefficient.
    place: int  # In the flattened coefficients.


def largest_terms(model: Model, count: int) -> list[Term]:
    weights = model.weights
    sizes = weights.standardised.ravel()
    nonzero = np.flatnonzero(weights.coefficients)
    order = nonzero[np.argsort(-np.abs(sizes[nonzero]), kind="stable")[:count]]
    rows, positions = np.divmod(order, max(len(weights.columns), 1))
    names = model.design.names(weights.columns[positions].tolist())
    labels = model.labels.names if model.labels and model.multinomial else (None,)
    return [
        Term(name, labels[row], float(weights.coefficients[row, position]), float(sizes[place]), place)
        for name, row, position, place in zip(names, rows, positions, order.tolist(), strict=True)
    ]


def listed_columns(model: Model) -> Ints:
    """Every feature, unless the model is too wide to write its zeros out."""
    weights = model.weights
    if model.design.width * len(weights.intercepts) <= _MOST_LISTED:
        return np.arange(model.design.width)
    return weights.columns[weights.coefficients.any(axis=0)]
