"""Reading training input, and fixing its labels, folds and encoding."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from mlsgd_cli.columns.cells import Cells, read_cells
from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.labels import Labels, choose_labels
from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.columns.plan import make_plan, misread_as_numbers
from mlsgd_cli.columns.roles import Roles, training_roles
from mlsgd_cli.core.batch import Column, Kind
from mlsgd_cli.core.block import Floats, Ints
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.core.errors import DataError, UsageError, counted, listing
from mlsgd_cli.core.limits import MAX_CLASSES
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.families import family_of
from mlsgd_cli.terms import freeze
from mlsgd_cli.terms.design import Design, Feature
from mlsgd_cli.terms.encode import targets
from mlsgd_cli.training.folds import HELD_OUT, Folding
from mlsgd_cli.workflows.shared.runtime import Input, Runtime


@dataclass(frozen=True)
class Rows:
    """Cells, with what their labels decide."""

    cells: Cells
    y: Floats  # NaN for rows that are left out: those without a label or a weight.
    fold: Ints | None
    number: int

    @property
    def training_weights(self) -> Floats:
        return self.cells.weight * (~np.isnan(self.y) & (self.fold != HELD_OUT))


@dataclass(frozen=True)
class Survey:
    roles: Roles
    census: Census
    labels: Labels | None
    design: Design
    rows: Dataset[Rows]
    held_out: int


LabelCounts: TypeAlias = LevelCounts | None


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
    reporter, classifies = runtime.reporter, family_of(params).classifies
    roles = training_roles(source.schemas, options, classifies, source.options.missing == "error", reporter)
    cells, census, label_counts = read_all(runtime, source, roles)
    if misread := misread_as_numbers(roles, census):
        if not source.rereadable:
            raise DataError(
                f"{source.schemas[0].source}: {listing(misread)} began as numbers and proved to be text, and a pipe "
                "cannot be read again. Name such columns in --categorical-cols."
            )
        features = tuple(Column(c.name, Kind.TEXT) if c.name in misread else c for c in roles.features)
        roles = replace(roles, features=features, undecided=roles.undecided | set(misread))
        cells.discard()
        cells, census, label_counts = read_all(runtime, source, roles)
    plan = freeze.needs(make_plan(roles, census, options, reporter), roles, census, options)
    if classifies and labels is None:
        labels = settle_labels(
            roles, census, label_counts, options.positive_label, params.family == "multinomial", reporter
        )
    rows, held_out = _deal(cells, census, labels, fraction, folds, params.seed)

    scalars = freeze.scalar_features(
        plan, roles, rows.aggregate(_statistics, plan), bool(options.feature_cols), reporter
    )
    design = Design(
        _features(plan, scalars, census, source, options),
        source.options.null_values,
        None if source.options.header else len(source.schemas[0].columns),
    )
    census.announce(reporter, {column.name for column in plan.columns if column.kind is Kind.NUMBER})
    return Survey(roles, census, labels, design, rows, held_out)


def read_all(runtime: Runtime, source: Input, roles: Roles) -> tuple[Dataset[Cells], Census, LabelCounts]:
    splits = source.splits(roles)
    cells = runtime.engine.load(splits, partial(read_cells, roles)) if splits else None
    census, label_counts = (cells and cells.aggregate(_census)) or (Census(), None)
    if cells is None or not census.counts[Seen.ROW, ""]:
        raise source.empty_error()
    return cells, census, label_counts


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
    if np.isnan(labels.numbers(counts.values)).any() and (gap := census.faults.get((Seen.GAP, roles.label))):
        raise gap.error()
    return labels


def _deal(
    cells: Dataset[Cells], census: Census, labels: Labels | None, fraction: float, folds: int, seed: int
) -> tuple[Dataset[Rows], int]:
    """Give each row its target and fold, and count the rows that are held out. Unlabelled rows go into the census."""
    by_block = cells.collect(_class_sizes, labels)
    census.note(Seen.UNLABELLED, "", sum(unlabelled for _, unlabelled in by_block))
    before = np.cumsum([np.zeros_like(by_block[0][0]), *(sizes for sizes, _ in by_block)], axis=0)
    folding = Folding(before[-1], fraction, folds, seed) if fraction or folds > 1 else None
    held_out = int(folding.held_out.sum()) if folding else 0
    if fraction and not held_out:
        raise DataError(f"{counted(int(before[-1].sum()), 'labelled row')} is too few for --validation-fraction.")
    if folds > 1 and (left := int(before[-1].sum()) - held_out) < folds:
        raise UsageError(f"--folds {folds} needs at least as many training rows, and there are {left}.")
    return cells.transform(_dealt, list(enumerate(before[:-1])), labels, folding), held_out


def _usable_targets(cells: Cells, labels: Labels | None) -> tuple[Floats, int]:
    y = targets(cells, labels)
    return y if cells.weight.all() else np.where(cells.weight > 0, y, np.nan), int(np.isnan(y).sum())


def _strata(y: Floats, labels: Labels | None) -> Ints:
    labelled = y[~np.isnan(y)]
    return np.maximum(labelled, 0).astype(np.int16) if labels else np.zeros(len(labelled), np.int16)


def _class_sizes(cells: Cells, labels: Labels | None) -> tuple[Ints, int]:
    y, unlabelled = _usable_targets(cells, labels)
    return np.bincount(_strata(y, labels), minlength=len(labels.names) if labels else 1), unlabelled


def _dealt(cells: Cells, place: tuple[int, Ints], labels: Labels | None, folding: Folding | None) -> Rows:
    y, fold = _usable_targets(cells, labels)[0], None
    if folding:
        fold = np.zeros(len(y), np.int8)
        fold[~np.isnan(y)] = folding.assign(_strata(y, labels), place[1])
    return Rows(replace(cells, label=None), y, fold, place[0])


def _statistics(rows: Rows, plan: freeze.Needs) -> freeze.Statistics:
    return plan.statistics(rows.cells, rows.training_weights)


def _features(
    plan: freeze.Needs, scalars: dict[str, Feature], census: Census, source: Input, options: ColumnOptions
) -> tuple[Feature, ...]:
    schema = source.schemas[0]
    features: list[Feature] = []
    for column in plan.columns:
        if schema.format == "libsvm":
            features.append(freeze.libsvm_vector(column.name, census, source.options.index_base, options.num_features))
        elif column.kind is Kind.VECTOR:
            features.append(freeze.table_vector(column, census))
        elif column.name in scalars:
            features.append(scalars[column.name])
    if not features:
        names = [column.name for column in schema.columns]
        raise DataError(f"{schema.source}: no column is left to learn from. The columns are {listing(names)}.")
    return tuple(features)
