"""Reading training input, and fixing its labels, folds and encoding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from mlsgd_cli.columns.cells import Cells, read_cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import Labels, choose_labels, weighted_classes
from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.columns.plan import make_plan, misread_as_numbers
from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core.batch import Batch, Kind, Origin, Schema
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.core.errors import DataError, UsageError, listing
from mlsgd_cli.core.limits import MAX_CLASSES, MAX_FEATURES
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.prepare.folds import Rows, deal, frames_of
from mlsgd_cli.prepare.splits import SplitKeys
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.terms.binding import own_columns
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import Request, make_request
from mlsgd_cli.terms.term import Findings, Term


@dataclass(frozen=True)
class Dealt:
    request: Request
    findings: Findings
    labels: Labels | None
    rows: Dataset[Rows]
    held_out: int


@dataclass(frozen=True)
class Survey:
    request: Request
    findings: Findings
    labels: Labels | None
    design: Design
    rows: Dataset[Rows]
    held_out: int


LabelCounts: TypeAlias = LevelCounts | None
Read: TypeAlias = tuple[Dataset[Cells], Census, LabelCounts]
Audit: TypeAlias = Callable[[Frame, ReadOptions], None]


def survey(
    runtime: Runtime,
    source: Input,
    options: ColumnOptions,
    params: FitParams,
    fraction: float = 0.0,
    folds: int = 1,
    labels: Labels | None = None,
) -> Survey:
    """`fraction` of the rows is held out and the rest is dealt into `folds`. `labels` overrides those in the data."""
    dealt = read_and_deal(runtime, source, options, params, fraction, folds, labels)
    request, findings = dealt.request, dealt.findings
    terms = learn_terms(request.plain, request.terms, findings, frames_of(dealt.rows), runtime.reporter)
    design = _design(terms, request.roles, findings.census, source)
    findings.census.announce(runtime.reporter, design.filled_columns)
    return Survey(request, findings, dealt.labels, design, dealt.rows, dealt.held_out)


def read_and_deal(
    runtime: Runtime,
    source: Input,
    options: ColumnOptions,
    params: FitParams,
    fraction: float,
    folds: int,
    labels: Labels | None = None,
    dates: bool = False,
) -> Dealt:
    """With `dates`, columns of that type are read too, as text."""
    reporter, family = runtime.reporter, family_of(params)
    classifies = family.classifies
    schemas = [_dates_as_text(schema) for schema in source.schemas] if dates else source.schemas
    split = SplitKeys.of(schemas[0], options, params.seed)
    request = make_request(schemas, options, split.inputs, classifies, source.options.missing == "error", reporter)
    roles = replace(request.roles, label_floor=family.label_floor, class_weights=params.class_weights)
    request, (cells, census, label_counts) = _read_as_they_are(runtime, source, replace(request, roles=roles), split)
    findings = _findings(request, census, source, options, reporter)
    if classifies and labels is None:
        labels = settle_labels(
            request.roles, census, label_counts, options.positive_label, params.family == "multinomial", reporter
        )
        weighted_classes(params.class_weights, labels)
    return Dealt(request, findings, labels, *deal(cells, findings, labels, split, fraction, folds, reporter))


def _dates_as_text(schema: Schema) -> Schema:
    columns = (replace(column, kind=Kind.TEXT) if column.kind is Kind.DATE else column for column in schema.columns)
    return Schema(schema.source, schema.format, tuple(columns))


def _read_as_they_are(runtime: Runtime, source: Input, request: Request, split: SplitKeys) -> tuple[Request, Read]:
    """Twice, if a column that began with numbers proves to be text."""
    audits = [inner.audit for term in request.terms for inner in term.everything()] + [split.audit] * bool(split.time)
    cells, census, _ = read = read_all(runtime, source, request.reading, audits)
    census.refuse_faults(request.fixed_numbers)
    if not (misread := misread_as_numbers(request.roles, census)):
        return request, read
    if not source.rereadable:
        raise DataError(
            f"{source.schemas[0].source}: {listing(misread)} began as numbers and proved to be text, and a pipe "
            "cannot be read again. Name such columns in --categorical-cols."
        )
    request = request.with_text(misread)
    cells.discard()
    return request, read_all(runtime, source, request.reading, audits)


def _findings(request: Request, census: Census, source: Input, options: ColumnOptions, reporter: Reporter) -> Findings:
    plan, is_libsvm = make_plan(request.roles, census, options, reporter), source.schemas[0].format == "libsvm"
    columns = {column.name: column for column in plan.columns}
    return Findings(columns, plan.booleans, request.roles.undecided, census, is_libsvm, options, source.options)


def _design(terms: tuple[Term, ...], roles: Roles, census: Census, source: Input) -> Design:
    schema = source.schemas[0]
    if not terms:
        names = [column.name for column in schema.columns]
        raise DataError(f"{schema.source}: no column is left to learn from. The columns are {listing(names)}.")
    design = Design(terms, source.options.null_values, None if source.options.header else own_columns(schema))
    if design.width > MAX_FEATURES:
        raise UsageError(f"The terms make {design.width:,} features; the limit is {MAX_FEATURES:,}.")
    numbers = {column.name for column in design.inputs if column.kind is Kind.NUMBER}
    in_folders = {column.name for column in schema.columns if column.origin is Origin.FOLDER}
    return replace(
        design,
        units=census.unit_of([*numbers, roles.offset_column, None if roles.classifies else roles.label]),
        folder_columns=tuple(name for name in design.columns if name in in_folders),
    )


def read_all(runtime: Runtime, source: Input, roles: Roles, audits: Sequence[Audit] = ()) -> Read:
    splits = source.splits(roles)
    cells = runtime.engine.load(splits, partial(_audited, roles, audits, source.options)) if splits else None
    census, label_counts = (cells and cells.aggregate(_census)) or (Census(), None)
    if cells is None or not census.counts[Finding.ROW, ""]:
        raise source.empty_error()
    return cells, census, label_counts


def _audited(roles: Roles, audits: Sequence[Audit], options: ReadOptions, batch: Batch) -> Cells:
    cells = read_cells(roles, batch)
    frame = Frame(cells, cells.census, batch.locate)
    for audit in audits:
        audit(frame, options)
    return cells


def _census(cells: Cells) -> tuple[Census, LabelCounts]:
    label = cells.label
    return cells.census, LevelCounts.of(label, cells.weight > 0, 4 * MAX_CLASSES) if isinstance(label, Coded) else None


def settle_labels(
    roles: Roles, census: Census, counts: LabelCounts, positive: str | None, many_allowed: bool, reporter: Reporter
) -> Labels:
    assert counts is not None
    assert roles.label is not None
    if census.is_numeric(roles.label):
        census.refuse_faults([roles.label])
    labels = choose_labels(counts.most_frequent(), positive, many_allowed, reporter)
    if np.isnan(labels.numbers(counts.values)).any() and (gap := census.faults.get((Finding.GAP, roles.label))):
        raise gap.error()
    return labels
