"""What the training rows looked like, and how far other rows have moved from that."""

import sys
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.metrics.seen import SeenValues

_LEAST_BIN_ROWS = 20
_ORDER_OF_MAGNITUDE = 10
_SLACK = 0.02  # The share of a range's width by which its ends are widened, to allow for rounding.


class Aspect(Enum):
    """What is counted of a column."""

    NUMBERS = "numbers"
    LEVELS = "levels"
    LENGTHS = "lengths"  # Of free text.
    GAPS = "gaps"  # Of dates, which are expected to move on.


class Range(NamedTuple):
    lowest: float
    highest: float
    width: float  # Of the middle 98%, so that one huge cell does not stretch it.

    @property
    def ends(self) -> tuple[float, float]:
        """The values beyond which a cell counts as outside the range."""
        low, high = self.limits
        return max(self.lowest - _SLACK * self.width, low), min(self.highest + _SLACK * self.width, high)

    @property
    def limits(self) -> tuple[float, float]:
        """The values beyond which a cell is far outside. That includes amounts shrunk by a change of unit."""
        low, high = self.lowest - self.width, self.highest + self.width
        return (
            max(low, self.lowest / _ORDER_OF_MAGNITUDE) if self.lowest > 0 else low,
            min(high, self.highest / _ORDER_OF_MAGNITUDE) if self.highest < 0 else high,
        )


@dataclass(frozen=True)
class Distribution:
    """A histogram of one column, or of the model's scores."""

    name: str
    aspect: Aspect
    counts: tuple[int, ...]  # Rows between the edges, or of each level and then of all others. Last come the gaps.
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    range: Range | None = None
    slot: int | None = None  # For a part of a vector, its place among the model's features.
    seen: SeenValues | None = None  # For a hashed column, whose levels the model does not list.

    @classmethod
    def of_numbers(cls, name: str, values: Floats, aspect: Aspect = Aspect.NUMBERS) -> "Distribution":
        """Bin the values at about their deciles. NaN counts as a gap."""
        ordered = np.sort(values)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        edges = _edges(ordered) if len(ordered) and aspect is not Aspect.GAPS else np.empty(0)
        filled = np.diff(ordered.searchsorted(edges), prepend=0, append=len(ordered))
        counts = *filled.tolist(), len(values) - len(ordered)
        extent = _range(ordered) if len(ordered) and aspect is Aspect.NUMBERS else None
        return cls(name, aspect, counts, tuple(edges.tolist()), range=extent)

    def bins_of(self, values: Floats) -> Ints:
        return np.where(np.isnan(values), len(self.counts) - 1, np.searchsorted(self.edges, values, "right"))

    @property
    def bin_names(self) -> list[str]:
        if self.aspect is Aspect.LEVELS:
            return [*self.levels, "(other)", "(missing)"]
        if self.edges and all(edge % 1 == 0.5 for edge in self.edges):  # They lie between whole numbers.
            firsts = [int(edge + 0.5) for edge in self.edges]
            runs = [str(low) if high == low + 1 else f"{low} to {high - 1}" for low, high in pairwise(firsts)]
            return [f"< {firsts[0]}", *runs, f"≥ {firsts[-1]}", "(missing)"]
        ends = [f"{edge:,.0f}" if 1e3 <= abs(edge) < 1e12 else f"{edge:.3g}" for edge in self.edges]
        between = [f"{low} to {high}" for low, high in pairwise(ends)]
        return [*([f"< {ends[0]}", *between, f"≥ {ends[-1]}"] if ends else ["(filled)"]), "(missing)"]


class Profile(NamedTuple):
    columns: tuple[Distribution, ...]
    score: Distribution | None = None  # None until the model is fitted.
    baseline: tuple[float, ...] = ()  # The intercepts of the best model without features.


def _quantiles(ordered: Floats, parts: int) -> Floats:
    return np.unique(ordered[np.arange(1, parts) * len(ordered) // parts])


def _are_heavy(values: Floats, ordered: Floats) -> Bools:
    return 10 * (ordered.searchsorted(values, "right") - ordered.searchsorted(values, "left")) > len(ordered)


def _deciles(ordered: Floats) -> Floats:
    """Where a few values hold most rows, as zero does among refunds, the other rows have deciles of their own."""
    deciles = _quantiles(ordered, 10)
    heavy = deciles[_are_heavy(deciles, ordered)]
    others = ordered[~np.isin(ordered, heavy)]
    parts = min(len(others) // _LEAST_BIN_ROWS, 10)
    return np.union1d(heavy, _quantiles(others, parts)) if parts > 1 and 2 * len(others) < len(ordered) else deciles


def _edges(ordered: Floats) -> Floats:
    """The edges of bins that start at each decile. A value that holds over a tenth of the rows has a bin to itself.

    Edges lie halfway between values that occur, so that rounding moves no value across one.
    """
    deciles = _deciles(ordered)
    starts, ends = ordered.searchsorted(deciles, "left"), ordered.searchsorted(deciles, "right")
    down = deciles / 2 - ordered[np.maximum(starts - 1, 0)] / 2
    up = ordered[np.minimum(ends, len(ordered) - 1)] / 2 - deciles / 2
    least = np.maximum(np.abs(deciles) * 1e-6, 1e-300)
    down, up = np.where(down > 0, down, np.maximum(up, least)), np.where(up > 0, up, np.maximum(down, least))
    is_followed = np.append(ends[:-1] == starts[1:], False)  # The next decile's lower edge is its upper one.
    edges = np.append(deciles - down, (deciles + up)[_are_heavy(deciles, ordered) & ~is_followed])
    return np.unique(edges.clip(-sys.float_info.max, sys.float_info.max))


def _range(ordered: Floats) -> Range:
    tail = len(ordered) // 100
    lowest, highest = float(ordered[0]), float(ordered[-1])
    width = float(ordered[-1 - tail]) - float(ordered[tail]) or highest - lowest or max(abs(highest), 1.0)
    return Range(lowest, highest, min(width, sys.float_info.max))


def stability_index(before: Ints | Floats, now: Ints | Floats) -> float:
    """The PSI of two counts of the same bins. An empty bin holds half a row, or the other side's share if less."""
    old, new = before / before.sum(), now / now.sum()
    old, new = (
        np.where(before > 0, old, np.minimum(0.5 / before.sum(), new)),
        np.where(now > 0, new, np.minimum(0.5 / now.sum(), old)),
    )
    used = old > 0
    return float((new - old)[used] @ np.log(new[used] / old[used]))
