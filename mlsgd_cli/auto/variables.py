"""The candidate terms of each column: its main effects, and the factors that it can bring to a cross."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.columns import InferredColumn
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.steps import edges_for, halves
from mlsgd_cli.terms import Bins, CalendarPart, Levels, Missing, Numeric, Plain, Smooth, Term, Trend

FACTOR_KNOTS = 7, 13, 25, 49  # Each count's knots are among the next one's, and those of a main effect.
_FINE_KNOTS = 193
_MONOTONE_KNOTS = 7, 25
_MOST_OUTSIDE = 0.05  # Of the checking rows. With more beyond the learning rows' range, a column is drifting.


@dataclass(eq=False)
class Variable:
    """A column, or a part of a date. This kind is a set of levels."""

    sample: SearchSample
    subject: Term
    is_crossed: bool = True
    required: tuple[Term, ...] = ()  # These stay whatever the evidence.
    is_settled: bool = False  # The user has given its main effect.

    def main_effects(self, residuals: Residuals) -> list[Term]:
        """The terms of which one may stand for it. `residuals` are those of a model without any."""
        return self.sample.fitted([self.subject])

    def finer(self, main_effect: Term) -> list[Term]:
        return []

    def factor(self, resolution: int) -> Term | None:
        """Its part in a cross, from coarse at 0 to fine."""
        return next(iter(self.sample.fitted([self.subject])), None)


Group: TypeAlias = tuple[Variable, ...]  # One variable, or those of a cross.


@dataclass(eq=False)
class ExactValues(Variable):
    """The values of a number as levels, beside its curve. A latitude, for one, may be the code of an address."""


@dataclass(eq=False)
class Curved(Variable):
    """A number, or a date's trend."""

    direction: int = 0

    def _curves(self, knots: int | None, *, is_rough: bool) -> list[Term]:
        return self.sample.fitted([Smooth.along([self.subject], requested=knots, is_rough=is_rough)])

    def main_effects(self, residuals: Residuals) -> list[Term]:
        if self.direction:
            curves = (curve for knots in _MONOTONE_KNOTS for curve in self._curves(knots, is_rough=False))
            return [replace(curve, direction=self.direction) for curve in curves]
        return [*self._curves(None, is_rough=False), *self._curves(None, is_rough=True)]

    def finer(self, main_effect: Term) -> list[Term]:
        return (
            [] if self.direction else [c for c in self._curves(_FINE_KNOTS, is_rough=True) if c.size > main_effect.size]
        )

    def factor(self, resolution: int) -> Term | None:
        return next(iter(self._curves(FACTOR_KNOTS[resolution], is_rough=True)), None)


@dataclass(eq=False)
class Stepped(Variable):
    """A number under --max-bins."""

    direction: int = 0
    most: int = 2
    _latest: Term | None = None

    def main_effects(self, residuals: Residuals) -> list[Term]:
        numbers = self.sample.frame.numbers(self.subject.columns[0])
        edges = edges_for(numbers, residuals, self.sample, self.most, self.direction)
        if edges:
            found = self.sample.fitted([Bins.along([self.subject], cuts=edges, has_given_edges=True)])
        else:
            found = self.sample.fitted(
                [Missing(self.subject.columns[0], of_numbers=True)] if np.isnan(numbers).any() else []
            )
        self._latest = found[0] if edges and found else self._latest
        return [replace(term, direction=self.direction) if edges else term for term in found]

    def factor(self, resolution: int) -> Term | None:
        return self._latest or self._halves

    @cached_property
    def _halves(self) -> Term | None:
        return halves(self.subject.columns[0], self.sample)


class Candidates(NamedTuple):
    sample: SearchSample
    most_levels: int
    most_bins: int | None

    def variables(self, inferred: InferredColumn, direction: int) -> list[Variable]:
        """Return the column's variables. `direction` is 1 or -1 if its effect must be monotone, and otherwise 0."""
        name = inferred.column
        if inferred.is_flag and not (direction or self.most_bins):
            return [self.levels(name)]
        if inferred.meaning == columns.NUMBER:
            variables = [self._number(inferred, direction)]
            if inferred.has_repeats and not (direction or self.most_bins):
                variables.append(ExactValues(self.sample, self.levels(name).subject, is_crossed=inferred.is_whole))
            return variables
        if inferred.meaning == columns.DATE:
            return self._date(name, inferred.date_format, direction)
        if inferred.meaning == columns.CODES and inferred.may_be_number:
            return [self.levels(name), replace(self._number(inferred, 0), is_crossed=False)]
        return [self.levels(name)] if inferred.meaning in (columns.CODES, columns.LEVELS) else []

    def levels(self, column: str) -> Variable:
        return Variable(self.sample, Levels(column, plain=False, most=self.most_levels))

    def _number(self, inferred: InferredColumn, direction: int) -> Variable:
        name, is_crossed = inferred.column, not direction  # A cross would undo a direction.
        if self.most_bins:
            return Stepped(self.sample, Plain(name), is_crossed, direction=direction, most=self.most_bins)
        # A curve is flat beyond its last knot, so a column that moves on with time keeps a line too.
        lines = self.sample.fitted([Numeric(name)] if self._is_drifting(name) else [])
        required = tuple(replace(line, direction=direction) for line in lines)
        return Curved(self.sample, Plain(name), is_crossed, required, direction=direction)

    def _is_drifting(self, name: str) -> bool:
        if self.sample.is_random:
            return False
        earlier, later = np.split(self.sample.frame.numbers(name), [self.sample.learning_rows])
        is_outside = (later < np.fmin.reduce(earlier)) | (later > np.fmax.reduce(earlier))
        return bool(is_outside.sum() > _MOST_OUTSIDE * len(later))

    def _date(self, name: str, date_format: str | None, direction: int) -> list[Variable]:
        terms = CalendarPart.from_call("date", [Plain(name)], None)
        *parts, trend = (term.with_format(date_format) for term in terms if isinstance(term, CalendarPart | Trend))
        variables = [Variable(self.sample, part) for part in parts if self.sample.fitted([part])]
        if not self.most_bins and (lines := self.sample.fitted([trend])):
            required = (replace(lines[0], direction=direction),)
            variables.append(Curved(self.sample, trend, not direction, required, direction=direction))
        return variables
