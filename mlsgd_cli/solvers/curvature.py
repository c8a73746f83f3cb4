"""A loss's Hessian, and the approximate inverses of it that solvers use as preconditioners."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlsgd_cli.core.array_types import Bools, Floats
from mlsgd_cli.solvers.penalty import Penalty


class Preconditioner(Protocol):
    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        """An approximate inverse Hessian, restricted to the `free` coordinates, times a vector of those."""


@dataclass(frozen=True)
class Curvature:
    """A Hessian at one point. Each class's own block is stored, and the blocks between classes are not."""

    blocks: Floats  # K x m x m, or K x m if only the diagonals are kept.
    product: Callable[[Floats], Floats]  # The whole Hessian times a vector, by a pass over the data.
    floor: float  # It keeps steps finite along fixed coordinates, and where every row is classified with certainty.
    is_constant: bool = False

    @property
    def is_full(self) -> bool:
        """Whether the whole Hessian is stored."""
        return self.blocks.ndim == 3 and len(self.blocks) == 1

    @property
    def diagonal(self) -> Floats:
        by_class = self.blocks if self.blocks.ndim == 2 else self.blocks.diagonal(axis1=1, axis2=2)
        return np.maximum(by_class, 0).ravel()

    def times(self, vector: Floats, *, by_pass: bool) -> Floats:
        """The Hessian times a vector. `by_pass` goes to the data even if the Hessian is stored."""
        product: Floats = self.blocks[0] @ vector if self.is_full and not by_pass else self.product(vector)
        return product + self.floor * vector

    def preconditioner(self, penalty: Penalty) -> Preconditioner:
        ridge = penalty.l2.reshape(len(self.blocks), -1) + self.floor
        inverse: Preconditioner
        if self.blocks.ndim == 3:
            inverse = BlockInverse(self.blocks, ridge, 1e-5 if penalty.is_nonsmooth else 1e-11)
        else:
            inverse = DiagonalInverse(self.blocks + ridge)
        return CentredInverse(inverse, len(ridge)) if len(ridge) > 1 and not penalty.is_nonsmooth else inverse


class DiagonalInverse:
    def __init__(self, diagonal: Floats) -> None:
        self._inverse = 1 / diagonal.ravel()

    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        return vector * (self._inverse if free is None else self._inverse[free])


class BlockInverse:
    """Inverts each class's block, and keeps the inverse for as long as the same coordinates are free.

    `damping` is added to the unit diagonal of each rescaled block, since one-hot columns make it singular.
    """

    def __init__(self, blocks: Floats, ridge: Floats, damping: float) -> None:
        self._blocks, self._ridge, self._damping = blocks, ridge, damping
        self._inverses: dict[int, tuple[bytes, Floats]] = {}

    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        shape = self._blocks.shape[:2]
        masks = np.ones(shape, bool) if free is None else free.reshape(shape)
        parts = np.split(vector, np.cumsum(masks.sum(axis=1))[:-1])
        return np.concatenate([self._inverse(number, masks[number]) @ part for number, part in enumerate(parts)])

    def _inverse(self, number: int, mask: Bools) -> Floats:
        key = mask.tobytes()
        if number not in self._inverses or self._inverses[number][0] != key:
            block = self._blocks[number][np.ix_(mask, mask)] + np.diag(self._ridge[number][mask])
            roots = np.sqrt(block.diagonal())
            scale = np.outer(roots, roots)
            self._inverses[number] = key, np.linalg.inv(block / scale + self._damping * np.eye(len(block))) / scale
        return self._inverses[number][1]


class CentredInverse:
    """Keeps steps summing to zero over the classes, where a softmax without L1 has its optimum."""

    def __init__(self, inner: Preconditioner, classes: int) -> None:
        self._inner, self._classes = inner, classes

    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        return centred(self._inner.solve(centred(vector, self._classes), free), self._classes)


def centred(vector: Floats, classes: int) -> Floats:
    rows = vector.reshape(classes, -1)
    deviations: Floats = rows - rows.mean(axis=0)
    return deviations.ravel()
