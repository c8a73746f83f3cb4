"""Encoding surveyed cells as the blocks that a solver reads, beside the unfitted model that describes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core import InputError, Reporter, flag, listing, quoted
from mlsgd_cli.core.limits import MAX_COEFFICIENTS
from mlsgd_cli.data import Dataset, Ints
from mlsgd_cli.families.checks import check_offset
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix import Block, distinct
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.survey import Survey
from mlsgd_cli.saving.settings import settings_of
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Design, Frame


def encode(
    survey: Survey, design: Design, model_for: Callable[[Ints | None], Model], *, keeps_cells: bool
) -> tuple[Model, Dataset[Block]]:
    """Return an unfitted model, and blocks without the features that no row fills.

    `model_for` gets the features that remain, or None for all. It is called as soon as they are known, so that it can
    refuse them, or set memory aside, before the blocks are made.
    """
    if not any(term.has_empty_slots(survey.findings) for term in design.terms):
        return model_for(None), survey.rows.transform(_encoded, None, design, keeps_cells, keep=keeps_cells)
    blocks = survey.rows.transform(_encoded, None, design, keeps_cells, keep=keeps_cells)
    used = blocks.aggregate(_used).columns
    columns = used if len(used) else np.arange(1)
    return model_for(columns), blocks.transform(narrowed, None, columns)


def _encoded(rows: LabelledCells, _: None, design: Design, keeps_cells: bool) -> Block:
    return rows.block(design.encode(Frame(rows.cells), may_overwrite=not keeps_cells)).labelled()


def narrowed(block: Block, _: None, columns: Ints) -> Block:
    return replace(block, x=block.x.take_columns(columns))


@dataclass(frozen=True)
class _UsedColumns:
    columns: Ints

    def __add__(self, other: "_UsedColumns") -> "_UsedColumns":
        return _UsedColumns(distinct(np.append(self.columns, other.columns)))


def _used(block: Block) -> _UsedColumns:
    x = block.x
    is_full = 0 < x.size == x.rows * x.width  # Leaving columns out of such a block would save nothing.
    return _UsedColumns(np.arange(x.width) if is_full else x.used_columns())


def unfitted_model(
    survey: Survey, design: Design, job: TrainJob, reporter: Reporter, columns: Ints | None = None
) -> Model:
    """Check that the settings suit the data, and describe both. Only the features in `columns` get a coefficient."""
    labels, roles, params = survey.labels, survey.request.roles, job.params
    classes = len(labels.names) if labels else 0
    family = family_of(params, classes)
    if labels:
        _check_classes(labels, params, reporter)
        family.check_rule(job.rule, classes)
        check_offset(roles.offset, family)
    rows = classes if family.is_multinomial else 1
    check_coefficient_count(rows, design.width if columns is None else len(columns))
    id_cols = (column.name for name in job.columns.id_cols for column in survey.source.schemas[0].matching(name, ""))
    assert roles.label is not None
    return Model(
        family,
        design,
        zero_weights(rows, design, columns),
        labels,
        job.rule,
        roles.label,
        roles.weight,
        tuple(dict.fromkeys(id_cols)),
        params.by_spark_name(family.own_settings),
        settings=settings_of(job, survey.source.options),
        offset=roles.offset,
        computed=survey.source.computed,
    )


def zero_weights(rows: int, design: Design, columns: Ints | None) -> Weights:
    columns = np.arange(design.width) if columns is None else columns
    return Weights(columns, np.zeros((rows, len(columns))), np.zeros(rows))


def check_coefficient_count(rows: int, width: int) -> None:
    if rows * width > MAX_COEFFICIENTS:
        each = f" for each of {rows:,} classes" if rows > 1 else ""
        raise InputError(
            f"{width:,} features{each} make {rows * width:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
        )


def _check_classes(labels: Labels, params: FitParams, reporter: Reporter) -> None:
    if len(labels.names) > 2 and (params.solver == "sgd" or params.family == "binomial"):
        raise InputError(
            f"There are {len(labels.names)} classes ({listing(labels.names, 6)}), and these settings fit two. Use "
            f"{flag('algorithm', 'logistic')} with {flag('solver', 'lbfgs')} and {flag('family', 'auto')}, or "
            f"{flag('algorithm', 'linear')} for a number."
        )
    if labels.values is not None and not labels.are_class_numbers:
        pairs = ", ".join(f"{quoted(name)} is {number}" for number, name in enumerate(labels.names[:6]))
        reporter.warn(f"Labels are renumbered: {pairs}. Spark predicts these numbers; mlsgd predicts the labels.")
