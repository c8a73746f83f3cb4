"""The first pass over training input: what its columns hold, its classes and folds, and the terms that fit it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.labels import Labels, weighted_classes
from mlsgd_cli.columns.roles import misread_as_numbers, settled_roles
from mlsgd_cli.core import InputError, Reporter, SettingError, flag, listing
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.data import Dataset, Kind, Origin, Schema, Summable, View
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.loading import Audit, LabelledCells, are_training, load_cells, settle_labels
from mlsgd_cli.prepare.folds import FoldFilter, FoldPlan, assign_folds
from mlsgd_cli.prepare.splits import SplitKeys
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms import Design, Findings, Frame, own_columns
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import Request, make_request

_NO_SPLIT = FoldPlan()


class Survey(NamedTuple):
    """Training input that has been read, but not yet encoded."""

    source: Input
    request: Request
    findings: Findings
    labels: Labels | None
    rows: Dataset[LabelledCells]
    held_out_rows: int
    split: SplitKeys

    @property
    def frames(self) -> Summable[Frame]:
        return View(self.rows, LabelledCells.training_frame)


def survey_input(
    runtime: Runtime,
    source: Input,
    job: TrainJob,
    plan: FoldPlan = _NO_SPLIT,
    labels: Labels | None = None,
    *,
    request: Request | None = None,
    dates_as_text: bool = False,
) -> Survey:
    """Read the input and give each row its target and fold. `labels` and `request` may come from an earlier survey."""
    options, params, reporter = job.columns, job.params, runtime.reporter
    family = family_of(params)
    schemas = [_dates_as_text(schema) for schema in source.schemas] if dates_as_text else source.schemas
    split = SplitKeys.of(schemas[0], options, params.seed)
    request = request or request_of(job, schemas, source.options, split, reporter)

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
    rows, held_out_rows = assign_folds(cells, findings, labels, split, plan, reporter)
    return Survey(source, request, findings, labels, rows, held_out_rows, split)


def request_of(
    job: TrainJob, schemas: Sequence[Schema], read: ReadOptions, split: SplitKeys, reporter: Reporter
) -> Request:
    family = family_of(job.params)
    request = make_request(schemas, job.columns, split.inputs, family.classifies, read.missing == "error", reporter)
    roles = replace(request.roles, label_floor=family.label_floor, class_weights=job.params.class_weights)
    return replace(request, roles=roles)


def divided_anew(survey: Survey, plan: FoldPlan, reporter: Reporter, among: FoldFilter | None = None) -> Survey:
    """Divide the same rows by another plan, or only those of some folds. The survey itself stays as it is."""
    cells = survey.rows.transform(_with_targets, None, among, keep=True)
    findings = survey.findings._replace(census=survey.findings.census + Census())  # Its rows are not counted twice.
    rows, held_out_rows = assign_folds(cells, findings, survey.labels, survey.split, plan, reporter)
    return survey._replace(rows=rows, held_out_rows=held_out_rows)


def _with_targets(rows: LabelledCells, _: None, among: FoldFilter | None) -> Cells:
    if among is None or rows.fold is None:
        return replace(rows.cells, label=rows.y)
    return replace(rows.cells, label=np.where(are_training(rows) & among(rows.fold), rows.y, np.nan))


def _dates_as_text(schema: Schema) -> Schema:
    columns = (replace(column, kind=Kind.TEXT) if column.kind is Kind.DATE else column for column in schema.columns)
    return Schema(schema.source, schema.format, tuple(columns))


def learn_design(survey: Survey, reporter: Reporter) -> Design:
    source, request, census = survey.source, survey.request, survey.findings.census
    schema = source.schemas[0]
    terms = learn_terms(request.plain, request.terms, survey.findings, survey.frames, reporter)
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
        folder_columns=tuple(name for name in source.computed.inputs_of(design.columns) if name in in_folders),
    )
    census.announce(reporter, design.filled_columns)
    return design
