"""The fit to all training rows with which `train` and `tune` end, and the checks that decide whether it is saved."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import GateFailedError, InputError, Reporter, listing
from mlsgd_cli.diagnostics.eventless_levels import warn_of_eventless_levels
from mlsgd_cli.diagnostics.feature_names import recognisable_names
from mlsgd_cli.diagnostics.fit_notices import warn_about_fit
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison
from mlsgd_cli.metrics.gates import Verdict, failures, judge
from mlsgd_cli.metrics.ranking import choose_threshold
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import with_scores
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.saving.provenance import with_outcome
from mlsgd_cli.scoring.measuring import EvaluationSet, losses_beside_baseline, sum_over_parts, warn_if_worse
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.training.fit import Fit, Trainer
from mlsgd_cli.training.purity import purified

if TYPE_CHECKING:
    from mlsgd_cli.fitting.cross_validation import GridResult
    from mlsgd_cli.prepare.auto_summary import AutoSummary


@dataclass(frozen=True)
class TrainResult:
    model: Model
    training: Assessment
    validation: Assessment | None
    verdicts: list[Verdict]
    threshold_failure: str | None  # Why --choose-threshold found none.
    comparison: Comparison | None
    auto: "AutoSummary | None"
    grid: "GridResult | None" = None  # From `tune`.

    @property
    def failures(self) -> list[str]:
        missed = failures(self.verdicts)
        return [self.threshold_failure, *missed] if self.threshold_failure else missed


def fit_and_judge(
    data: TrainingSet, trainer: Trainer, params: FitParams, reporter: Reporter, *, in_detail: bool
) -> TrainResult:
    """Fit the model, measure it, and hold it to its gates. With `in_detail`, what a report draws is kept too."""
    fit, model = _fit(data, trainer, params, reporter)
    pa.default_memory_pool().release_unused()  # The solver leaves holes that are too small for what follows.
    reporter.finished("fitting")
    model = with_scores(model, data.blocks, model.family.best_constant(trainer.summary.label_sums))

    settings, hold_out = data.job.hold_out, data.hold_out
    validation = threshold_failure = comparison = None
    if hold_out:
        validation = hold_out.assess(model, in_detail=in_detail)
        if settings.choose_threshold and validation.curve:
            floor = 0.0 if model.family.has_probabilities else None
            try:
                threshold = choose_threshold(settings.choose_threshold, validation.curve, floor)
            except GateFailedError as error:
                threshold_failure = str(error).rstrip(".")
            else:
                model = replace(model, rule=Thresholds(threshold))
                validation = hold_out.assess(model, in_detail=in_detail)
        warn_if_worse(
            hold_out.blocks.aggregate(sum_over_parts, model, losses_beside_baseline), model, "the hold-out", reporter
        )

    training_rows = EvaluationSet("The input", data.training_blocks, trainer.summary.rows)
    training = training_rows.assess(model, in_detail=in_detail)
    warn_about_fit(fit, model, params, trainer, training, reporter)
    if not model.inference:  # The notice of separation has named them already.
        warn_of_eventless_levels(
            model, data.training_blocks, trainer.summary, reporter, is_penalised=params.reg_param > 0
        )

    judged = validation or training
    if data.champion:
        comparison = data.champion.compare(model, judged, hold_out or training_rows, in_detail=in_detail)
    verdicts = judge(settings.gates, judged.metrics, comparison.values if comparison else None)
    reporter.finished("measuring")
    if data.dropped:
        model = data.dropped.restored_to(model)
    model = with_outcome(model, validation, verdicts, settings.tag)
    return TrainResult(model, training, validation, verdicts, threshold_failure, comparison, data.auto)


def _fit(data: TrainingSet, trainer: Trainer, params: FitParams, reporter: Reporter) -> tuple[Fit, Model]:
    if not data.job.standard_errors:
        fit = trainer.fit(params, data.start)
        return fit, purified(data.fitted_model(fit, params, trainer), data.training_blocks, trainer.summary.rows)
    from mlsgd_cli.training.inference import TOLERANCE

    fit = trainer.fit(replace(params, tol=min(params.tol, TOLERANCE)), data.start)
    return fit, _with_inference(data.fitted_model(fit, params, trainer), data, trainer, reporter)


def _with_inference(model: Model, data: TrainingSet, trainer: Trainer, reporter: Reporter) -> Model:
    from mlsgd_cli.training.inference import Optimum

    weights, kind, dropped = model.weights, data.job.standard_errors, data.dropped
    assert kind is not None
    assert dropped is not None
    if not np.isfinite(weights.intercepts).all():
        raise InputError("Every training row has the same label, so there are no standard errors.")
    optimum = Optimum(
        data.training_blocks, trainer.summary, trainer.scaling, model.family, (weights.coefficients, weights.intercepts)
    )
    errors, is_separated = optimum.inference(kind, weights.columns)
    positions = weights.columns[is_separated[:-1]]
    intercept = ["(intercept)"] if is_separated[-1] else []
    if separated := model.design.names(positions.tolist()) + intercept:
        shown = dict.fromkeys(recognisable_names(model.design, positions) + intercept)
        cause = "separate some rows perfectly" if model.training["converged"] else "had not settled when the fit ended"
        reporter.warn(
            f"These features {cause}, so they have no standard errors or p-values: {listing(shown, 12)}. "
            "Under separation a coefficient has no finite optimum: merge or drop such levels."
        )
    inference = replace(errors, references=dropped.references, aliased=dropped.aliased, separated=tuple(separated))
    return replace(model, inference=inference)
