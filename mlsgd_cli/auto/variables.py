"""The candidate terms of each column: its main effects, and the factors that it can bring to a cross."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.columns import InferredColumn
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Ints
from mlsgd_cli.terms import Bins, CalendarPart, Levels, Missing, Plain, Spline, Term, Text, Trend
from mlsgd_cli.terms.learn import fit_terms

_MAIN_EFFECT_KNOTS = (4, 8, 20, 60, 200)
_FACTOR_KNOTS = (3, 6, 12, 24, 48, 96)
_MONOTONE_KNOTS = (6, 16)
_COARSE_BINS = 6
_MOST_LEVELS_KEPT = 100
_FEW_VALUES = 32


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or a part of a date, with the terms that could stand for it."""

    main_effects: tuple[Term, ...]
    factors: tuple[Term, ...] = ()  # From coarse to fine.
    codes: Ints | None = None  # Each learning row's level or coarse range, for screening every pair.
    required: tuple[Term, ...] = ()  # These stay whatever the evidence, as a column of numbers does.

    @cached_property
    def code_count(self) -> int:
        return 0 if self.codes is None else int(self.codes.max()) + 1


class Candidates(NamedTuple):
    sample: SearchSample
    most_levels: int
    most_words: int

    def variables(self, inferred: InferredColumn, direction: int) -> list[Variable]:
        """Return the column's variables. `direction` is 1 or -1 if its effect must be monotone, and otherwise 0."""
        name = inferred.column
        if inferred.meaning == columns.NUMBER:
            return [self._number(inferred, direction)]
        if inferred.meaning == columns.DATE:
            return self._date(name, inferred.date_format)
        if inferred.meaning == columns.WORDS:
            return [Variable(self._fitted([Text(name, 2, most=self.most_words), self._levels(name)]))]
        if inferred.meaning in (columns.CODES, columns.LEVELS):
            return [
                replace(one, required=one.main_effects) if one.main_effects[0].size <= _MOST_LEVELS_KEPT else one
                for one in self._one_hot(self._levels(name))
            ]
        return []

    def _levels(self, column: str) -> Levels:
        return Levels(column, plain=False, most=self.most_levels)

    def _fitted(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """Learn the terms from the sample. Those that fail, or are no finer than the one before, are left out."""
        kept: list[Term] = []
        for term in fit_terms(terms, self.sample, Reporter()):
            if isinstance(term, Term) and not (kept and type(kept[-1]) is type(term) and term.size <= kept[-1].size):
                kept.append(term)
        return tuple(kept)

    def _codes(self, term: Term) -> Ints:
        return term.encode(self.sample.frame).codes()[: self.sample.learning_rows].astype(np.intp)

    def _one_hot(self, term: Term) -> list[Variable]:
        return [Variable((fitted,), (fitted,), self._codes(fitted)) for fitted in self._fitted([term])]

    def _curves(self, subject: Term, knots: Sequence[int], distinct: int) -> list[Term]:
        most = min(max(self.sample.learning_rows // 20, 8), 4 * distinct if distinct <= _FEW_VALUES else 1000)
        return [Spline.along([subject], requested=count) for count in knots if count <= most]

    def _number(self, inferred: InferredColumn, direction: int) -> Variable:
        name, distinct = inferred.column, inferred.distinct
        subject = Plain(name)
        gaps = [Missing(name, of_numbers=True)] if np.isnan(self.sample.frame.numbers(name)).any() else []
        if direction:  # A cross, or a level for each value, would undo the direction.
            curves = [replace(curve, direction=direction) for curve in self._curves(subject, _MONOTONE_KNOTS, distinct)]
            return Variable(self._fitted([*curves, *gaps]))
        levels = [self._levels(name)] if inferred.has_settled_values else []
        if distinct <= 2:
            halves = self._fitted(levels or [Bins(name, 2)])
            return Variable(self._fitted(gaps), halves, self._codes(halves[0]) if halves else None)
        main_effects = self._fitted([*self._curves(subject, _MAIN_EFFECT_KNOTS, distinct), *levels, *gaps])
        if distinct <= _FEW_VALUES and levels:
            factors = self._fitted([*(Spline(name, n) for n in _FACTOR_KNOTS if 2 * n <= distinct), *levels])
            coarse = factors[-1:]
        else:
            factors = self._fitted(self._curves(subject, _FACTOR_KNOTS, distinct))
            coarse = self._fitted([Bins(name, _COARSE_BINS)])
        return Variable(main_effects, factors, self._codes(coarse[0]) if coarse and factors else None)

    def _date(self, name: str, date_format: str | None) -> list[Variable]:
        terms = CalendarPart.from_call("date", [Plain(name)], None)
        *parts, trend = (term.with_format(date_format) for term in terms if isinstance(term, CalendarPart | Trend))
        variables = [variable for part in parts for variable in self._one_hot(part)]
        if coarse := self._fitted([Bins.along([trend], requested=_COARSE_BINS)]):
            main_effects = self._fitted(self._curves(trend, _MAIN_EFFECT_KNOTS, 1000))
            factors = self._fitted(self._curves(trend, _FACTOR_KNOTS, 1000))
            variables.append(Variable(main_effects, factors, self._codes(coarse[0]), self._fitted([trend])))
        return variables
