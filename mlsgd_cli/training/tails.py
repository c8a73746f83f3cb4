"""Columns whose standard deviation is owned by a few far cells, and so says nothing of the other rows.

A sample in the first pass points out the suspects. Only those are then counted, by octaves of distance from the median.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints, Summable, View
from mlsgd_cli.matrix import Block, Matrix

_SAMPLED_CELLS = 10_000
_SUSPECT = 4  # A deviation of this many typical differences. A bell curve has 1.3.
_STRETCHED = 30
_MOST_SUSPECTS = 1000
_OCTAVES = 64
_OCTAVES_BELOW = 24  # Of the typical difference.
_EMPTY_OCTAVES = 6  # Cells beyond so wide a gap are huge, with two exceptions.
_MOST_HUGE = 0.25  # They may not be more than this share of the cells away from the median.
_FEWEST_OTHERS = 8  # With fewer other cells, there is no telling.


@dataclass(frozen=True)
class PairDifferences:
    """Differences between sampled pairs of rows. Their geometric mean is a spread that a few cells cannot move."""

    pairs: int
    counts: Floats  # Of those that are not zero.
    logs: Floats

    @classmethod
    def of(cls, x: Matrix, weight: Floats) -> "PairDifferences":
        rows = np.flatnonzero(weight)
        stride = min(max(x.size // _SAMPLED_CELLS, 1), 32, max(len(rows) // 8, 1))
        rows = rows[::stride]
        pairs = len(rows) // 2
        _, columns, differences = x.row_differences(rows[:pairs], rows[pairs : 2 * pairs]).nonzeros()
        return cls(pairs, _sums(columns, None, x.width), _sums(columns, np.log(np.abs(differences)), x.width))

    def __add__(self, other: "PairDifferences") -> "PairDifferences":
        return PairDifferences(self.pairs + other.pairs, self.counts + other.counts, self.logs + other.logs)

    @property
    def typical(self) -> Floats:
        """Each column's geometric mean difference. One that the sample missed is taken to be like the others."""
        overall = np.full(len(self.logs), self.logs.sum() / max(self.counts.sum(), 1))
        return np.asarray(np.exp(np.divide(self.logs, self.counts, out=overall, where=self.counts > 0)))


@dataclass(frozen=True)
class Tails:
    """The long-tailed columns. Each array has an entry for each of them."""

    columns: Ints
    centre: Floats
    spread: Floats  # Of the cells within reach of the centre.
    reach: Floats
    huge: Ints  # How many cells lie far beyond all the others. 0 for a tail without a gap in it.
    farthest: Floats

    @classmethod
    def none(cls) -> "Tails":
        numbers, counts = np.empty(0), np.empty(0, np.intp)
        return cls(counts, numbers, numbers, numbers, counts, numbers)

    def only(self, chosen: Bools) -> "Tails":
        return Tails(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def with_huge_cells(self) -> "Tails":
        return self.only(self.huge > 0)

    def ordinary_rows(self, data: Summable[Block]) -> Summable[Block]:
        """View the data with no weight on the rows that hold a huge cell."""
        return View(data, self.with_huge_cells._without_far_rows)

    def _without_far_rows(self, block: Block) -> Block:
        rows, columns, values = block.x.take_columns(self.columns).nonzeros()
        weight = block.weight.copy()
        weight[rows[np.abs(values - self.centre[columns]) > self.reach[columns]]] = 0
        return replace(block, weight=weight)


def find_tails(data: Summable[Block], differences: PairDifferences, deviation: Floats, rows: int) -> Tails:
    typical = differences.typical
    stretch = deviation / (typical * np.sqrt(np.maximum(differences.counts, 1) / max(differences.pairs, 1)))
    suspects = np.flatnonzero(stretch > _SUSPECT)
    if not len(suspects):
        return Tails.none()
    columns = np.sort(suspects[np.argsort(-stretch[suspects], kind="stable")[:_MOST_SUSPECTS]])
    centre = np.median(data.aggregate(_medians, columns), axis=0)
    unit = typical[columns] / 2.0**_OCTAVES_BELOW
    found: _Octaves = data.aggregate(_Octaves.of, columns, centre, unit)
    last_near, huge = np.array([_last_near_octave(counts) for counts in found.counts]).T
    is_near = np.arange(_OCTAVES) <= last_near[:, None]
    spread = np.sqrt((found.squares * is_near).sum(axis=1) / rows)
    tails = Tails(columns, centre, spread, unit * 2.0**last_near, huge, found.farthest(centre))
    return tails.only((spread > 0) & ((huge > 0) | (deviation[columns] > _STRETCHED * spread)))


def far_cells(data: Summable[Block], columns: Ints, centre: Floats, spread: Floats) -> Tails:
    """Find the huge cells of columns whose centre and spread are already known."""
    if not len(columns):
        return Tails.none()
    found: _Octaves = data.aggregate(_Octaves.of, columns, centre, spread)
    huge = found.counts[:, _EMPTY_OCTAVES + 2 :].sum(axis=1).astype(np.intp)
    reach = spread * 2 ** (_EMPTY_OCTAVES + 1)
    return Tails(columns, centre, spread, reach, huge, found.farthest(centre)).with_huge_cells


def _last_near_octave(counts: Floats) -> tuple[int, int]:
    """Return the last octave of a column's ordinary cells, and the number of huge cells beyond it."""
    filled, total = np.flatnonzero(counts), counts.sum()
    so_far = counts.cumsum()[filled]
    is_gap = (np.diff(filled) > _EMPTY_OCTAVES) & (so_far[:-1] >= max((1 - _MOST_HUGE) * total, _FEWEST_OTHERS))
    if is_gap.any():
        return int(filled[is_gap.argmax()]), int(total - so_far[is_gap.argmax()])
    return int(np.searchsorted(counts.cumsum(), (1 - _MOST_HUGE) * total)), 0


def _medians(block: Block, columns: Ints) -> list[Floats]:
    rows = np.flatnonzero(block.weight)
    sample = block.x.take_rows(rows[:: len(rows) // 64 + 1]).take_columns(columns)
    return [np.median(sample.to_dense(), axis=0)] if len(rows) else []


@dataclass(frozen=True)
class _Octaves:
    counts: Floats  # Columns x octaves, without the cells at the centre.
    squares: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, block: Block, columns: Ints, centre: Floats, unit: Floats) -> "_Octaves":
        x, width = block.x.take_columns(columns), len(columns)
        x = x if block.weight.all() else x.take_rows(np.flatnonzero(block.weight))
        _, at, values = x.nonzeros()
        # The zeros of each column join the other cells as one more, which counts for them all.
        times = np.append(np.ones(len(at)), x.rows - _sums(at, None, width))
        at = np.append(at, np.arange(width))
        values = np.where(times > 0, np.append(values, np.zeros(width)), np.nan)
        distances = np.nan_to_num(np.abs(values - centre[at]))
        times *= distances > 0
        places = at * _OCTAVES + np.clip(np.frexp(distances / unit[at])[1], 0, _OCTAVES - 1)
        counts, squares = (_sums(places, by, width * _OCTAVES) for by in (times, times * distances**2))
        lowest, highest = centre.copy(), centre.copy()
        np.fmin.at(lowest, at, values)
        np.fmax.at(highest, at, values)
        return cls(counts.reshape(width, -1), squares.reshape(width, -1), lowest, highest)

    def farthest(self, centre: Floats) -> Floats:
        return np.where(self.highest - centre >= centre - self.lowest, self.highest, self.lowest)

    def __add__(self, other: "_Octaves") -> "_Octaves":
        ends = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return _Octaves(self.counts + other.counts, self.squares + other.squares, *ends)


def _sums(places: Ints, values: Floats | None, size: int) -> Floats:
    return np.bincount(places, values, size).astype(np.float64, copy=False)
