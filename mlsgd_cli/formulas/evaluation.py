"""Computing formulas on one batch. A bad cell is an error only in a row whose result depends on it."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.data import Batch, Bools, to_bools
from mlsgd_cli.data.formula import Call, Constant, Formula, Reading, Type, readings_of, rounded_digits
from mlsgd_cli.formulas.cells import ColumnValues, read_column
from mlsgd_cli.formulas.functions import OF_TRUTHS, OF_VALUES, WITH_DOMAINS, as_truth, as_value, like, rounded


class Result(NamedTuple):
    values: pa.Array  # Doubles, strings or truths.
    is_spoiled: Bools | np.bool_ = np.False_  # By a bad cell.
    left_domain: Bools | np.bool_ = np.False_  # Some step on the way had no value, as a division by zero has none.

    @property
    def is_true(self) -> Bools:
        return to_bools(as_truth(self.values).fill_null(False)) & ~self.is_spoiled

    @property
    def undefined_rows(self) -> int:
        return (
            int(np.count_nonzero(self.left_domain & to_bools(self.values.is_null()))) if self.left_domain.any() else 0
        )


class Evaluator:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._columns: dict[Reading, ColumnValues] = {}

    def checked(self, formula: Formula) -> Result:
        """Compute a formula, and refuse the first bad cell that a row's result depends on."""
        result = self.result(formula)
        if result.is_spoiled.any():
            row = int(result.is_spoiled.argmax())
            for _, is_bad, error in map(self._column, readings_of(formula)):
                if is_bad is not None and error and is_bad[row]:
                    raise error(row)
        return result

    def result(self, formula: Formula) -> Result:
        if isinstance(formula, Constant):
            kind = pa.string() if formula.type is Type.TEXT else pa.float64()
            return Result(pa.repeat(pa.scalar(formula.value, kind), self._batch.rows))
        if isinstance(formula, Reading):
            values, is_bad, _ = self._column(formula)
            return Result(values) if is_bad is None else Result(values, is_bad)
        assert isinstance(formula, Call)
        if formula.function == "case":
            return self._case(formula.operands)
        if formula.function in ("in", "like", "round"):
            subject = self.result(formula.operands[0])
            return subject._replace(values=_with_constants(formula, as_value(subject.values)))
        if formula.function in ("+", "and", "or", "coalesce", "least", "greatest"):
            # One operand at a time, so that a long list takes no more memory than a short one.
            operands = map(self.result, formula.operands)
            return reduce(lambda left, right: _applied(formula.function, [left, right]), operands)
        return _applied(formula.function, [*map(self.result, formula.operands)])

    def _column(self, reading: Reading) -> ColumnValues:
        if reading not in self._columns:
            self._columns[reading] = read_column(reading, self._batch)
        return self._columns[reading]

    def _case(self, operands: tuple[Formula, ...]) -> Result:
        result = self.result(operands[-1])
        for position in reversed(range(0, len(operands) - 1, 2)):
            test, branch = self.result(operands[position]), self.result(operands[position + 1])
            is_taken = test.is_true
            result = Result(
                pc.if_else(is_taken, as_value(branch.values), as_value(result.values)),
                test.is_spoiled | np.where(is_taken, branch.is_spoiled, result.is_spoiled),
                np.where(is_taken, branch.left_domain, result.left_domain),
            )
        return result


def _with_constants(call: Call, values: pa.Array) -> pa.Array:
    constants = [operand.value for operand in call.operands[1:] if isinstance(operand, Constant)]
    if call.function == "like":
        return like(values, str(constants[0]))
    if call.function == "round":
        return rounded(values, rounded_digits(call) or 0)
    plain = values if values.type == pa.string() else pc.add(values, 0.0)  # Arrow's sets tell -0.0 from 0.0.
    return pc.if_else(values.is_valid(), pc.is_in(plain, pa.array(constants, values.type)), None)


def _applied(function: str, operands: list[Result]) -> Result:
    is_spoiled = reduce(np.logical_or, (operand.is_spoiled for operand in operands))
    left_domain = reduce(np.logical_or, (operand.left_domain for operand in operands))
    if function in OF_TRUTHS:
        values = OF_TRUTHS[function]([as_truth(operand.values) for operand in operands])
    else:
        values = OF_VALUES[function](*(as_value(operand.values) for operand in operands))
    if is_spoiled.any():
        is_spoiled = is_spoiled & ~_is_decided(function, operands)
    if function in WITH_DOMAINS and values.null_count:
        were_filled = reduce(pc.and_, (operand.values.is_valid() for operand in operands))
        left_domain = left_domain | to_bools(pc.and_(were_filled, values.is_null()))
    return Result(values, is_spoiled, left_domain)


def _is_decided(function: str, operands: list[Result]) -> Bools | np.bool_:
    """Mark the rows in which one sound operand settles the result, as false does an AND."""
    if function == "coalesce":
        return to_bools(operands[0].values.is_valid()) & ~operands[0].is_spoiled
    if function == "and":
        operands = [operand._replace(values=pc.invert(as_truth(operand.values))) for operand in operands]
    return operands[0].is_true | operands[1].is_true if function in ("and", "or") else np.False_
