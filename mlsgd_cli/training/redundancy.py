"""Finding aliased columns: those that are linear combinations of the ones before them."""

import numpy as np

from mlsgd_cli.core.array_types import Bools, Floats, Ints
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.moments import Moments

_NOTHING_LEFT = 1e-9  # Of a standardised column's variance. Rounding, or 32-bit storage, leaves less.
_PANEL = 128


def row_moments(block: Block) -> Moments:
    """The block's unweighted moments. Weights do not change which columns are dependent, but can blur it."""
    return block.x.gram((block.weight > 0).astype(np.float64))


def are_redundant(rows: Moments, order: Ints, is_centred: bool) -> Bools:
    """For each column, whether it is constant, or follows from the columns that come before it in `order`."""
    varying = order[rows.squares[order] > 0]
    products = rows.scatter[np.ix_(varying, varying)]
    if not is_centred:
        products += rows.weight * np.outer(rows.mean[varying], rows.mean[varying])
    sizes = np.sqrt(products.diagonal())
    products /= sizes
    products /= sizes[:, None]
    is_redundant = np.ones(len(order), bool)
    is_redundant[varying] = _have_no_pivot(products)
    return is_redundant


def _have_no_pivot(products: Floats) -> Bools:
    """Which pivots of a Cholesky factorisation, done in place, are empty. LAPACK's would stop there, or reorder."""
    is_empty = np.zeros(len(products), bool)
    for start in range(0, len(products), _PANEL):
        panel = products[start:, start : start + _PANEL]
        for at in range(panel.shape[1]):
            panel[at:, at] -= panel[at:, :at] @ panel[at, :at]
            is_empty[start + at] = panel[at, at] <= _NOTHING_LEFT
            panel[at:, at] *= 0 if is_empty[start + at] else panel[at, at] ** -0.5
        products[start + _PANEL :, start + _PANEL :] -= panel[_PANEL:] @ panel[_PANEL:].T
    return is_empty
