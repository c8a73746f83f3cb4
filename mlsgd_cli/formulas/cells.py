"""Reading a column for a formula, by the rules that hold for a feature. Here a bad cell is only marked."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.cells import parse_numbers, without_null_values
from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.numerals import as_digits
from mlsgd_cli.columns.units import PERCENT, disagreement
from mlsgd_cli.core import InputError, flag
from mlsgd_cli.data import Batch, Bools, Fault, Schema, Selection
from mlsgd_cli.data.formula import Reading, Type

_NO_DATE = (
    f"is not a date that can be read without doubt. Give its layout with {flag('date-format')}, such as '%d/%m/%Y', "
    f"or add it with {flag('null-value')}"
)


class ColumnValues(NamedTuple):
    values: pa.Array  # Null for a gap and for a bad cell.
    is_bad: Bools | None = None
    error: Callable[[int], InputError] | None = None  # For the bad cell in a row.


def key_of(column: str) -> str:
    """Return a raw column's name in a batch. A computed column may have its plain name, and no argument holds NUL."""
    return f"\0{column}"


def selection_for(readings: Iterable[Reading], schema: Schema) -> Selection:
    numbers, texts = dict[str, int](), dict[str, int]()
    for reading in readings:
        position = schema.require(reading.column, f"An expression of {flag('where')} or {flag('compute')} reads it.")
        (numbers if reading.type is Type.NUMBER and not reading.is_boolean else texts)[key_of(reading.column)] = (
            position
        )
    return Selection(numbers, texts)


def read_column(reading: Reading, batch: Batch) -> ColumnValues:
    key = key_of(reading.column)
    cells = batch.numbers[key] if reading.type is Type.NUMBER and key in batch.numbers else batch.texts[key]
    if cells.type == pa.float64() and reading.unit != PERCENT:
        values = without_null_values(np.asarray(cells), batch.style)
        if not np.isinf(values).any():
            return ColumnValues(pa.array(values, mask=np.isnan(values)))
    coded = Coded.of(cells, batch.style.null_values)
    if reading.type is Type.TEXT:
        return ColumnValues(pc.if_else(coded.is_filled, coded.spelled, None).take(coded.codes))
    values, is_bad, reason = (_numbers if reading.type is Type.NUMBER else _dates)(reading, coded, batch)

    def error(row: int) -> InputError:
        return Fault(batch.locate(row), reading.column, coded.at(row), reason(int(coded.codes[row]))).error()

    by_row = pa.array(values, mask=np.isnan(values) | is_bad).take(coded.codes)
    return ColumnValues(by_row, is_bad[coded.codes], error) if is_bad.any() else ColumnValues(by_row)


def _numbers(reading: Reading, coded: Coded, batch: Batch) -> tuple[np.ndarray, Bools, Callable[[int], str]]:
    """Return the distinct cells' numbers, which of them are bad, and a function that says why."""
    parsed = parse_numbers(as_digits(coded.trimmed), batch.style)
    in_other_units: list[tuple[Bools, str]] = []
    for unit, chosen in (parsed.units | {"": ~parsed.has_unit}).items():
        if reading.unit is not None and disagreement(unit, reading.unit):
            ours, theirs = (f"in {name}" if name else "plain" for name in (unit, reading.unit))
            reason = f"is {ours}, and the column's numbers are taken to be {theirs}. Write them all in one unit"
            in_other_units.append((chosen & (np.abs(parsed.values) > 0), reason))

    def reason_for(position: int) -> str:
        return next((reason for chosen, reason in in_other_units if chosen[position]), parsed.fault(position))

    is_bad = np.logical_or.reduce([parsed.is_faulty, *(chosen for chosen, _ in in_other_units)])
    return parsed.values, is_bad, reason_for


def _dates(reading: Reading, coded: Coded, batch: Batch) -> tuple[np.ndarray, Bools, Callable[[int], str]]:
    style = reading.style
    dates = read_dates(coded.trimmed, None if style.is_typed else style.date_format, style.first_year)
    return dates.wall_clock(style), dates.is_unreadable | dates.is_clock, lambda _: _NO_DATE
