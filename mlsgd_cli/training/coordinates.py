"""Moving blocks and coefficients between a model's features and the coordinates of `matrix.basis`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlsgd_cli.data import Bases, Floats, Summable, View
from mlsgd_cli.matrix import Block, Grid, InBasis, along_axes

_LEAST_SINGULAR_VALUE = 1e-6


@dataclass(frozen=True)
class Coordinates:
    """Features that have no basis are their own coordinates."""

    bases: Bases

    def view(self, data: Summable[Block], fixed: Floats | None = None) -> Summable[Block]:
        """See blocks in these coordinates. The margins of one row of `fixed` coefficients join their offset."""
        return View(data, partial(self._block, fixed)) if self.bases else data

    def _block(self, fixed: Floats | None, block: Block) -> Block:
        parts = list(block.x.parts)
        for number, (part, place) in enumerate(parts):
            if isinstance(part, Grid) and isinstance(place, slice) and place.start in self.bases:
                parts[number] = InBasis(part, self.bases[place.start]), place
        offset = block.offset if fixed is None else block.margins(fixed, np.zeros(1))[0]
        return replace(block, x=replace(block.x, parts=tuple(parts)), offset=offset)

    def to_heights(self, coefficients: Floats) -> Floats:
        return self._transformed(coefficients, np.transpose)

    def from_heights(self, coefficients: Floats) -> Floats:
        """Return the coordinates that come nearest to the heights."""
        return self._transformed(coefficients, lambda basis: np.linalg.pinv(basis, _LEAST_SINGULAR_VALUE).T)

    def _transformed(self, coefficients: Floats, matrix_for: Callable[[Floats], np.ndarray]) -> Floats:
        result = coefficients.copy()
        for start, bases in self.bases.items():
            own = slice(start, start + math.prod(map(len, bases)))
            result[:, own] = along_axes(coefficients[:, own], [*map(matrix_for, bases)])
        return result
