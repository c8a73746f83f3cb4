"""What the types of the files' columns say about their dates. Readers hand typed times over as text."""

from collections.abc import Sequence
from dataclasses import replace

from mlsgd_cli.columns.zones import fixed_zone
from mlsgd_cli.core import Reporter, listing, quoted
from mlsgd_cli.data import Column, DateStyle, Kind, Schema
from mlsgd_cli.terms.date import Dated
from mlsgd_cli.terms.term import Term


def with_training_zone(term: Term, schemas: Sequence[Schema], reporter: Reporter) -> Term:
    """Give a term of dates the zone of its column, in the first file where that has one."""
    if not isinstance(term, Dated):
        return term
    columns = _columns(term.column, schemas)
    zones = list(dict.fromkeys(column.zone for column in columns if column.zone))
    if len(zones) > 1:
        reporter.warn(f"Column {quoted(term.column)} is in the zones {listing(zones)}. All are converted to the first.")
    return replace(term, style=_for_files(term.style, next(iter(zones), None), columns))


def with_scoring_zone(term: Term, schemas: Sequence[Schema], reporter: Reporter) -> Term:
    if not isinstance(term, Dated) or not (columns := _columns(term.column, schemas)):
        return term
    style, zone, name = term.style, term.style.zone, quoted(term.column)
    zones = list(dict.fromkeys(column.zone for column in columns))
    if zone and any(column.kind is Kind.DATE and not column.zone for column in columns):
        reporter.warn(f"Column {name} has no time zone, so its times are taken to be in the model's, {zone}.")
    if not zone and all(zones):
        if len(set(style.offsets)) == 1:
            zone = fixed_zone(style.offsets[0])
            if zones != [zone]:
                reporter.warn(f"Column {name} is converted to {zone}, in which the training times were written.")
        else:
            zone = zones[0] if len(zones) == 1 else None
            reporter.warn(f"The model has no time zone for {name}, so it is read by the clock of the column's own.")
    return replace(term, style=_for_files(style, zone, columns))


def _columns(name: str, schemas: Sequence[Schema]) -> list[Column]:
    return [schema.columns[at] for schema in schemas if (at := schema.find(name)) is not None]


def _for_files(style: DateStyle, zone: str | None, columns: Sequence[Column]) -> DateStyle:
    """Note how the files type a column. The only instants without an offset are Spark's INT96, which are in UTC."""
    is_typed, is_utc = all(column.kind is Kind.DATE for column in columns), all(column.zone for column in columns)
    return replace(style, zone=zone, is_typed=is_typed, is_utc=is_utc)
