"""--by: sums for each value of some columns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.canonical import canonical
from mlsgd_cli.columns.levels import Coded, first_spellings
from mlsgd_cli.columns.matching import by_value
from mlsgd_cli.core import InputError, flag, quoted
from mlsgd_cli.core.limits import MAX_SEGMENTS
from mlsgd_cli.data import Ints, Kind, Schema, add
from mlsgd_cli.terms import MISSING_NAME

Sum = TypeVar("Sum")


class Segment(NamedTuple):
    column: str
    value: str | None  # None for the gaps.

    @property
    def shown(self) -> str:
        return MISSING_NAME if self.value is None else self.value

    def __str__(self) -> str:
        return f"{self.column}={MISSING_NAME if self.value is None else quoted(self.value)}"


def segment_columns(names: Sequence[str], schema: Schema) -> tuple[str, ...]:
    columns = [column for name in names for column in schema.matching(name, f"Check {flag('by')}.")]
    if nested := [column.name for column in columns if column.kind in (Kind.VECTOR, Kind.NESTED)]:
        raise InputError(
            f"{schema.source}: {flag('by')} needs numbers, text or dates, and {quoted(nested[0])} holds none."
        )
    return tuple(dict.fromkeys(column.name for column in columns))


def _members(column: str, coded: Coded) -> Iterator[tuple[Segment, Ints]]:
    """Yield each segment that occurs, with its rows. 1 and 1.0 are one value."""
    spelled = by_value(coded.spelled).dictionary_encode()
    codes = spelled.indices.to_numpy()[coded.codes]
    counts = np.bincount(codes)
    present = np.flatnonzero(counts)
    _check_count(column, len(present))
    rows = np.split(codes.argsort(kind="stable"), np.cumsum(counts[present])[:-1])
    values = spelled.dictionary.take(present).to_pylist()
    return zip((Segment(column, value or None) for value in values), rows, strict=False)  # No rows make one empty part.


@dataclass(frozen=True)
class BySegment(Generic[Sum]):
    """A sum for each segment, which can be added up over batches."""

    sums: dict[str, dict[Segment, Sum]]  # By column.

    @classmethod
    def of(cls, columns: Mapping[str, Coded], summarise: Callable[[Ints], Sum]) -> "BySegment[Sum]":
        return cls({name: {key: summarise(rows) for key, rows in _members(name, by)} for name, by in columns.items()})

    def __add__(self, other: "BySegment[Sum]") -> "BySegment[Sum]":
        sums = {}
        for column, mine in self.sums.items():
            sums[column] = mine | {key: add(mine.get(key), theirs) for key, theirs in other.sums[column].items()}
            _check_count(column, len(sums[column]))
        return BySegment(sums)

    def in_order(self) -> list[tuple[Segment, Sum]]:
        columns = map(_with_spellings_merged, self.sums.values())
        return [(segment, sums[segment]) for sums in columns for segment in sorted(sums, key=_numbers_first)]


def _with_spellings_merged(sums: dict[Segment, Sum]) -> dict[Segment, Sum]:
    """Merge the spellings of a value, such as True and true, under the first. That needs all rows to be seen."""
    values = pa.array([segment.value or "" for segment in sums], pa.string())
    merged: dict[Segment, Sum] = {}
    for (segment, total), name in zip(
        sums.items(), first_spellings(values, canonical(values)).to_pylist(), strict=True
    ):
        named = Segment(segment.column, name or None)
        merged[named] = add(merged.get(named), total)
    return merged


def _numbers_first(segment: Segment) -> tuple[Any, ...]:
    try:
        number = float(segment.value or "")
    except ValueError:
        number = math.inf
    return segment.value is None, number if math.isfinite(number) else math.inf, segment.value


def _check_count(column: str, count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(f"{flag('by')} {quoted(column)} has more than {MAX_SEGMENTS:,} values, which is the limit.")
