"""The effect of one column: all of its levels, bins, splines, lines and gaps, merged into one set of rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import parse_numbers
from mlsgd_cli.columns.numerals import as_digits
from mlsgd_cli.data import Floats, Ints, NumberStyle
from mlsgd_cli.effects.axes import (
    bin_name,
    is_true_or_false,
    level_numbers,
    nearest_knots,
    numbers_along,
    trend_among,
    written,
)
from mlsgd_cli.effects.effect import (
    Effect,
    Members,
    Rows,
    coefficients_of,
    frame_of,
    means_of,
    spread_of,
    term_spreads,
)
from mlsgd_cli.terms import (
    MISSING_NAME,
    Bins,
    CalendarPart,
    Curve,
    Design,
    Frame,
    Levels,
    Missing,
    Numeric,
    Spline,
    Trend,
)
from mlsgd_cli.terms.term import Quantity

_UNSEEN = "\0 no level"


class LevelEffects(NamedTuple):
    """The effects of the terms of levels, by the levels of the one that has most."""

    number: int  # That term's.
    names: list[str]
    effects: Floats  # Classes x (the levels, an unseen one, and a gap).
    listed: Ints  # The levels that get a row of their own.
    gap: int  # The level or the place that stands for a gap.
    values: Floats  # The levels as numbers, or NaN.

    def at(self, numbers: Floats) -> Floats:
        """Return the effects of some numbers. One that is no level has that of an unseen one."""
        places = {value: place for place, value in enumerate(self.values.tolist())}
        return self.effects[:, [places.get(number, len(self.names)) for number in numbers.tolist()]]


class ColumnEffect(Effect):
    is_listed = True

    def of_kind(self, *kinds: type) -> dict[int, Any]:
        return {number: term for number, term in zip(self.numbers, self.terms, strict=True) if isinstance(term, kinds)}

    @cached_property
    def along_numbers(self) -> dict[int, Any]:
        """The terms that read it as a number, by their own numbers."""
        return self.of_kind(Curve, Numeric, Quantity)

    def _cuts(self, kind: type[Curve]) -> Floats:
        return np.unique([cut for term in self.of_kind(kind).values() for cut in term.cuts])

    @cached_property
    def edges(self) -> Floats:
        """The edges of its bins. Beside bins, each level is a bin that holds one number."""
        values = self.levels.values if self.levels and self.of_kind(Bins) else np.empty(0)
        values = values[np.isfinite(values)]
        return np.unique([*self._cuts(Bins), *values, *np.nextafter(values, np.inf)])

    @cached_property
    def knots(self) -> Floats:
        return self._cuts(Spline)

    def _heights(self, terms: dict[int, Any], values: Floats) -> Floats:
        """Add up what some terms give these numbers, of which NaN is a gap."""
        total = np.zeros((len(self.model.weights.intercepts), len(values)))
        for number, term in terms.items():
            plain = Numeric(term.column, term.fill) if isinstance(term, Quantity) else replace(term, parts=())
            total += plain.encode(frame_of(term.column, values)).matvec(coefficients_of(self.model, number))
        return total

    @cached_property
    def levels(self) -> LevelEffects | None:
        terms = self.of_kind(Levels, CalendarPart)
        if not terms:
            return None
        number = max(terms, key=lambda number: terms[number].size)
        if isinstance(term := terms[number], CalendarPart):
            names = [term.name(slot).rpartition("=")[2] for slot in range(term.size)]
            listed, values = np.arange(term.size - 1), np.full(term.size, np.nan)
            return LevelEffects(number, names, coefficients_of(self.model, number), listed, term.size - 1, values)
        frame = frame_of(term.column, [*term.levels, _UNSEEN, None])
        effects = np.sum(
            [own.encode(frame).matvec(coefficients_of(self.model, at)) for at, own in terms.items()], axis=0
        )
        levels = pa.array(term.levels, pa.string())
        is_gap, values = np.array([not level for level in term.levels]), np.full(len(levels), np.nan)
        gap = len(levels) + 1
        if self.along_numbers:  # Then a level such as NA is a gap, and the commonest of those stands for all.
            parsed = parse_numbers(as_digits(levels), NumberStyle("."))
            is_gap, values = parsed.is_gap, parsed.values
            if is_gap.any() and not term.ordinal and term.size == len(levels):
                gap = int(np.where(is_gap, means_of(self.model, number), -1).argmax())
        return LevelEffects(number, list(term.levels), effects, np.flatnonzero(~is_gap), gap, values)

    @cached_property
    def rows(self) -> Rows:
        return Rows.joined([*self._steps(), *self._slopes(), *self._gap()])

    def _steps(self) -> Iterator[Rows]:
        levels, bins = self.levels, self.of_kind(Bins)
        if bins:
            lows = np.append(-np.inf, self.edges)
            effects = self._heights(bins, lows)
            if levels:
                effects += levels.at(lows)
            lows, highs = np.append(np.nan, self.edges), np.append(self.edges, np.nan)
            first = next(iter(bins.values()))
            # The edges of dates are counted in days, which tell a reader nothing.
            words = [bin_name(first, *ends) for ends in zip(lows, highs, strict=True)] if self.trend else None
            yield Rows.of("bin", effects, words)._replace(lows=lows, highs=highs)
        elif levels:
            yield Rows.of(
                "level", levels.effects[:, levels.listed], [levels.names[at] for at in levels.listed.tolist()]
            )
            if (terms := self.of_kind(Levels)) and not any(term.strict for term in terms.values()):
                yield Rows.of("other", levels.effects[:, [len(levels.names)]])
        elif markers := [term.gap_value for term in self.of_kind(Numeric).values() if term.gap_value is not None]:
            # Spark's Imputer fills in a number such as -1. Its level takes back what the line gives it.
            values, lines = np.array(markers[:1]), self.of_kind(Numeric)
            effects = self._heights(lines, values) - self._slope() * values
            yield Rows.of("level", effects, [written(self.terms[0], markers[0])])
        elif not self.along_numbers:
            yield Rows.of("other", self._heights({}, np.zeros(1)))

    def _slope(self) -> Floats:
        return np.asarray(sum(coefficients_of(self.model, number) for number in self.of_kind(Numeric, Quantity)))

    def _slopes(self) -> Iterator[Rows]:
        if splines := self.of_kind(Spline):
            first = next(iter(splines.values()))
            yield Rows.of("knot", self._heights(splines, self.knots), [written(first, knot) for knot in self.knots])
        if self.of_kind(Numeric, Quantity):
            yield Rows.of("line", self._slope(), [self.trend.shown(0) if self.trend else None])

    def _gap(self) -> Iterator[Rows]:
        """Yield the row of a gap, unless the model refuses one."""
        if any(term.fill is None for term in self.of_kind(Numeric).values()):
            return
        if any(term.strict and not term.null_is_level for term in self.of_kind(Levels).values()):
            return
        effect = self._heights(self.along_numbers, np.array([np.nan]))
        effect += sum(coefficients_of(self.model, number) for number in self.of_kind(Missing))
        yield Rows.of("missing", effect + (self.levels.effects[:, [self.levels.gap]] if self.levels else 0))

    @property
    def has_several_gaps(self) -> bool:
        """Whether the model tells apart spellings of a gap, such as NA and the empty cell, which share one row."""
        return self.levels is not None and len(self.levels.names) - len(self.levels.listed) > 1

    @property
    def trend(self) -> Trend | None:
        return trend_among(self.terms)

    @property
    def is_steps(self) -> bool:
        """A line along true and false is one step."""
        return all(isinstance(term, Bins) or is_true_or_false(term) for term in self.along_numbers.values())

    def at(self, values: Floats, *, with_levels: bool = True) -> Floats:
        """Look numbers up in the rows, as a reader of the table would."""
        rows = self.rows
        total = np.zeros((len(rows.effects), len(values)))
        if len(bins := rows.places("bin")):
            total += rows.effects[:, bins[np.searchsorted(self.edges, values, "right")]]
        elif self.levels and with_levels:
            total += self.levels.at(values)
        if len(knots := rows.places("knot")):
            total += [np.interp(values, self.knots, heights) for heights in rows.effects[:, knots]]
        return np.asarray(total + rows.effects[:, rows.places("line")].sum(axis=1, keepdims=True) * values)

    def members(self, frame: Frame, design: Design) -> Members:
        """A row of data is in the row of a gap, or else in one row of each kind."""
        rows, values = self.rows, np.zeros(frame.rows)
        if self.along_numbers or any(term.of_numbers for term in self.of_kind(Missing).values()):
            values = numbers_along(design.terms[next(iter(self.along_numbers), self.numbers[0])], frame)
            is_gap = np.isnan(values)
        elif self.levels and self.of_kind(CalendarPart):
            is_gap = level_numbers(design.terms[self.levels.number], frame) == self.levels.gap
        else:
            coded = frame.coded(self.terms[0].columns[0])
            is_gap = ~coded.is_filled[coded.codes]
        filled, found = np.flatnonzero(~is_gap), []
        if len(bins := rows.places("bin")):
            found.append(bins[np.searchsorted(self.edges, values[filled], "right")])
        elif self.levels:
            by_level = np.full(len(self.levels.names) + 1, len(self.levels.listed))  # That is the row of all others.
            by_level[self.levels.listed] = np.arange(len(self.levels.listed))
            found.append(by_level[level_numbers(design.terms[self.levels.number], frame)[filled]])
        elif not self.along_numbers:
            found.append(np.zeros(len(filled), np.int64))
        if len(knots := rows.places("knot")):
            found.append(knots[nearest_knots(self.knots, values[filled])])
        found += [np.full(len(filled), line) for line in rows.places("line")]
        gaps = np.flatnonzero(is_gap) if len(rows.places("missing")) else np.arange(0)
        return np.hstack([*[filled] * len(found), gaps]), np.hstack([*found, np.full(len(gaps), len(rows.kinds) - 1)])

    def named_members(self, frame: Frame, design: Design) -> Members:
        """The line of true and false has a second name, after the last row's."""
        data_rows, table_rows = self.members(frame, design)
        if not (self.is_steps and len(self.rows.places("line"))):
            return data_rows, table_rows
        is_false = numbers_along(design.terms[next(iter(self.along_numbers))], frame)[data_rows] == 0
        return data_rows, np.where(is_false, len(self.rows.kinds), table_rows)

    def feature_names(self) -> pa.Array:
        """Only steps have names of their own. A knot or a line goes by its column."""
        rows = self.rows

        def name(kind: str, value: str | None, low: float, high: float) -> str:
            if kind == "missing":
                return f"{self.column}={MISSING_NAME}"
            if not self.is_steps:
                return self.column
            if kind == "line":
                return f"{self.column}=true"
            if kind == "bin":
                return bin_name(next(iter(self.of_kind(Bins).values())), low, high)
            return f"{self.column}={'(other)' if value is None else value}"

        names = map(name, rows.kinds.tolist(), rows.values.to_pylist(), rows.lows, rows.highs)
        return pa.array([*names, f"{self.column}=false"], pa.string())

    @cached_property
    def spreads(self) -> Floats:
        """Terms along one number may add up or cancel, so they are measured together, at the finest curve's places."""
        curves = self.of_kind(Curve)
        if not curves or self.model.weights.means is None:
            return super().spreads
        number = max(curves, key=lambda number: (isinstance(curves[number], Spline), curves[number].pieces))
        places, shares = _rows_along(curves[number], means_of(self.model, number))
        together = self.along_numbers | self.of_kind(Missing)
        numeric = {
            at: replace(term, of_numbers=True) if isinstance(term, Missing) else term for at, term in together.items()
        }
        apart = sum(term_spreads(self.model, at) ** 2 for at in self.numbers if at not in together)
        return np.asarray(np.sqrt(spread_of(self._heights(numeric, places), shares) ** 2 + apart))


def _rows_along(curve: Curve, means: Floats) -> tuple[Floats, Floats]:
    """Return a number for each of a curve's pieces and a gap, and the share of the training rows at each."""
    gaps = means[curve.gap_slot :].sum()
    shares = -np.diff([1 - gaps, *means[: curve.gap_slot], 0]) if curve.direction else means[: curve.pieces]
    cuts = np.array(curve.cuts or [0.0])
    if isinstance(curve, Bins):
        reach = np.abs(cuts[0]) * 1e-3 + 1e-9
        cuts = np.array([cuts[0] - reach, *(cuts[:-1] / 2 + cuts[1:] / 2), cuts[-1]])[: curve.pieces]
    return np.append(cuts, np.nan), np.append(shares, gaps)
