"""Each function of the language, computed by Arrow. Its operands are arrays of one length, with null for a gap."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.zones import DAY
from mlsgd_cli.data.formula import ALL_WHOLE, HIGHEST_EXPONENT, LOWEST_EXPONENT


def as_truth(values: pa.Array) -> pa.Array:
    return values if values.type == pa.bool_() else pc.not_equal(values, 0.0)


def as_value(values: pa.Array) -> pa.Array:
    """Turn Arrow's true and false into 1 and 0."""
    return values.cast(pa.float64()) if values.type == pa.bool_() else values


def _only(is_legal: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(is_legal, values, pa.scalar(None, values.type))


def _finite(function: Callable[..., pa.Array]) -> Callable[..., pa.Array]:
    """Make a gap of each result that is infinite or no number, as outside a function's domain."""

    def checked(*operands: pa.Array) -> pa.Array:
        result = function(*operands)
        return _only(pc.is_finite(result), result)

    return checked


def _within_exponents(exponent: pa.Array, result: pa.Array) -> pa.Array:
    result = pc.if_else(pc.and_(pc.less(exponent, LOWEST_EXPONENT), pc.is_finite(result)), 0.0, result)
    return _only(pc.less_equal(exponent, HIGHEST_EXPONENT), result)


def _power(base: pa.Array, exponent: pa.Array) -> pa.Array:
    size = pc.ln(pc.if_else(pc.equal(base, 0.0), 1.0, pc.abs(base)))
    return _within_exponents(pc.multiply(exponent, size), pc.power(base, exponent))


def rounded(values: pa.Array, digits: int) -> pa.Array:
    """Round halves away from zero, by the steps that the exported SQL takes."""
    scale_up, scale_down = (pc.multiply, pc.divide) if digits >= 0 else (pc.divide, pc.multiply)
    unit = 10.0 ** abs(digits)
    size = pc.abs(scale_up(values, unit))
    whole = pc.floor(size)
    whole = pc.add(whole, as_value(pc.greater_equal(pc.subtract(size, whole), 0.5)))
    return pc.if_else(pc.less(size, ALL_WHOLE), pc.multiply(pc.sign(values), scale_down(whole, unit)), values)


def like(texts: pa.Array, pattern: str) -> pa.Array:
    """Match by a regular expression, since Arrow's own LIKE takes a backslash for an escape."""
    marks = ({"%": ".*", "_": "."}.get(character) or f"\\x{{{ord(character):x}}}" for character in pattern)
    return pc.match_substring_regex(texts, f"(?s)^{''.join(marks)}$")


def _substr(texts: pa.Array, starts: pa.Array, lengths: pa.Array | None = None) -> pa.Array:
    """Cut each text. Arrow takes one start and length at a time, so the rows go in a group for each pair."""
    longest = pc.max(pc.utf8_length(texts)).as_py() or 0
    first, count = np.asarray(starts), np.full(len(texts), longest) if lengths is None else np.asarray(lengths)
    is_legal = (first >= 1) & (count >= 0) & (first % 1 == 0) & (count % 1 == 0)
    rows = np.flatnonzero(is_legal)
    begins, counts = (np.minimum(part[rows], longest).astype(np.int64) for part in (first - 1, count))
    pairs = begins * (longest + 1) + counts
    order = pairs.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1) if len(rows) else []
    pieces = [
        pc.utf8_slice_codeunits(texts.take(rows[group]), begins[group[0]], begins[group[0]] + counts[group[0]])
        for group in groups
    ]
    places = np.zeros(len(texts), np.int64)
    places[rows[order]] = np.arange(len(rows))
    return pa.chunked_array(pieces, pa.string()).combine_chunks().take(pa.array(places, mask=~is_legal))


OF_VALUES: dict[str, Callable[..., pa.Array]] = {
    "+": _finite(lambda *operands: reduce(pc.add, operands)),
    "-": _finite(pc.subtract),
    "*": _finite(pc.multiply),
    "/": _finite(lambda left, right: pc.divide(left, _only(pc.not_equal(right, 0.0), right))),
    "=": pc.equal,
    "<>": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
    "is null": pc.is_null,
    "coalesce": pc.coalesce,
    "nullif": lambda value, gap: _only(pc.not_equal(value, gap).fill_null(True), value),
    "least": pc.min_element_wise,
    "greatest": pc.max_element_wise,
    "abs": pc.abs,
    "ln": _finite(pc.ln),
    "exp": lambda exponent: _within_exponents(exponent, pc.exp(exponent)),
    "sqrt": _finite(pc.sqrt),
    "power": _finite(_power),
    "floor": pc.floor,
    "lower": pc.utf8_lower,
    "length": lambda texts: pc.utf8_length(texts).cast(pa.float64()),
    "substr": _substr,
    "days_between": lambda start, end: pc.divide(pc.subtract(end, start), float(DAY)),
}
OF_TRUTHS: dict[str, Callable[[list[pa.Array]], pa.Array]] = {
    "and": partial(reduce, pc.and_kleene),
    "or": partial(reduce, pc.or_kleene),
    "not": lambda operands: pc.invert(operands[0]),
}
WITH_DOMAINS = ("+", "-", "*", "/", "ln", "exp", "sqrt", "power", "substr")  # They may make a gap of filled operands.
