"""Dividing groups of rows, known by their sizes alone, into parts of the sizes that are wanted."""

import numpy as np

from mlsgd_cli.data import Bools, Ints

_FINEST = 100_000  # Sums are tracked to this share of the wanted one.
_NEAR_ENOUGH = 0.02


def consecutive_slices(rows: Ints, slices: int) -> Ints:
    """Divide the ranges into consecutive slices of about equal rows, none of them empty."""
    steps, middles = np.arange(1, slices), np.cumsum(rows) - rows / 2
    spare = np.searchsorted(middles, steps * rows.sum() / slices) - steps
    firsts = np.maximum.accumulate(np.clip(spare, 0, len(rows) - slices)) + steps
    return np.searchsorted(firsts, np.arange(len(rows)), "right")


def nearest_subset(sizes: Ints, wanted: int) -> Bools:
    """Choose groups whose sizes add up to about `wanted`, from as early in the list as will do (subset sum).

    At least one is chosen, unless all have over twice the rows wanted.
    """
    grain = -(-max(wanted, 1) // _FINEST)
    steps = np.round(sizes / grain).astype(np.int64)
    goal = round(wanted / grain)
    last_group = np.full(2 * goal + 1, -1)  # For each sum, the group with which it was first reached.
    is_reached = np.arange(len(last_group)) == 0
    is_near = np.abs(np.arange(len(last_group)) - goal) <= _NEAR_ENOUGH * goal
    for group in np.flatnonzero((steps > 0) & (steps <= 2 * goal)):
        step = steps[group]
        new = step + np.flatnonzero(is_reached[:-step] & ~is_reached[step:])
        last_group[new], is_reached[new] = group, True
        if is_near[new].any():
            break
    chosen = np.zeros(len(sizes), bool)
    sums = np.flatnonzero(last_group >= 0)
    total = sums[np.abs(sums - goal).argmin()] if len(sums) else 0
    while total:
        chosen[last_group[total]] = True
        total -= steps[last_group[total]]
    return chosen


def even_folds(sizes: Ints, count: int) -> Ints:
    """Give each group a fold. From the largest down, each goes to the fold that has the fewest rows so far."""
    folds, rows = np.empty(len(sizes), np.int64), np.zeros(count, np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        folds[group] = rows.argmin()
        rows[folds[group]] += sizes[group]
    return folds
