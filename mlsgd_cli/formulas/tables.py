"""Tables that are another table without some of its rows, or with computed columns."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.canonical import written_out
from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.data import (
    Batch,
    Column,
    Ints,
    Kind,
    Origin,
    Place,
    Schema,
    Selection,
    Split,
    as_arrow_columns,
    as_one_array,
)
from mlsgd_cli.data.formula import Call, Formula, Name, Type, columns_of, readings_of
from mlsgd_cli.formulas.cells import selection_for
from mlsgd_cli.formulas.evaluation import Evaluator
from mlsgd_cli.formulas.functions import as_value
from mlsgd_cli.io.table import InputTable
from mlsgd_cli.matrix import Matrix

_KINDS = {Type.NUMBER: Kind.NUMBER, Type.TEXT: Kind.TEXT, Type.DATE: Kind.DATE}


class FilteredTable:
    """The rows of a table for which a condition is true."""

    def __init__(self, table: InputTable, condition: Formula) -> None:
        self._table, self._condition = table, condition
        self._inputs = selection_for(readings_of(condition), table.schema)
        self.schema: Schema = table.schema

    def splits(self, selection: Selection) -> list[Split]:
        change = partial(_filtered, self._condition, selection)
        return [split.changed(change) for split in self._table.splits(selection | self._inputs)]


def _filtered(condition: Formula, selection: Selection, batch: Batch) -> Batch:
    result = Evaluator(batch).checked(condition)
    kept = np.flatnonzero(result.is_true)
    batch = replace(
        batch.narrowed(selection), filtered_rows=batch.rows - len(kept), undefined={"": result.undefined_rows}
    )
    if len(kept) == batch.rows:
        return batch
    indices = pa.array(kept)
    return replace(
        batch,
        rows=len(kept),
        locate=partial(_located, batch.locate, kept),
        numbers=_numbers_at(batch.numbers, kept),
        texts={name: _texts_at(cells, indices) for name, cells in batch.texts.items()},
        vectors={name: _vectors_at(x, kept, is_indexed=batch.indexed) for name, x in batch.vectors.items()},
        verbatim={name: cells.take(indices) for name, cells in batch.verbatim.items()},
    )


def _located(locate: Callable[[int], Place], kept: Ints, row: int) -> Place:
    return locate(int(kept[row]) if len(kept) else 0)


def _numbers_at(columns: Mapping[str, pa.Array], kept: Ints) -> dict[str, pa.Array]:
    """Take some rows. Columns that lie side by side stay so, which spares a copy when they become a matrix."""
    whole = as_one_array(list(columns.values()))
    if whole is None:
        return {name: cells.take(kept) for name, cells in columns.items()}
    return dict(zip(columns, as_arrow_columns(whole.take(kept, axis=1)), strict=True))


def _texts_at(cells: pa.Array, indices: pa.Array) -> pa.Array:
    """Take some rows. A dictionary keeps only the values that are still there."""
    cells = cells.take(indices)
    if not pa.types.is_dictionary(cells.type):
        return cells
    codes = cells.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices, cells.dictionary.take(codes.dictionary), safe=False)


def _vectors_at(x: Matrix, kept: Ints, *, is_indexed: bool) -> Matrix:
    """Take some rows. libsvm is as wide as its greatest index, which may have been in another row."""
    x = x.take_rows(kept)
    return x.renumbered(np.asarray, int(x.used_columns().max(initial=0)) + 1) if is_indexed else x


class Computer:
    """Adds computed columns to a schema, and to the batches of a table that has it."""

    def __init__(self, raw: Schema, formulas: Mapping[str, Formula]) -> None:
        self._raw = raw
        self._formulas: dict[int, Formula] = {}  # By position.
        self._copies: dict[int, int] = {}  # The raw position of each column that is another under a new name.
        columns = list(raw.columns)
        for name, formula in formulas.items():
            if all(raw.find(column) is not None for column in columns_of(formula)):
                replaced = raw.find(name)
                column = _described(name, formula, raw, Origin.COMPUTED if replaced is None else Origin.DATA)
                position = len(columns) if replaced is None else replaced
                columns[position : position + 1] = [column]
                if isinstance(formula, Name):
                    self._copies[position] = raw.require(formula.column, "")
                else:
                    self._formulas[position] = formula
        self.schema = replace(raw, columns=tuple(columns))

    def raw_selection(self, selection: Selection) -> Selection:
        """Return what has to be read for the selected columns."""
        forms = vars(selection).items()
        plain = {
            form: {name: self._copies.get(at, at) for name, at in by_name.items() if at not in self._formulas}
            for form, by_name in forms
        }
        formulas = (self._formulas[at] for at in selection.positions if at in self._formulas)
        return Selection(**plain) | selection_for((own for f in formulas for own in readings_of(f)), self._raw)

    def computed(self, selection: Selection, batch: Batch) -> Batch:
        evaluator, undefined = Evaluator(batch), Counter(batch.undefined)
        values = {}
        for position in selection.positions:
            if position in self._formulas:
                result = evaluator.checked(self._formulas[position])
                undefined[self.schema.columns[position].name] = result.undefined_rows
                values[position] = self._as_column(position, result.values)
        forms, names = {}, set[str]()
        for form, positions in vars(selection).items():
            own = {name: _in_form(values[at], form) for name, at in positions.items() if at in values}
            forms[form] = {**getattr(batch, form), **own}
            names |= own.keys()
        return replace(batch, **forms, undefined=undefined, computed=frozenset(names)).narrowed(selection)  # type: ignore[arg-type]

    def _as_column(self, position: int, values: pa.Array) -> pa.Array:
        kind = self._formulas[position].type
        if kind is not Type.DATE:
            return values if kind is Type.TEXT else pc.add(as_value(values), 0.0)  # That clears the sign of -0.0.
        try:
            return pc.round(pc.multiply(values, 1e6)).cast(pa.int64()).cast(pa.timestamp("us"))
        except pa.ArrowInvalid:
            raise InputError(f"The dates of {quoted(self.schema.columns[position].name)} are out of range.") from None


def _described(name: str, formula: Formula, raw: Schema, origin: Origin) -> Column:
    """Describe a computed column. Text that was put together is a level even if it has digits alone, as in a code."""
    is_as_written = isinstance(formula, Call) and formula.function == "lower"
    sources = frozenset(raw.columns[raw.require(column, "")].name for column in columns_of(formula))
    if isinstance(formula, Name):
        return replace(raw.columns[raw.require(formula.column, "")], name=name, origin=origin, sources=sources)
    is_categorical = formula.type is Type.TEXT and not is_as_written
    return Column(name, _KINDS[formula.type or Type.NUMBER], None, origin, is_categorical, sources=sources)


def _in_form(values: pa.Array, form: str) -> pa.Array:
    if values.type == pa.float64():
        return written_out(values) if form == "texts" else values
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"( 00:00:00)?\.0+$", "")
    return values


class ComputedTable:
    """A table with computed columns. One that the table lacks an input for is left out."""

    def __init__(self, raw: InputTable, formulas: Mapping[str, Formula]) -> None:
        self.raw, self.formulas = raw, formulas
        self._computer = Computer(raw.schema, formulas)
        self.schema: Schema = self._computer.schema

    def splits(self, selection: Selection) -> list[Split]:
        change = partial(self._computer.computed, selection)
        return [split.changed(change) for split in self.raw.splits(self._computer.raw_selection(selection))]
