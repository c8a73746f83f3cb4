"""A column of numbers, as it is."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mlsgd_cli.columns.census import Finding
from mlsgd_cli.core import Reporter, quoted
from mlsgd_cli.data import Schema, expr
from mlsgd_cli.matrix import Matrix, Moments
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import ColumnTerm, Findings, Term, mean_of


@dataclass(frozen=True)
class Numeric(ColumnTerm):
    kind = "numeric"
    has_order = True
    saved_fields: ClassVar = {
        "column": "column",
        "fill": "fill",
        "boolean": "boolean",
        "gapValue": "gap_value",
        "truncates": "truncates",
    }
    is_scaled = True

    fill: float | None = None  # What a gap becomes. Without it, a gap is refused.
    boolean: bool = False
    gap_value: float | None = None  # A number that stands for a gap, as in Spark's Imputer.
    truncates: bool = False  # Spark's Imputer casts its fill to the column's type.
    is_clean: bool = False  # In training: read as numbers, with no gap.

    @property
    def is_indicator(self) -> bool:
        return self.boolean

    @property
    def fills_gaps(self) -> bool:
        return self.fill is not None

    @property
    def training_mean(self) -> float | None:
        return None if self.truncates else self.fill  # Spark's Imputer may have taken the median.

    def name(self, slot: int) -> str:
        return self.column

    def settled(self, findings: Findings) -> Term:
        is_clean = self.column not in findings.undecided and not findings.census.counts[Finding.GAP, self.column]
        return replace(self, boolean=self.column in findings.booleans, is_clean=is_clean)

    def summarise(self, frame: Frame) -> Moments | tuple[float, float]:
        if self.is_clean:
            weight, sums = frame.sums
            return weight, sums[frame.positions[self.column]]
        return mean_of(frame.numbers(self.column), frame)

    def fitted(self, summary: Any, reporter: Reporter) -> Term:
        return replace(self, fill=summary[1] / summary[0] if self.is_clean else float(summary.mean[0]))

    def for_scoring(self, schema: Schema, options: ReadOptions, reporter: Reporter) -> Term:
        position = schema.find(self.column) if self.truncates else None
        if position is None or self.fill is None or self.fill.is_integer() or not schema.columns[position].integer:
            return self
        if schema.format == "csv":
            reporter.warn(
                f"Column {quoted(self.column)} begins with integers, so as in Spark its gaps become "
                f"{math.trunc(self.fill)} and not the Imputer's {self.fill:.6g}."
            )
        return replace(self, fill=float(math.trunc(self.fill)))

    def encode(self, frame: Frame) -> Matrix:
        values = frame.numbers(self.column)
        is_gap = np.isnan(values) if self.gap_value is None else np.isnan(values) | (values == self.gap_value)
        return Matrix.dense(np.where(is_gap, self.fill or 0.0, values) if is_gap.any() else values)

    def expressions(self) -> list[expr.Entry]:
        number = expr.Number(self.column, self.boolean, self.gap_value)
        if self.fill is None:
            return [
                expr.Entry(expr.Constant(0), expr.Required(number, self.column, "has a gap, and no mean to fill it"))
            ]
        fill: expr.Expr = expr.Constant(self.fill)
        if self.truncates and not self.fill.is_integer():
            fill = expr.Element(expr.HoldsIntegers(self.column), (self.fill, float(math.trunc(self.fill))))
        return [expr.Entry(expr.Constant(0), expr.Coalesce(number, fill))]
