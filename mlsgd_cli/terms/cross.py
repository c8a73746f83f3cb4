"""The product of terms. It has a feature for each combination of theirs that occurs in training."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product as combinations_of
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core import expr
from mlsgd_cli.core.array_types import Ints
from mlsgd_cli.core.errors import DataError, UsageError, quoted
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.core.record import Record
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.terms.entries import Entries, product
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import LeftOut, Term

_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True)
class _Occurring:
    keys: Ints  # Ascending.
    spelling: str

    def __post_init__(self) -> None:
        if len(self.keys) > MAX_COMBINATIONS:
            raise DataError(
                f"The term {quoted(self.spelling)} has over {MAX_COMBINATIONS:,} combinations, which is the limit. "
                f"hash({self.spelling}) takes any number."
            )

    def __add__(self, other: "_Occurring") -> "_Occurring":
        keys = np.sort(np.append(self.keys, other.keys), kind="stable")
        return _Occurring(keys[np.diff(keys, prepend=-1) > 0], self.spelling)


@dataclass(frozen=True)
class Cross(Term):
    kind = "cross"

    keys: tuple[int, ...] = ()  # Each combination: its parts' slots, as the digits of one number.

    @property
    def spelling(self) -> str:
        return ":".join(part.spelling for part in self.parts)

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def is_one_hot(self) -> bool:
        return all(part.is_one_hot for part in self.parts)

    @property
    def is_indicator(self) -> bool:
        return all(part.is_indicator for part in self.parts)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.size for part in self.parts)

    def name(self, slot: int) -> str:
        return ":".join(self.factor_names(slot))

    def factor_names(self, slot: int) -> list[str]:
        slots = np.unravel_index(self.keys[slot], self.shape)
        return [part.name(int(own)) for part, own in zip(self.parts, slots, strict=True)]

    def _keyed(self, frame: Frame) -> Entries:
        if math.prod(self.shape) >= 2**63:
            raise UsageError(f"The parts of {quoted(self.spelling)} are too wide to cross. Use hash({self.spelling}).")
        return multiplied(self.parts, frame, lambda left, right, size: left.astype(np.int64) * size + right)

    def summarise(self, frame: Frame) -> _Occurring:
        entries = self._keyed(frame)
        is_counted = frame.is_counted if entries.rows is None else frame.is_counted[entries.rows]
        keys = np.broadcast_to(entries.slots, entries.values.shape)[(entries.values != 0) & is_counted]
        is_narrow = math.prod(self.shape) <= _LARGEST_TABLE
        distinct = np.flatnonzero(np.bincount(keys)) if is_narrow else np.sort(pa.array(keys).unique().to_numpy())
        return _Occurring(distinct, self.spelling)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        if not len(summary.keys):
            return LeftOut("Left out crosses that are zero in every row: {}.")
        return replace(self, keys=tuple(summary.keys.tolist()))

    @cached_property
    def _slots_of(self) -> Ints | pa.Array:
        """A table of each key's slot, where that is small. Otherwise the keys, to be searched."""
        if math.prod(self.shape) > _LARGEST_TABLE:
            return pa.array(self.keys, pa.int64())
        table = np.full(math.prod(self.shape), -1, np.int32)
        table[list(self.keys)] = np.arange(len(self.keys))
        return table

    def encode(self, frame: Frame) -> Entries:
        entries = self._keyed(frame)
        if isinstance(self._slots_of, np.ndarray):
            slots = self._slots_of[entries.slots]
        else:
            slots = pc.index_in(entries.slots.ravel(), self._slots_of).fill_null(-1).to_numpy()
            slots = slots.reshape(entries.slots.shape)
        return Entries(np.maximum(slots, 0), entries.values * (slots >= 0), entries.rows)

    def expressions(self) -> list[expr.Entry]:
        entries, slots = [], tuple(range(self.size))
        for first, *others in combinations_of(*(part.expressions() for part in self.parts)):
            key, value = first.slot, first.value
            for entry, size in zip(others, self.shape[1:], strict=True):
                key = expr.Arithmetic("+", expr.Arithmetic("*", key, expr.Constant(size)), entry.slot)
                value = expr.times(value, entry.value)
            entries.append(expr.Entry(expr.Lookup(key, self.keys, slots), value))
        return entries

    def saved(self) -> dict[str, Any]:
        return {"shape": self.shape, "keys": self.keys}

    @classmethod
    def restored(cls, record: Record) -> Self:
        keys = record.ascending("keys", int)
        if not keys or keys[0] < 0 or keys[-1] >= math.prod(record.many("shape", int)):
            raise ValueError("a cross has combinations that its parts lack")
        return cls(keys)


def multiplied(parts: Sequence[Term], frame: Frame, combine: Callable[[Ints, Ints, int], Ints]) -> Entries:
    """`combine` is given the slots so far, those of the next part, and that part's size."""
    entries = shared_entries(parts[0], frame)
    for part in parts[1:]:
        entries = product(
            entries,
            shared_entries(part, frame),
            frame.rows,
            lambda left, right: combine(left, right, part.size),  # noqa: B023 (it is called at once)
        )
    return entries


def shared_entries(term: Term, frame: Frame) -> Entries:
    """A term that stands in several crosses is encoded once."""
    return frame.once(("entries", term.spelling, term.size, term.direction), lambda: term.encode(frame))
