"""Matching cells to levels in another engine, which prints numbers, truth values and times in its own way."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, reduce
from uuid import UUID

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.canonical import CLOCK, ISO_DATE, NAN_SPELLINGS, canonical
from mlsgd_cli.columns.matching import Leniency, Vocabulary, as_plain_numbers, levels_by_truth
from mlsgd_cli.columns.numerals import BOOLEANS
from mlsgd_cli.data import expr, with_float32_twins

_NUMERAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_SHORT_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")
_LONG_WHOLE = re.compile(r"-?[0-9]{16,}")
_CLOCK = re.compile(CLOCK)
_LOCAL_TIME = re.compile(rf"{ISO_DATE}( {CLOCK})?")
_INSTANT = re.compile(rf"{ISO_DATE} [0-9:]{{8}}Z")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]+")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8}")
_MAY_BE_A_TIME = re.compile(r"\w[-/. ]\w+[-/., ]+[0-9]{2}|[0-9]:[0-9]{2}|^[0-9]{8}$")


@dataclass(frozen=True)
class Spellings:
    """One column's levels. It asks their vocabulary about each spelling that an engine may print."""

    column: str
    levels: Sequence[str]
    leniency: Leniency
    null_is_level: bool

    def level_number(self) -> expr.Expr:
        """Describe the number of a cell's level, which is null for an unseen one."""
        loose, whole = self._by_number()
        by_value = loose | whole
        by_text = {
            spelling: number
            for spelling, number in self._matched(self._texts()).items()
            if not (_SHORT_WHOLE.fullmatch(spelling) and by_value.get(float(spelling)) == number)
            and not (spelling.lower() in BOOLEANS and loose.get(BOOLEANS.index(spelling.lower())) == number)
        }
        padded = self._matched(self.levels) if self._trimmed != list(self.levels) else {}
        tried: list[tuple[expr.Expr, dict[str, int] | dict[float, int]]] = [
            (expr.TextCell(self.column, not self.null_is_level, True), padded),
            (expr.TextCell(self.column, not self.null_is_level), by_text),
            (expr.Numeral(self.column, False), whole),
            (expr.Numeral(self.column, True), loose),
            (expr.Retyped(expr.Instant(self.column), self.column, ("timestamp",)), self._by_instant()),
        ]
        lookups: list[expr.Expr] = [
            expr.Lookup(cell, tuple(found), tuple(found.values()))  # type: ignore[arg-type]
            for cell, found in tried
            if found
        ]
        number = reduce(expr.Coalesce, lookups)
        if any(len(numbers) > 1 for numbers in levels_by_truth(self.levels).values()):
            number = expr.Retyped(number, self.column, ("bool",), trusts_operand=False)
        return expr.Retyped(number, self.column, types) if (types := self._lossy_types()) else number

    def alike_as_numbers(self) -> list[str]:
        """List the levels that a column of numbers cannot tell apart, such as 1 and 01."""
        _, codes, counts = np.unique(self._plain, return_inverse=True, return_counts=True)
        shared = zip(self.levels, self._plain, counts[codes], strict=True)
        return [level for level, plain, count in shared if count > 1 and _NUMERAL.fullmatch(plain)]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels, self.leniency)

    @cached_property
    def _trimmed(self) -> list[str]:
        return [level.strip() for level in self.levels]

    @cached_property
    def _plain(self) -> list[str]:
        """Each level as the value that a typed column would hold."""
        plain: list[str] = as_plain_numbers(canonical(pa.array(self._trimmed, pa.string()))).to_pylist()
        return plain

    @cached_property
    def _values(self) -> set[float]:
        numerals = filter(_NUMERAL.fullmatch, {*self._trimmed, *self._plain})
        return {0.0, 1.0, *with_float32_twins([float(numeral) for numeral in numerals])}

    @cached_property
    def _rounded_ids(self) -> set[float]:
        """The doubles that long ids would become. Each may stand for several, and so finds none."""
        return {float(plain) for plain in filter(_LONG_WHOLE.fullmatch, self._plain) if int(plain) != float(plain)}

    def _matched(self, spellings: Iterable[str]) -> dict[str, int]:
        texts = list(spellings)
        numbers = self._vocabulary.numbers(pa.array(texts, pa.string())).tolist()
        return {text: number for text, number in zip(texts, numbers, strict=True) if number < len(self.levels)}

    def _texts(self) -> Iterable[str]:
        yield from self._trimmed
        yield from (unicodedata.normalize(form, level) for level in self._trimmed for form in ("NFC", "NFD"))
        yield from ("", *NAN_SPELLINGS)
        truths = [*BOOLEANS, *self._vocabulary.truth_aliases]
        yield from (case(word) for word in truths for case in (str.lower, str.title, str.upper))
        yield from (text for value in self._values - self._rounded_ids for text in printed_number(value))
        yield from (text for plain in self._plain for text in _printed_time(plain))

    def _by_number(self) -> tuple[dict[float, int], dict[float, int]]:
        """Find the values that match however they are spelled, and the whole ones that match only without padding."""

        def matching(values: set[float], *, is_lenient: bool) -> dict[float, int]:
            spellings = (_loosest(value, is_lenient=is_lenient) for value in values if abs(value) < 2**53)
            return {float(spelling): number for spelling, number in self._matched(spellings).items()}

        loose = matching(self._values, is_lenient=True) if self.leniency is Leniency.FULL else {}
        return loose, matching({value for value in self._values if value.is_integer()} - loose.keys(), is_lenient=False)

    def _by_instant(self) -> dict[float, int]:
        found = self._matched(plain for plain in self._plain if _INSTANT.fullmatch(plain))
        return {seconds: number for text, number in found.items() if (seconds := _seconds(text)) is not None}

    def _lossy_types(self) -> tuple[str, ...]:
        """List the prefixes of the SQL types from which some level cannot be got back."""
        types: list[str] = []
        if self._rounded_ids:
            types += ["double", "float", "real"]
        if any(map(_HEXADECIMAL.fullmatch, self._plain)):
            types += ["bigint", "int"]
        if any(_UUID.fullmatch(plain) and plain != str(UUID(plain)) for plain in self._plain):
            types += ["uuid"]
        if any(map(_LOCAL_TIME.fullmatch, self._plain)):
            types += ["timestamp with time zone"]
        times = filter(_MAY_BE_A_TIME.search, self._plain)
        if others := [time for time in times if not (_LOCAL_TIME.fullmatch(time) or _INSTANT.fullmatch(time))]:
            types += ["date", "timestamp" if all(map(_CLOCK.fullmatch, others)) else "time"]
        return tuple(types)


def _seconds(instant: str) -> float | None:
    try:
        return datetime.fromisoformat(instant).timestamp()
    except ValueError:  # February 30 is a level like any other word.
        return None


def _loosest(value: float, *, is_lenient: bool) -> str:
    """Return a spelling that matches only if every spelling of the value would."""
    digits = np.format_float_positional(abs(value), trim="0") + "0" * 20
    padding = "0" * 20 if is_lenient else ""
    return ("-" if value < 0 else "") + padding + digits


def printed_number(value: float) -> list[str]:
    """Spell a number as an integer, and as C and Java print a double."""
    as_java = np.format_float_scientific(value, trim="0", exp_digits=1).upper().replace("+", "")
    is_plain = not value or 1e-3 <= abs(value) < 1e7
    return [repr(value).removesuffix(".0"), repr(value), *([] if is_plain else [as_java])]


def _printed_time(plain: str) -> list[str]:
    """Spell a date, a time or both as engines print it, and as libraries write it into text."""
    if _CLOCK.fullmatch(plain):
        dates, clock = [""], plain
    elif _LOCAL_TIME.fullmatch(plain):
        dates, clock = [f"{plain[:10]} ", f"{plain[:10]}T"], plain[11:] or "00:00:00"
    else:
        return []
    whole, _, fraction = clock.partition(".")
    clocks = [clock, clock.removesuffix(":00"), *(f"{whole}.{fraction:0<{digits}}" for digits in (3, 6, 9))]
    return [
        plain,
        *(date + clock for date in dates for clock in clocks),
        *(clock.removeprefix("0") for clock in clocks),
    ]
