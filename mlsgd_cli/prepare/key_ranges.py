"""Cutting the keys of --time-col or --group-col into ranges, one or more for the hold-out and for each fold."""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core import InputError, Reporter, SettingError, counted, flag, quoted
from mlsgd_cli.data import Floats, Ints, Summable
from mlsgd_cli.prepare.balancing import consecutive_slices, even_folds, nearest_subset
from mlsgd_cli.prepare.splits import SplitKeys, TooFewRowsError
from mlsgd_cli.settings.deciding import Horizon
from mlsgd_cli.terms import Frame
from mlsgd_cli.training.folds import HELD_OUT

_EARLIEST = -2  # The fold of the rows that come before every fold, and are only ever trained on.
# A part may miss its share of the rows by the first before groups are picked by size, and by the second unannounced.
_SLIGHT_MISS, _WIDE_MISS = 0.05, 0.25


class KeyRanges(NamedTuple):
    split: SplitKeys
    starts: Floats  # Ascending. Each range reaches to the next.
    folds: Ints
    held_out_rows: int

    def folds_of(self, frame: Frame) -> Ints:
        return self.folds[np.searchsorted(self.starts[1:], self.split.keys(frame), "right")].astype(np.int8)


def cut_keys(
    split: SplitKeys, frames: Summable[Frame], fraction: float, folds: int, horizon: Horizon | None, reporter: Reporter
) -> KeyRanges:
    """Hold out about `fraction` of the rows and divide the rest into `folds`, keeping equal keys together."""
    keys = frames.aggregate(_keys_between, split, -np.inf, np.inf)
    starts, rows = keys.lows, keys.counts
    is_held = np.zeros(len(rows), bool)
    if fraction:
        first_held, held = _last_keys(split, frames, keys, fraction)
        wanted = max(round(fraction * keys.rows), 1)
        if not split.time and _relative_error(held, wanted) > _SLIGHT_MISS:
            is_held = nearest_subset(rows[::-1], wanted)[::-1]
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
    if horizon:
        windows = _windows(split, frames, starts[is_held].min(initial=np.inf), folds, horizon)
        numbers = np.array([_EARLIEST, *range(folds), *([HELD_OUT] if fraction else [])])
        return KeyRanges(split, np.array([-np.inf, *windows, *starts[is_held]]), numbers, int(rows[is_held].sum()))
    numbers = np.full(len(rows), HELD_OUT)
    numbers[~is_held] = _folds_of_ranges(split, rows[~is_held], folds, reporter) if folds > 1 else 0
    return KeyRanges(split, starts, numbers, int(rows[is_held].sum()))


def _windows(split: SplitKeys, frames: Summable[Frame], first_held: float, folds: int, horizon: Horizon) -> Floats:
    """Return the first key of each window. The last window ends at the latest time before the hold-out."""
    assert split.time is not None
    if bool(horizon.unit) != bool(split.dates):
        has, wanted = ("dates", "with a unit, such as 7d") if split.dates else ("numbers", "as a plain number")
        raise SettingError(f"Column {quoted(split.time.name)} holds {has}, so give {flag('horizon')} {wanted}.")
    latest = frames.aggregate(_keys_between, split, -np.inf, first_held).highs[-1]
    starts: Floats = np.nextafter(latest - horizon.length * np.arange(folds, 0, -1), np.inf)
    earlier, *rows = frames.aggregate(_rows_by_window, split, np.append(starts, first_held))[:-1].tolist()
    windows = f"{flag('folds', folds)} windows of {flag('horizon', horizon)}"
    if not earlier:
        groups = f" Each group in {quoted(split.group)} goes by its latest row." if split.group else ""
        raise SettingError(f"{windows} take in all the {split.units}, and leave no earlier rows to train on.{groups}")
    if not all(rows):
        raise SettingError(f"Of the {windows}, number {rows.index(0) + 1} has no labelled rows. Make them longer.")
    return starts


def _rows_by_window(frame: Frame, split: SplitKeys, starts: Floats) -> Ints:
    return np.bincount(starts.searchsorted(split.keys(frame)[frame.is_counted], "right"), minlength=len(starts) + 1)


def _relative_error(rows: Ints | int, wanted: float) -> float:
    return float(np.max(np.abs(rows / wanted - 1)))


def _keys_between(frame: Frame, split: SplitKeys, low: float, high: float) -> Quantiles:
    keys = split.keys(frame)
    return Quantiles.of(keys[frame.is_counted & (keys >= low) & (keys < high)])


def _last_keys(split: SplitKeys, frames: Summable[Frame], keys: Quantiles, fraction: float) -> tuple[float, int]:
    """Find the key at which the last `fraction` of the rows begins, and the number of those rows.

    A summary holds ranges of keys, so the range with the cut in it is summarised again until it is one key.
    """
    rows, below, high = keys.rows, 0, np.inf
    rank = round((1 - fraction) * rows)
    while True:
        group = int(keys.groups_at(np.array(rank - below)))
        below, ties = below + int(keys.counts[:group].sum()), int(keys.counts[group])
        low, high = float(keys.lows[group]), float(np.append(keys.lows, high)[group + 1])
        if not keys.dropped_bits:
            break
        keys = frames.aggregate(_keys_between, split, low, high)
    if ties == rows:
        raise InputError(f"{flag('validation-fraction')} needs two different {split.units}, and there is one.")
    holds_ties = below > 0 and (2 * (rank - below) <= ties or high == np.inf)
    return (low, rows - below) if holds_ties else (high, rows - below - ties)


def _folds_of_ranges(split: SplitKeys, rows: Ints, folds: int, reporter: Reporter) -> Ints:
    """Give each range of the training keys a fold. By time, an extra first slice is only ever trained on."""
    slices = folds + bool(split.time)
    if len(rows) < slices:
        raise TooFewRowsError(folds, f"needs {slices} different {split.units}, and there are {len(rows)}")
    numbers = consecutive_slices(rows, slices)
    share = rows.sum() / slices

    def sizes(numbers: Ints) -> Ints:
        return np.bincount(numbers, rows).astype(np.int64)

    if not split.time and _relative_error(sizes(numbers), share) > _SLIGHT_MISS:
        numbers = min(numbers, even_folds(rows, slices), key=lambda numbers: sizes(numbers).std())
    fold_sizes = sizes(numbers)
    if _relative_error(fold_sizes, share) > _WIDE_MISS:
        reporter.warn(
            f"The folds have from {fold_sizes.min():,} to {fold_sizes.max():,} rows, since {split.kept_whole}."
        )
    return np.where(numbers == 0, _EARLIEST, numbers - 1) if split.time else numbers
