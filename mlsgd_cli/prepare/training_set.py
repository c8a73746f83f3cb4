"""The one type that carries training input to the solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Dataset, Floats, Ints, Summable, View
from mlsgd_cli.loading import LabelledCells, are_training
from mlsgd_cli.matrix import Block
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.encoding import encode, zero_weights
from mlsgd_cli.prepare.folds import FoldFilter
from mlsgd_cli.prepare.survey import Survey
from mlsgd_cli.runtime import Input
from mlsgd_cli.scoring.champion import Champion
from mlsgd_cli.scoring.measuring import EvaluationSet
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Frame
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.training.fit import Fit, Trainer
from mlsgd_cli.training.folds import HELD_OUT
from mlsgd_cli.training.scaling import Coefficients

if TYPE_CHECKING:
    from mlsgd_cli.prepare.auto_summary import AutoSummary


class FoldRecipe(NamedTuple):
    """What one fold learns its own terms from. Under --auto, each has the outcome of its own search."""

    job: TrainJob
    survey: Survey


class DroppedFeatures(NamedTuple):
    """The features that --standard-errors holds at zero, since the others determine them."""

    references: tuple[str, ...]
    aliased: tuple[str, ...]
    all_columns: Ints  # The model's features before these were dropped.
    means: Floats  # For each of those, and 0 for the ones that were kept.

    def restored_to(self, model: Model) -> Model:
        """Put the features back with a coefficient of 0, so that a report shows a reference level beside the rest."""
        weights = model.weights.widened(self.all_columns)
        assert weights.means is not None
        return replace(model, weights=replace(weights, means=weights.means + self.means))


@dataclass(frozen=True)
class TrainingSet:
    """Encoded rows, the model that they are to fit, and what that model will be judged against."""

    job: TrainJob
    unfitted: Model  # Its coefficients are zero. The blocks hold the columns of its weights.
    blocks: Dataset[Block]  # The training rows and those of --validation-fraction, told apart by their folds.
    held_out_rows: int
    survey: Survey  # Its rows are kept only for a refit, or if each fold is to learn its own terms.
    fold_recipes: Sequence[FoldRecipe] = ()  # Without these, the folds share the blocks.
    dropped: DroppedFeatures | None = None
    start: Coefficients | None = None  # From --initial-model.
    champion: Champion | None = None
    validation: EvaluationSet | None = None  # From --validation.
    validation_input: Input | None = None
    auto: "AutoSummary | None" = None

    @property
    def training_blocks(self) -> Summable[Block]:
        is_training = partial(np.not_equal, HELD_OUT)
        return View(self.blocks, methodcaller("of_folds", is_training)) if self.held_out_rows else self.blocks

    @property
    def hold_out(self) -> EvaluationSet | None:
        """The rows that the model is judged on and never sees, from either flag."""
        if not self.held_out_rows:
            return self.validation
        return EvaluationSet("The hold-out", View(self.blocks, methodcaller("only_fold", HELD_OUT)), self.held_out_rows)

    def trainer(self, reporter: Reporter, blocks: Summable[Block] | None = None) -> Trainer:
        """Summarise the training rows, or a fold's `blocks`, and return the solver's view of them."""
        model, blocks = self.unfitted, blocks or self.training_blocks
        # Standard errors are those of the heights themselves, and take no penalty.
        rules = replace(model.slot_rules, bases={}) if self.job.standard_errors else model.slot_rules
        return Trainer(blocks, len(model.weights.columns), model.classes, self.job.params, reporter, rules)

    def fitted_model(self, fit: Fit, params: FitParams, trainer: Trainer) -> Model:
        """Put a solver's result, and what the trainer measured of the rows, into the unfitted model."""
        unfitted, summary = self.unfitted, trainer.summary
        weights = replace(
            unfitted.weights,
            coefficients=fit.coefficients,
            intercepts=fit.intercepts,
            spreads=summary.deviation(trainer.features),
            means=trainer.features.mean,
            mean_offset=summary.offset_sum / summary.weight,
        )
        return replace(
            unfitted,
            weights=weights,
            params=params.by_spark_name(unfitted.family.own_settings),
            training=fit_record(summary.rows, fit),
        )

    def with_terms_from(self, recipe: FoldRecipe, learns_from: FoldFilter) -> "TrainingSet":
        """Encode the rows again, with knots, words and levels that are learned from some of the folds alone."""
        (job, survey), whole = recipe, self.unfitted
        frames = View(survey.rows, partial(_frame_of_folds, learns_from))
        terms = learn_terms(survey.request.plain, survey.request.terms, survey.findings, frames, Reporter())
        design = replace(whole.design, terms=terms or whole.design.terms)

        def model_for(columns: Ints | None) -> Model:
            return replace(whole, design=design, weights=zero_weights(len(whole.weights.intercepts), design, columns))

        unfitted, blocks = encode(survey, design, model_for, keeps_cells=True)
        start = self.start
        if start:
            initial = replace(whole, weights=Weights(whole.weights.columns, *start))
            start = initial.coefficients_for(design, unfitted.weights.columns)[0], start[1]
        return replace(self, job=job, unfitted=unfitted, blocks=blocks, start=start)


def _frame_of_folds(learns_from: FoldFilter, rows: LabelledCells) -> Frame:
    assert rows.fold is not None
    return Frame(replace(rows.cells, weight=rows.cells.weight * (are_training(rows) & learns_from(rows.fold))))


def fit_record(rows: int, fit: Fit) -> dict[str, Any]:
    return {
        "rows": rows,
        "method": fit.method,
        "iterations": fit.iterations,
        "converged": fit.stop.is_converged,
        "stopReason": fit.stop.value,
        "objective": fit.history[-1],
        "objectiveHistory": fit.history,
    }
