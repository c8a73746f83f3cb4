"""Ready-made features: libsvm's pairs, or a column of Spark vectors or lists."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlsgd_cli.columns.census import Finding
from mlsgd_cli.core import InputError, Record, flag, quoted
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.data import Kind
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import ColumnTerm, Findings, Term

_ENTRIES_PER_COLUMN = 16  # With fewer, many columns are likely empty, and finding them is cheap.


@dataclass(frozen=True)
class Vector(ColumnTerm):
    kind = "vector"
    reads = Kind.VECTOR

    width: int = 0
    slot_names: tuple[str, ...] | None = None
    index_base: int | None = None  # Set when the vectors come from libsvm.

    @property
    def size(self) -> int:
        return self.width

    def name(self, slot: int) -> str:
        return self.slot_names[slot] if self.slot_names else f"{self.column}[{slot + (self.index_base or 0)}]"

    def settled(self, findings: Findings) -> Term:
        return self._of_libsvm(findings) if findings.is_libsvm else self._of_table(findings)

    def _of_table(self, findings: Findings) -> Term:
        (size, place), *others = findings.census.widths[self.column].items()
        if others:
            raise InputError(
                f"Column {quoted(self.column)} has vectors of {size:,} values ({place}) "
                f"and of {others[0][0]:,} ({others[0][1]})."
            )
        names = findings.columns[self.column].slot_names
        return replace(self, width=size, slot_names=names if len(names or ()) == size else None)

    def _of_libsvm(self, findings: Findings) -> Term:
        census, requested = findings.census, findings.options.num_features
        base = findings.read.index_base
        if base is None:
            base = 0 if (Finding.INDEX_ZERO, self.column) in census.faults else 1
        size = max(max(census.widths[self.column]) - base, 1)
        if size > MAX_FEATURES:
            raise InputError(f"The indices make {size:,} features; the limit is {MAX_FEATURES:,}.")
        if requested is not None and requested < size:
            raise InputError(f"The indices make {size:,} features, more than {flag('num-features', requested)}.")
        return replace(self, width=requested or size, index_base=base)

    def has_empty_slots(self, findings: Findings) -> bool:
        return findings.census.counts[Finding.ENTRY, self.column] < _ENTRIES_PER_COLUMN * self.width

    def encode(self, frame: Frame) -> Matrix:
        x = frame.cells.vectors[self.column]
        if self.index_base is None:
            if x.width != self.width and frame.locate:
                raise InputError(
                    f"{frame.locate(0)}, column {quoted(self.column)}: the vectors have {x.width:,} values, "
                    f"and the model has {self.width:,} features."
                )
            return x
        if self.index_base and (zero := frame.cells.census.faults.get((Finding.INDEX_ZERO, self.column))):
            raise zero.error()
        base = self.index_base
        if x.width - base <= self.width:
            return x.renumbered(lambda indices: indices - base if base else indices, self.width)
        known = x.renumbered(lambda indices: np.where(indices - base < self.width, indices - base, -1), self.width)
        frame.census.note(Finding.BEYOND_MODEL, "", x.size - known.size)
        return known

    def saved(self) -> dict[str, Any]:
        return {"column": self.column, "size": self.width, "slotNames": self.slot_names, "indexBase": self.index_base}

    @classmethod
    def restored(cls, record: Record) -> Self:
        size, names, base = record.one("size", int), record.many("slotNames", str), record.optional("indexBase", int)
        if len(names) not in (0, size) or base not in (None, 0, 1):
            raise ValueError("a vector's names or first index do not fit it")
        return cls(record.one("column", str), size, names or None, base)
