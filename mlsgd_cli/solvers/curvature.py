"""A loss's Hessian, and the approximate inverse of it that solvers use as a preconditioner."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Bools, Floats
from mlsgd_cli.solvers.penalty import Penalty


class Curvature(NamedTuple):
    """A Hessian at one point. Each class's own block is stored, and the blocks between classes are not."""

    blocks: Floats  # K x m x m, or K x m if only the diagonals are kept.
    product: Callable[[Floats], Floats]  # The whole Hessian times a vector, by a pass over the data.
    floor: float  # It keeps steps finite along fixed coordinates, and where every row is classified with certainty.
    is_constant: bool = False

    @property
    def is_full(self) -> bool:
        return self.blocks.ndim == 3 and len(self.blocks) == 1

    @property
    def diagonal(self) -> Floats:
        by_class = self.blocks if self.blocks.ndim == 2 else self.blocks.diagonal(axis1=1, axis2=2)
        return np.maximum(by_class, 0).ravel()

    def times(self, vector: Floats, *, by_pass: bool) -> Floats:
        """The Hessian times a vector. `by_pass` goes to the data even if the Hessian is stored."""
        product: Floats = self.blocks[0] @ vector if self.is_full and not by_pass else self.product(vector)
        return product + self.floor * vector


class Preconditioner:
    """Inverts each class's block of the penalised Hessian, and keeps that while the same coordinates are free."""

    def __init__(self, curvature: Curvature, penalty: Penalty) -> None:
        self.curvature, self.penalty = curvature, penalty
        self._ridge = penalty.l2.reshape(len(curvature.blocks), -1) + curvature.floor
        self._reciprocals = 1 / (curvature.blocks + self._ridge).ravel() if curvature.blocks.ndim == 2 else None
        self._inverses: dict[int, tuple[bytes, Floats]] = {}

    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        """The approximate inverse, restricted to the `free` coordinates, times a vector of those."""
        vector = self.centred(vector)
        if self._reciprocals is not None:
            return self.centred(vector * (self._reciprocals if free is None else self._reciprocals[free]))
        masks = np.ones(self._ridge.shape, bool) if free is None else free.reshape(self._ridge.shape)
        parts = np.split(vector, np.cumsum(masks.sum(axis=1))[:-1])
        return self.centred(np.concatenate([self._inverse(k, masks[k]) @ part for k, part in enumerate(parts)]))

    def centred(self, vector: Floats) -> Floats:
        """Make a vector sum to zero over the classes, if the optimum does, as a softmax's without L1 or bounds."""
        if len(self._ridge) == 1 or self.penalty.is_nonsmooth:
            return vector
        rows = vector.reshape(len(self._ridge), -1)
        return np.ravel(rows - rows.mean(axis=0))

    def _inverse(self, number: int, mask: Bools) -> Floats:
        key = mask.tobytes()
        if number not in self._inverses or self._inverses[number][0] != key:
            block = self.curvature.blocks[number][np.ix_(mask, mask)] + np.diag(self._ridge[number][mask])
            roots = np.sqrt(block.diagonal())
            scale = np.outer(roots, roots)
            damping = 1e-5 if self.penalty.is_nonsmooth else 1e-11  # One-hot columns make a block singular.
            self._inverses[number] = key, np.linalg.inv(block / scale + damping * np.eye(len(block))) / scale
        return self._inverses[number][1]
