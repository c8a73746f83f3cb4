"""Giving each training row its target and its fold."""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.targets import targets
from mlsgd_cli.core.block import Block, Floats, Ints, Matrix
from mlsgd_cli.core.dataset import Dataset, Summable, View
from mlsgd_cli.core.errors import DataError, counted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.prepare.cuts import Cuts, choose_cuts
from mlsgd_cli.prepare.splits import SplitKeys, TooFewRowsError
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import Findings
from mlsgd_cli.training.folds import HELD_OUT, Folding


@dataclass(frozen=True)
class Rows:
    """Cells, with what their labels decide."""

    cells: Cells
    y: Floats  # NaN for rows that are left out: those without a label or a weight.
    fold: Ints | None
    number: int

    def block(self, x: Matrix) -> Block:
        """`x` has a row for each of these, those that are left out included."""
        cells = self.cells
        return Block(x, self.y, cells.weight, self.number, self.fold, cells.offset, cells.beside)

    def frame(self) -> Frame:
        """In which the training rows alone have weight."""
        return Frame(replace(self.cells, weight=self.cells.weight * (~np.isnan(self.y) & (self.fold != HELD_OUT))))


def frames_of(rows: Summable[Rows]) -> Summable[Frame]:
    return View(rows, Rows.frame)


def deal(
    cells: Dataset[Cells],
    findings: Findings,
    labels: Labels | None,
    split: SplitKeys,
    fraction: float,
    folds: int,
    reporter: Reporter,
) -> tuple[Dataset[Rows], int]:
    """Also returns the number of rows that are held out. Unlabelled rows go into the census."""
    by_block = cells.collect(_class_sizes, labels)
    findings.census.note(Finding.UNLABELLED, "", sum(unlabelled for _, unlabelled in by_block))
    before = np.cumsum([np.zeros_like(by_block[0][0]), *(sizes for sizes, _ in by_block)], axis=0)
    if not (total := int(before[-1].sum())):
        raise DataError("No training row has both a label and a weight above zero.")
    places, is_split = list(enumerate(before[:-1])), fraction or folds > 1
    if is_split and split.inputs:
        rows = cells.transform(_dealt, places, labels, None)
        frames = frames_of(rows)
        cuts = choose_cuts(split.settled(findings, frames, reporter), frames, fraction, folds, reporter)
        return rows.transform(_cut, None, cuts), cuts.held_out
    folding = Folding(before[-1], fraction, folds, split.seed) if is_split else None
    held_out = int(folding.held_out.sum()) if folding else 0
    if fraction and not held_out:
        raise DataError(f"{counted(total, 'labelled row')} is too few for --validation-fraction.")
    if total - held_out < folds:
        raise TooFewRowsError(folds, f"needs at least {folds} training rows, and there are {total - held_out}")
    return cells.transform(_dealt, places, labels, folding), held_out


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


def _cut(rows: Rows, _: None, cuts: Cuts) -> Rows:
    return replace(rows, fold=cuts.assign(rows.frame()))
