"""`train`: read, fit, measure, and judge. Saving is left to the caller, who has the verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlsgd_cli.core.errors import UsageError, listing
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.families import family_of
from mlsgd_cli.families.checks import settled
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.gates import Verdict, check_metric_names
from mlsgd_cli.model import Model
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.training.fit import Coefficients, Fit, Trainer
from mlsgd_cli.workflows.shared.holdout import Part, held_out_part, judge_model, training_blocks
from mlsgd_cli.workflows.shared.models import load_model
from mlsgd_cli.workflows.shared.runtime import Runtime
from mlsgd_cli.workflows.shared.training_set import TrainingSet, open_training_input, prepare
from mlsgd_cli.workflows.shared.warm_start import starting_point


@dataclass(frozen=True)
class Trained:
    model: Model
    training: Assessment
    validation: Assessment | None
    verdicts: list[Verdict]
    threshold_failure: str | None  # Why --choose-threshold found none.

    @property
    def failures(self) -> list[str]:
        """Why the model must not be published."""
        missed = [str(verdict) for verdict in self.verdicts if not verdict.passed]
        return [self.threshold_failure, *missed] if self.threshold_failure else missed


@dataclass(frozen=True)
class Ready:
    """Everything that a fit needs, read and checked."""

    job: TrainJob
    prepared: TrainingSet
    trainer: Trainer
    held_out: Part | None
    start: Coefficients | None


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
    validation = open_training_input(runtime, job.hold_out.validation, job, None) if job.hold_out.validation else None

    prepared = prepare(runtime, source, job, folds)
    blank = prepared.blank
    check_metric_names(gated, blank.metric_names)
    if job.hold_out.choose_threshold and blank.classes != 2:
        raise UsageError(f"--choose-threshold needs two classes, and there are {blank.classes}.")
    start = starting_point(initial, blank, runtime.reporter) if initial else None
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
    return Ready(job, prepared, trainer, held_out, start)


def fitted_model(blank: Model, fit: Fit, params: FitParams, trainer: Trainer) -> Model:
    summary = trainer.summary
    weights = replace(
        blank.weights,
        coefficients=fit.coefficients,
        intercepts=fit.intercepts,
        spreads=summary.deviation(summary.features),
    )
    return replace(
        blank,
        weights=weights,
        params=params.by_spark_name(),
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


def fit_and_judge(ready: Ready, params: FitParams, reporter: Reporter, sampled: bool) -> Trained:
    trainer, means = ready.trainer, ready.trainer.summary.features.mean
    fit = trainer.fit(params, ready.start)
    model = fitted_model(ready.prepared.blank, fit, params, trainer)
    reporter.finished("fitting")
    judgement = ready.held_out and judge_model(model, ready.held_out, means, ready.job.hold_out, sampled)
    model = judgement.model if judgement else model
    training = Part("The input", training_blocks(ready.prepared), trainer.summary.rows).assess(model, means, sampled)
    _warn_about(fit, model, params, trainer, training, reporter)
    reporter.finished("measuring")
    if not judgement:
        return Trained(model, training, None, [], None)
    return Trained(model, training, judgement.assessment, judgement.verdicts, judgement.threshold_failure)


def _warn_about(
    fit: Fit, model: Model, params: FitParams, trainer: Trainer, training: Assessment, reporter: Reporter
) -> None:
    if fit.stop is Stop.MAX_ITER:
        reporter.warn(f"The fit stopped at --max-iter {params.max_iter} before it converged.")
    is_perfect = training.metrics.get("accuracy") == 1 or (
        params.fit_intercept and training.metrics.get("areaUnderROC") == 1
    )
    if model.family.has_probabilities and not params.reg_param and is_perfect and fit.stop is not Stop.CONSTANT_LABEL:
        reporter.warn(
            "The classes are separable, so the coefficients have no finite optimum and the probabilities are too sure. "
            "Add a --reg-param, and check that no feature gives the label away."
        )
    if model.family.is_quadratic and params.solver == "lbfgs" and params.reg_param and params.elastic_net_param < 1:
        reporter.warn(
            "As in Spark, --solver lbfgs divides the L2 term by the label's standard deviation, so this --reg-param "
            "is not the same ridge strength as under --solver sgd."
        )
    is_unused_bias = (trainer.scaling.factor == 0) & (trainer.summary.features.mean != 0)
    if not params.fit_intercept and is_unused_bias.any():
        names = model.design.names(model.weights.columns[np.flatnonzero(is_unused_bias)].tolist())
        reporter.warn(
            f"Constant features get a coefficient of 0, as in Spark, and are no intercept: {listing(names, 6)}."
        )
