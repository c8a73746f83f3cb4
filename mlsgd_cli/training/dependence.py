"""Linearly dependent columns: finding them, and taking the least in norm of the many optima that they leave."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.training.scaling import Coefficients

# Variances of combinations of standardised columns.
_EXACT = 1e-12
_ALL_BUT_EXACT = 1e-9  # What is left when a column has been rounded, or stored as a 32-bit number.
_NEARLY = 1e-6
_NOISE = 12  # Fitting pure noise along a direction gains less than this many rows' worth of the objective.
_NOTHING_LEFT = 1e-9  # Of a standardised column's variance. Rounding, or 32-bit storage, leaves less.
_PANEL = 128


class Dependence(NamedTuple):
    """The directions along which some standardised columns hardly vary."""

    columns: Ints  # Those that the penalty leaves alone.
    spreads: Floats
    centre: Floats
    variances: Floats  # Ascending, and all small.
    directions: Floats  # One column for each variance.

    @classmethod
    def of(cls, features: Moments, exempt: Bools, is_centred: bool) -> "Dependence":
        columns = np.flatnonzero(exempt & (features.squares > 0))
        mean = features.mean[columns]
        spreads = np.sqrt(features.squares[columns] / features.weight)
        products = features.scatter[np.ix_(columns, columns)] / features.weight / np.outer(spreads, spreads)
        if not is_centred:
            products += np.outer(mean / spreads, mean / spreads)
        variances, directions = np.linalg.eigh(products)
        is_small = variances < _NEARLY
        return cls(columns, spreads, mean * is_centred, variances[is_small], directions[:, is_small])

    def least_norm(
        self, fitted: Coefficients, history: list[float], rows: int, objective: Callable[[Coefficients], float]
    ) -> tuple[Coefficients, float]:
        """The equally good fit of least norm, and its objective. It keeps a faint direction that the label needs."""
        value, rounding = history[-1], 1e-14 * abs(history[0])
        exact, faint = (int(count) for count in np.searchsorted(self.variances, [_EXACT, _ALL_BUT_EXACT]))
        for count in dict.fromkeys([faint, exact]):
            if count:
                shorter = self._without(count, fitted)
                allowed = min(_NOISE * (count - exact) * len(fitted[1]) / rows, 0.1) + 1e-7
                found = objective(shorter)
                if found <= value + allowed * abs(value) + rounding:
                    return shorter, found
        return fitted, value

    def _without(self, count: int, fitted: Coefficients) -> Coefficients:
        coefficients, directions = fitted[0].copy(), self.directions[:, :count]
        idle = (coefficients[:, self.columns] * self.spreads) @ directions @ directions.T / self.spreads
        coefficients[:, self.columns] -= idle
        return coefficients, fitted[1] + idle @ self.centre

    def tied(self, groups: Ints) -> list[int]:
        """The groups of columns that depend on other groups. `groups` has an entry for each of `columns`."""
        tied = []
        for group in np.unique(groups[np.linalg.norm(self.directions, axis=1) > 1e-3]).tolist():
            # A direction that lies wholly inside the group, or wholly outside it, has a length of 1 or 0 in it.
            lengths = np.linalg.svd(self.directions[groups == group], compute_uv=False)
            if ((lengths > 1e-3) & (lengths < 1 - 1e-6)).any():
                tied.append(group)
        return tied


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
