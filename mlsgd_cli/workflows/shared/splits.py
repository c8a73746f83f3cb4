"""--time-col and --group-col. Each row gets a key, and the hold-out and the folds are ranges of keys."""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.matching import by_value
from mlsgd_cli.columns.murmur import Hashes, hash_pairs, hash_texts
from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core.batch import Column, Kind, Schema
from mlsgd_cli.core.block import Flags, Floats, Ints
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.errors import DataError, UsageError, quoted
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.terms.date import Trend
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import Findings
from mlsgd_cli.training.folds import HELD_OUT

_EARLIEST = -2  # The fold of the rows that come before every fold, and are only ever trained on.
_NO_TIME = "is missing, and --time-col needs a time in every row"


class TooFewRowsError(UsageError):
    def __init__(self, folds: int, need: str) -> None:
        super().__init__(f"--folds {folds} {need}.")
        self.need = need


@dataclass(frozen=True)
class _Latest:
    """The last time of each group."""

    groups: Hashes  # Ascending.
    times: Floats

    @classmethod
    def of(cls, groups: Hashes, times: Floats) -> "_Latest":
        order = groups.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(groups[order].astype(np.int64), prepend=-1))
        return cls(groups[order[starts]], np.maximum.reduceat(times[order], starts) if len(starts) else times)

    def __add__(self, other: "_Latest") -> "_Latest":
        return _Latest.of(np.append(self.groups, other.groups), np.append(self.times, other.times))


@dataclass(frozen=True)
class SplitKeys:
    time: Column | None
    group: str | None
    seed: int
    date_format: str | None = None
    latest: _Latest | None = None  # With both columns, a group goes where its last row does.

    @classmethod
    def of(cls, schema: Schema, options: ColumnOptions, seed: int) -> "SplitKeys":
        def column(flag: str, name: str | None) -> Column | None:
            found = schema.columns[schema.require(name, f"Check {flag}.")] if name else None
            if found and found.kind in (Kind.VECTOR, Kind.NESTED):
                raise UsageError(f"{flag} {quoted(found.name)} must hold numbers, text or dates.")
            return found

        time, group = column("--time-col", options.time_col), column("--group-col", options.group_col)
        time = time and Column(time.name, Kind.NUMBER if time.kind is Kind.NUMBER else Kind.TEXT)
        return cls(time, group.name if group else None, seed)

    @property
    def inputs(self) -> list[Column]:
        return [column for column in (self.time, Column(self.group, Kind.TEXT) if self.group else None) if column]

    @property
    def _dates(self) -> Trend | None:
        return Trend(self.time.name) if self.time and self.time.kind is Kind.TEXT else None

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        if self._dates:
            self._dates.audit(frame, options)
            coded = frame.coded(self._dates.column)
            dates = read_dates(coded.trimmed, options.date_format)
            frame.refuse((np.isnan(dates.seconds) & ~dates.is_unreadable)[coded.codes], self._dates.column, _NO_TIME)
        elif self.time:
            frame.refuse(np.isnan(frame.numbers(self.time.name)), self.time.name, _NO_TIME)

    def settled(self, findings: Findings, frames: Summable[Frame]) -> "SplitKeys":
        keys = replace(self, date_format=self._dates.settled(findings).date_format) if self._dates else self
        return replace(keys, latest=frames.aggregate(keys._latest)) if self.time and self.group else keys

    def _times(self, frame: Frame) -> Floats:
        assert self.time is not None
        return frame.seconds(self.time.name, self.date_format) if self._dates else frame.numbers(self.time.name)

    def _groups(self, frame: Frame) -> Hashes:
        assert self.group is not None
        coded = frame.coded(self.group)
        return hash_pairs(np.array([self.seed % 2**32], np.uint32), hash_texts(by_value(coded.trimmed)))[coded.codes]

    def _latest(self, frame: Frame) -> _Latest:
        return _Latest.of(self._groups(frame), self._times(frame))

    def keys(self, frame: Frame) -> Floats:
        if self.latest:
            return self.latest.times[np.searchsorted(self.latest.groups, self._groups(frame))]
        return self._times(frame) if self.time else self._groups(frame).astype(np.float64)

    def _between(self, frame: Frame, low: float, high: float) -> Quantiles:
        keys = self.keys(frame)
        return Quantiles.of(keys[frame.is_counted & (keys >= low) & (keys < high)])

    @property
    def _units(self) -> str:
        return f"times in {quoted(self.time.name)}" if self.time else f"groups in {quoted(self.group)}"

    def cuts(self, frames: Summable[Frame], fraction: float, folds: int) -> tuple["Cuts", int]:
        """Where to cut, and the number of rows that are then held out."""
        first_held, held_out = self._hold_out(frames, fraction) if fraction else (np.inf, 0)
        if folds == 1:
            return Cuts(self, first_held, np.empty(0)), held_out
        training, slices = frames.aggregate(self._between, -np.inf, first_held), folds + bool(self.time)
        if len(training.lows) < slices:
            raise TooFewRowsError(folds, f"needs {slices} different {self._units}, and there are {len(training.lows)}")
        # Each slice starts where it is nearest to its share of the rows, and none is empty.
        steps, middles = np.arange(1, slices), np.cumsum(training.counts) - training.counts / 2
        spare = np.searchsorted(middles, steps * training.rows / slices) - steps
        firsts = np.maximum.accumulate(np.clip(spare, 0, len(training.lows) - slices)) + steps
        return Cuts(self, first_held, training.lows[firsts]), held_out

    def _hold_out(self, frames: Summable[Frame], fraction: float) -> tuple[float, int]:
        """A summary holds ranges of keys, so the range with the cut in it is summarised again until it is one key."""
        found = frames.aggregate(self._between, -np.inf, np.inf)
        rows, below, high = found.rows, 0, np.inf
        rank = round((1 - fraction) * rows)
        while True:
            group = int(found.groups_at(np.array(rank - below)))
            below, ties = below + int(found.counts[:group].sum()), int(found.counts[group])
            low, high = float(found.lows[group]), float(np.append(found.lows, high)[group + 1])
            if not found.dropped_bits:
                break
            found = frames.aggregate(self._between, low, high)
        if ties == rows:
            raise DataError(f"--validation-fraction needs two different {self._units}, and there is one.")
        holds_ties = below > 0 and (2 * (rank - below) <= ties or high == np.inf)
        return (low, rows - below) if holds_ties else (high, rows - below - ties)


@dataclass(frozen=True)
class Cuts:
    split: SplitKeys
    first_held: float
    edges: Floats  # Between the folds.

    def assign(self, frame: Frame) -> Ints:
        keys = self.split.keys(frame)
        folds = np.searchsorted(self.edges, keys, "right")
        if self.split.time and len(self.edges):
            folds = np.where(folds == 0, _EARLIEST, folds - 1)
        return np.where(keys >= self.first_held, HELD_OUT, folds).astype(np.int8)


def is_trained_on(fold: int, is_by_time: bool, folds: Ints) -> Flags:
    """The rows that a fold's model learns from: the other folds, or only those before it."""
    return np.asarray(folds < fold if is_by_time else folds != fold)
