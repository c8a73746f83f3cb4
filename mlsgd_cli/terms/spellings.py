"""Matching cells to levels in another engine, which prints numbers, truth values and times in its own way."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.matching import Leniency, Vocabulary
from mlsgd_cli.core import expr

_NUMERAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_SHORT_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")
_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9]{2}:[0-9]{2}:[0-9]{2})(\.0+)?")


def level_number(column: str, levels: Sequence[str], leniency: Leniency, null_is_level: bool) -> expr.Expr:
    """Null for an unseen level. The vocabulary is asked about each spelling, so its rules are not repeated here."""
    vocabulary = Vocabulary(levels, leniency)

    def matched(spellings: Sequence[str]) -> dict[str, int]:
        numbers = vocabulary.numbers(pa.array(spellings, pa.string())).tolist()
        return {spelling: number for spelling, number in zip(spellings, numbers, strict=True) if number < len(levels)}

    trimmed = [level.strip() for level in levels]
    values = {float(level) for level in trimmed if _NUMERAL.fullmatch(level)} | {0.0, 1.0}

    def by_number(numbers: set[float], loosely: bool) -> dict[float, int]:
        spellings = [_loosest(value, loosely) for value in numbers if abs(value) < 2**53]
        return {float(spelling): number for spelling, number in matched(spellings).items()}

    loose = by_number(values, True) if leniency is Leniency.FULL else {}
    whole = by_number({value for value in values if value.is_integer()} - loose.keys(), False)
    by_value = loose | whole
    by_text = {
        spelling: number
        for spelling, number in matched([*trimmed, *(form for value in values for form in _printed(value))]).items()
        if not (_SHORT_WHOLE.fullmatch(spelling) and by_value.get(float(spelling)) == number)
    }
    times = {f"{time[1]} {time[2]}": number for text, number in by_text.items() if (time := _TIME.fullmatch(text))}
    tried: list[tuple[expr.Expr, dict[str, int] | dict[float, int]]] = [
        (expr.Text(column, not null_is_level, True), matched(levels) if trimmed != list(levels) else {}),
        (expr.Text(column, not null_is_level), times | by_text),
        (expr.Numeral(column, False), whole),
        (expr.Numeral(column, True), loose),
    ]
    lookups: list[expr.Expr] = [
        expr.Lookup(cell, tuple(found), tuple(found.values()))  # type: ignore[arg-type]
        for cell, found in tried
        if found
    ]
    return reduce(expr.Coalesce, lookups)


def _loosest(value: float, is_lenient: bool) -> str:
    """A spelling that matches only if every spelling of the value would."""
    digits = np.format_float_positional(abs(value), trim="0") + "0" * 20
    return "-" * (value < 0) + "0" * 20 * is_lenient + digits


def _printed(value: float) -> list[str]:
    """As an integer, and as C and Java print a double."""
    as_java = np.format_float_scientific(value, trim="0", exp_digits=1).upper().replace("+", "")
    is_plain = not value or 1e-3 <= abs(value) < 1e7
    return [repr(value).removesuffix(".0"), repr(value), *([] if is_plain else [as_java])]
