"""`train`: read, fit, measure, and judge. Saving is left to the caller, who has the verdict."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.diagnostics.eventless import warn_of_eventless_levels
from mlsgd_cli.diagnostics.fit_notices import warn_about_fit
from mlsgd_cli.families.checks import settled
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.fitting.holdout import Part, champion_of, held_out_part, judge_model, training_blocks
from mlsgd_cli.fitting.warm_start import starting_point
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison
from mlsgd_cli.metrics.gates import Verdict, check_metric_names, failures, judge
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import with_scores
from mlsgd_cli.prepare.training_set import TrainingSet, open_training_input, open_validation, prepare
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.saving.folders import load_model
from mlsgd_cli.saving.provenance import with_outcome
from mlsgd_cli.scoring.champion import Champion, with_champion
from mlsgd_cli.scoring.reader import Wanted
from mlsgd_cli.training.fit import Coefficients, Fit, Trainer

if TYPE_CHECKING:
    from mlsgd_cli.fitting.auto_search import Searched
    from mlsgd_cli.fitting.standard_errors import Fixed


@dataclass(frozen=True)
class Trained:
    model: Model
    training: Assessment
    validation: Assessment | None
    verdicts: list[Verdict]
    threshold_failure: str | None  # Why --choose-threshold found none.
    comparison: Comparison | None
    searched: "Searched | None"

    @property
    def failures(self) -> list[str]:
        """Why the model must not be published."""
        missed = failures(self.verdicts)
        return [self.threshold_failure, *missed] if self.threshold_failure else missed


@dataclass(frozen=True)
class Ready:
    """Everything that a fit needs, read and checked."""

    job: TrainJob
    prepared: TrainingSet
    trainer: Trainer
    held_out: Part | None
    start: Coefficients | None
    champion: Champion | None
    searched: "Searched | None"
    fixed: "Fixed | None"


def train(runtime: Runtime, job: TrainJob, sampled: bool = False) -> Trained:
    """`sampled` keeps some predictions of a regression, for a report to draw."""
    ready = get_ready(runtime, job)
    return fit_and_judge(ready, ready.job.params, runtime.reporter, sampled)


def check_metrics_exist(names: list[str], params: FitParams) -> None:
    """Catches a misspelt name before the data is read and the number of classes is known."""
    check_metric_names(names, family_of(params).metric_names(0))


def get_ready(runtime: Runtime, job: TrainJob, folds: int = 1) -> Ready:
    job = settled(job)
    gated = [gate.metric for gate in job.hold_out.gates]
    check_metrics_exist(gated, job.params)
    initial = load_model(job.initial_model) if job.initial_model else None
    source = open_training_input(runtime, job.data, job, initial)
    validation = open_validation(runtime, job, source) if job.hold_out.validation else None
    rival = champion_of(job.hold_out, family_of(job.params), runtime.reporter)
    searched = None
    if job.auto:
        from mlsgd_cli.fitting.auto_search import search

        job, searched = search(runtime, source, job)
    wanted = Wanted(False, job.columns.label_col, job.columns.weight_col, job.columns.id_cols, job.columns.drop_cols)
    if validation:
        validation = with_champion(validation, rival, replace(wanted, drop_cols=()), runtime.reporter)
    else:
        source = with_champion(source, rival, wanted, runtime.reporter)

    prepared, fixed = prepare(runtime, source, job, folds), None
    if job.standard_errors:
        from mlsgd_cli.fitting.standard_errors import without_redundant

        prepared, fixed = without_redundant(runtime, prepared, job)
    blank = prepared.blank
    check_metric_names(gated, blank.metric_names)
    if job.hold_out.choose_threshold and blank.classes != 2:
        raise UsageError(f"--choose-threshold needs two classes, and there are {blank.classes}.")
    start = starting_point(initial, blank, runtime.reporter) if initial else None
    champion = Champion.facing(blank, rival, runtime.reporter) if rival else None
    held_out = held_out_part(runtime, prepared, validation)
    runtime.reporter.finished("reading")
    trainer = Trainer(
        training_blocks(prepared),
        len(blank.weights.columns),
        blank.classes,
        job.params,
        runtime.reporter,
        blank.slot_rules,
    )
    return Ready(job, prepared, trainer, held_out, start, champion, searched, fixed)


def fitted_model(blank: Model, fit: Fit, params: FitParams, trainer: Trainer) -> Model:
    summary = trainer.summary
    weights = replace(
        blank.weights,
        coefficients=fit.coefficients,
        intercepts=fit.intercepts,
        spreads=summary.deviation(summary.features),
        means=summary.features.mean,
        mean_offset=summary.offset_sum / summary.weight,
    )
    return replace(
        blank,
        weights=weights,
        params=params.by_spark_name(blank.family.own_settings),
        training=fit_record(summary.rows, fit),
    )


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


def _fitted(ready: Ready, params: FitParams, reporter: Reporter) -> tuple[Fit, Model]:
    trainer, blank, kind = ready.trainer, ready.prepared.blank, ready.job.standard_errors
    if not (kind and ready.fixed):
        return (fit := trainer.fit(params, ready.start)), fitted_model(blank, fit, params, trainer)
    from mlsgd_cli.fitting.standard_errors import with_inference
    from mlsgd_cli.training.inference import TOLERANCE

    fit = trainer.fit(replace(params, tol=min(params.tol, TOLERANCE)), ready.start)
    model = fitted_model(blank, fit, params, trainer)
    return fit, with_inference(model, kind, ready.fixed, training_blocks(ready.prepared), trainer, reporter)


def fit_and_judge(ready: Ready, params: FitParams, reporter: Reporter, sampled: bool) -> Trained:
    trainer, means = ready.trainer, ready.trainer.summary.features.mean
    fit, model = _fitted(ready, params, reporter)
    reporter.finished("fitting")
    hold_out, rows = ready.job.hold_out, Part("The input", training_blocks(ready.prepared), trainer.summary.rows)
    model = with_scores(model, ready.prepared.blocks, model.family.best_constant(trainer.summary.label_sums))
    judgement = ready.held_out and judge_model(model, ready.held_out, means, hold_out, sampled, reporter)
    model, validation = (judgement.model, judgement.assessment) if judgement else (model, None)
    training = rows.assess(model, means, sampled)
    warn_about_fit(fit, model, params, trainer, training, reporter)
    if not model.inference:  # Which has named them already.
        warn_of_eventless_levels(model, rows.blocks, trainer.summary, bool(params.reg_param), reporter)
    measured = validation or training
    part, champion = ready.held_out or rows, ready.champion
    comparison = part.compare(model, measured, champion, means, sampled) if champion else None
    verdicts = judge(hold_out.gates, measured.metrics, comparison.values if comparison else None)
    reporter.finished("measuring")
    model = with_outcome(ready.fixed.restored_to(model) if ready.fixed else model, validation, verdicts, hold_out.tag)
    threshold_failure = judgement.threshold_failure if judgement else None
    return Trained(model, training, validation, verdicts, threshold_failure, comparison, ready.searched)
