"""The parts of a date: its hour, weekday, day and month as levels, and a trend in days."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from mlsgd_cli.columns.date_clues import FIRST_YEARS, DateClues, audit_dates, settled_format
from mlsgd_cli.columns.date_layouts import layout_of
from mlsgd_cli.columns.dates import calendar_part
from mlsgd_cli.columns.zones import DAY, zone_named
from mlsgd_cli.core import InputError, Record, Reporter, quoted
from mlsgd_cli.data import USUAL_FIRST_YEAR, DateStyle, Floats, Ints, Kind, Schema, Summable, expr
from mlsgd_cli.matrix import Matrix, Moments
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.calls import Argument, call, spelled
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import MISSING_NAME, ColumnTerm, Findings, LeftOut, Quantity, Term, mean_of, only_column

_LEVELS: dict[str, Sequence[object]] = {
    "hour": range(24),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "day": range(1, 32),
    "month": range(1, 13),
}
_FIRST = {"hour": 0, "weekday": 0, "day": 1, "month": 1}


@dataclass(frozen=True)
class Dated(ColumnTerm):
    """A term of a column of dates. Its summary is the column's clues, and what it measures of the dates."""

    reads = Kind.TEXT
    reads_dates = True

    style: DateStyle = field(default_factory=DateStyle)
    is_optional: bool = False  # One of date(t)'s, which is kept only if it varies.

    def seconds(self, frame: Frame) -> Floats:
        return frame.seconds(self.column, self.style)

    def with_format(self, date_format: str | None) -> Self:
        return replace(self, style=replace(self.style, date_format=date_format))

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        assert frame.locate is not None
        date_format = None if self.style.is_typed else options.date_format
        audit = partial(audit_dates, self.column, frame.coded(self.column), date_format, frame.census, frame.locate)
        frame.once(("audit", self.column), audit)

    def settled(self, findings: Findings) -> Self:
        return self.with_format(findings.read.date_format or settled_format(self.column, findings.census))

    def clues(self, frame: Frame) -> DateClues:
        """Gather clues from all rows, since how a column is written does not depend on which are held out."""
        texts, dates = frame.coded(self.column).trimmed, frame.dates(self.column, self.style)
        return frame.once(("clues", self.column, self.style), lambda: DateClues.of(texts, dates))

    def informed(self, clues: DateClues) -> Self:
        return replace(self, style=clues.settle(self.column, self.style))

    def measure(self, frame: Frame) -> Any:
        raise NotImplementedError

    def fitted_to(self, measure: Any) -> Term | LeftOut:
        raise NotImplementedError

    def summarise(self, frame: Frame) -> tuple[DateClues, Any]:
        return self.clues(frame), self.measure(frame)

    def refined(self, summary: Any, frames: Summable[Frame]) -> Any:
        clues = summary[0]
        informed = self.informed(clues)
        may_have_moved = clues.short_years and informed.style.first_year != self.style.first_year
        return (clues, frames.aggregate(informed.measure)) if may_have_moved else summary

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        clues, measure = summary
        clues.announce(self.column, reporter)
        return self.informed(clues).fitted_to(measure)

    def for_scoring(self, schema: Schema, options: ReadOptions, reporter: Reporter) -> Term:
        return self.with_format(options.date_format) if options.date_format else self

    def saved(self) -> dict[str, Any]:
        return super().saved() | saved_style(self.style)

    @classmethod
    def restored(cls, record: Record) -> Self:
        return replace(super().restored(record), style=restored_style(record))


def saved_style(style: DateStyle) -> dict[str, Any]:
    return {
        "dateFormat": style.date_format,
        "firstYear": style.first_year,
        "clock": style.is_clock,
        "zone": style.zone,
        "offsets": list(style.offsets),
    }


def restored_style(record: Record) -> DateStyle:
    if date_format := record.optional("dateFormat", str):
        layout_of(date_format)
    if zone := record.optional("zone", str):
        zone_named(zone)
    first_year = record.optional("firstYear", int) or USUAL_FIRST_YEAR
    offsets = record.many("offsets", int)
    if first_year not in FIRST_YEARS or any(abs(offset) > 5 * DAY for offset in offsets):
        raise ValueError("firstYear or offsets is out of range")
    return DateStyle(date_format, first_year, bool(record.optional("clock", bool)), zone or None, offsets)


@dataclass(frozen=True)
class _Least:
    value: float

    def __add__(self, other: "_Least") -> "_Least":
        return _Least(min(self.value, other.value))


@dataclass(frozen=True)
class Trend(Dated, Quantity):
    kind = "trend"
    functions = ("trend",)
    saved_fields: ClassVar = {"column": "column", "origin": "origin", "fill": "fill"}

    origin: int = 0  # The first day of training, counted from 1970. Days far from zero would swamp a cross.

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument))]

    @property
    def spelling(self) -> str:
        return call("trend", spelled(self.column))

    def numbers(self, frame: Frame) -> Floats:
        return self.seconds(frame) / DAY - self.origin

    def shown(self, number: float) -> str:
        day, time = str(np.datetime64(round((self.origin + number) * DAY), "s")).split("T")
        return time if self.style.is_clock else f"{day} {time}".removesuffix(" 00:00:00")

    def measure(self, frame: Frame) -> tuple[Moments, _Least]:
        days = self.numbers(frame)
        return mean_of(days, frame), _Least(float(np.fmin.reduce(days[frame.is_counted], initial=np.inf)))

    def fitted_to(self, measure: Any) -> Term | LeftOut:
        moments, least = measure
        if self.is_optional and not moments.squares[0]:
            return LeftOut()
        origin = math.floor(least.value) if moments.weight else 0
        return replace(self, origin=origin, fill=float(moments.mean[0]) - origin)

    def number_expression(self) -> expr.Expr:
        return expr.Arithmetic("-", expr.DatePart(self.column, "trend", self.style), expr.Constant(self.origin))


@dataclass(frozen=True)
class CalendarPart(Dated):
    """One part of a date, one-hot. Every value has a slot, seen or not, so that a stream can learn it later."""

    kind = "calendar"
    functions = (*_LEVELS, "date")
    saved_fields: ClassVar = {"column": "column", "part": "part"}
    is_one_hot = True
    is_indicator = True

    part: str = "hour"

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        column = only_column(subject, argument)
        if function != "date":
            return [cls(column, part=function)]
        return [*(cls(column, is_optional=True, part=part) for part in _LEVELS), Trend(column, is_optional=True)]

    @property
    def spelling(self) -> str:
        return call(self.part, spelled(self.column))

    @property
    def size(self) -> int:
        return len(_LEVELS[self.part]) + 1

    def name(self, slot: int) -> str:
        return f"{self.spelling}={[*_LEVELS[self.part], MISSING_NAME][slot]}"

    def _slots(self, frame: Frame) -> Ints:
        values = calendar_part(self.seconds(frame), self.part) - _FIRST[self.part]
        return np.nan_to_num(values, nan=self.size - 1).astype(np.int32)

    def measure(self, frame: Frame) -> Ints | None:
        return np.bincount(self._slots(frame)[frame.is_counted], minlength=self.size) if self.is_optional else None

    def fitted_to(self, measure: Any) -> Term | LeftOut:
        if self.is_optional:
            return LeftOut() if np.count_nonzero(measure[:-1]) < 2 else self
        if self.style.is_clock and self.part != "hour":
            raise InputError(f"{self.spelling} needs dates, and column {quoted(self.column)} holds times of day.")
        return self

    def encode(self, frame: Frame) -> Matrix:
        return Matrix.one_hot(self._slots(frame), self.size)

    def expressions(self) -> list[expr.Entry]:
        value = expr.DatePart(self.column, self.part, self.style)
        slot = expr.Arithmetic("-", value, expr.Constant(1)) if _FIRST[self.part] else value
        return [expr.Entry(expr.Coalesce(slot, self.size - 1), expr.ONE)]
