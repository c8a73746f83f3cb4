"""What splines and bins share: cuts along a number, and a feature for its gaps.

Held increasing or decreasing, each feature stays at 1 once the number has passed it. The coefficients are then the
curve's rises, and a sign on each makes the whole monotone. Those ones are never stored: see `matrix.cumulative`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core import Record, Reporter
from mlsgd_cli.data import Bools, Column, Floats, Ints, expr
from mlsgd_cli.matrix import Cumulative, Indexed, Matrix, Moments, side_by_side
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import MISSING_NAME, NO_VARIATION, ColumnTerm, LeftOut, Quantity, Term, mean_of, only_column


@dataclass(frozen=True)
class Curve(ColumnTerm):
    has_order = True
    saved_fields: ClassVar = {"column": "column", "asked": "requested", "cuts": "cuts", "fill": "fill"}
    replaces_plain = True
    is_indicator = True

    requested: int | None = None  # How many knots or bins, if the spelling says.
    cuts: tuple[float, ...] = ()
    fill: float | None = None  # The mean, if training had no gap to learn a feature from.

    @classmethod
    def along(cls, subject: Sequence[Term], **fields: Any) -> Self:
        """Make a curve along a column, or along a quantity such as log(x) or trend(t)."""
        if len(subject) == 1 and isinstance(subject[0], Quantity):
            return cls(subject[0].column, parts=(subject[0],), **fields)
        return cls(only_column(subject), **fields)

    @property
    def quantity(self) -> Quantity | None:
        return next((part for part in self.parts if isinstance(part, Quantity)), None)

    @property
    def subject(self) -> str:
        """What stands first in its brackets."""
        return self.quantity.spelling if self.quantity else super().spelling

    @property
    def axis(self) -> str:
        """What its cuts are values of."""
        return self.subject if self.quantity and self.quantity.shown(0) is None else self.column

    @property
    def inputs(self) -> tuple[Column, ...]:
        return self.quantity.inputs if self.quantity else super().inputs

    def numbers(self, frame: Frame) -> Floats:
        return self.quantity.numbers(frame) if self.quantity else frame.numbers(self.column)

    @property
    def pieces(self) -> int:
        raise NotImplementedError

    def cuts_for(self, values: Quantiles) -> Floats:
        raise NotImplementedError

    def locate(self, values: Floats) -> tuple[Ints, Floats | None]:
        """Return each value's piece and, for a spline, the share of the way from there to the next piece."""
        raise NotImplementedError

    def free_expressions(self, value: expr.Expr) -> list[expr.Entry]:
        raise NotImplementedError

    def rise_expressions(self, value: expr.Expr) -> list[expr.Expr]:
        raise NotImplementedError

    def piece_name(self, slot: int) -> str:
        raise NotImplementedError

    @property
    def gap_slot(self) -> int:
        return self.pieces - 1 if self.direction else self.pieces

    @property
    def size(self) -> int:
        return self.gap_slot + (self.fill is None)

    @property
    def is_one_hot(self) -> bool:
        return not self.direction

    @property
    def fills_gaps(self) -> bool:
        return self.fill is not None

    def name(self, slot: int) -> str:
        return f"{self.column}={MISSING_NAME}" if slot == self.gap_slot else self.piece_name(slot)

    def directions(self, slots: Ints) -> Ints:
        return np.where(slots == self.gap_slot, 0, self.direction)

    def summarise(self, frame: Frame) -> tuple[Quantiles, Moments, int]:
        def measure() -> tuple[Quantiles, Moments, int]:
            values = self.numbers(frame)
            is_gap = np.isnan(values)
            known = Quantiles.of(values[frame.is_counted & ~is_gap])
            return known, mean_of(values, frame), int(np.count_nonzero(is_gap & frame.is_counted))

        return frame.once(("quantiles", self.subject), measure)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        values, moments, gaps = summary
        if not values.rows:
            return NO_VARIATION
        term = replace(self, cuts=tuple(self.cuts_for(values).tolist()), fill=None if gaps else float(moments.mean[0]))
        return term if term.pieces > 1 or gaps else NO_VARIATION

    def encode(self, frame: Frame) -> Matrix:
        values = self.numbers(frame)
        is_gap = np.isnan(values)
        pieces, shares = self.locate(np.where(is_gap, self.fill or 0.0, values) if is_gap.any() else values)
        is_gap &= self.fill is None
        if self.direction:
            return self._rises(pieces, shares, is_gap)
        pieces[is_gap] = self.gap_slot
        if shares is not None:
            shares[is_gap] = 0
        return self.heights(pieces, shares, is_gap)

    def heights(self, pieces: Ints, shares: Floats | None, is_gap: Bools) -> Matrix:
        """The features of a curve that has no direction."""
        if shares is None:
            return Matrix.one_hot(pieces, self.size)
        return Matrix.of(Indexed(np.array([pieces, pieces + ~is_gap]).T, self.size, np.array([1 - shares, shares]).T))

    def _rises(self, pieces: Ints, shares: Floats | None, is_gap: Bools) -> Matrix:
        if shares is None:  # A bin has passed all of the rise that leads to it.
            pieces, shares = np.maximum(pieces - 1, 0), (pieces > 0).astype(np.float64)
        rises = Matrix.of(Cumulative((pieces * ~is_gap).astype(np.int32), shares * ~is_gap, self.pieces - 1))
        return rises if self.fill is not None else side_by_side([rises, Matrix.dense(is_gap.astype(np.float64))])

    def expressions(self) -> list[expr.Entry]:
        number = self.quantity.number_expression() if self.quantity else expr.Number(self.column)
        value = expr.filled(expr.Finite(number, self.column), self.fill)  # A curve is flat far out, so none overflows.
        if self.direction:
            rises: list[expr.Expr] = [expr.Coalesce(rise, 0.0) for rise in self.rise_expressions(value)]
            values: list[expr.Expr] = rises if self.fill is not None else [*rises, expr.IsNull(value)]
            return [expr.Entry(expr.Constant(slot), own) for slot, own in enumerate(values)]
        first, *others = self.free_expressions(value)
        if self.fill is None:  # A gap takes over the first entry, so that it adds none to a cross.
            own = first.value if first.value == expr.ONE else expr.Coalesce(first.value, 1.0)
            first = expr.Entry(expr.Coalesce(first.slot, self.gap_slot), own)
        return [first, *others]

    @classmethod
    def restored(cls, record: Record) -> Self:
        return replace(super().restored(record), cuts=record.ascending("cuts", float))

    def shown_cut(self, position: int) -> str:
        """Spell a cut with as few digits as tell it from its neighbours."""
        if self.quantity and (shown := self.quantity.shown(self.cuts[position])):
            return shown
        near = self.cuts[max(position - 1, 0) : position + 2]
        digits = next(count for count in range(6, 18) if len({f"{cut:.{count}g}" for cut in near}) == len(near))
        cut = self.cuts[position]
        return f"{cut:.0f}" if 10**digits <= abs(cut) < 1e15 else f"{cut:.{digits}g}"
