"""An indicator of the gaps in a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from mlsgd_cli.columns.canonical import NAN_SPELLINGS
from mlsgd_cli.core import Record
from mlsgd_cli.data import Column, Kind, expr, to_bools
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.terms.calls import Argument, call, spelled
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import ColumnTerm, Findings, Term, only_column


@dataclass(frozen=True)
class Missing(ColumnTerm):
    kind = "missing"
    functions = ("missing",)
    replaces_plain = False
    is_indicator = True

    of_numbers: bool | None = None  # Words such as NA are gaps among numbers, and levels in text. None until settled.
    is_canonical: bool = True  # False for format version 2, to which NaN in text was no gap.

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument))]

    @property
    def spelling(self) -> str:
        return call("missing", spelled(self.column))

    @property
    def inputs(self) -> tuple[Column, ...]:
        return () if self.of_numbers is None else (Column(self.column, Kind.NUMBER if self.of_numbers else Kind.TEXT),)

    def settled(self, findings: Findings) -> Term:
        column = findings.columns.get(self.column)
        return replace(self, of_numbers=column is not None and column.kind is Kind.NUMBER)

    def encode(self, frame: Frame) -> Matrix:
        if self.of_numbers:
            return Matrix.dense(np.isnan(frame.numbers(self.column)).astype(float))
        coded = frame.coded(self.column)
        is_gap = to_bools(pc.equal(coded.spelled if self.is_canonical else coded.trimmed, ""))
        return Matrix.dense(is_gap.astype(float)[coded.codes])

    def expressions(self) -> list[expr.Entry]:
        if self.of_numbers:
            number = expr.Finite(expr.Number(self.column, boolean=True), self.column)
            return [expr.Entry(expr.Constant(0), expr.IsNull(number))]
        gaps = ("", *NAN_SPELLINGS) if self.is_canonical else ("",)
        is_gap = expr.Lookup(expr.TextCell(self.column), gaps, (1.0,) * len(gaps))
        return [expr.Entry(expr.Constant(0), expr.Coalesce(is_gap, 0.0))]

    def saved(self) -> dict[str, Any]:
        return {"column": self.column, "ofNumbers": self.of_numbers, "canonical": self.is_canonical}

    @classmethod
    def restored(cls, record: Record) -> Self:
        return cls(record.one("column", str), record.one("ofNumbers", bool), record.one("canonical", bool))
