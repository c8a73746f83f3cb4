"""Giving a parsed formula its types. A column is read as its use demands, and failing that as what it holds."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mlsgd_cli.columns.numerals import BOOLEANS, MISSING_MARKERS
from mlsgd_cli.core import InputError, flag, listing, quoted
from mlsgd_cli.data import DateStyle
from mlsgd_cli.data.formula import (
    COMPARISONS,
    SIGNATURES,
    Call,
    Constant,
    Formula,
    Name,
    Reading,
    Type,
    columns_of,
    operand_types,
)
from mlsgd_cli.formulas.clues import Clues
from mlsgd_cli.formulas.singles import with_single_precision
from mlsgd_cli.formulas.syntax import date_constant, is_long_id

_BY_ORDER = ("<", "<=", ">", ">=", "least", "greatest")
_DATE_HINT = " A date is written DATE '2024-01-31', and days_between(from, to) subtracts two."
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")  # 007 is a code.
_NOUNS = {Type.NUMBER: "a number", Type.TEXT: "text", Type.DATE: "a date"}


class Typer:
    def __init__(
        self,
        subject: str,  # What an error calls the formula.
        clues: Mapping[str, Clues],
        date_style: Callable[[str], DateStyle],
        may_hold: Callable[[str, str], bool],  # Whether a column has any "numbers", or any "words".
        *,
        checks_units: bool,
    ) -> None:
        self._subject, self._clues, self._checks_units = subject, clues, checks_units
        self._date_style, self._may_hold = date_style, may_hold

    def typed(self, formula: Formula, wanted: Type | None = None) -> Formula:
        wanted = wanted or self._shared_type([formula], is_value=True)
        if isinstance(formula, Name):
            return self._reading(formula.column, wanted)
        if isinstance(formula, Constant):
            return self._constant(formula, wanted)
        result = formula.type if isinstance(formula, Reading) else SIGNATURES[formula.function].result
        if result not in (None, wanted):
            raise self._mismatch(formula, result or wanted, wanted)
        return formula if isinstance(formula, Reading) else self._call(formula, wanted)

    def _reading(self, column: str, wanted: Type) -> Reading:
        if wanted is Type.NUMBER:
            clues = self._clues[column]
            if clues.words and not self._may_hold(column, "numbers"):
                found, hint = ("dates", _DATE_HINT) if clues.has_dates else ("words", "")
                raise InputError(
                    f"{self._subject}: column {quoted(column)} holds {found}, and a number is needed.{hint}"
                )
            return Reading(column, wanted, clues.truths > 0, clues.unit if self._checks_units else None)
        return Reading(column, wanted, style=self._date_style(column) if wanted is Type.DATE else DateStyle())

    def _constant(self, constant: Constant, wanted: Type) -> Constant:
        if constant.type in (None, wanted):
            return replace(constant, type=wanted)
        if converted := _converted(constant, wanted):
            if is_long_id(digits := str(constant.value).removeprefix("-")) and int(digits) != float(digits):
                raise InputError(
                    f"{self._subject}: {digits} has more digits than a number holds. Such an id can only be compared "
                    "with a column by =, <> or IN."
                )
            return converted
        raise self._mismatch(constant, constant.type or wanted, wanted)

    def _mismatch(self, part: Formula, found: Type, wanted: Type) -> InputError:
        if isinstance(part, Constant):
            what = quoted(part.value) if found is Type.TEXT else "a constant"
        else:
            what = f"what it makes of {listing(columns_of(part))}" if columns_of(part) else "a part of it"
        hint = _DATE_HINT if (found, wanted) == (Type.DATE, Type.NUMBER) else ""
        return InputError(f"{self._subject}: {what} is {_NOUNS[found]}, where {_NOUNS[wanted]} is needed.{hint}")

    def _call(self, call: Call, result: Type) -> Formula:
        function, types = call.function, operand_types(call.function, len(call.operands))
        assert types is not None
        sharing = [operand for operand, kind in zip(call.operands, types, strict=True) if kind is None]
        is_test = bool(sharing) and SIGNATURES[function].result is not None
        shared = self._shared_type(sharing, by_order=function in _BY_ORDER) if is_test else result
        if function == "is null" and isinstance(sharing[0], Name) and not self._clues[sharing[0].column].numbers:
            shared = (
                Type.TEXT if shared is Type.NUMBER else shared
            )  # It is empty so far, and may come to hold anything.
        if function in (*COMPARISONS, "in"):
            self._refuse_words_beside_numbers(sharing, shared)
        operands = tuple(self.typed(own, kind or shared) for own, kind in zip(call.operands, types, strict=True))
        if shared is Type.TEXT and function in ("=", "<>", "in"):
            return self._equality(function, operands)
        if function == "is null" and shared is Type.TEXT and self._is_among_numbers(sharing[0]):
            markers = (Constant(marker, Type.TEXT) for marker in MISSING_MARKERS)
            is_marker = Call("in", (Call("lower", operands, Type.TEXT), *markers), result)
            return Call("coalesce", (is_marker, Constant(1.0, result)), result)
        call = Call(function, operands, result)
        return with_single_precision(call) if shared is Type.NUMBER else call

    def _is_among_numbers(self, formula: Formula) -> bool:
        return isinstance(formula, Name) and self._clues[formula.column].numbers >= self._clues[formula.column].words

    def _shared_type(self, formulas: Sequence[Formula], *, by_order: bool = False, is_value: bool = False) -> Type:
        """Choose the one type of some operands: that of any that has its own, or else by what the columns hold."""
        values = [value for formula in formulas for value in _alternatives(formula)]
        by_order |= any(isinstance(formula, Call) and formula.function in _BY_ORDER for formula in formulas)
        quoted_texts = [value for value in values if isinstance(value, Constant) and value.type is Type.TEXT]
        for value in sorted(values, key=lambda value: not isinstance(value, Constant)):  # An error then names a column.
            own = SIGNATURES[value.function].result if isinstance(value, Call) else value.type
            if own and value not in quoted_texts:
                return own
        clues = [self._clues[value.column] for value in values if isinstance(value, Name)]
        if any(own.has_dates for own in clues) and (by_order or all(_converted(t, Type.DATE) for t in quoted_texts)):
            return Type.DATE
        if by_order and any(own.is_mostly_numbers for own in clues):
            return Type.NUMBER
        if any(own.words or own.long_ids for own in clues):
            return Type.TEXT
        fills_numbers = is_value and clues and all(_PLAIN_NUMBER.fullmatch(str(text.value)) for text in quoted_texts)
        return Type.TEXT if quoted_texts and not fills_numbers else Type.NUMBER

    def _refuse_words_beside_numbers(self, operands: Sequence[Formula], shared: Type) -> None:
        words = [
            operand.value
            for operand in operands
            if isinstance(operand, Constant) and operand.type is Type.TEXT and not _converted(operand, Type.NUMBER)
        ]
        for column in (column for operand in operands for column in columns_of(operand)) if words else ():
            is_plain = Name(column) in operands and self._clues[column].numbers > self._clues[column].truths
            if shared is Type.NUMBER or (shared is Type.TEXT and is_plain and not self._may_hold(column, "words")):
                raise InputError(
                    f"{self._subject}: it compares the numbers of {quoted(column)} with the text {quoted(words[0])}. "
                    f"IS NULL finds gaps, and {flag('null-value')} adds a spelling of one."
                )

    def _equality(self, function: str, operands: tuple[Formula, ...]) -> Formula:
        """Compare a text with a constant under each spelling that tools give the same value."""
        subject, *others = operands[::-1] if function != "in" and isinstance(operands[0], Constant) else operands
        texts = [other.value for other in others if isinstance(other, Constant) and isinstance(other.value, str)]
        if len(texts) < len(others):
            return Call(function, operands, Type.NUMBER)
        if "" in texts and function != "<>" and isinstance(subject, Reading):
            raise InputError(f"{self._subject}: an empty cell of {quoted(subject.column)} is a gap. Use IS NULL.")
        is_cell = isinstance(subject, Reading)
        spellings = dict.fromkeys(spelling for text in texts for spelling in (_spellings(text) if is_cell else [text]))
        is_among = Call("in", (subject, *(Constant(spelling, Type.TEXT) for spelling in spellings)), Type.NUMBER)
        return Call("not", (is_among,), Type.NUMBER) if function == "<>" else is_among


def _alternatives(formula: Formula) -> list[Formula]:
    """List the values that a formula chooses among, as CASE and coalesce do, or else the formula itself."""
    if not isinstance(formula, Call) or SIGNATURES[formula.function].result:
        return [formula]
    types = operand_types(formula.function, len(formula.operands)) or ()
    return [
        value for own, kind in zip(formula.operands, types, strict=True) if not kind for value in _alternatives(own)
    ]


def _converted(constant: Constant, wanted: Type) -> Constant | None:
    """Read text in quotes as the number or the date that it spells, if it does."""
    if not isinstance(constant.value, str):
        return None
    if wanted is Type.DATE:
        return date_constant(constant.value)
    try:
        number = float(BOOLEANS.index(constant.value.lower()) if constant.value.lower() in BOOLEANS else constant.value)
    except ValueError:
        return None
    return Constant(number, Type.NUMBER) if math.isfinite(number) else None


def _spellings(text: str) -> list[str]:
    if text.lower() in BOOLEANS:
        return [text, text.lower(), text.title(), text.upper()]
    whole = text.removesuffix(".0")
    if whole.removeprefix("-").isdecimal():  # A column of codes is written with decimals once it has a gap.
        return [whole, f"{whole}.0", f"{whole},0"]
    if _PLAIN_NUMBER.fullmatch(text) and len(text.partition(".")[2]) != 3:  # 1,500 may be a whole number.
        return [text, text.replace(".", ",")]
    if re.fullmatch(r"\d\d:\d\d:\d\d", text):  # A typed time of day has the decimals of its type.
        return [text, *(f"{text}.{'0' * decimals}" for decimals in (3, 6, 9))]
    return [text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
