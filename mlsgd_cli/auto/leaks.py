"""Finding leaks: columns that alone nearly determine the label, by their values or by where they have gaps."""

import math

import numpy as np

from mlsgd_cli.auto.columns import NUMBER, VECTOR, InferredColumn
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core import Reporter, flag, quoted
from mlsgd_cli.data import Bools, Floats, Ints

_RANGES = 64
_LEAST_CHECKED = 20
_LEAKING_SHARE = 0.9
_LEAST_COVERED = 0.25  # Of the rows that have the label.
_MOST_EXCEPTIONS = 0.01  # Of those that chance would give.
_LEAST_EXPECTED = 25  # Rows with another label, if the gaps fell at random.
_MOST_CLASSES_AT_ONCE = 32


def warn_of_leaks(
    inferred_columns: list[InferredColumn], sample: SearchSample, classes: int, reporter: Reporter
) -> None:
    y = sample.rows.y
    advice = f"If it is not known at the time of scoring, it is a leak: name it in {flag('drop-cols')}."
    if np.ptp(y) == 0:
        return
    targets = (
        1.0 * (y == np.arange(int(classes == 2), min(classes, _MOST_CLASSES_AT_ONCE))[:, None])
        if classes
        else y[None] / np.abs(y).max()
    )
    groups = y.astype(np.intp) if classes else (y != 0).astype(np.intp)
    for inferred in inferred_columns:
        if inferred.meaning == VECTOR:
            continue
        name = quoted(inferred.column)
        share = 0.0 if inferred.is_left_out else _share_explained(_cells(inferred, sample), targets, sample)
        if share > _LEAKING_SHARE:
            reporter.warn(f"Column {name} all but gives the label away: alone it explains {share:.0%} of it. {advice}")
            continue
        is_gap = _gaps(inferred.column, sample)
        for state, rows in ("filled", ~is_gap), ("empty", is_gap):
            if _lie_in_one_group(rows, groups):
                kind = "of one class" if classes else f"whose label is {'not ' * bool(y[rows].any())}0"
                reporter.warn(
                    f"Column {name} gives the label away by its gaps: it is {state} only in rows {kind}. {advice}"
                )
                break


def _gaps(column: str, sample: SearchSample) -> Bools:
    if column in sample.frame.positions:
        return np.isnan(sample.frame.numbers(column))
    coded = sample.frame.coded(column)
    return ~coded.is_filled[coded.codes]


def _lie_in_one_group(rows: Bools, groups: Ints) -> bool:
    if rows.all() or not rows.any():
        return False
    theirs, everyones = np.bincount(groups[rows]), np.bincount(groups)
    group = theirs.argmax()
    expected = theirs.sum() * (1 - everyones[group] / len(groups))
    is_pure = theirs.sum() - theirs[group] <= math.floor(_MOST_EXCEPTIONS * expected)
    return bool(is_pure and expected >= _LEAST_EXPECTED and theirs[group] >= _LEAST_COVERED * everyones[group])


def _share_explained(cells: Ints, targets: Floats, sample: SearchSample) -> float:
    """The share of the checking rows' variance that the means of the column's levels or ranges explain."""
    split, weights = sample.learning_rows, sample.rows.weight
    if sample.frame.rows - split < _LEAST_CHECKED:
        return 0.0
    targets = targets - (targets @ sample.learning_weights)[:, None]
    totals = np.maximum(np.bincount(cells, sample.learning_weights), 1e-300)
    means = np.array([np.bincount(cells, row * sample.learning_weights) / totals for row in targets])
    checked = targets[:, split:]
    left, whole = ((part**2).sum(axis=0) @ weights[split:] for part in (checked - means[:, cells[split:]], checked))
    return float(1 - left / whole) if whole > 1e-24 else 0.0


def _cells(inferred: InferredColumn, sample: SearchSample) -> Ints:
    if inferred.meaning != NUMBER:
        return sample.frame.coded(inferred.column).codes.astype(np.intp)
    numbers = sample.frame.numbers(inferred.column)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    count = min(_RANGES, sample.learning_rows // 10 + 2)
    edges = ordered[np.arange(count) * len(ordered) // count] if inferred.distinct > _RANGES else np.unique(ordered)
    # Both sides of an edge are told apart, so that a mass of zeros has a range to itself.
    sides = np.union1d(edges, np.nextafter(edges, np.inf))
    return np.where(np.isnan(numbers), len(sides) + 1, np.searchsorted(sides, numbers, "right"))
