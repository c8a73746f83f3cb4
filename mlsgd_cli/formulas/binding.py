"""Fitting --where, --compute and a model's own computed columns to the tables that have been opened.

A name in an expression is an earlier --compute, or else a column of the table, or else one that the model computes.
The model then computes its columns from the table as --compute has left it, and --where sees the outcome.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from operator import attrgetter

from mlsgd_cli.core import Reporter, flag, folded, quoted
from mlsgd_cli.data import DateStyle, Kind
from mlsgd_cli.data.formula import (
    Call,
    ComputedColumns,
    Formula,
    Name,
    Reading,
    Type,
    columns_of,
    parts_of,
    reads_itself,
    with_columns,
)
from mlsgd_cli.formulas.clues import Clues, Preview
from mlsgd_cli.formulas.syntax import parse_condition, parse_definition
from mlsgd_cli.formulas.tables import FilteredTable
from mlsgd_cli.formulas.types import Typer
from mlsgd_cli.io.table import InputTable
from mlsgd_cli.settings.reading import ReadOptions, RowOptions
from mlsgd_cli.terms import Trend
from mlsgd_cli.terms.date_columns import with_training_zone

_UNKNOWN = "An expression reads it. Text goes in 'single quotes'."


class Binding:
    """The expressions of one run, with their names looked up."""

    def __init__(
        self,
        tables: Sequence[InputTable],
        rows: RowOptions,
        saved: ComputedColumns,
        read: ReadOptions,
        reporter: Reporter,
    ) -> None:
        self._tables, self._rows, self._read, self._reporter = tables, rows, read, reporter
        self._schema = tables[0].schema
        self._saved = saved
        self._given: dict[str, Formula] = {}
        self._subjects: dict[str, str] = {}  # For each of those, what an error calls it.
        self._definitions: list[str] = []
        known = [*map(parse_definition, saved.definitions)]
        self._repeated: set[str] = set()  # Defined as in the model, which is not to compute them a second time.
        for text in rows.compute:
            name, formula = parse_definition(text)
            if (name, formula) in known:
                self._repeated.add(folded(name))
                continue
            formula, name = with_columns(formula, self._for_compute), _spelled(name, [*self._given, *saved.formulas])
            self._given[name], self._subjects[name] = formula, f"{flag('compute')} {quoted(text)}"
            self._definitions.append(text)

    def bound(self) -> tuple[list[InputTable], ComputedColumns, dict[str, Formula]]:
        """Return the filtered tables, all the computed columns, and those of them that the run defines."""
        condition = self._condition()
        tables = [FilteredTable(table, condition) if condition else table for table in self._tables]
        typer = self._typer(self._given.values(), condition)
        given = {name: _typed_or_copied(typer(self._subjects[name]), formula) for name, formula in self._given.items()}
        over_given = {
            name: with_columns(formula, partial(self._under_saved, typer(f"The model's column {quoted(name)}")))
            for name, formula in self._saved.formulas.items()
            if name not in given or reads_itself(name, formula)
        }
        definitions = (*self._definitions, *self._saved.definitions)
        return tables, ComputedColumns(given | over_given, definitions), given

    def _condition(self) -> Formula | None:
        if not self._rows.where:
            return None
        conditions = [with_columns(parse_condition(text), self._for_where) for text in self._rows.where]
        typer = self._typer(conditions, None, checks_units=False)  # It may be there to choose among currencies.
        typed = [
            typer(f"{flag('where')} {quoted(text)}").typed(condition, Type.NUMBER)
            for text, condition in zip(self._rows.where, conditions, strict=True)
        ]
        return reduce(lambda left, right: Call("and", (left, right), Type.NUMBER), typed)

    def _for_compute(self, name: Name | Reading) -> Formula:
        if given := _named(name.column, self._given):
            return given
        saved = _named(name.column, self._saved.formulas)
        if saved and (self._schema.find(name.column) is None or folded(name.column) in self._repeated):
            return with_columns(saved, self._given_or_same)
        return self._raw(name.column)

    def _for_where(self, name: Name | Reading) -> Formula:
        given, saved = _named(name.column, self._given), _named(name.column, self._saved.formulas)
        if saved and (given is None or reads_itself(name.column, saved)):
            formula = with_columns(saved, self._given_or_same)
            lacks_input = any(self._schema.find(column) is None for column in columns_of(formula))
            if not lacks_input or self._schema.find(name.column) is None:
                return formula
        return given or self._raw(name.column)

    def _given_or_same(self, reading: Name | Reading) -> Formula:
        return _named(reading.column, self._given) or reading

    def _under_saved(self, typer: Typer, reading: Name | Reading) -> Formula:
        formula = self._given_or_same(reading)
        return typer.typed(formula, reading.type) if reading.type else _typed_or_copied(typer, formula)

    def _raw(self, column: str) -> Name:
        names = [*self._given, *self._saved.formulas]
        hint = f"{_UNKNOWN} The computed columns are {', '.join(map(quoted, names))}." if names else _UNKNOWN
        return Name(self._schema.columns[self._schema.require(column, hint)].name)

    def _typer(
        self, formulas: Iterable[Formula], where: Formula | None, *, checks_units: bool = True
    ) -> partial[Typer]:
        """Look at the columns that the formulas read, in the rows that `where` keeps."""
        names = dict.fromkeys(part.column for f in formulas for part in parts_of(f) if isinstance(part, Name))
        schemas = [table.schema for table in self._tables]
        preview = Preview(self._tables, self._read.date_format, where)
        typed = [name for name in names if all(self._is_typed_number(table, name) for table in self._tables)]
        clues = dict.fromkeys(typed, Clues(numbers=1))
        clues |= preview.clues([name for name in names if name not in typed], attrgetter("is_enough"))

        @cache
        def date_style(column: str) -> DateStyle:
            trend = with_training_zone(Trend(column), schemas, self._reporter)
            assert isinstance(trend, Trend)
            style = clues[column].date_style(column, replace(trend.style, date_format=self._read.date_format))
            return replace(style, date_format=style.date_format or self._read.date_formats.get(folded(column)))

        @cache
        def may_hold(column: str, what: str) -> bool:
            """Whether a column has any numbers, or any words. All of it is read before the answer is no."""
            if getattr(clues[column], what) or column in typed:
                return bool(getattr(clues[column], what))
            return not preview.sees_all or bool(getattr(preview.clues([column], attrgetter(what))[column], what))

        return partial(Typer, clues=clues, date_style=date_style, may_hold=may_hold, checks_units=checks_units)

    @staticmethod
    def _is_typed_number(table: InputTable, column: str) -> bool:
        schema = table.schema
        kind = schema.columns[schema.require(column, _UNKNOWN)].kind
        return kind is Kind.NUMBER and schema.format in ("parquet", "table")


def _typed_or_copied(typer: Typer, formula: Formula) -> Formula:
    return formula if isinstance(formula, Name) else typer.typed(formula)


def _spelled(name: str, known: Iterable[str]) -> str:
    """Return a name as it is already spelled, if it is known in another case."""
    return next((other for other in known if folded(other) == folded(name)), name)


def _named(name: str, formulas: Mapping[str, Formula]) -> Formula | None:
    return formulas.get(_spelled(name, formulas))
