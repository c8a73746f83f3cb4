"""A curve of straight pieces through quantile knots. Each coefficient is its height at a knot."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core.limits import MAX_PIECES
from mlsgd_cli.data import Floats, Ints, expr
from mlsgd_cli.terms.calls import Argument, call, whole_argument
from mlsgd_cli.terms.curve import Curve
from mlsgd_cli.terms.term import Term

_KNOTS = 8


class Spline(Curve):
    kind = "spline"
    functions = ("spline",)

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls.along(subject, requested=whole_argument(argument, 2, MAX_PIECES, "knots"))]

    @property
    def spelling(self) -> str:
        return call("spline", self.subject, self.requested)

    @property
    def pieces(self) -> int:
        return len(self.cuts)

    def piece_name(self, slot: int) -> str:
        if self.direction:
            return f"{self.axis} from {self.shown_cut(slot)} to {self.shown_cut(slot + 1)}"
        return f"{self.axis} at {self.shown_cut(slot)}"

    def cuts_for(self, values: Quantiles) -> Floats:
        return np.unique(values.at(np.linspace(0, 1, self.requested or _KNOTS)))

    def locate(self, values: Floats) -> tuple[Ints, Floats | None]:
        if self.pieces == 1:
            return np.zeros(len(values), np.int32), None
        places = np.interp(values, self.cuts, np.arange(self.pieces))
        below = np.minimum(places.astype(np.int32), self.pieces - 2)
        return below, places - below

    def free_expressions(self, value: expr.Expr) -> list[expr.Entry]:
        below = expr.Bucket(value, self.cuts[1:-1])
        if self.pieces == 1:
            return [expr.Entry(below, expr.ONE)]
        start, length = expr.Element(below, self.cuts[:-1]), expr.Element(below, tuple(np.diff(self.cuts).tolist()))
        share = _share(expr.Clip(value, self.cuts[0], self.cuts[-1]), start, length)
        return [expr.Entry(below, expr.Arithmetic("-", expr.ONE, share)), expr.Entry(expr.plus(below, 1), share)]

    def rise_expressions(self, value: expr.Expr) -> list[expr.Expr]:
        return [
            _share(expr.Clip(value, low, high), expr.Constant(low), expr.Constant(high - low))
            for low, high in pairwise(self.cuts)
        ]


def _share(value: expr.Expr, start: expr.Expr, length: expr.Expr) -> expr.Expr:
    return expr.Arithmetic("/", expr.Arithmetic("-", value, start), length)
