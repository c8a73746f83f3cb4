"""Giving each training row its target and its fold: at random, or by ranges of --time-col's or --group-col's keys."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.columns.cells import Cells, targets
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core.array_types import Bools, Floats, Ints
from mlsgd_cli.core.dataset import Dataset, Summable, View
from mlsgd_cli.core.errors import InputError, counted, flag
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.prepare.splits import SplitKeys, TooFewRowsError
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import Findings
from mlsgd_cli.training.folds import HELD_OUT, Folding

_EARLIEST = -2  # The fold of the rows that come before every fold, and are only ever trained on.
# A part may miss its share of the rows by the first before groups are picked by size, and by the second unannounced.
_SLIGHT_MISS, _WIDE_MISS = 0.05, 0.25
_FINEST = 100_000  # Sums are tracked to this share of the wanted one.
_NEAR_ENOUGH = 0.02


def assign_folds(
    cells: Dataset[Cells],
    findings: Findings,
    labels: Labels | None,
    split: SplitKeys,
    fraction: float,
    folds: int,
    reporter: Reporter,
) -> tuple[Dataset[LabelledCells], int]:
    """Holds out `fraction` of the rows and divides the rest into `folds`. Returns them, and how many are held out."""
    by_block = cells.collect(_counts, labels)
    findings.census.note(Finding.UNLABELLED, "", sum(unlabelled for _, unlabelled in by_block))
    before = np.cumsum([np.zeros_like(by_block[0][0]), *(sizes for sizes, _ in by_block)], axis=0)
    total = int(before[-1].sum())
    if not total:
        raise InputError("No training row has both a label and a weight above zero.")
    places = list(enumerate(before[:-1]))  # Each batch's number, and the rows of each class that come before it.
    is_split = fraction > 0 or folds > 1
    if is_split and split.inputs:
        rows = cells.transform(_labelled, places, labels, None)
        frames = View(rows, LabelledCells.training_frame)
        cuts = _choose_cuts(split.settled(findings, frames, reporter), frames, fraction, folds, reporter)
        return rows.transform(_with_folds_by_key, None, cuts), cuts.held_out
    folding = Folding(before[-1], fraction, folds, split.seed) if is_split else None
    held_out = int(folding.held_out.sum()) if folding else 0
    if fraction and not held_out:
        raise InputError(f"{counted(total, 'labelled row')} is too few for {flag('validation-fraction')}.")
    if total - held_out < folds:
        raise TooFewRowsError(folds, f"needs at least {folds} training rows, and there are {total - held_out}")
    return cells.transform(_labelled, places, labels, folding), held_out


def _usable_targets(cells: Cells, labels: Labels | None) -> tuple[Floats, int]:
    """Returns the targets, which are NaN where a row has no weight, and the number of rows without a label."""
    y = targets(cells, labels)
    return y if cells.weight.all() else np.where(cells.weight > 0, y, np.nan), int(np.isnan(y).sum())


def strata_of(y: Floats, labels: Labels | None) -> Ints:
    """Returns the class of each row that has a target. A regression has one stratum."""
    labelled = y[~np.isnan(y)]
    return np.maximum(labelled, 0).astype(np.int16) if labels else np.zeros(len(labelled), np.int16)


def class_sizes(y: Floats, labels: Labels | None) -> Ints:
    return np.bincount(strata_of(y, labels), minlength=len(labels.names) if labels else 1)


def _counts(cells: Cells, labels: Labels | None) -> tuple[Ints, int]:
    y, unlabelled = _usable_targets(cells, labels)
    return class_sizes(y, labels), unlabelled


def _labelled(cells: Cells, place: tuple[int, Ints], labels: Labels | None, folding: Folding | None) -> LabelledCells:
    number, rows_before = place
    y, _ = _usable_targets(cells, labels)
    fold = None
    if folding:
        fold = np.zeros(len(y), np.int8)
        fold[~np.isnan(y)] = folding.assign(strata_of(y, labels), rows_before)
    return LabelledCells(replace(cells, label=None), y, fold, number)


def _with_folds_by_key(rows: LabelledCells, _: None, cuts: "_Cuts") -> LabelledCells:
    return replace(rows, fold=cuts.assign(rows.training_frame()))


class _Cuts(NamedTuple):
    """Ranges of the keys, each with its number of rows and its fold."""

    split: SplitKeys
    starts: Floats  # Of ranges of keys, ascending. Each reaches to the next.
    rows: Ints
    folds: Ints

    @property
    def held_out(self) -> int:
        return int(self.rows[self.folds == HELD_OUT].sum())

    def assign(self, frame: Frame) -> Ints:
        return self.folds[np.searchsorted(self.starts[1:], self.split.keys(frame), "right")].astype(np.int8)


def _choose_cuts(split: SplitKeys, frames: Summable[Frame], fraction: float, folds: int, reporter: Reporter) -> _Cuts:
    """Holds out about `fraction` of the rows and divides the rest into `folds`, keeping equal keys together."""
    found = frames.aggregate(_keys_between, split, -np.inf, np.inf)
    starts, rows = found.lows, found.counts
    is_held = np.zeros(len(rows), bool)
    if fraction:
        first_held, held = _last_keys(split, frames, found, fraction)
        wanted = max(round(fraction * found.rows), 1)
        if not split.time and _relative_error(held, wanted) > _SLIGHT_MISS:
            is_held = _nearest_choice(rows[::-1], wanted)[::-1]
        is_nearer = is_held.any() and _relative_error(rows[is_held].sum(), wanted) < _relative_error(held, wanted)
        if not is_nearer or np.count_nonzero(~is_held) < folds:
            before = frames.aggregate(_keys_between, split, -np.inf, first_held)
            starts, rows = np.append(before.lows, first_held), np.append(before.counts, held)
            is_held = starts == first_held
        held = int(rows[is_held].sum())
        if _relative_error(held, wanted) > _WIDE_MISS:
            reporter.warn(
                f"The hold-out has {counted(held, 'row')}, where {flag('validation-fraction')} asks for {wanted:,}. "
                f"It can come no nearer, since {split.kept_whole}."
            )
    numbers = np.full(len(rows), HELD_OUT)
    numbers[~is_held] = _folds_of_ranges(split, rows[~is_held], folds, reporter) if folds > 1 else 0
    return _Cuts(split, starts, rows, numbers)


def _relative_error(rows: Ints | int, wanted: float) -> float:
    return float(np.max(np.abs(rows / wanted - 1)))


def _keys_between(frame: Frame, split: SplitKeys, low: float, high: float) -> Quantiles:
    keys = split.keys(frame)
    return Quantiles.of(keys[frame.is_counted & (keys >= low) & (keys < high)])


def _last_keys(split: SplitKeys, frames: Summable[Frame], found: Quantiles, fraction: float) -> tuple[float, int]:
    """Finds the key at which the last `fraction` of the rows begins, and the number of those rows.

    A summary holds ranges of keys, so the range with the cut in it is summarised again until it is one key.
    """
    rows, below, high = found.rows, 0, np.inf
    rank = round((1 - fraction) * rows)
    while True:
        group = int(found.groups_at(np.array(rank - below)))
        below, ties = below + int(found.counts[:group].sum()), int(found.counts[group])
        low, high = float(found.lows[group]), float(np.append(found.lows, high)[group + 1])
        if not found.dropped_bits:
            break
        found = frames.aggregate(_keys_between, split, low, high)
    if ties == rows:
        raise InputError(f"{flag('validation-fraction')} needs two different {split.units}, and there is one.")
    holds_ties = below > 0 and (2 * (rank - below) <= ties or high == np.inf)
    return (low, rows - below) if holds_ties else (high, rows - below - ties)


def _folds_of_ranges(split: SplitKeys, rows: Ints, folds: int, reporter: Reporter) -> Ints:
    """Gives each range of the training keys a fold. By time, an extra first slice is only ever trained on."""
    slices = folds + bool(split.time)
    if len(rows) < slices:
        raise TooFewRowsError(folds, f"needs {slices} different {split.units}, and there are {len(rows)}")
    numbers = _consecutive(rows, slices)
    share = rows.sum() / slices

    def sizes(numbers: Ints) -> Ints:
        return np.bincount(numbers, rows).astype(np.int64)

    if not split.time and _relative_error(sizes(numbers), share) > _SLIGHT_MISS:
        numbers = min(numbers, _even_folds(rows, slices), key=lambda numbers: sizes(numbers).std())
    found = sizes(numbers)
    if _relative_error(found, share) > _WIDE_MISS:
        reporter.warn(f"The folds have from {found.min():,} to {found.max():,} rows, since {split.kept_whole}.")
    return np.where(numbers == 0, _EARLIEST, numbers - 1) if split.time else numbers


def _consecutive(rows: Ints, slices: int) -> Ints:
    """Divides the ranges into consecutive slices of about equal rows, none of them empty."""
    steps, middles = np.arange(1, slices), np.cumsum(rows) - rows / 2
    spare = np.searchsorted(middles, steps * rows.sum() / slices) - steps
    firsts = np.maximum.accumulate(np.clip(spare, 0, len(rows) - slices)) + steps
    return np.searchsorted(firsts, np.arange(len(rows)), "right")


def _nearest_choice(sizes: Ints, wanted: int) -> Bools:
    """Chooses groups whose sizes add up to about `wanted`, from as early in the list as will do (subset sum).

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


def _even_folds(sizes: Ints, count: int) -> Ints:
    """Gives each group a fold. From the largest down, each goes to the fold that has the fewest rows so far."""
    folds, rows = np.empty(len(sizes), np.int64), np.zeros(count, np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        folds[group] = rows.argmin()
        rows[folds[group]] += sizes[group]
    return folds
