"""One fold of the training rows, as `tune` and `train --folds` both see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import Reporter, flag
from mlsgd_cli.data import Summable, View
from mlsgd_cli.matrix import Block
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.folds import FoldFilter
from mlsgd_cli.prepare.splits import is_trained_on
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.scoring.measuring import EvaluationSet
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.training.fit import Trainer
from mlsgd_cli.training.folds import HELD_OUT


class Fold(NamedTuple):
    data: TrainingSet  # With the fold's own terms, if it learns any.
    trainer: Trainer  # Of the rows that it learns from.
    held: EvaluationSet
    reporter: Reporter

    def note_convergence(self, model: Model) -> None:
        if model.training["stopReason"] == Stop.MAX_ITER.value:
            limit = flag("max-iter", self.data.job.params.max_iter)
            self.reporter.warn(f"Some fits stopped at {limit} before they converged.")
        elif not model.training["converged"]:
            self.reporter.warn("Some fits stalled before they converged.")


@contextmanager
def opened_fold(whole: TrainingSet, number: int, reporter: Reporter) -> Iterator[Fold]:
    """Make a fold ready to be fitted. Afterwards its notices are passed on, and any blocks of its own are let go."""
    learns_from = partial(is_trained_on, number, is_by_time=bool(whole.job.columns.time_col))
    quiet = Reporter()
    if whole.fold_recipes:
        data = whole.with_terms_from(whole.fold_recipes[number], learns_from)
        # These blocks serve one fold, so its rows are parted from the others, and no pass spends time on both.
        own = data.blocks.transform(_parted, None, learns_from, number)
        held: Summable[Block] = View(own, itemgetter(1))
        trainer = data.trainer(quiet, View(own, itemgetter(0)))
    else:
        data, held = whole, View(whole.blocks, methodcaller("only_fold", number))
        trainer = data.trainer(quiet, View(whole.training_blocks, methodcaller("of_folds", learns_from)))
    rows = (held if whole.fold_recipes else whole.blocks).aggregate(_rows_in, number)
    yield Fold(data, trainer, EvaluationSet(f"Fold {number + 1}", held, rows), quiet)
    for message in quiet.warnings:
        reporter.warn(f"In the folds: {message}")
    if whole.fold_recipes:
        own.discard()


def _parted(block: Block, _: None, learns_from: FoldFilter, number: int) -> tuple[Block, Block]:
    assert block.fold is not None
    return block.take(np.flatnonzero(learns_from(block.fold) & (block.fold != HELD_OUT))), block.only_fold(number)


def _rows_in(block: Block, fold: int) -> int:
    return int(np.count_nonzero(block.fold == fold))
