"""Levels, or their combinations, in a fixed number of slots. Nothing is learned, so a new level has a slot too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.matching import by_value, without_bare_exponents
from mlsgd_cli.core import Record
from mlsgd_cli.core.limits import MAX_HASH_BITS
from mlsgd_cli.data import Ints, Kind
from mlsgd_cli.kernels.murmur import Hashes, hash_pairs, hash_texts
from mlsgd_cli.matrix import Matrix, multiplied
from mlsgd_cli.terms.calls import Argument, call, whole_argument
from mlsgd_cli.terms.cross import encoded_once
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import ColumnTerm, Findings, Plain, Term

_DEFAULT_BITS = 18


@dataclass(frozen=True)
class HashKey(ColumnTerm):
    """A column inside `hash`. Its slot is all 32 bits of its cell's hash."""

    kind = "hashKey"
    reads = Kind.TEXT
    size = 1 << 32
    saved_fields: ClassVar = {"column": "column", "canonical": "is_canonical"}
    is_indicator = True

    is_canonical: bool = True  # False for format version 2, whose slots were learned from other keys.

    def hashes(self, coded: Coded) -> Hashes:
        """Hash each of a column's distinct values."""
        return hash_texts(without_bare_exponents(coded.canonical) if self.is_canonical else by_value(coded.trimmed))

    def encode(self, frame: Frame) -> Matrix:
        coded = frame.coded(self.column)
        return Matrix.one_hot(self.hashes(coded).take(coded.codes), self.size)


@dataclass(frozen=True)
class Hashed(Term):
    kind = "hash"
    functions = ("hash",)

    bits: int | None = None  # If the spelling gives them.

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        parts = tuple(HashKey(part.column) if isinstance(part, Plain) else part for part in subject)
        return [cls(whole_argument(argument, 1, MAX_HASH_BITS, "bits"), parts=parts)]

    @property
    def spelling(self) -> str:
        return call("hash", ":".join(part.spelling for part in self.parts), self.bits)

    @property
    def replaces_plain(self) -> bool:
        return len(self.parts) == 1

    @property
    def size(self) -> int:
        return 1 << (self.bits or _DEFAULT_BITS)

    @property
    def is_indicator(self) -> bool:
        return all(part.is_indicator for part in self.parts)

    def has_empty_slots(self, findings: Findings) -> bool:
        return True

    def name(self, slot: int) -> str:
        return f"{self.spelling}[{slot}]"

    def encode(self, frame: Frame) -> Matrix:
        hashes = multiplied([encoded_once(part, frame) for part in self.parts], _hash_pair)
        return hashes.renumbered(lambda slots: (slots & (self.size - 1)).astype(np.int32), self.size).without_repeats()

    def saved(self) -> dict[str, Any]:
        return {"asked": self.bits}

    @classmethod
    def restored(cls, record: Record) -> Self:
        return cls(whole_argument(record.optional("asked", int), 1, MAX_HASH_BITS, "bits"))


def _hash_pair(left: Ints, right: Ints, right_width: int) -> Ints:
    return hash_pairs(left.astype(np.uint32, copy=False), right.astype(np.uint32, copy=False))
