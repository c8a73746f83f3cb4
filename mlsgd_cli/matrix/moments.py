"""Weighted means and spreads that merge across blocks. Weighted by a loss's curvature, they are its Hessian."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats

_CACHED_VALUES = 1 << 15


@dataclass(frozen=True)
class Moments:
    weight: float
    mean: Floats
    scatter: Floats  # Sums of products about the mean: d x d, or only the diagonal. Exactly 0 for a constant column.

    @classmethod
    def of(cls, columns: Floats, weights: Floats) -> "Moments":
        return dense_moments(columns.__getitem__, weights, full=False)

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
        """Each column's sum of squares about its mean."""
        return np.maximum(self.scatter.diagonal() if self.scatter.ndim == 2 else self.scatter, 0)

    def times(self, factor: float) -> "Moments":
        return Moments(self.weight * factor, self.mean, self.scatter * factor)


def dense_moments(rows_at: Callable[[slice], Floats], weights: Floats, *, full: bool) -> Moments:
    """Measure the rows that `rows_at` gives, a few at a time.

    Sums are taken about one of the rows, so that a large mean does not cancel a small spread.
    """
    total, width = float(weights.sum()), rows_at(slice(0)).shape[1]
    sums, products = np.zeros(width), np.zeros((width, width) if full else width)
    if not total:
        return Moments(0.0, sums, products)
    heaviest = int(weights.argmax())
    origin = rows_at(slice(heaviest, heaviest + 1))[0]
    roots, is_uniform = np.sqrt(weights), bool((weights == 1).all())
    step = max(_CACHED_VALUES // max(width, 1), 1024)
    for start in range(0, len(weights), step):
        rows = slice(start, start + step)
        shifted = rows_at(rows) - origin
        if not is_uniform:
            shifted *= roots[rows, None]
        sums += np.dot(roots[rows], shifted)
        products += shifted.T @ shifted if full else np.einsum("ij,ij->j", shifted, shifted)
    offset = sums / total
    return Moments(total, origin + offset, products - (np.outer(sums, offset) if full else sums * offset))
