"""Giving each training row its target and its fold: at random, or by ranges of --time-col's or --group-col's keys."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from mlsgd_cli.columns.cells import Cells, targets
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core import InputError, Reporter, counted, flag
from mlsgd_cli.data import Bools, Dataset, Floats, Ints, View
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.prepare.key_ranges import KeyRanges, cut_keys
from mlsgd_cli.prepare.splits import SplitKeys, TooFewRowsError
from mlsgd_cli.settings.deciding import Horizon
from mlsgd_cli.terms import Findings
from mlsgd_cli.training.folds import Folding

FoldFilter: TypeAlias = Callable[[Ints], Bools]  # From the rows' folds to whether a model learns from each row.


class FoldPlan(NamedTuple):
    """How rows are divided: a share is held out, and the rest make the folds."""

    fraction: float = 0.0
    folds: int = 1
    horizon: Horizon | None = None  # Then the folds are the last windows of time.


def assign_folds(
    cells: Dataset[Cells],
    findings: Findings,
    labels: Labels | None,
    split: SplitKeys,
    plan: FoldPlan,
    reporter: Reporter,
) -> tuple[Dataset[LabelledCells], int]:
    """Divide the rows. Return them, and how many are held out."""
    fraction, folds, horizon = plan
    by_block = cells.collect(_counts, labels)
    findings.census.note(Finding.UNLABELLED, "", sum(unlabelled for _, unlabelled in by_block))
    before = np.cumsum([np.zeros_like(by_block[0][0]), *(sizes for sizes, _ in by_block)], axis=0)
    total = int(before[-1].sum())
    if not total:
        raise InputError("No training row has both a label and a weight above zero.")
    places = list(enumerate(before[:-1]))  # Each batch's number, and the rows of each class that come before it.
    is_split = fraction > 0 or folds > 1
    if is_split and split.inputs:
        rows = cells.transform(_labelled, places, labels, None)
        frames = View(rows, LabelledCells.training_frame)
        ranges = cut_keys(split.settled(findings, frames, reporter), frames, fraction, folds, horizon, reporter)
        return rows.transform(_with_folds_by_key, None, ranges), ranges.held_out_rows
    folding = Folding(before[-1], fraction, folds, split.seed) if is_split else None
    held_out = int(folding.held_out.sum()) if folding else 0
    if fraction and not held_out:
        raise InputError(f"{counted(total, 'labelled row')} is too few for {flag('validation-fraction')}.")
    if total - held_out < folds:
        raise TooFewRowsError(folds, f"needs at least {folds} training rows, and there are {total - held_out}")
    return cells.transform(_labelled, places, labels, folding), held_out


def _usable_targets(cells: Cells, labels: Labels | None) -> tuple[Floats, int]:
    """Return the targets, which are NaN where a row has no weight, and the number of rows without a label."""
    y = targets(cells, labels)
    return y if cells.weight.all() else np.where(cells.weight > 0, y, np.nan), int(np.isnan(y).sum())


def strata_of(y: Floats, labels: Labels | None) -> Ints:
    """Return the class of each row that has a target. A regression has one stratum."""
    labelled = y[~np.isnan(y)]
    return np.maximum(labelled, 0).astype(np.int16) if labels else np.zeros(len(labelled), np.int16)


def class_sizes(y: Floats, labels: Labels | None) -> Ints:
    return np.bincount(strata_of(y, labels), minlength=len(labels.names) if labels else 1)


def _counts(cells: Cells, labels: Labels | None) -> tuple[Ints, int]:
    y, unlabelled = _usable_targets(cells, labels)
    return class_sizes(y, labels), unlabelled


def _labelled(cells: Cells, place: tuple[int, Ints], labels: Labels | None, folding: Folding | None) -> LabelledCells:
    number, rows_before = place
    y, _ = _usable_targets(cells, labels)
    fold = None
    if folding:
        fold = np.zeros(len(y), np.int8)
        fold[~np.isnan(y)] = folding.assign(strata_of(y, labels), rows_before)
    return LabelledCells(replace(cells, label=None), y, fold, number)


def _with_folds_by_key(rows: LabelledCells, _: None, ranges: KeyRanges) -> LabelledCells:
    return replace(rows, fold=ranges.folds_of(rows.training_frame()))
