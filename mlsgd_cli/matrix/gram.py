"""The weighted moments of a matrix, with the care that keeps a small spread beside a large mean."""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.products import scatter_pairs
from mlsgd_cli.matrix.basis import InBasis
from mlsgd_cli.matrix.cumulative import Cumulative, sums_to_the_end
from mlsgd_cli.matrix.grid import Grid, along_axes
from mlsgd_cli.matrix.indexing import row_ranges
from mlsgd_cli.matrix.moments import Moments, dense_moments
from mlsgd_cli.matrix.parts import Dense, Slotted, Sparse

if TYPE_CHECKING:
    from mlsgd_cli.matrix.matrix import Matrix

_DENSE_ENOUGH = 0.08  # Above this share of entries, BLAS on zeros beats a sparse product.
_LEAST_SCATTER = 1e-4  # Of the sum of squares. With less, subtracting the squared mean has cost too many digits.


def gram(x: "Matrix", weights: Floats, *, full: bool) -> Moments:
    total = float(weights.sum())
    if not total:
        return Moments(0.0, np.zeros(x.width), np.zeros((x.width, x.width) if full else x.width))
    if full and any(isinstance(part, InBasis) for part, _ in x.parts):
        return _in_bases(x, weights)
    if isinstance(x.sole_part, Dense) or (full and _is_dense_enough(x)):
        return _by_rows(x, weights, full=full)
    # Sums of raw products are quick for sparse columns. Dense ones may have large means, and are centred first.
    sparse = replace(x, parts=tuple((part, place) for part, place in x.parts if not isinstance(part, Dense)))
    sums = sparse.rmatvec(weights)
    mean = sums / total
    if full:
        scatter = _raw_products(sparse, weights)
        scatter -= np.outer(sums, mean)
    elif all(isinstance(part, Slotted) and part.values is None for part, _ in sparse.parts):
        scatter = sums - sums * mean
    else:
        scatter = sparse.squares(weights) - sums * mean
    is_inexact = (scatter.diagonal() if full else scatter) < _LEAST_SCATTER * sums * mean
    for part, place in x.parts:
        is_inexact[place] |= isinstance(part, Dense)
        is_inexact[place] &= not isinstance(part, InBasis)  # Its columns are centred, but for one that is constant.
    moments = Moments(total, mean, scatter)
    if is_inexact.any():
        _centre_first(moments, np.flatnonzero(is_inexact), x, sparse, weights)
    return moments


def _is_dense_enough(x: "Matrix") -> bool:
    """Judge by the columns that are not dense anyway, if they are most of the matrix."""
    dense = sum(part.values.shape[1] for part, _ in x.parts if isinstance(part, Dense))
    dense = dense if 4 * dense < x.width else 0
    return x.size - dense * x.rows > _DENSE_ENOUGH * x.rows * (x.width - dense)


def _in_bases(x: "Matrix", weights: Floats) -> Moments:
    grids = tuple((part.grid if isinstance(part, InBasis) else part, place) for part, place in x.parts)
    moments = gram(replace(x, parts=grids), weights, full=True)
    for part, place in x.parts:
        if isinstance(part, InBasis):
            for rows in moments.mean[None], moments.scatter, moments.scatter.T:
                rows[:, place] = along_axes(rows[:, place], part.bases)
    return moments


def _by_rows(x: "Matrix", weights: Floats, *, full: bool) -> Moments:
    if isinstance(x.sole_part, Dense):
        return dense_moments(x.to_dense().__getitem__, weights, full=full)
    return dense_moments(lambda rows: x.take_rows(rows).to_dense(), weights, full=full)


def _centre_first(moments: Moments, columns: Ints, x: "Matrix", sparse: "Matrix", weights: Floats) -> None:
    """Measure some columns in dense form, and write the results into `moments`."""
    some, full = x.take_columns(columns), moments.scatter.ndim == 2
    exact = _by_rows(some, weights, full=full)
    moments.mean[columns] = exact.mean
    if not full:
        moments.scatter[columns] = exact.scatter
        return
    across = np.zeros((len(columns), x.width))
    for rows in row_ranges(x.rows, len(columns)):
        centred = np.multiply(some.take_rows(rows).to_dense() - exact.mean, weights[rows, None], order="F")
        across += sparse.take_rows(rows).rmatvec(centred.T)
    across[:, columns] = exact.scatter
    moments.scatter[columns] = across
    moments.scatter[:, columns] = across.T


def _raw_products(matrix: "Matrix", weights: Floats) -> Floats:
    """Return X'WX of a matrix that has no dense part."""
    stored = []
    has_sparse = any(isinstance(part, Sparse) for part, _ in matrix.parts)
    for part, place in matrix.parts:
        slotted = part.by_heights() if isinstance(part, Cumulative) else part
        slotted = slotted.to_indexed() if isinstance(slotted, Grid) else slotted
        assert isinstance(slotted, Slotted)
        assert isinstance(place, slice)
        stored.append(((slotted.to_sparse() if has_sparse else slotted).stored, place))
    half = np.zeros((matrix.width, matrix.width))
    for (left, own), (right, other) in combinations_with_replacement(stored, 2):
        scatter_pairs(left, right, weights, half[own, other])
    products: Floats = half + half.T
    for curve in (place for part, place in matrix.parts if isinstance(part, Cumulative)):
        products[:, curve] = sums_to_the_end(products[:, curve])
        products[curve] = sums_to_the_end(products[curve].T).T
    return products
