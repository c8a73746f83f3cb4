"""Weighted means and spreads that merge across blocks. Weighted by a loss's curvature, they are its Hessian."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats, Matrix, column_sums, csr, is_dense, squared, take_columns

_CACHED_VALUES = 1 << 15
_DENSE_ENOUGH = 0.08  # Above this share of entries, BLAS on zeros beats a sparse product.


@dataclass(frozen=True)
class Moments:
    weight: float
    mean: Floats
    scatter: Floats  # Sums of products about the mean: d x d, or only the diagonal. Exactly 0 for a constant column.

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, shift = self.weight + other.weight, other.mean - self.mean
        between = np.outer(shift, shift) if self.scatter.ndim == 2 else shift * shift
        scatter = self.scatter + other.scatter + between * (self.weight / weight * other.weight)
        return Moments(weight, self.mean + shift * (other.weight / weight), scatter)

    @property
    def squares(self) -> Floats:
        return np.maximum(self.scatter.diagonal() if self.scatter.ndim == 2 else self.scatter, 0)

    def times(self, factor: float) -> "Moments":
        return Moments(self.weight * factor, self.mean, self.scatter * factor)


def moments_of(x: Matrix, weights: Floats, full: bool) -> Moments:
    total, (rows, width) = float(weights.sum()), x.shape
    if not total:
        return Moments(0.0, np.zeros(width), np.zeros((width, width) if full else width))
    if is_dense(x) or (full and x.nnz > _DENSE_ENOUGH * rows * width):
        return _dense_moments(x, weights, total, full)
    return _sparse_moments(x, weights, total, full)


def _dense_moments(x: Matrix, weights: Floats, total: float, full: bool) -> Moments:
    """Sums are taken about one of the rows, so that a large mean does not cancel a small spread."""

    def dense_rows(start: int, count: int) -> Floats:
        rows: Floats = x[start : start + count] if is_dense(x) else x[start : start + count].toarray()
        return rows

    origin = dense_rows(int(weights.argmax()), 1)[0]
    width, roots, uniform = len(origin), np.sqrt(weights), bool((weights == 1).all())
    sums, products = np.zeros(width), np.zeros((width, width) if full else width)
    step = max(_CACHED_VALUES // max(width, 1), 1024)
    for start in range(0, len(weights), step):
        shifted = dense_rows(start, step) - origin
        if not uniform:
            shifted *= roots[start : start + step, None]
        sums += column_sums(shifted, roots[start : start + step])
        products += shifted.T @ shifted if full else np.einsum("ij,ij->j", shifted, shifted)
    offset = sums / total
    return Moments(total, origin + offset, products - (np.outer(sums, offset) if full else sums * offset))


def _sparse_moments(x: Matrix, weights: Floats, total: float, full: bool) -> Moments:
    sums = x.T @ weights
    mean = sums / total
    if full:
        weighted = csr(x.data * np.repeat(weights, np.diff(x.indptr)), x.indices, x.indptr, x.shape[1])
        scatter = (x.T @ weighted).toarray() - np.outer(sums, mean)
    else:
        scatter = squared(x).T @ weights - sums * mean
    # Where the mean dwarfs the spread, the subtraction has lost it. Such columns are filled, so they are few.
    lost = np.flatnonzero((scatter.diagonal() if full else scatter) < 1e-4 * sums * mean)
    if len(lost):
        columns = take_columns(x, lost).toarray()
        exact = _dense_moments(columns, weights, total, full)
        mean[lost] = exact.mean
        if full:
            across = x.T @ ((columns - exact.mean) * weights[:, None])
            scatter[:, lost], scatter[lost] = across, across.T
        scatter[np.ix_(lost, lost) if full else lost] = exact.scatter
    return Moments(total, mean, scatter)
