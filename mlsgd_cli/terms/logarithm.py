"""The logarithm of a number, or of one more than it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Floats, expr
from mlsgd_cli.matrix import Moments
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.calls import Argument, call, spelled
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import NO_VARIATION, LeftOut, Quantity, Term, mean_of, only_column


@dataclass(frozen=True)
class Logarithm(Quantity):
    kind = "log"
    functions = ("log", "log1p")
    fills_gaps = True
    saved_fields: ClassVar = {"column": "column", "plusOne": "plus_one", "fill": "fill"}

    plus_one: bool = False

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument), plus_one=function == "log1p")]

    @property
    def spelling(self) -> str:
        return call("log1p" if self.plus_one else "log", spelled(self.column))

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        self._refuse_outside_domain(frame)

    def _refuse_outside_domain(self, frame: Frame) -> None:
        least = -1 if self.plus_one else 0
        reason = f"is not above {least}, so {self.spelling} has no value. A spline takes any number"
        frame.refuse(frame.numbers(self.column) <= least, self.column, reason)

    def numbers(self, frame: Frame) -> Floats:
        self._refuse_outside_domain(frame)
        return np.asarray((np.log1p if self.plus_one else np.log)(frame.numbers(self.column)))

    def summarise(self, frame: Frame) -> Moments:
        return mean_of(self.numbers(frame), frame)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        if not summary.weight:
            return NO_VARIATION
        return replace(self, fill=float(summary.mean[0]))

    def number_expression(self) -> expr.Expr:
        number = expr.Number(self.column)
        return expr.Log(expr.plus(number, 1.0) if self.plus_one else number, self.column)
