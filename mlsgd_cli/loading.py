"""An input's cells as the engine holds them: first as they were read, and then with their targets and folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from mlsgd_cli.columns.cells import Cells, read_cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import Labels, choose_labels
from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core import Reporter
from mlsgd_cli.core.limits import MAX_CLASSES
from mlsgd_cli.data import Batch, Bools, Dataset, Floats, Ints
from mlsgd_cli.matrix import Block, Matrix
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms import Frame
from mlsgd_cli.training.folds import HELD_OUT

Audit: TypeAlias = Callable[[Frame, ReadOptions], None]


@dataclass(frozen=True)
class LabelledCells:
    """The cells of one batch, with each row's target and fold. Encoding makes a `Block` of them."""

    cells: Cells
    y: Floats  # NaN for rows that are left out: those without a label or a weight.
    fold: Ints | None
    number: int  # The batch's place in the input.

    def block(self, x: Matrix) -> Block:
        """Pair the targets with `x`, which has every row, those that are left out included."""
        cells = self.cells
        return Block(x, self.y, cells.weight, self.number, self.fold, cells.offset, cells.beside)

    def training_frame(self) -> Frame:
        """Return the cells as a frame in which only the training rows have weight."""
        return Frame(replace(self.cells, weight=self.cells.weight * are_training(self)))


def are_training(rows: LabelledCells | Block) -> Bools:
    """Mark the rows that have a label and a weight, and are not held out."""
    return np.asarray(~np.isnan(rows.y) & (rows.fold != HELD_OUT))


def load_cells(
    runtime: Runtime, source: Input, roles: Roles, audits: Sequence[Audit] = ()
) -> tuple[Dataset[Cells], Census, LevelCounts | None]:
    """Read the whole input. Return its cells, their census, and the counts of the labels if those are classes."""
    splits = source.splits(roles)
    if not splits:
        raise source.empty_error()
    cells = runtime.engine.load(splits, partial(_audited, roles, audits, source.options))
    census, label_counts = cells.aggregate(_census) or (Census(), None)
    if not census.rows:
        raise source.empty_error()
    return cells, census, label_counts


def _audited(roles: Roles, audits: Sequence[Audit], options: ReadOptions, batch: Batch) -> Cells:
    cells = read_cells(roles, batch)
    frame = Frame(cells, cells.census, batch.locate)
    for audit in audits:
        audit(frame, options)
    return cells


def _census(cells: Cells) -> tuple[Census, LevelCounts | None]:
    label = cells.label
    return cells.census, LevelCounts.of(label, cells.weight > 0, 4 * MAX_CLASSES) if isinstance(label, Coded) else None


def settle_labels(
    roles: Roles,
    census: Census,
    counts: LevelCounts | None,
    options: ColumnOptions,
    reporter: Reporter,
    *,
    many_allowed: bool,
) -> Labels:
    assert counts is not None
    assert roles.label is not None
    if census.is_numeric(roles.label):
        census.refuse_faults([roles.label])
    labels = choose_labels(counts.most_frequent(), options.positive_label, many_allowed, reporter)
    if np.isnan(labels.numbers(counts.values)).any() and (gap := census.faults.get((Finding.GAP, roles.label))):
        raise gap.error()
    return labels
