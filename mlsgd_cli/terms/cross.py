"""The product of terms. It has a feature for each combination of theirs that occurs in training."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core import InputError, Record, Reporter, SettingError, quoted
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.data import Ints, expr
from mlsgd_cli.matrix import Matrix, distinct, multiplied
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import LeftOut, Term

_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True)
class _Combinations:
    keys: Ints  # Ascending.
    spelling: str

    def __post_init__(self) -> None:
        if len(self.keys) > MAX_COMBINATIONS:
            raise InputError(
                f"The term {quoted(self.spelling)} has over {MAX_COMBINATIONS:,} combinations, which is the limit. "
                f"hash({self.spelling}) takes any number."
            )

    def __add__(self, other: "_Combinations") -> "_Combinations":
        return _Combinations(distinct(np.append(self.keys, other.keys)), self.spelling)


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

    def _factors(self, frame: Frame) -> list[Matrix]:
        if math.prod(self.shape) >= 2**63:
            raise SettingError(
                f"The parts of {quoted(self.spelling)} are too wide to cross. Use hash({self.spelling})."
            )
        return [encoded_once(part, frame) for part in self.parts]

    def summarise(self, frame: Frame) -> _Combinations:
        factors = self._factors(frame)
        if not frame.is_counted.all():
            factors = [x.take_rows(np.flatnonzero(frame.is_counted)) for x in factors]
        return _Combinations(multiplied(factors, as_digits).used_columns(), self.spelling)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        if not len(summary.keys):
            return LeftOut("Left out crosses that are zero in every row: {}.")
        return replace(self, keys=tuple(summary.keys.tolist()))

    @cached_property
    def _lookup(self) -> Ints | pa.Array:
        """A table of each key's slot if that is small, and otherwise the keys themselves, to be searched."""
        if math.prod(self.shape) > _LARGEST_TABLE:
            return pa.array(self.keys, pa.int64())
        table = np.full(math.prod(self.shape), -1, np.int32)
        table[list(self.keys)] = np.arange(len(self.keys))
        return table

    def _slots(self, keys: Ints) -> Ints:
        """Return each key's slot, or -1 for a combination that training lacked."""
        if isinstance(self._lookup, np.ndarray):
            return self._lookup[keys]
        slots: Ints = pc.index_in(keys.ravel("F"), self._lookup).fill_null(-1).to_numpy()
        return slots.reshape(keys.shape, order="F")

    def encode(self, frame: Frame) -> Matrix:
        return multiplied(self._factors(frame), as_digits).renumbered(self._slots, self.size)

    def expressions(self) -> list[expr.Entry]:
        slots = tuple(range(self.size))
        entries = []
        for first, *others in product(*(part.expressions() for part in self.parts)):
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


def as_digits(left: Ints, right: Ints, right_width: int) -> Ints:
    return left.astype(np.int64) * right_width + right


def encoded_once(term: Term, frame: Frame) -> Matrix:
    """Encode a term that may stand in several crosses, which then share the result."""
    key = term.spelling, term.size, term.direction
    if key not in frame.encodings:
        frame.encodings[key] = term.encode(frame)
    return frame.encodings[key]
