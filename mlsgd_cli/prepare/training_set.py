"""From training input to blocks that a solver can use, and a blank model that describes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core.batch import Origin
from mlsgd_cli.core.block import Block, Flags, Ints, is_dense, take_columns
from mlsgd_cli.core.dataset import Dataset, View
from mlsgd_cli.core.errors import DataError, listing, quoted
from mlsgd_cli.core.limits import MAX_COEFFICIENTS
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.core.settings.reading import Data
from mlsgd_cli.families.checks import check_offset
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.monitoring.profiling import profile_columns
from mlsgd_cli.prepare.folds import Rows
from mlsgd_cli.prepare.survey import Survey, survey
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.provenance import inputs_of
from mlsgd_cli.saving.settings import settings_of
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import named_columns
from mlsgd_cli.training.fit import memory_needed


@dataclass(frozen=True)
class TrainingSet:
    blank: Model  # Its coefficients are zero. Blocks hold the columns of its weights.
    blocks: Dataset[Block]
    held_out: int
    kept: Survey | None = None  # With the rows as they were read, if folds are to learn their own terms.


def open_training_input(runtime: Runtime, arguments: tuple[Data, ...], job: TrainJob, initial: Model | None) -> Input:
    options = job.columns
    names = [options.label_col or DEFAULT_LABEL, options.weight_col, *options.id_cols, *options.feature_cols]
    source = runtime.open(arguments, [*names, *named_columns(options, runtime.read), *runtime.read.folder_columns])
    vector = initial.design.lone_vector if initial else None
    if vector and vector.index_base == 0 and source.options.index_base is None:  # Index 0 need not occur every day.
        return replace(source, options=replace(source.options, index_base=0))
    return source


def open_validation(runtime: Runtime, job: TrainJob, training: Input) -> Input:
    """It is scored, so a column that folders gave in training may stand anywhere in its path, or be absent."""
    in_folders = tuple(column.name for column in training.schemas[0].columns if column.origin is Origin.FOLDER)
    read = replace(runtime.read, delta_version=None, folder_columns=in_folders)
    return open_training_input(replace(runtime, read=read), job.hold_out.validation, job, None)


def prepare(runtime: Runtime, source: Input, job: TrainJob, folds: int = 1) -> TrainingSet:
    found = survey(runtime, source, job.columns, job.params, job.hold_out.validation_fraction or 0, folds)
    profile, inputs = profile_columns(found.rows, found.design), inputs_of(source, found.rows)
    keeps_rows = folds > 1 and bool(job.columns.term)

    def reserved(columns: Ints | None) -> Model:
        blank = blank_model(found, source, job, columns, runtime.reporter)
        runtime.engine.reserve(*memory_needed(len(blank.weights.columns), blank.classes, job.params))
        return replace(blank, profile=profile, provenance={"inputs": inputs})

    return TrainingSet(*_encoded(found, reserved, keeps_rows), found.held_out, found if keeps_rows else None)


def relearned(prepared: TrainingSet, learns_from: Callable[[Ints], Flags]) -> TrainingSet:
    """With knots, words and levels from some of the folds alone."""
    found, blank = prepared.kept, prepared.blank
    assert found is not None
    frames = View(found.rows, partial(_frame_of_folds, learns_from))
    terms = learn_terms(found.request.plain, found.request.terms, found.findings, frames, Reporter())
    design = replace(found.design, terms=terms or found.design.terms)

    def with_design(columns: Ints | None) -> Model:
        columns, rows = np.arange(design.width) if columns is None else columns, len(blank.weights.intercepts)
        return replace(blank, design=design, weights=Weights(columns, np.zeros((rows, len(columns))), np.zeros(rows)))

    return TrainingSet(*_encoded(replace(found, design=design), with_design, True), found.held_out)


def _frame_of_folds(learns_from: Callable[[Ints], Flags], rows: Rows) -> Frame:
    assert rows.fold is not None
    cells = rows.frame().cells
    return Frame(replace(cells, weight=cells.weight * learns_from(rows.fold)))


def _encoded(found: Survey, blank_for: Callable[[Ints | None], Model], keep: bool) -> tuple[Model, Dataset[Block]]:
    if not any(term.has_empty_slots(found.findings) for term in found.design.terms):
        return blank_for(None), found.rows.transform(encoded, None, found.design, keep=keep)
    blocks = found.rows.transform(encoded, None, found.design, keep=keep)
    columns = used if len(used := blocks.aggregate(_used).columns) else np.arange(1)
    return blank_for(columns), blocks.transform(narrowed, None, columns)


def blank_model(found: Survey, source: Input, job: TrainJob, columns: Ints | None, reporter: Reporter) -> Model:
    """`columns` are the features that get a coefficient; None for all."""
    labels, params, schema = found.labels, job.params, source.schemas[0]
    classes = len(labels.names) if labels else 0
    family = family_of(params, classes)
    if labels:
        _check_classes(labels, params, reporter)
        family.check_rule(job.rule, classes)
        check_offset(found.request.roles.offset, family)
    rows, width = classes if family.is_multinomial else 1, found.design.width if columns is None else len(columns)
    check_coefficient_count(rows, width)
    assert found.request.roles.label is not None
    return Model(
        family,
        found.design,
        Weights(np.arange(width) if columns is None else columns, np.zeros((rows, width)), np.zeros(rows)),
        labels,
        job.rule,
        found.request.roles.label,
        found.request.roles.weight,
        tuple(dict.fromkeys(column.name for name in job.columns.id_cols for column in schema.matching(name, ""))),
        params.by_spark_name(family.own_settings),
        settings=settings_of(job, source.options),
        offset=found.request.roles.offset,
    )


def check_coefficient_count(rows: int, width: int) -> None:
    if rows * width > MAX_COEFFICIENTS:
        each = f" for each of {rows:,} classes" if rows > 1 else ""
        raise DataError(
            f"{width:,} features{each} make {rows * width:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
        )


def _check_classes(labels: Labels, params: FitParams, reporter: Reporter) -> None:
    if len(labels.names) > 2 and (params.solver == "sgd" or params.family == "binomial"):
        raise DataError(
            f"There are {len(labels.names)} classes ({listing(labels.names, 6)}), and these settings fit two. "
            "Use --algorithm logistic with --solver lbfgs and --family auto, or --algorithm linear for a number."
        )
    if labels.values is not None and not labels.are_class_numbers:
        pairs = ", ".join(f"{quoted(name)} is {number}" for number, name in enumerate(labels.names[:6]))
        reporter.warn(f"Labels are renumbered: {pairs}. Spark predicts these numbers; mlsgd predicts the labels.")


@dataclass(frozen=True)
class _Used:
    columns: Ints

    def __add__(self, other: "_Used") -> "_Used":
        merged = np.concatenate([self.columns, other.columns])
        merged.sort(kind="stable")
        return _Used(_distinct(merged))


def _distinct(ascending: Ints) -> Ints:
    return ascending[np.diff(ascending, prepend=-1) > 0]


def _used(block: Block) -> _Used:
    x = block.x
    if is_dense(x):
        return _Used(np.arange(x.shape[1]))
    if x.shape[1] > 32 * x.nnz:
        return _Used(_distinct(np.sort(x.indices)))
    is_used = np.zeros(x.shape[1], bool)
    is_used[x.indices] = True
    return _Used(np.flatnonzero(is_used))


def encoded(rows: Rows, _: None, design: Design) -> Block:
    return rows.block(design.encode(Frame(rows.cells))).labelled()


def narrowed(block: Block, _: None, columns: Ints) -> Block:
    return replace(block, x=take_columns(block.x, columns))
