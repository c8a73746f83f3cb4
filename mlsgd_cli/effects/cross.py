"""The effect of a cross: a row for each of its cells."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.effects.axes import (
    axis_name,
    bin_name,
    is_true_or_false,
    level_numbers,
    nearest_knots,
    numbers_along,
    written,
)
from mlsgd_cli.effects.effect import Effect, Members, Rows, coefficients_of, frame_of
from mlsgd_cli.matrix import Matrix, multiplied, positions_in
from mlsgd_cli.terms import (
    MISSING_NAME,
    Bins,
    CalendarPart,
    Cross,
    Curve,
    Design,
    Frame,
    Levels,
    Missing,
    Numeric,
    Spline,
    Term,
    Text,
    Trend,
)
from mlsgd_cli.terms.cross import as_digits
from mlsgd_cli.terms.term import Quantity


class CrossEffect(Effect):
    """Each part has one more slot here than in the model: for a gap that the model fills in, or an unseen level."""

    is_listed = True

    @property
    def cross(self) -> Cross:
        (term,) = self.terms
        assert isinstance(term, Cross)
        return term

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(size + 1 for size in self.cross.shape)

    @cached_property
    def _cells(self) -> tuple[Ints, Floats]:
        """The keys of the cells, ascending, and their effects."""
        slots = np.array(np.unravel_index(self.cross.keys, self.cross.shape))
        effects = coefficients_of(self.model, self.numbers[0])
        for axis, part in enumerate(self.cross.parts):
            factors = _filled_gap(part)[slots[axis]]
            at_gap = slots[:, factors != 0]
            at_gap[axis] = part.size
            slots, effects = np.hstack([slots, at_gap]), np.hstack([effects, (effects * factors)[:, factors != 0]])
        keys, cells = np.unique(np.ravel_multi_index(tuple(slots), self._shape), return_inverse=True)
        return keys, np.array([np.bincount(cells, own) for own in effects])

    @cached_property
    def rows(self) -> Rows:
        keys, effects = self._cells
        slots = np.unravel_index(keys, self._shape)
        names = (
            pa.array(_slot_names(part), pa.string()).take(own)
            for part, own in zip(self.cross.parts, slots, strict=True)
        )
        cells = Rows.of("cell", effects, pc.binary_join_element_wise(*names, " and "))
        return Rows.joined([cells, Rows.of("other", np.zeros((len(effects), 1)))])

    @property
    def is_steps(self) -> bool:
        steps = Levels | Bins | CalendarPart | Missing
        return all(isinstance(part, steps) or is_true_or_false(part) for part in self.cross.parts)

    def members(self, frame: Frame, design: Design) -> Members:
        keys, _ = self._cells
        factors = [_places(part, frame) for part in design.terms[self.numbers[0]].parts]
        rows, found, _ = multiplied(factors, as_digits).nonzeros()
        cells, is_listed = positions_in(keys, found)
        others = np.flatnonzero(np.bincount(rows[is_listed], minlength=frame.rows) == 0)
        return np.append(rows[is_listed], others), np.append(cells[is_listed], np.full(len(others), len(keys)))

    def feature_names(self) -> pa.Array:
        return (
            self.rows.values.fill_null(self.column) if self.is_steps else pa.repeat(self.column, len(self.rows.kinds))
        )


def _filled_gap(part: Term) -> Floats:
    """Return the features that a gap gets, if it is filled in with the mean. Otherwise they are zero."""
    if isinstance(part, Numeric | Quantity):
        return np.array([part.fill or 0.0])
    if isinstance(part, Curve) and part.fill is not None:
        return np.asarray(replace(part, parts=()).encode(frame_of(part.column, np.array([np.nan]))).to_dense()[0])
    return np.zeros(part.size)


def _slot_names(part: Term) -> list[str]:
    axis = axis_name(part)
    if isinstance(part, Bins):
        ends = np.array([np.nan, *part.cuts, np.nan])
        names = [bin_name(part, low, high) for low, high in pairwise(ends)]
    elif isinstance(part, Spline):
        names = [f"{axis} at {written(part, knot)}" for knot in part.cuts]
    elif is_true_or_false(part):
        names = [f"{axis}=true"]
    elif isinstance(part, Numeric | Quantity):
        names = [f"per day of {axis} since {part.shown(0)}" if isinstance(part, Trend) else f"per unit of {axis}"]
    elif isinstance(part, Text):
        names = [f"{axis}={word}" for word in part.words]
    else:
        names = [] if isinstance(part, Missing) else [part.name(slot) for slot in range(part.size)]
    return names + [f"{axis}={MISSING_NAME}"] * (part.size + 1 - len(names))


def _places(part: Term, frame: Frame) -> Matrix:
    """Mark the slot that each row is in or nearest to, or those of its words."""
    if isinstance(part, Text | Missing):
        return Matrix.of_entries(part.encode(frame).nonzeros(), frame.rows, part.size + 1)
    if isinstance(part, Levels | CalendarPart):
        return Matrix.one_hot(level_numbers(part, frame), part.size + 1)
    values = numbers_along(part, frame)
    slots: Ints = np.zeros(frame.rows, np.int64)
    gap = part.size
    if isinstance(part, Curve):
        known, gap = np.nan_to_num(values), part.gap_slot
        slots = part.locate(known)[0] if isinstance(part, Bins) else nearest_knots(np.array(part.cuts), known)
    slots = np.where(np.isnan(values), gap, slots)
    if is_true_or_false(part):  # False is in no cell.
        rows = np.flatnonzero(values != 0)
        return Matrix.of_entries((rows, slots[rows], np.ones(len(rows))), frame.rows, part.size + 1)
    return Matrix.one_hot(slots, part.size + 1)
