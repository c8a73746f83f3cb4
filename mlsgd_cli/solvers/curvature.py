"""A loss's Hessian, and the approximate inverse of it that solvers use as a preconditioner."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.solvers.penalty import Penalty

_LEAST_SQUARED_CORRELATION = 0.05  # Summed over all the others.
_MEAN_LEFT_ON_DIAGONAL = 1e-6  # Taking all of it off would leave a column of a huge mean with only rounding there.


class OffDiagonal(NamedTuple):
    """What is known beside the diagonal of a Hessian that is too large to store."""

    means: Floats  # K x m. The Hessian is the outer product of these, plus a covariance.
    heavy: Ints  # The coordinates, within a class, whose correlations were measured.
    correlations: Floats  # K x h x h.
    overlap: float = 1.0  # How many of the other coordinates move the margins alike, so that each must step less far.


class Curvature(NamedTuple):
    """A Hessian at one point. Each class's own block is stored, and the blocks between classes are not."""

    blocks: Floats  # K x m x m, or K x m if only the diagonals are kept.
    product: Callable[[Floats], Floats]  # The whole Hessian times a vector, by a pass over the data.
    floor: float  # It keeps steps finite along fixed coordinates, and where every row is classified with certainty.
    is_constant: bool = False
    off_diagonal: OffDiagonal | None = None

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
    """Inverts each class's block of the penalised Hessian, or as much of that block as is known."""

    def __init__(self, curvature: Curvature, penalty: Penalty) -> None:
        self.curvature, self.penalty = curvature, penalty
        ridges = penalty.l2.reshape(len(curvature.blocks), -1) + curvature.floor
        damping = 1e-5 if penalty.is_nonsmooth else 1e-11  # One-hot columns make a block singular.
        self._by_class = [_inverse_for(curvature, number, ridge, damping) for number, ridge in enumerate(ridges)]

    def solve(self, vector: Floats, free: Bools | None) -> Floats:
        """The approximate inverse, restricted to the `free` coordinates, times a vector of those."""
        masks = np.split(np.ones(len(vector), bool) if free is None else free, len(self._by_class))
        parts = np.split(self.centred(vector), np.cumsum([np.count_nonzero(mask) for mask in masks[:-1]], dtype=int))
        solved = [inverse.times(part, mask) for inverse, part, mask in zip(self._by_class, parts, masks, strict=True)]
        return self.centred(np.concatenate(solved))

    def centred(self, vector: Floats) -> Floats:
        """Make a vector sum to zero over the classes, if the optimum does, as a softmax's without L1 or bounds."""
        if len(self._by_class) == 1 or self.penalty.is_nonsmooth:
            return vector
        rows = vector.reshape(len(self._by_class), -1)
        return np.ravel(rows - rows.mean(axis=0))


class _BlockInverse:
    """The inverse of a dense block plus a ridge. It is kept while the same coordinates are free."""

    def __init__(self, block: Floats, ridge: Floats, damping: float) -> None:
        self._block, self._ridge, self._damping = block, ridge, damping
        self._free: Bools | None = None

    def times(self, vector: Floats, free: Bools) -> Floats:
        if self._free is None or not np.array_equal(free, self._free):
            block = self._block[np.ix_(free, free)] + np.diag(self._ridge[free])
            roots = np.sqrt(block.diagonal())
            scale = np.outer(roots, roots)
            self._inverse = np.linalg.inv(block / scale + self._damping * np.eye(len(block))) / scale
            self._free = free.copy()
        return np.asarray(self._inverse @ vector)


class _WideInverse:
    """The inverse of a diagonal, with a dense block for the heavy coordinates, plus the outer product of the means.

    Columns that fix each other, as an ad does its campaign, slow a fit in proportion to their curvature over their
    penalty. So the block takes those with the most. Without an intercept, the means tie all columns together.
    """

    def __init__(self, variances: Floats, means: Floats, heavy: Ints, block: _BlockInverse) -> None:
        self._all_reciprocals, self._all_means, self._heavy, self._block = 1 / variances, means, heavy, block
        self._free: Bools | None = None

    def times(self, vector: Floats, free: Bools) -> Floats:
        if self._free is None or not np.array_equal(free, self._free):
            self._restrict(free)
        solved = self._by_covariance(vector)
        if self._solved_means is not None:  # The formula of Sherman and Morrison.
            solved -= self._solved_means * (self._solved_means @ vector / (1 + self._solved_means @ self._means))
        return solved

    def _restrict(self, free: Bools) -> None:
        chosen = np.flatnonzero(free)
        self._free, self._reciprocals, self._means = free.copy(), self._all_reciprocals[chosen], self._all_means[chosen]
        self._is_heavy_free = free[self._heavy]
        self._heavy_places = np.searchsorted(chosen, self._heavy[self._is_heavy_free])
        self._solved_means = self._by_covariance(self._means) if self._means.any() else None

    def _by_covariance(self, vector: Floats) -> Floats:
        solved = vector * self._reciprocals
        solved[self._heavy_places] = self._block.times(vector[self._heavy_places], self._is_heavy_free)
        return solved


def _inverse_for(curvature: Curvature, number: int, ridge: Floats, damping: float) -> _BlockInverse | _WideInverse:
    stored, known = curvature.blocks[number], curvature.off_diagonal
    if stored.ndim == 2:
        return _BlockInverse(stored, ridge, damping)
    means, heavy, correlations, overlap = np.zeros_like(stored), np.arange(0), np.empty((0, 0)), 1.0
    if known:
        # The block is inverted again whenever L1 frees or holds one of its coordinates, so it keeps those that need it.
        is_tied = np.square(known.correlations[number]).sum(axis=1) > 1 + _LEAST_SQUARED_CORRELATION
        means, heavy, overlap = known.means[number], known.heavy[is_tied], known.overlap
        correlations = known.correlations[number][np.ix_(is_tied, is_tied)]
    variances = np.maximum(stored - (1 - _MEAN_LEFT_ON_DIAGONAL) * means**2, 0)
    spreads = np.sqrt(variances[heavy])
    block = _BlockInverse(correlations * np.outer(spreads, spreads), ridge[heavy], damping)
    variances[:-1] *= overlap  # The last is the intercept's.
    return _WideInverse(variances + ridge, means, heavy, block)
