"""1 for a gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlsgd_cli.core import expr
from mlsgd_cli.core.batch import Column, Kind
from mlsgd_cli.core.record import Record
from mlsgd_cli.terms.entries import Entries
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.plain import only_column
from mlsgd_cli.terms.term import Argument, ColumnTerm, Findings, Term, call, spelled


@dataclass(frozen=True)
class Missing(ColumnTerm):
    kind = "missing"
    functions = ("missing",)

    of_numbers: bool | None = None  # Words such as NA are gaps among numbers, and levels in text. None until settled.

    @classmethod
    def called(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument))]

    @property
    def spelling(self) -> str:
        return call("missing", spelled(self.column))

    @property
    def inputs(self) -> tuple[Column, ...]:
        return () if self.of_numbers is None else (Column(self.column, Kind.NUMBER if self.of_numbers else Kind.TEXT),)

    @property
    def replaces_plain(self) -> bool:
        return False

    @property
    def is_indicator(self) -> bool:
        return True

    def settled(self, findings: Findings) -> Term:
        return replace(
            self, of_numbers=self.column in findings.columns and findings.columns[self.column].kind is Kind.NUMBER
        )

    def encode(self, frame: Frame) -> Entries:
        if self.of_numbers:
            return Entries.of_number(np.isnan(frame.numbers(self.column)).astype(float))
        coded = frame.coded(self.column)
        return Entries.of_number((~coded.is_filled).astype(float)[coded.codes])

    def expressions(self) -> list[expr.Entry]:
        is_empty = expr.Coalesce(expr.Lookup(expr.Text(self.column), ("",), (1.0,)), 0.0)
        is_gap = expr.IsNull(expr.Number(self.column, boolean=True)) if self.of_numbers else is_empty
        return [expr.Entry(expr.Constant(0), is_gap)]

    def saved(self) -> dict[str, Any]:
        return {"column": self.column, "ofNumbers": self.of_numbers}

    @classmethod
    def restored(cls, record: Record) -> Self:
        return cls(record.one("column", str), record.one("ofNumbers", bool))
