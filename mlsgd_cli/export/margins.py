"""A model's margins in SQL: each term's entries, times the coefficients of their slots."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from mlsgd_cli.core import SettingError, quoted
from mlsgd_cli.data import expr
from mlsgd_cli.export.fragment import Sql, joined, named, sql
from mlsgd_cli.export.translation import Translator
from mlsgd_cli.model import Model
from mlsgd_cli.settings.columns import Offset

_MOST_SUMMANDS = 40  # In one pair of brackets. Engines limit an expression's depth, and a sum is as deep as it is long.
_ZEROS_PER_COEFFICIENT = 8  # With more, an array gives way to a search.


def products(model: Model, translate: Translator, left_out: Collection[int] = ()) -> list[Sql]:
    """Return the margins without their intercepts, and without the terms whose numbers are `left_out`."""
    weights, starts = model.weights, model.design.starts
    bounds = np.searchsorted(weights.columns, starts)
    summands: list[list[Sql]] = [[] for _ in weights.intercepts]
    refused = []
    for number, term in enumerate(model.design.terms):
        own = slice(bounds[number], bounds[number + 1])
        if number in left_out or not weights.coefficients[:, own].any():
            continue
        try:
            entries = term.expressions()
            slots = (weights.columns[own] - starts[number]).tolist()
            for found, row in zip(summands, weights.coefficients[:, own].tolist(), strict=True):
                by_slot = {slot: coefficient for slot, coefficient in zip(slots, row, strict=True) if coefficient}
                found += [translate(product) for entry in entries if (product := _product(entry, by_slot))]
        except expr.Inexpressible as reason:
            refused.append(f"The term {quoted(term.spelling)} cannot be exported: {reason}.")
    if refused:
        raise SettingError(" ".join(refused[:5]))
    return [_finite(total(found or [translate(0.0)], names_parts=len(summands) == 1), translate) for found in summands]


def with_offset(sums: list[Sql], offset: Offset | None, translate: Translator) -> list[Sql]:
    """Add any offset to the margin in `sums`. If there is no margin, the offset stands alone."""
    if offset is None:
        return sums
    value: expr.Expr = expr.Number(offset.column)
    value = expr.Required(value, offset.column, "is a gap, and every row needs an offset")
    value = expr.Finite(value, offset.column)
    if offset.is_exposure:  # The logarithm of zero, which engines refuse to take.
        value = expr.Coalesce(expr.Lookup(value, (0.0,), (-math.inf,)), expr.Log(value, offset.column))
    return [total([*sums, translate(value)])]


def total(summands: Sequence[Sql], *, names_parts: bool = False) -> Sql:
    """Sum in shallow brackets. A part with a name is summed early, so that its columns need not be carried along."""
    if len(summands) <= _MOST_SUMMANDS:
        return joined("\n    + ", summands)
    parts = [total(summands[at : at + _MOST_SUMMANDS]) for at in range(0, len(summands), _MOST_SUMMANDS)]
    return total([named(part) for part in parts] if names_parts else parts)


def _finite(margin: Sql, translate: Translator) -> Sql:
    refusal = translate.dialect.refusal("some values are so large that their score overflows", margin)
    return sql("CASE WHEN abs({0}) < {1} THEN {0} ELSE {2} END", margin, translate(1.7e308), refusal)


def _product(entry: expr.Entry, by_slot: dict[int, float]) -> expr.Expr | None:
    coefficient = _coefficient(entry.slot, by_slot)
    if coefficient is None:
        return None
    product = expr.times(entry.value, coefficient)
    return product if isinstance(entry.slot, expr.Constant) else expr.Coalesce(product, 0.0)


def _coefficient(slot: expr.Expr, by_slot: dict[int, float]) -> expr.Expr | None:
    """Look up the coefficient of a row's slot, in one step if the slot is a lookup. Return None if it is always 0."""
    if isinstance(slot, expr.Constant):
        return expr.Constant(by_slot[int(slot.value)]) if slot.value in by_slot else None
    if not isinstance(slot, expr.Lookup):
        return _by_number(slot, by_slot)
    by_key: dict[Any, float] = {
        key: by_slot[int(own)] for key, own in zip(slot.keys, slot.values, strict=True) if own in by_slot
    }
    build = _by_number if isinstance(slot.keys[0], int) else _by_key
    return build(slot.operand, by_key)


def _by_key(operand: expr.Expr, by_key: dict[int, float]) -> expr.Expr | None:
    return expr.Lookup(operand, tuple(by_key), tuple(by_key.values())) if by_key else None


def _by_number(operand: expr.Expr, by_key: dict[int, float]) -> expr.Expr | None:
    if not by_key or max(by_key) > _ZEROS_PER_COEFFICIENT * (len(by_key) + 100):
        return _by_key(operand, by_key)
    return expr.Element(operand, tuple(by_key.get(key, 0.0) for key in range(max(by_key) + 1)))
