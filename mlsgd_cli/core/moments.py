"""Weighted means and spreads that merge across blocks. Weighted by a loss's curvature, they are its Hessian."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.block import Matrix, column_sums, csr, is_dense, squared, take_columns
from mlsgd_cli.core.mixed import Mixed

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
        between = shift * np.sqrt(self.weight / weight * other.weight)
        scatter = np.outer(between, between) if self.scatter.ndim == 2 else between * between
        scatter += self.scatter
        scatter += other.scatter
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
    return (_mixed_moments if isinstance(x, Mixed) else _sparse_moments)(x, weights, total, full)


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
        scatter = np.outer(-sums, mean)
        _add_products(scatter, x, weights)
    else:
        scatter = (sums if (x.data == 1).all() else squared(x).T @ weights) - sums * mean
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


def _mixed_moments(x: Mixed, weights: Floats, total: float, full: bool) -> Moments:
    both, numbers = _sparse_moments(x.rest, weights, total, full), _dense_moments(x.numbers, weights, total, full)
    both.mean[x.places] = numbers.mean
    if full:
        across = x.rest.T @ np.multiply(x.numbers - numbers.mean, weights[:, None], order="C")
        both.scatter[:, x.places], both.scatter[x.places] = across, across.T
    both.scatter[np.ix_(x.places, x.places) if full else x.places] = numbers.scatter
    return both


def _add_products(total: Floats, x: Matrix, weights: Floats) -> None:
    """Add X'WX. Where entry i of every row is a level of one column, each pair of columns is a table of counts."""
    rows, count = len(weights), int(x.indptr[1])
    if x.nnz and (np.diff(x.indptr) == count).all() and (x.data == 1).all():
        codes = x.indices.reshape(rows, count).T.astype(np.intp, order="C")
        spans = [slice(column.min(), column.max() + 1) for column in codes]
        sizes = [span.stop - span.start for span in spans]
        if sum(sizes) <= len(total):
            codes -= [[span.start] for span in spans]
            for first, own in enumerate(spans):
                total[own, own] += np.diag(np.bincount(codes[first], weights))
                for second, other in enumerate(spans[:first]):
                    pairs = codes[second] * sizes[first] + codes[first]
                    table = np.bincount(pairs, weights, sizes[second] * sizes[first]).reshape(sizes[second], -1)
                    total[other, own] += table
                    total[own, other] += table.T
            return
    total += (x.T @ csr(x.data * np.repeat(weights, np.diff(x.indptr)), x.indices, x.indptr, x.shape[1])).toarray()
