"""Initial matrices for L-BFGS: a Hessian's diagonal, or one square block of it for each class."""

import numpy as np

from mlsgd_cli.core.block import Flags, Floats
from mlsgd_cli.solvers.problem import Preconditioner


class Diagonal:
    def __init__(self, diagonal: Floats) -> None:
        self._inverse = 1 / diagonal.ravel()

    def solve(self, vector: Floats, free: Flags | None) -> Floats:
        return vector * (self._inverse if free is None else self._inverse[free])


class Blocks:
    """`damping` is added to the unit diagonal of each rescaled block, since one-hot columns make it singular."""

    def __init__(self, blocks: Floats, damping: float) -> None:
        self._blocks, self._damping = blocks, damping
        self._inverses: dict[int, tuple[bytes, Floats]] = {}

    def solve(self, vector: Floats, free: Flags | None) -> Floats:
        shape = self._blocks.shape[:2]
        masks = np.ones(shape, bool) if free is None else free.reshape(shape)
        parts = np.split(vector, np.cumsum(masks.sum(axis=1))[:-1])
        return np.concatenate([self._inverse(number, masks[number]) @ part for number, part in enumerate(parts)])

    def _inverse(self, number: int, mask: Flags) -> Floats:
        key = mask.tobytes()
        if number not in self._inverses or self._inverses[number][0] != key:
            block = self._blocks[number][np.ix_(mask, mask)]
            roots = np.sqrt(block.diagonal())
            scale = np.outer(roots, roots)
            self._inverses[number] = key, np.linalg.inv(block / scale + self._damping * np.eye(len(block))) / scale
        return self._inverses[number][1]


class Centred:
    """Keeps steps summing to zero over the classes, where a softmax without L1 has its optimum."""

    def __init__(self, inner: Preconditioner, classes: int) -> None:
        self._inner, self._classes = inner, classes

    def solve(self, vector: Floats, free: Flags | None) -> Floats:
        return self._centred(self._inner.solve(self._centred(vector), free))

    def _centred(self, vector: Floats) -> Floats:
        rows = vector.reshape(self._classes, -1)
        centred: Floats = rows - rows.mean(axis=0)
        return centred.ravel()
