"""The first pass over training input: what its columns hold, its classes and folds, and the terms that fit it."""

from dataclasses import replace
from typing import NamedTuple

from mlsgd_cli.columns.labels import Labels, weighted_classes
from mlsgd_cli.columns.roles import misread_as_numbers, settled_roles
from mlsgd_cli.core import InputError, Reporter, SettingError, flag, listing
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.data import Dataset, Kind, Origin, Schema, View
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.loading import Audit, LabelledCells, load_cells, settle_labels
from mlsgd_cli.prepare.folds import assign_folds
from mlsgd_cli.prepare.splits import SplitKeys
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Design, Findings, own_columns
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import Request, make_request


class Survey(NamedTuple):
    """Training input that has been read, but not yet encoded."""

    source: Input
    request: Request
    findings: Findings
    labels: Labels | None
    rows: Dataset[LabelledCells]
    held_out_rows: int


def survey_input(
    runtime: Runtime,
    source: Input,
    job: TrainJob,
    folds: int = 1,
    labels: Labels | None = None,
    *,
    dates_as_text: bool = False,
) -> Survey:
    """Read the input and give each row its target and fold. `labels` take the place of those in the data."""
    options, params, reporter = job.columns, job.params, runtime.reporter
    family = family_of(params)
    schemas = [_dates_as_text(schema) for schema in source.schemas] if dates_as_text else source.schemas
    split = SplitKeys.of(schemas[0], options, params.seed)
    refuses_gaps = source.options.missing == "error"
    request = make_request(schemas, options, split.inputs, family.classifies, refuses_gaps, reporter)
    roles = replace(request.roles, label_floor=family.label_floor, class_weights=params.class_weights)
    request = replace(request, roles=roles)

    audits: list[Audit] = [inner.audit for term in request.terms for inner in term.everything()]
    if split.time:
        audits.append(split.audit)
    cells, census, label_counts = load_cells(runtime, source, request.reading, audits)
    census.refuse_faults(request.fixed_numbers)
    if misread := misread_as_numbers(request.roles, census):
        if not source.rereadable:
            raise InputError(
                f"{source.schemas[0].source}: {listing(misread)} began as numbers and proved to be text, and a pipe "
                f"cannot be read again. Name such columns in {flag('categorical-cols')}."
            )
        request = request.with_text(misread)
        cells.discard()
        cells, census, label_counts = load_cells(runtime, source, request.reading, audits)

    settled = settled_roles(request.roles, census, options, reporter)
    is_libsvm = source.schemas[0].format == "libsvm"
    columns = {column.name: column for column in settled.features}
    findings = Findings(columns, settled.booleans, request.roles.undecided, census, is_libsvm, options, source.options)
    if family.classifies and labels is None:
        is_multinomial = params.family == "multinomial"
        labels = settle_labels(request.roles, census, label_counts, options, reporter, many_allowed=is_multinomial)
        weighted_classes(params.class_weights, labels)
    fraction = job.hold_out.validation_fraction or 0
    rows, held_out_rows = assign_folds(cells, findings, labels, split, fraction, folds, reporter)
    return Survey(source, request, findings, labels, rows, held_out_rows)


def _dates_as_text(schema: Schema) -> Schema:
    columns = (replace(column, kind=Kind.TEXT) if column.kind is Kind.DATE else column for column in schema.columns)
    return Schema(schema.source, schema.format, tuple(columns))


def learn_design(survey: Survey, reporter: Reporter) -> Design:
    source, request, census = survey.source, survey.request, survey.findings.census
    schema = source.schemas[0]
    frames = View(survey.rows, LabelledCells.training_frame)
    terms = learn_terms(request.plain, request.terms, survey.findings, frames, reporter)
    if not terms:
        names = [column.name for column in schema.columns]
        raise InputError(f"{schema.source}: no column is left to learn from. The columns are {listing(names)}.")
    design = Design(terms, source.options.null_values, None if source.options.header else own_columns(schema))
    if design.width > MAX_FEATURES:
        raise SettingError(f"The terms make {design.width:,} features; the limit is {MAX_FEATURES:,}.")
    numbers = {column.name for column in design.inputs if column.kind is Kind.NUMBER}
    in_folders = {column.name for column in schema.columns if column.origin is Origin.FOLDER}
    roles = request.roles
    design = replace(
        design,
        units=census.unit_of([*numbers, roles.offset_column, None if roles.classifies else roles.label]),
        folder_columns=tuple(name for name in design.columns if name in in_folders),
    )
    census.announce(reporter, design.filled_columns)
    return design
