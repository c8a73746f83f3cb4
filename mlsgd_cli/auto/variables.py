"""What each reading offers: terms that stand alone, and terms that can be crossed, from coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.columns import InferredColumn
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core.array_types import Ints
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.terms.bins import Bins
from mlsgd_cli.terms.date import CalendarPart, Trend
from mlsgd_cli.terms.entries import Entries
from mlsgd_cli.terms.learn import fit_terms
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.missing import Missing
from mlsgd_cli.terms.plain import Plain
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.text import Text

_KNOTS_ALONE = (4, 8, 20, 60, 200)
_KNOTS_CROSSED = (3, 6, 12, 24, 48, 96)
_KNOTS_MONOTONE = (6, 16)
_COARSE_BINS = 6
_MOST_LEVELS_KEPT = 100
_FEW_VALUES = 32


@dataclass(frozen=True)
class Variable:
    name: str
    alone: tuple[Term, ...]
    crossed: tuple[Term, ...] = ()
    codes: Ints | None = None  # A few ranges or the levels, for a quick look at every pair.
    kept: tuple[Term, ...] = ()  # Whatever the evidence, as a column of numbers is.

    @cached_property
    def values(self) -> int:
        return 0 if self.codes is None else int(self.codes.max()) + 1


@dataclass(frozen=True)
class Offers:
    sample: SearchSample
    most_levels: int
    most_words: int

    def variables(self, reading: InferredColumn, direction: int) -> list[Variable]:
        name = reading.column
        if reading.meaning == columns.NUMBER:
            return [self._number(reading, direction)]
        if reading.meaning == columns.DATE:
            return self._date(name, reading.date_format)
        if reading.meaning == columns.WORDS:
            return [Variable(name, self._fitted([Text(name, 2, most=self.most_words), self._levels(name)]))]
        if reading.meaning in (columns.CODES, columns.LEVELS):
            variables = self._one_hot(name, self._levels(name))
            return [replace(v, kept=v.alone) if v.alone[0].size <= _MOST_LEVELS_KEPT else v for v in variables]
        return []

    def _levels(self, column: str) -> Levels:
        return Levels(column, plain=False, most=self.most_levels)

    def _fitted(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """Without those that are of no use, and those that have no more features than the one before."""
        kept: list[Term] = []
        for term in fit_terms(terms, self.sample, Reporter()):
            if isinstance(term, Term) and not (kept and type(kept[-1]) is type(term) and term.size <= kept[-1].size):
                kept.append(term)
        return tuple(kept)

    def _codes(self, term: Term) -> Ints:
        entries = term.encode(self.sample.frame)
        assert isinstance(entries, Entries)
        return entries.slots[0, : self.sample.learning].astype(np.intp)

    def _one_hot(self, name: str, term: Term) -> list[Variable]:
        return [Variable(name, (fitted,), (fitted,), self._codes(fitted)) for fitted in self._fitted([term])]

    def _curves(self, subject: Term, knots: Sequence[int], distinct: int) -> list[Term]:
        most = min(max(self.sample.learning // 20, 8), 4 * distinct if distinct <= _FEW_VALUES else 1000)
        return [Spline.along([subject], asked=count) for count in knots if count <= most]

    def _number(self, reading: InferredColumn, direction: int) -> Variable:
        name, subject, distinct = reading.column, Plain(reading.column), reading.distinct
        gaps = [Missing(name, True)] * bool(np.isnan(self.sample.frame.numbers(name)).any())
        if direction:  # A cross, or a level for each value, would undo the direction.
            curves = [replace(curve, direction=direction) for curve in self._curves(subject, _KNOTS_MONOTONE, distinct)]
            return Variable(name, self._fitted([*curves, *gaps]))
        levels = [self._levels(name)] * reading.has_settled_values
        if distinct <= 2:
            halves = self._fitted(levels or [Bins(name, 2)])
            return Variable(name, self._fitted(gaps), halves, self._codes(halves[0]) if halves else None)
        alone = self._fitted([*self._curves(subject, _KNOTS_ALONE, distinct), *levels, *gaps])
        if distinct <= _FEW_VALUES and levels:
            crossed = self._fitted([*(Spline(name, n) for n in _KNOTS_CROSSED if 2 * n <= distinct), *levels])
        else:
            crossed = self._fitted(self._curves(subject, _KNOTS_CROSSED, distinct))
        coarse = crossed[-1:] if distinct <= _FEW_VALUES and levels else self._fitted([Bins(name, _COARSE_BINS)])
        return Variable(name, alone, crossed, self._codes(coarse[0]) if coarse and crossed else None)

    def _date(self, name: str, date_format: str | None) -> list[Variable]:
        *parts, trend = (term.with_format(date_format) for term in date_terms(name))
        variables = [variable for part in parts for variable in self._one_hot(part.spelling, part)]
        if coarse := self._fitted([Bins.along([trend], asked=_COARSE_BINS)]):
            alone, crossed = (self._fitted(self._curves(trend, n, 1000)) for n in (_KNOTS_ALONE, _KNOTS_CROSSED))
            variables.append(Variable(trend.spelling, alone, crossed, self._codes(coarse[0]), self._fitted([trend])))
        return variables


def date_terms(column: str) -> list[CalendarPart | Trend]:
    """Those of date(t), the trend last."""
    terms = CalendarPart.called("date", [Plain(column)], None)
    return [term for term in terms if isinstance(term, CalendarPart | Trend)]
