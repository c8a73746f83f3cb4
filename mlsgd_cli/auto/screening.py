"""Finding the crosses that are worth a try, from histograms of the residuals on coarse grids."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import combinations

import numpy as np

from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.variables import Group, Variable
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.products import scatter_pairs
from mlsgd_cli.matrix import Indexed
from mlsgd_cli.terms import Smooth, Term

_MOST_IN_PAIRS, _MOST_IN_TRIPLES = 24, 8  # Ranges or levels of one variable. The rarer levels share the last.
_MOST_THIRDS = 20
_STRENGTHS = 0.1, 1, 10  # In units of a cell's mean curvature.
_LEAST_CURVATURE = 0.01  # Of the mean row's.
_TWIN_CORRELATION = 0.97


class Screen:
    """Screens the crosses of some variables, which are given with the most important first."""

    def __init__(self, variables: Sequence[Variable], sample: SearchSample, pool: Executor) -> None:
        factors = {variable: factor for variable in variables if (factor := variable.factor(0)) and factor.size > 1}
        self.variables, self._rows = list(factors), sample.learning_rows
        self._pool = pool
        self._ranks = [_coarse_codes(factor, sample)[: self._rows] for factor in factors.values()]
        self._twins = _twins(list(factors.values()), sample)

    def _codes(self, variable: int, most: int) -> Ints:
        return np.minimum(self._ranks[variable], most - 1)

    def promising(self, residuals: Residuals, pairs_in_use: Sequence[Group]) -> list[Group]:
        """Rank all pairs, and the pairs in use with a third variable."""
        count = len(self.variables)
        if count < 2:
            return []
        singles = [self._codes(number, _MOST_IN_PAIRS) for number in range(count)]
        by_pair = _evidence(singles, None, residuals, self._pool)
        promise: dict[tuple[int, ...], float] = {pair: by_pair[pair] for pair in combinations(range(count), 2)}
        if pairs := [tuple(map(self.variables.index, pair)) for pair in pairs_in_use]:
            coarse = [self._codes(number, _MOST_IN_TRIPLES) for number in range(count)]
            cells = [coarse[a] * (coarse[b].max() + 1) + coarse[b] for a, b in pairs]
            for (pair, third), value in np.ndenumerate(_evidence(cells, coarse[:_MOST_THIRDS], residuals, self._pool)):
                if third not in pairs[pair]:
                    promise[tuple(sorted({*pairs[pair], third}))] = value
        groups = [group for group in promise if self._twins.isdisjoint(combinations(group, 2))]
        groups.sort(key=lambda group: -promise[group])
        return [tuple(self.variables[number] for number in group) for group in groups]


def _coarse_codes(factor: Term, sample: SearchSample) -> Ints:
    """Return each row's nearest knot, or the rank of its level among the commonest."""
    grid = sample.axis(factor)
    if (shares := grid.shares[0]) is not None:
        return grid.cells + (shares > 0.5)
    ranks = np.argsort(-np.bincount(grid.cells), kind="stable").argsort()
    return ranks.astype(np.int32)[grid.cells]


def _twins(factors: Sequence[Term], sample: SearchSample) -> set[tuple[int, ...]]:
    """Find the pairs of numbers that are near copies. Nothing can be learned off the diagonal of their cross."""
    grids = {at: sample.axis(factor) for at, factor in enumerate(factors) if isinstance(factor, Smooth)}
    places = {at: grid.cells + grid.shares[0] for at, grid in grids.items() if grid.shares[0] is not None}
    if len(places) < 2:
        return set()
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef([own[:: len(own) // 4000 + 1] for own in places.values()])
    numbers = list(places)
    return {(numbers[a], numbers[b]) for a, b in np.argwhere(np.abs(correlations) > _TWIN_CORRELATION).tolist()}


def _one_hot(codes: Sequence[Ints]) -> tuple[Indexed, Ints]:
    starts = np.cumsum([0, *(own.max() + 1 for own in codes)], dtype=np.int32)
    return Indexed((np.array(codes) + starts[:-1, None]).T, int(starts[-1])), starts


def _evidence(down: Sequence[Ints], across: Sequence[Ints] | None, residuals: Residuals, pool: Executor) -> Floats:
    """The log evidence for independent effects in the cells of each of `down` crossed with each of `across`.

    Without `across`, it is that of each of `down` with each later one.
    """
    left, left_starts = _one_hot(down)
    right, right_starts = _one_hot(across) if across else (left, left_starts)
    cell_shares = np.outer(*(np.repeat(1 / np.diff(starts), np.diff(starts)) for starts in (left_starts, right_starts)))

    def of_class(values: Floats, curvatures: Floats) -> Floats:
        rows = np.flatnonzero(curvatures > _LEAST_CURVATURE * curvatures.mean())
        is_most = len(rows) > len(left.slots) // 2  # Of one class among many, most rows say nothing.
        first = left if is_most else left.take_rows(rows)
        second = first if right is left else right if is_most else right.take_rows(rows)
        sums = np.zeros((2, left.width, right.width))
        for by_row, own in zip((values, curvatures), sums, strict=True):
            scatter_pairs(first.stored, second.stored, by_row[: len(left.slots)] if is_most else by_row[rows], own)
        sums = sums if across else np.triu(sums + sums.transpose(0, 2, 1))
        is_filled = sums[1] > 0
        scores, filled = sums[:, is_filled]
        strengths = np.outer(_STRENGTHS, cell_shares[is_filled] * curvatures.sum())
        by_cell = np.zeros((len(_STRENGTHS), left.width, right.width))
        by_cell[:, is_filled] = scores**2 / residuals.noise / (filled + strengths) - np.log1p(filled / strengths)
        return np.add.reduceat(np.add.reduceat(by_cell, left_starts[:-1], axis=1), right_starts[:-1], axis=2)

    return np.asarray(np.sum(list(pool.map(of_class, residuals.values, residuals.curvatures)), axis=0).max(axis=0))
