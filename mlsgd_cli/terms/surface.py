"""A cross with a feature for every combination, whose prior is the product of its parts' priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, Self

import numpy as np

from mlsgd_cli.core import Record, Reporter, quoted
from mlsgd_cli.data import Floats
from mlsgd_cli.kernels.grids import MOST_AXES
from mlsgd_cli.matrix import Grid, Matrix
from mlsgd_cli.terms import priors
from mlsgd_cli.terms.cross import Cross, encoded_once
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.smooth import Smooth
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.term import LeftOut, Quantity, Term

_MOST_CELLS, _LONGEST_AXIS = 1 << 16, 1001
MOST_PURE_CELLS, LONGEST_PURE_AXIS = 4096, 256


@dataclass(frozen=True)
class Surface(Cross):
    """Under --pure-crosses each part's prior is centred on the rows, so that the product holds no main effect."""

    kind = "surface"

    is_pure: bool = False
    shares: tuple[float, ...] = ()  # If it is pure, the share of the rows in each slot of each part in turn.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def summarise(self, frame: Frame) -> Any:
        if self.is_pure and can_be_pure(self.parts):
            counts = frame.is_counted.astype(np.float64)
            return np.concatenate([encoded_once(part, frame).rmatvec(counts) for part in self.parts])
        return None if self._can_be_smooth else super().summarise(frame)

    @property
    def _can_be_smooth(self) -> bool:
        return any(isinstance(part, Smooth) for part in self.parts) and _is_grid(self.parts, _MOST_CELLS, _LONGEST_AXIS)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        """Become a plain cross if the parts have turned out to make no grid, or too large a one."""
        if self.is_pure and can_be_pure(self.parts):
            by_part = np.split(summary, np.cumsum(self.shape)[:-1])
            shares = np.concatenate([rows / (rows.sum() or 1.0) for rows in by_part])
            return replace(self, keys=tuple(range(self.size)), shares=tuple(shares.tolist()))
        if self._can_be_smooth:
            return replace(self, keys=tuple(range(self.size)), is_pure=False)
        if any(isinstance(part, Smooth) for part in self.parts):
            reporter.warn(f"{quoted(self.spelling)} is too wide to be smooth, so its penalty falls on its heights.")
        return Cross(parts=self.parts).fitted(summary, reporter)

    def encode(self, frame: Frame) -> Matrix:
        parts = (encoded_once(part, frame).sole_part for part in self.parts)
        return Matrix.of(reduce(Grid.crossed, (Grid.of_axis(part) for part in parts if part)))

    @cached_property
    def bases(self) -> tuple[Floats, ...]:
        if self.is_pure:
            by_part = np.split(np.array(self.shares), np.cumsum(self.shape)[:-1])
            return tuple(pure_basis(part, tuple(own.tolist())) for part, own in zip(self.parts, by_part, strict=True))
        return tuple(
            priors.basis_of(part.covariance + 1, np.array(part.shares))
            if isinstance(part, Smooth)
            else np.eye(part.size)
            for part in self.parts
        )

    def saved(self) -> dict[str, Any]:
        return {"shape": self.shape, "shares": self.shares}

    @classmethod
    def restored(cls, record: Record) -> Self:
        shape, shares = record.many("shape", int), record.many("shares", float)
        if len(shape) < 2 or not 0 < math.prod(shape) <= _MOST_CELLS or len(shares) not in (0, sum(shape)):
            raise ValueError("a smooth cross has a shape that it cannot have")
        return cls(tuple(range(math.prod(shape))), bool(shares), shares)


@lru_cache(1024)
def pure_basis(part: Term, shares: tuple[float, ...]) -> Floats:
    """The basis of one part of a pure cross. Many crosses have the same part."""
    covariance = part.covariance if isinstance(part, Smooth) else np.eye(part.size)
    return priors.basis_of(priors.centred(covariance, np.array(shares)), np.array(shares))


def can_be_pure(parts: Sequence[Term]) -> bool:
    return all(part.is_one_hot for part in parts) and _is_grid(parts, MOST_PURE_CELLS, LONGEST_PURE_AXIS)


def _is_grid(parts: Sequence[Term], most_cells: int, longest_axis: int) -> bool:
    sizes = [part.size for part in parts]
    are_axes = all(part.is_one_hot or isinstance(part, Numeric | Quantity) for part in parts)
    curves = sum(isinstance(part, Spline) for part in parts)
    return are_axes and curves <= MOST_AXES and max(sizes) <= longest_axis and math.prod(sizes) <= most_cells


def as_surface(term: Term, *, is_pure: bool) -> Term:
    """Turn a cross into a surface if it is to be pure or has a smooth part. Any other term stays as it is."""
    is_wanted = isinstance(term, Cross) and (is_pure or any(isinstance(part, Smooth) for part in term.parts))
    return Surface(is_pure=is_pure, parts=term.parts) if is_wanted else term
