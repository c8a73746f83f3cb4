"""--time-col and --group-col. Each row gets a key: its instant, or the seeded hash of its group."""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core import InputError, Reporter, SettingError, flag, quoted
from mlsgd_cli.data import Bools, Column, DateStyle, Floats, Ints, Kind, Schema, Summable
from mlsgd_cli.kernels.murmur import Hashes, hash_pairs, hash_texts
from mlsgd_cli.model import LatestTime
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms import Findings, Frame, Trend

_NO_TIME = f"is missing, and {flag('time-col')} needs a time in every row"


class TooFewRowsError(SettingError):
    """The rows do not suffice for the folds. --auto, whose folds are its own, words `need` anew."""

    def __init__(self, folds: int, need: str) -> None:
        super().__init__(f"{flag('folds', folds)} {need}.")
        self.need = need


@dataclass(frozen=True)
class _LastTimes:
    groups: Hashes  # Ascending.
    times: Floats

    @classmethod
    def of(cls, groups: Hashes, times: Floats) -> "_LastTimes":
        order = groups.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(groups[order].astype(np.int64), prepend=-1))
        return cls(groups[order[starts]], np.maximum.reduceat(times[order], starts) if len(starts) else times)

    def __add__(self, other: "_LastTimes") -> "_LastTimes":
        return _LastTimes.of(np.append(self.groups, other.groups), np.append(self.times, other.times))


@dataclass(frozen=True)
class SplitKeys:
    """How each row gets the key by which it is held out or given a fold."""

    time: Column | None
    group: str | None
    seed: int
    dates: Trend | None = None  # How the times are read, unless they are numbers.
    latest: _LastTimes | None = None  # With both columns, a group goes where its last row does.

    @classmethod
    def of(cls, schema: Schema, options: ColumnOptions, seed: int) -> "SplitKeys":
        def column(flag: str, name: str | None) -> Column | None:
            named = schema.columns[schema.require(name, f"Check {flag}.")] if name else None
            if named and named.kind in (Kind.VECTOR, Kind.NESTED):
                raise SettingError(f"{flag} {quoted(named.name)} must hold numbers, text or dates.")
            return named

        time, group = column(flag("time-col"), options.time_col), column(flag("group-col"), options.group_col)
        dates = None
        if time:
            if time.kind is not Kind.NUMBER:
                dates = Trend(time.name, DateStyle(is_typed=time.kind is Kind.DATE))
            time = Column(time.name, Kind.TEXT if dates else Kind.NUMBER)
        return cls(time, group.name if group else None, seed, dates)

    @property
    def inputs(self) -> list[Column]:
        return [column for column in (self.time, Column(self.group, Kind.TEXT) if self.group else None) if column]

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        if self.dates:
            self.dates.audit(frame, options)
            column = self.dates.column
            dates = frame.dates(column, self.dates.with_format(options.date_format).style)
            frame.refuse((np.isnan(dates.seconds) & ~dates.is_unreadable)[frame.coded(column).codes], column, _NO_TIME)
        elif self.time:
            frame.refuse(np.isnan(frame.numbers(self.time.name)), self.time.name, _NO_TIME)

    def settled(self, findings: Findings, frames: Summable[Frame], reporter: Reporter) -> "SplitKeys":
        """Learn from all the rows how their dates are written, and when each group ends."""
        keys = self
        if self.dates:
            dates = self.dates.settled(findings)
            clues = frames.aggregate(dates.clues)
            clues.announce(dates.column, reporter)
            keys = replace(self, dates=dates.informed(clues))
        return replace(keys, latest=frames.aggregate(keys._latest)) if self.time and self.group else keys

    def _times(self, frame: Frame) -> Floats:
        assert self.time is not None
        name = self.time.name
        if self.dates:
            return frame.dates(name, self.dates.style).instants[frame.coded(name).codes]
        return frame.numbers(name)

    def _groups(self, frame: Frame) -> Hashes:
        assert self.group is not None
        coded = frame.coded(self.group)
        return hash_pairs(np.array([self.seed % 2**32], np.uint32), hash_texts(coded.canonical))[coded.codes]

    def _latest(self, frame: Frame) -> _LastTimes:
        return _LastTimes.of(self._groups(frame), self._times(frame))

    def latest_time(self, findings: Findings, frames: Summable[Frame]) -> LatestTime | None:
        """Find the latest time of the training rows. Where no split needs the dates, unclear ones are no fault."""
        if self.time is None:
            return None
        try:
            keys = replace(self, group=None).settled(findings, frames, Reporter())
        except InputError:
            return None
        latest = frames.aggregate(keys._last_time)
        return LatestTime(self.time.name, float(latest.times[0]), keys.dates.style if keys.dates else None)

    def _last_time(self, frame: Frame) -> _LastTimes:
        return _LastTimes(
            np.zeros(1, np.uint32), self._times(frame)[frame.is_counted].max(initial=-np.inf, keepdims=True)
        )

    def keys(self, frame: Frame) -> Floats:
        if self.latest:
            return self.latest.times[np.searchsorted(self.latest.groups, self._groups(frame))]
        return self._times(frame) if self.time else self._groups(frame).astype(np.float64)

    @property
    def units(self) -> str:
        return f"times in {quoted(self.time.name)}" if self.time else f"groups in {quoted(self.group)}"

    @property
    def kept_whole(self) -> str:
        return f"each group in {quoted(self.group)} stays together" if self.group else "equal times stay together"


def is_trained_on(fold: int, folds: Ints, *, is_by_time: bool) -> Bools:
    """Mark the rows that a fold's model learns from: the other folds, or only those before it."""
    return np.asarray(folds < fold if is_by_time else folds != fold)
