"""The fit to all training rows with which `train` and `tune` end, and the checks that decide whether it is saved."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import GateFailedError, InputError, Reporter, as_flags, listing
from mlsgd_cli.data import add
from mlsgd_cli.diagnostics.eventless_levels import warn_of_eventless_levels
from mlsgd_cli.diagnostics.feature_names import recognisable_names
from mlsgd_cli.diagnostics.fit_notices import warn_about_fit
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison
from mlsgd_cli.metrics.gates import Verdict, failures, headline_metrics, judge
from mlsgd_cli.metrics.intervals import ErrorSummary
from mlsgd_cli.metrics.ranking import choose_threshold
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import with_scores
from mlsgd_cli.prepare.build import with_hold_out_learned
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.saving.provenance import with_outcome
from mlsgd_cli.scoring.measuring import (
    EvaluationSet,
    error_sample,
    losses_beside_baseline,
    sum_over_parts,
    warn_if_worse,
)
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.training.fit import Fit, Trainer
from mlsgd_cli.training.purity import purified

if TYPE_CHECKING:
    from mlsgd_cli.fitting.cross_validation import GridResult
    from mlsgd_cli.fitting.out_of_fold import FoldResults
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
    folds: "FoldResults | None"
    first_fit: Mapping[str, Any]  # How the fit went that was judged. After --refit, the model is another.
    grid: "GridResult | None" = None  # From `tune`.

    @property
    def is_refitted(self) -> bool:
        return self.model.training is not self.first_fit

    @property
    def fold_metrics(self) -> list[str]:
        """The few metrics that a table of folds has room for."""
        return headline_metrics(self.judged.metrics, self.verdicts, 2)

    @property
    def judged(self) -> Assessment:
        """The best estimate that there is of how the model does."""
        return self.validation or (self.folds.pooled if self.folds else self.training)

    @property
    def failures(self) -> list[str]:
        missed = failures(self.verdicts)
        return [self.threshold_failure, *missed] if self.threshold_failure else missed


def fit_and_judge(
    data: TrainingSet, trainer: Trainer, params: FitParams, folds: int, reporter: Reporter, *, in_detail: bool
) -> TrainResult:
    """Fit the model, measure it, and hold it to its gates. With `in_detail`, what a report draws is kept too."""
    settings, hold_out = data.job.hold_out, data.hold_out
    fit, model = _profiled_fit(data, trainer, params, reporter)
    out_of_fold = None
    if folds > 1:
        from mlsgd_cli.fitting.out_of_fold import score_out_of_fold

        out_of_fold = score_out_of_fold(data, model, params, folds, reporter, in_detail=in_detail)
    validation = hold_out.assess(model, in_detail=in_detail) if hold_out else None

    threshold_failure = None
    if settings.choose_threshold:
        curve = validation.curve if validation else out_of_fold.assess().pooled.curve if out_of_fold else None
        assert curve is not None
        try:
            threshold = choose_threshold(
                settings.choose_threshold, curve, 0.0 if model.family.has_probabilities else None
            )
        except GateFailedError as error:
            threshold_failure = str(error).rstrip(".")
        else:
            model = replace(model, rule=Thresholds(threshold))
            validation = hold_out.assess(model, in_detail=in_detail) if hold_out else None
            out_of_fold = out_of_fold.at_threshold(threshold) if out_of_fold else None
    if hold_out:
        losses = hold_out.blocks.aggregate(sum_over_parts, model, losses_beside_baseline)
        warn_if_worse(losses, model, "the hold-out", reporter)
    if not model.labels:
        held = hold_out.blocks.aggregate(error_sample, model) if hold_out else None
        if sample := add(held, out_of_fold.errors if out_of_fold else None):
            model = replace(model, errors=ErrorSummary.of(sample.rows, is_relative=model.family.link.name == "log"))

    training_rows = EvaluationSet("The input", data.training_blocks, trainer.summary.rows)
    training = training_rows.assess(model, in_detail=in_detail)
    _warn_about(fit, model, data, trainer, params, training, reporter)
    comparison = None
    if data.champion:
        comparison = data.champion.compare(
            model, validation or training, hold_out or training_rows, in_detail=in_detail
        )
        data.champion.warn_if_favoured(comparison, reporter)
    by_fold = out_of_fold.assess() if out_of_fold and settings.folds else None
    result = TrainResult(
        model, training, validation, [], threshold_failure, comparison, data.auto, by_fold, model.training
    )
    gains = comparison.values if comparison else None
    verdicts = judge(settings.gates, result.judged.metrics, gains, by_fold.places if by_fold else ())
    reporter.finished("measuring")
    model = data.dropped.restored_to(model) if data.dropped else model
    model = with_outcome(model, validation, by_fold.pooled if by_fold else None, verdicts, settings.tag)
    return replace(result, model=model, verdicts=verdicts)


def refitted(runtime: Runtime, data: TrainingSet, params: FitParams, result: TrainResult) -> TrainResult:
    """Under --refit, fit a model that has passed its gates again, with the hold-out. What was measured of it stays."""
    if not data.job.hold_out.refit or result.failures:
        return result
    data, quiet, first = with_hold_out_learned(runtime, data), Reporter(), result.model
    trainer = data.trainer(quiet)
    runtime.reporter.progress("Refitting", 0, None)
    fit, model = _profiled_fit(data, trainer, params, quiet)
    training = EvaluationSet("The input", data.blocks, trainer.summary.rows).assess(model, in_detail=False)
    _warn_about(fit, model, data, trainer, params, training, quiet)
    for message in quiet.warnings:
        if as_flags(message) not in map(as_flags, runtime.reporter.warnings):
            runtime.reporter.warn(f"In the refit: {message}")
    runtime.reporter.finished("refitting")
    model = data.dropped.restored_to(model) if data.dropped else model
    provenance = {**(first.provenance or {}), **(model.provenance or {})}
    model = replace(model, provenance=provenance, rule=first.rule, errors=first.errors, settings=first.settings)
    return replace(result, model=model)


def _profiled_fit(data: TrainingSet, trainer: Trainer, params: FitParams, reporter: Reporter) -> tuple[Fit, Model]:
    fit, model = _fit(data, trainer, params, reporter)
    pa.default_memory_pool().release_unused()  # The solver leaves holes that are too small for what follows.
    reporter.finished("fitting")
    return fit, with_scores(model, data.blocks, model.family.best_constant(trainer.summary.label_sums))


def _warn_about(
    fit: Fit,
    model: Model,
    data: TrainingSet,
    trainer: Trainer,
    params: FitParams,
    training: Assessment,
    reporter: Reporter,
) -> None:
    warn_about_fit(fit, model, params, trainer, training, reporter)
    if not model.inference:  # The notice of separation has named them already.
        is_penalised = params.reg_param > 0
        warn_of_eventless_levels(model, data.training_blocks, trainer.summary, reporter, is_penalised=is_penalised)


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
    errors, is_separated = optimum.inference(kind, weights.columns, model.design)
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
