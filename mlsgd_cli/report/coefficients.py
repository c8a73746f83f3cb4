"""A model's coefficients by name and by term, for `inspect` and reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.effects.listing import effects_of
from mlsgd_cli.families.links import Link
from mlsgd_cli.metrics.inference import Inference, Uncertainty
from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams

_MOST_LISTED = 5_000_000
_MOST_TRACED = 10


class Coefficient(NamedTuple):
    feature: str
    label: str | None  # The class, in a multinomial model.
    value: float
    size: float  # Standardised.
    place: int  # In the flattened coefficients.


class CoefficientPath(NamedTuple):
    """How a tuned model's largest coefficients move with regParam, on all the training rows."""

    reg_params: list[float]
    terms: list[Coefficient]
    sizes: Floats  # Penalties x terms.

    @classmethod
    def of(cls, chosen: Model, penalties: Sequence[FitParams], fitted: Iterable[Model]) -> "CoefficientPath":
        terms = largest_coefficients(chosen, _MOST_TRACED)
        places = [term.place for term in terms]
        sizes = [model.weights.standardised.ravel()[places] for model in fitted]
        return cls([params.reg_param for params in penalties], terms, np.array(sizes))


def largest_coefficients(model: Model, count: int) -> list[Coefficient]:
    weights = model.weights
    sizes = weights.standardised.ravel()
    nonzero = np.flatnonzero(weights.coefficients)
    order = nonzero[np.argsort(-np.abs(sizes[nonzero]), kind="stable")[:count]]
    rows, positions = np.divmod(order, max(len(weights.columns), 1))
    names = model.design.names(weights.columns[positions].tolist())
    labels = model.labels.names if model.labels and model.multinomial else (None,)
    return [
        Coefficient(name, labels[row], float(weights.coefficients[row, position]), float(sizes[place]), place)
        for name, row, position, place in zip(names, rows, positions, order.tolist(), strict=True)
    ]


def grouped_by_term(model: Model, ranked: list[Coefficient]) -> list[Coefficient]:
    """Gather each term's coefficients, in their own order, at the rank of its largest."""
    design, columns = model.design, model.weights.columns
    if all(term.is_scaled and not term.parts for term in design.terms):
        return ranked
    owners = design.owners(columns[np.array([c.place for c in ranked], np.int64) % len(columns)]).tolist()
    ranks = {owner: rank for rank, owner in enumerate(dict.fromkeys(owners))}
    return [c for _, c in sorted(zip(owners, ranked, strict=True), key=lambda pair: (ranks[pair[0]], pair[1].place))]


def term_rows(model: Model, count: int) -> list[tuple[str, int, int, float]]:
    """List the terms in the order of their effects: each one's spelling, features, non-zeros and effect's spread."""
    design, weights = model.design, model.weights
    nonzero = np.bincount(design.owners(weights.columns), (weights.coefficients != 0).sum(axis=0), len(design.terms))
    return [
        (term.spelling, term.size, int(nonzero[number]), float(effect.spreads.max()))
        for effect in effects_of(model)[:count]
        for number, term in zip(effect.numbers, effect.terms, strict=True)
    ][:count]


def inference_table(model: Model, inference: Inference) -> tuple[list[str], list[list[str | float | None]]]:
    """Return a header, and a row for the intercept and for each feature that occurred in training."""
    ratio = "rate ratio" if model.family.link.name == "log" else None
    if model.family.has_probabilities:
        ratio = "odds ratio"
    header = ["feature", "coefficient", "error", "t" if inference.freedom else "z", "p", "95% low", "95% high"]
    if ratio:
        header += [ratio, "its low", "its high"]
    notes = dict.fromkeys(inference.references, "reference") | dict.fromkeys(inference.aliased, "aliased")
    notes |= dict.fromkeys(inference.separated, "separated")

    def row(name: str, value: float, known: Uncertainty | None) -> list[str | float | None]:
        if known is None:
            return [name, value, *[None] * (len(header) - 2), notes[name]]
        ends = [value - inference.critical * known.error, value + inference.critical * known.error]
        ratios = Link("log").mean(np.array([value, *ends])).tolist() if ratio else []
        statistic = value / known.error if known.error else None
        return [name, value, known.error, statistic, known.p_value, *ends, *ratios, ""]

    columns = listed_columns(model)
    features = zip(model.design.names(columns.tolist()), model.weights.at(columns)[0].tolist(), columns, strict=True)
    rows = [("(intercept)", float(model.weights.intercepts[0]), inference.intercept)]
    rows += [(name, value, inference.features.get(column)) for name, value, column in features]
    return [*header, "note"], [row(name, value, known) for name, value, known in rows if known or name in notes]


def listed_columns(model: Model) -> Ints:
    """Return every feature, unless the model is too wide to write its zeros out."""
    weights = model.weights
    if model.design.width * len(weights.intercepts) <= _MOST_LISTED:
        return np.arange(model.design.width)
    return weights.columns[weights.coefficients.any(axis=0)]
