"""Places along a term of one column: which one a row of data is nearest to, and how it is written."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.terms import CalendarPart, Curve, Frame, Levels, Numeric, Term, Trend
from mlsgd_cli.terms.term import Quantity


def axis_name(term: Term) -> str:
    """Name what a term lies along: its column, or something worked out from that, such as log(x) or hour(t)."""
    if isinstance(term, Curve) and term.quantity:
        return term.quantity.spelling
    return term.spelling if isinstance(term, Quantity | CalendarPart) else term.columns[0]


def is_true_or_false(term: Term) -> bool:
    return isinstance(term, Numeric) and term.boolean


def quantity_of(term: Term) -> Quantity | None:
    return term.quantity if isinstance(term, Curve) else term if isinstance(term, Quantity) else None


def trend_among(terms: Iterable[Term]) -> Trend | None:
    return next((own for own in map(quantity_of, terms) if isinstance(own, Trend)), None)


def numbers_along(term: Term, frame: Frame) -> Floats:
    quantity = quantity_of(term)
    return quantity.numbers(frame) if quantity else frame.numbers(term.columns[0])


def level_numbers(term: Term, frame: Frame) -> Ints:
    """Return each row's level. An unseen one comes after the last."""
    if isinstance(term, Levels):
        term = replace(term, width=len(term.levels) + 1, ordinal=False)
    rows, slots, _ = term.encode(frame).entries()
    numbers = np.empty(frame.rows, np.int64)
    numbers[rows] = slots
    return numbers


def nearest_knots(knots: Floats, values: Floats) -> Ints:
    return np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, values, "right")


def written(term: Term, position: float) -> str:
    """Write a position along a term with all its digits, or as a date."""
    quantity = quantity_of(term)
    return quantity.shown(position) if isinstance(quantity, Trend) else repr(float(position)).removesuffix(".0")


def bin_name(term: Term, low: float, high: float) -> str:
    """Write the numbers from `low` up to but not including `high`. An open end is NaN."""
    name = axis_name(term)
    if np.isnan(low):
        return f"{name} is known" if np.isnan(high) else f"{name} < {written(term, high)}"
    if np.isnan(high):
        return f"{name} >= {written(term, low)}"
    if high == np.nextafter(low, np.inf):
        return f"{name}={written(term, low)}"
    return f"{name} in [{written(term, low)}, {written(term, high)})"
