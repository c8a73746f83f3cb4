"""Numbers as people write them: decimal commas, thousands groups, units, truth values and markers for a gap."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.units import PERCENT, UNIT, has_no_third_decimal, may_group_with_points, unit_name
from mlsgd_cli.core import flag
from mlsgd_cli.data import Bools, Floats, NumberStyle, matches, to_bools

_LIKELY_GAPS = (  # With no number beside them, these are as likely to be levels.
    *(".", "..", "-", "--", "---", "\u2013", "\u2014", "None", "nil", "missing", "undefined", "n.a.", "-nan"),
    *("\\N", "<NA>", "NaT", "(null)", "<null>", "[NULL]", "(blank)"),
    *("#N/A", "#N/A N/A", "#NA", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
GAP_SPELLINGS = ("", "NA", "N/A", "NaN", "null", "NULL", "?", *_LIKELY_GAPS)
MISSING_MARKERS = tuple(dict.fromkeys(spelling.lower() for spelling in GAP_SPELLINGS))
LIKELY_MARKERS = tuple(spelling.lower() for spelling in _LIKELY_GAPS)
BOOLEANS = ("false", "true")
NOT_A_NUMBER = f"is not a number. If it marks a missing value, add it with {flag('null-value')}"

_SPACERS = " \u00a0\u202f'’"
_BLANKS = "[ \u00a0\u202f]*"
_AFFIXED = (  # A number with a sign, brackets or a unit around it.
    rf"^(?P<opening>[(+-]?){_BLANKS}(?P<before>{UNIT}|){_BLANKS}"
    rf"(?P<number>[(+-]?[0-9.,](?:[0-9.,eE{_SPACERS}+-]*[0-9.,])?\)?|-){_BLANKS}(?P<after>{UNIT}|)(?P<closing>[)-]?)$"
)
_DASHES = "[−\u2013]"
_NEGATIVE = r"^\((.+)\)$|^([^-]*\d)-$", r"-\1\2"
_NAMED = "|".join(map(re.escape, (*MISSING_MARKERS, *BOOLEANS)))
# All that `read_numbers` and `as_digits` could take for something other than a word.
NOT_SURELY_A_WORD = rf"{_AFFIXED}|{_DASHES}|^(?i:{_NAMED}|[+-]?(inf|infinity|nan.*))$"
# It begins with a letter, and has no digit, or begins as no currency does.
_PLAIN_WORD = r"^(?:[A-Za-z][A-Za-z _./&']*|(?:[a-jm-y]|k[^r]|l[^e]|[A-Za-z]{4}|[A-Z][0-9_])[ -~]*)$"


def are_plain_words(texts: pa.Array) -> Bools:
    """Mark texts that are surely no numbers or gaps. The test is quick, and most levels pass it."""
    is_worded = pc.match_substring_regex(texts, _PLAIN_WORD)
    if not is_worded.true_count:
        return np.zeros(len(texts), bool)
    lower = pc.ascii_lower(texts)
    may_be_named = pc.is_in(lower, pa.array([*MISSING_MARKERS, *BOOLEANS, "inf", "infinity"]))
    return to_bools(pc.and_not(is_worded, pc.or_(may_be_named, pc.starts_with(lower, "nan"))))


def _numeral(decimal: str, group: str) -> str:
    in_lakhs = r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}{_SPACERS}][0-9]{{3}})+{in_lakhs})"
    return rf"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _numeral(".", ","), _numeral(",", ".")


@dataclass(frozen=True)
class ParsedNumbers:
    """The result of reading texts as numbers: each is a number, a gap, a word, or ambiguous, as 1,234 can be."""

    values: Floats  # NaN for gaps and words
    is_word: Bools
    is_ambiguous: Bools
    units: dict[str, Bools] = field(default_factory=dict)  # The numbers that are written with each unit.

    @property
    def is_gap(self) -> Bools:
        return np.isnan(self.values) & ~self.is_word

    @property
    def is_faulty(self) -> Bools:
        return self.is_word | self.is_ambiguous | np.isinf(self.values)

    def fault(self, position: int) -> str:
        """Say why a value cannot be used, in words that follow the value itself."""
        if self.is_ambiguous[position]:
            return f"could be a decimal or a thousands group. Say which mark is the decimal one with {flag('decimal')}"
        if self.is_word[position]:
            return NOT_A_NUMBER
        return f"is not finite. To treat it as missing, add it with {flag('null-value')}"

    def among_words(self, is_here: Bools) -> "ParsedNumbers":
        """Spread these results over the `is_here` cells of a longer array, whose other cells are words."""

        def spread(part: Any, otherwise: float | bool) -> Any:
            whole = np.full(len(is_here), otherwise)
            whole[is_here] = part
            return whole

        units = {unit: spread(cells, False) for unit, cells in self.units.items()}
        is_word, is_ambiguous = spread(self.is_word, True), spread(self.is_ambiguous, False)
        return ParsedNumbers(spread(self.values, np.nan), is_word, is_ambiguous, units)

    @property
    def has_unit(self) -> Bools:
        return _in_units(self.units, bool, len(self.values))


def _in_units(units: dict[str, Bools], test: Callable[[str], bool], size: int) -> Bools:
    return reduce(np.logical_or, (cells for unit, cells in units.items() if test(unit)), np.zeros(size, bool))


def _floats(text: pa.Array, usable: Bools) -> Floats:
    return np.asarray(pc.if_else(usable, text, None).cast(pa.float64()))


def is_one_of(text: pa.Array, lower_case: tuple[str, ...]) -> Bools:
    return to_bools(pc.is_in(pc.ascii_lower(text), pa.array(lower_case)))


def as_digits(text: pa.Array) -> pa.Array:
    """Put 1 and 0 in place of true and false."""
    return pc.coalesce(pc.index_in(pc.ascii_lower(text), pa.array(BOOLEANS)).cast(pa.string()), text)


def read_numbers(text: pa.Array, style: NumberStyle) -> ParsedNumbers:
    """Read trimmed, non-null strings as numbers. 12% is 0.12."""
    filled = ~is_one_of(text, MISSING_MARKERS) & ~to_bools(pc.is_in(text, pa.array(style.null_values, pa.string())))
    if style.decimal != ",":
        with suppress(pa.ArrowInvalid):
            return ParsedNumbers(_floats(text, filled), np.zeros_like(filled), np.zeros_like(filled))
    text, units = _without_affixes(text, filled)
    by_point, by_comma = matches(text, _WITH_POINT) & filled, matches(text, _WITH_COMMA) & filled
    has_comma, has_point = (to_bools(pc.match_substring(text, mark)) for mark in ",.")
    comma_only, point_only = by_comma & ~by_point, by_point & ~by_comma
    decimal = style.decimal or _proven_mark(bool((comma_only & has_comma).any()), bool((point_only & has_comma).any()))
    is_pointed_money = _in_units(units, may_group_with_points, len(text))
    # 1,234 has two readings unless its currency has no third decimal. 1.234 has two only in some currencies.
    ambiguous = has_comma & ~_in_units(units, has_no_third_decimal, len(text))
    if not (point_only & has_point).any():
        ambiguous |= has_point & is_pointed_money
    ambiguous &= by_point & by_comma & (decimal is None)
    if decimal == ",":
        by_point = point_only & (not style.declared)
    else:
        by_comma = comma_only & (has_comma | is_pointed_money) & (not style.declared)
    point_values = _floats(pc.replace_substring_regex(text, f"[,{_SPACERS}]", ""), by_point)
    ungrouped = pc.replace_substring_regex(text, f"[.{_SPACERS}]", "")
    values = np.where(by_comma, _floats(pc.replace_substring(ungrouped, ",", "."), by_comma), point_values)
    if PERCENT in units:
        values[units[PERCENT]] /= 100
    is_number = by_point | by_comma
    units = {unit: cells & is_number for unit, cells in units.items() if (cells & is_number).any()}
    return ParsedNumbers(values, filled & ~is_number, ambiguous, units)


def _without_affixes(text: pa.Array, filled: Bools) -> tuple[pa.Array, dict[str, Bools]]:
    """Strip the units, and put a plain minus for each way of writing one. Also mark the cells in each unit."""
    is_affixed = filled & matches(text, "[^0-9.,-]|[0-9]-$")
    if not is_affixed.any():
        return text, {}
    parts = pc.extract_regex(pc.replace_substring_regex(pc.if_else(is_affixed, text, None), _DASHES, "-"), _AFFIXED)
    opening, before, number, after, closing = parts.flatten()
    spellings = pc.if_else(pc.equal(after, ""), before, after).fill_null("").dictionary_encode()  # As in: $5 CAD
    names, codes = [unit_name(name) for name in spellings.dictionary.to_pylist()], spellings.indices.to_numpy()
    units = {unit: np.array([name == unit for name in names])[codes] for unit in dict.fromkeys(names) if unit}
    # A spreadsheet's accounting format writes zero as "$ -".
    number = pc.if_else(pc.and_(pc.equal(number, "-"), pc.not_equal(spellings, "")), "0", number)
    bare = pc.replace_substring_regex(pc.binary_join_element_wise(opening, number, closing, ""), *_NEGATIVE)
    return pc.coalesce(bare, text), units


def _proven_mark(comma_is_decimal: bool, point_is_decimal: bool) -> str | None:
    if comma_is_decimal == point_is_decimal:
        return None
    return "," if comma_is_decimal else "."


def marks_that_fit(cell: str) -> str:
    """Return the decimal marks under which one cell is a number: "", ".", "," or ".,"."""
    if not re.fullmatch(r"[0-9.,]+", cell.removeprefix("-")):
        if len(cell) > 400 or not re.search("[0-9]", cell):
            return ""
        if parts := re.match(_AFFIXED, re.sub(_DASHES, "-", cell)):
            cell = re.sub(*_NEGATIVE, parts["opening"] + parts["number"] + parts["closing"])
    return ("." if re.match(_WITH_POINT, cell) else "") + ("," if re.match(_WITH_COMMA, cell) else "")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that a sample proves. A decimal point elsewhere does not make "1,234" a thousands group."""
    proofs = {(marks_that_fit(cell), "," in cell) for cell in cells}
    comma_is_decimal = (",", True) in proofs or (",", False) in proofs
    point_is_decimal = (".", True) in proofs or (comma_is_decimal and (".", False) in proofs)
    return _proven_mark(comma_is_decimal, point_is_decimal)
