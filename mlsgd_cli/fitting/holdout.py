"""Judging a fitted model on rows that it has not seen, before it is published."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any

import numpy as np

from mlsgd_cli.core.block import Block, Floats
from mlsgd_cli.core.dataset import Summable, View
from mlsgd_cli.core.errors import GateError, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.deciding import HoldOut, Thresholds
from mlsgd_cli.core.sums import add_all
from mlsgd_cli.diagnostics.baseline import losses, warn_if_worse
from mlsgd_cli.families.family import Family
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison, Pairs
from mlsgd_cli.metrics.ranking import choose_threshold
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.folders import is_absent
from mlsgd_cli.scoring.champion import Champion, load_champion
from mlsgd_cli.scoring.measuring import assess, tally
from mlsgd_cli.scoring.reader import ModelReader, Wanted
from mlsgd_cli.training.folds import HELD_OUT

MOST_EXACT_SCORES = 1_000_000


@dataclass(frozen=True)
class Part:
    """Labelled rows that a model can be measured on."""

    name: str
    blocks: Summable[Block]
    rows: int

    def assess(self, model: Model, means: Floats, sampled: bool = False) -> Assessment:
        """`means` are those of the training columns."""
        return assess(self.blocks.aggregate(tally, model, self._centre(model, means), sampled), model, self.name)

    def compare(self, model: Model, ours: Assessment, champion: Champion, means: Floats, sampled: bool) -> Comparison:
        pairs: Pairs = self.blocks.aggregate(_by_parts, model, champion.pairs, self._centre(model, means), sampled)
        return pairs.compare(ours, pairs.assess_champion(model.labels.names if model.labels else ()))

    def _centre(self, model: Model, means: Floats) -> float | None:
        return central_margin(model, means) if self.rows > MOST_EXACT_SCORES else None


def _by_parts(block: Block, model: Model, measure: Callable[..., Any], *args: Any) -> Any:
    parts = block.parts(len(model.weights.intercepts))
    return add_all(measure(model, model.margins(part.x, part.offset), part, *args) for part in parts)


def central_margin(model: Model, means: Floats) -> float:
    margins = model.weights.coefficients @ means + np.nan_to_num(model.weights.intercepts, posinf=0, neginf=0)
    return float(margins[-1] - margins[0] if model.multinomial else margins[0])


def training_blocks(prepared: TrainingSet) -> Summable[Block]:
    return View(prepared.blocks, methodcaller("without_fold", HELD_OUT)) if prepared.held_out else prepared.blocks


def champion_of(hold_out: HoldOut, family: Family, reporter: Reporter) -> Model | None:
    if hold_out.champion is None:
        return None
    if hold_out.champion_is_output and is_absent(hold_out.champion):
        reporter.warn(f"There is no champion at {hold_out.champion} yet, so nothing is compared and --min-gain passes.")
        return None
    if not (hold_out.validation or hold_out.validation_fraction):
        reporter.warn("With no hold-out, the champion is compared on the training rows, which favour the new model.")
    return load_champion(hold_out.champion, family)


def held_out_part(runtime: Runtime, prepared: TrainingSet, validation: Input | None) -> Part | None:
    """A validation file is read now, so that a fault in it shows before the fit."""
    if validation is None:
        held = View(prepared.blocks, methodcaller("only_fold", HELD_OUT))
        return Part("The hold-out", held, prepared.held_out) if prepared.held_out else None
    model, schema = prepared.blank, validation.schemas[0]
    weight = model.weight_col
    if weight and schema.find(weight) is None:
        runtime.reporter.warn(f"{schema.source} has no column {quoted(weight)}, so its rows count equally.")
        weight = None
    wanted = Wanted(labelled=True, weight_col=weight, class_weights=model.class_weights)
    reader = ModelReader.of(model, validation, wanted, runtime.reporter)
    return Part(schema.source, *reader.load(runtime, validation, "Validation: "))


@dataclass(frozen=True)
class Judgement:
    model: Model  # With the chosen threshold.
    assessment: Assessment
    threshold_failure: str | None


def judge_model(
    model: Model, part: Part, means: Floats, hold_out: HoldOut, sampled: bool, reporter: Reporter
) -> Judgement:
    assessment, threshold_failure = part.assess(model, means, sampled), None
    if hold_out.choose_threshold and assessment.curve:
        try:
            cut = choose_threshold(
                hold_out.choose_threshold, assessment.curve, 0.0 if model.family.has_probabilities else None
            )
        except GateError as error:
            threshold_failure = str(error).rstrip(".")
        else:
            model = replace(model, rule=Thresholds(cut))
            assessment = part.assess(model, means, sampled)
    warn_if_worse(part.blocks.aggregate(_by_parts, model, losses), model, "the hold-out", reporter)
    return Judgement(model, assessment, threshold_failure)
