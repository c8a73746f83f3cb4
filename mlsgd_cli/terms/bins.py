"""Ranges of a number, one-hot. Each is closed on the left, and the outer two are open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core import Record
from mlsgd_cli.core.limits import MAX_PIECES
from mlsgd_cli.data import Floats, Ints, expr, float32_twin
from mlsgd_cli.terms.calls import Argument, call, whole_argument
from mlsgd_cli.terms.curve import Curve
from mlsgd_cli.terms.term import Term

_BINS = 10


@dataclass(frozen=True)
class Bins(Curve):
    kind = "bins"
    functions = ("bins",)

    has_given_edges: bool = False
    has_twins: bool = True  # False for given edges of format version 2, which learned from the bins without them.

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        if not isinstance(argument, tuple):
            return [cls.along(subject, requested=whole_argument(argument, 2, MAX_PIECES, "bins, or a list of edges"))]
        if list(argument) != sorted(set(argument)) or len(argument) >= MAX_PIECES:
            raise ValueError(f"takes edges that ascend, and fewer than {MAX_PIECES:,} of them")
        return [cls.along(subject, cuts=argument, has_given_edges=True)]

    @property
    def spelling(self) -> str:
        return call("bins", self.subject, self.cuts if self.has_given_edges else self.requested)

    @property
    def pieces(self) -> int:
        return len(self.cuts) + 1

    def piece_name(self, slot: int) -> str:
        if not self.cuts:
            return f"{self.axis} is known"
        if self.direction or slot == len(self.cuts):
            return f"{self.axis} >= {self.shown_cut(slot if self.direction else slot - 1)}"
        if slot == 0:
            return f"{self.axis} < {self.shown_cut(0)}"
        return f"{self.axis} in [{self.shown_cut(slot - 1)}, {self.shown_cut(slot)})"

    def cuts_for(self, values: Quantiles) -> Floats:
        if self.has_given_edges:
            return np.array(self.cuts)
        count = self.requested or _BINS
        groups = values.groups_at(np.arange(1, count) * values.rows // count)
        # An edge at the least value would leave its bin empty. It goes just above, so a mass of zeros gets its own.
        groups = np.unique(np.maximum(groups, 1))
        groups = groups[groups < len(values.lows)]
        return np.array(list(map(_edge_between, values.highs[groups - 1].tolist(), values.lows[groups].tolist())))

    @cached_property
    def _twins(self) -> dict[float, float]:
        """For each edge that a change of precision puts just below itself, that copy and the edge."""
        twins = ((float32_twin(edge), edge) for edge in self.cuts if self.has_twins and not self.quantity)
        return {twin: edge for twin, edge in twins if twin is not None and twin < edge and twin not in self.cuts}

    def locate(self, values: Floats) -> tuple[Ints, None]:
        bins = np.searchsorted(self.cuts, values, "right")
        if self._twins:
            twin_of_next_edge = np.full(self.pieces, np.nan)
            twin_of_next_edge[np.searchsorted(self.cuts, list(self._twins))] = list(self._twins)
            bins += values == twin_of_next_edge[bins]
        return bins, None

    def _with_twins_on_edges(self, value: expr.Expr) -> expr.Expr:
        if not self._twins:
            return value
        return expr.Coalesce(expr.Lookup(value, tuple(self._twins), tuple(self._twins.values())), value)

    def free_expressions(self, value: expr.Expr) -> list[expr.Entry]:
        return [expr.Entry(expr.Bucket(self._with_twins_on_edges(value), self.cuts), expr.ONE)]

    def rise_expressions(self, value: expr.Expr) -> list[expr.Expr]:
        return [expr.Bucket(self._with_twins_on_edges(value), (edge,)) for edge in self.cuts]

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"givenEdges": self.has_given_edges, "twins": self.has_twins}

    @classmethod
    def restored(cls, record: Record) -> Self:
        has_twins = record.optional("twins", bool) is not False
        return replace(super().restored(record), has_given_edges=record.one("givenEdges", bool), has_twins=has_twins)


def _edge_between(below: float, above: float) -> float:
    """Return the shortest number in the middle of a gap, so that rounding carries neither neighbour across."""
    middle, reach = below / 2 + above / 2, above / 8 - below / 8
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((edge for edge in rounded if below < edge <= above and abs(edge - middle) <= reach), above)
