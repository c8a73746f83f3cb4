"""`tune`: cross-validate a grid of penalties on data that is read once, and refit the best."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import methodcaller

import numpy as np

from mlsgd_cli.core.block import Block, Flags, Floats, Ints
from mlsgd_cli.core.dataset import View
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams, Search
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.fitting.holdout import MOST_EXACT_SCORES, central_margin, training_blocks
from mlsgd_cli.metrics.assessment import merit
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.splits import is_trained_on
from mlsgd_cli.prepare.training_set import relearned
from mlsgd_cli.report.coefficients import Coefficient, largest_coefficients
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.measuring import Tally, assess, tally
from mlsgd_cli.solvers.problem import Stop
from mlsgd_cli.training.fit import Coefficients, Trainer
from mlsgd_cli.workflows.train import Ready, Trained, check_metrics_exist, fit_and_judge, fitted_model, get_ready

_PATH_LENGTH = 30
_TRACED_TERMS = 10
_NUMBERS_HELD = 2_000_000  # Scores and coefficients of the models that share one pass over a fold.


@dataclass(frozen=True)
class Trial:
    params: FitParams
    scores: list[float]  # One for each fold.
    non_zero: float  # The mean over the folds.

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def std(self) -> float:
        return float(np.std(self.scores))

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(len(self.scores) - 1)


@dataclass(frozen=True)
class CoefficientPath:
    reg_params: list[float]
    terms: list[Coefficient]
    sizes: Floats  # Settings x terms.


@dataclass(frozen=True)
class Tuned:
    trained: Trained
    metric: str
    trials: list[Trial]
    best: Trial
    path: CoefficientPath | None


def tune(runtime: Runtime, job: TrainJob, search: Search, for_report: bool = False) -> Tuned:
    check_metrics_exist([search.metric] if search.metric else [], job.params)
    ready, reporter = get_ready(runtime, job, search.folds), runtime.reporter
    blank = ready.prepared.blank
    metric = search.metric or blank.family.tuning_metric(blank.classes)
    check_metric_names([metric], blank.metric_names)

    settings = _settings(ready, search)
    outcomes = []
    for fold in range(search.folds):
        for outcome in _try_fold(ready, settings, fold, metric, reporter):
            outcomes.append(outcome)
            reporter.progress("Tuning", len(outcomes), search.folds * len(settings), f"fold {fold + 1}")
    table = np.array(outcomes).reshape(search.folds, len(settings), 2)
    trials = [Trial(p, table[:, at, 0].tolist(), float(table[:, at, 1].mean())) for at, p in enumerate(settings)]
    best = _choose(
        trials, partial(merit, metric, ideals=blank.family.ideal_metrics), search.one_standard_error, reporter
    )
    reporter.finished("tuning")
    trained = fit_and_judge(ready, best.params, reporter, for_report)
    return Tuned(trained, metric, trials, best, _trace(ready, trained.model, trials, best) if for_report else None)


def _settings(ready: Ready, search: Search) -> list[FitParams]:
    """Each elasticNetParam in turn, from the strongest penalty down."""
    settings = []
    for share in dict.fromkeys(search.elastic_net_param):
        strengths = search.reg_param
        if not strengths:
            highest, lowest = ready.trainer.useful_penalties(share)
            strengths = tuple(np.geomspace(highest, lowest, _PATH_LENGTH).tolist()) if lowest else (0.0,)
        descending = sorted(set(strengths), reverse=True)
        settings += [replace(ready.job.params, reg_param=value, elastic_net_param=share) for value in descending]
    return settings


def _along(ready: Ready, trainer: Trainer, settings: Iterable[FitParams]) -> Iterator[Model]:
    start: Coefficients | None = None
    share = None
    for params in settings:
        # Fixed steps do not reach an optimum, so where they start is part of the answer.
        if params.elastic_net_param != share or not trainer.method.seeks_optimum:
            start, share = ready.start, params.elastic_net_param
        fit = trainer.fit(params, start)
        start = fit.coefficients, fit.intercepts
        yield fitted_model(ready.prepared.blank, fit, params, trainer)


def _try_fold(
    ready: Ready, settings: Sequence[FitParams], fold: int, metric: str, reporter: Reporter
) -> Iterator[tuple[float, int]]:
    """The score on a fold, and the count of non-zero coefficients, of each setting fitted to the other folds."""
    learns_from = partial(is_trained_on, fold, bool(ready.job.columns.time_col))
    is_relearned = ready.prepared.kept is not None
    ready = _with_own_terms(ready, learns_from) if is_relearned else ready
    blank, quiet = ready.prepared.blank, Reporter()
    others = View(training_blocks(ready.prepared), partial(_weighted, learns_from))
    trainer = Trainer(others, len(blank.weights.columns), blank.classes, ready.job.params, quiet, blank.slot_rules)
    held = View(ready.prepared.blocks, methodcaller("only_fold", fold))
    rows, means = ready.prepared.blocks.aggregate(_rows_in, fold), trainer.summary.features.mean
    fitted = _along(ready, trainer, settings)
    while models := list(islice(fitted, 1 + _NUMBERS_HELD // (rows + blank.weights.coefficients.size))):
        centres = [central_margin(model, means) if rows > MOST_EXACT_SCORES else None for model in models]
        for model, total in zip(models, held.aggregate(_tallies, models, centres), strict=True):
            score = assess(total, model, f"Fold {fold + 1}").metrics[metric]
            if score is None or not math.isfinite(score):
                raise DataError(
                    f"{metric} is undefined on fold {fold + 1}, which has {rows:,} of the rows. "
                    "Lower --folds so that every fold holds different labels, or choose another --metric."
                )
            if model.training["stopReason"] == Stop.MAX_ITER.value:
                quiet.warn(f"Some fits stopped at --max-iter {ready.job.params.max_iter} before they converged.")
            elif not model.training["converged"]:
                quiet.warn("Some fits stalled before they converged.")
            yield score, int(np.count_nonzero(model.weights.coefficients))
    for message in quiet.warnings:
        reporter.warn(f"In the folds: {message}")
    if is_relearned:
        ready.prepared.blocks.discard()


def _with_own_terms(ready: Ready, learns_from: Callable[[Ints], Flags]) -> Ready:
    prepared, start, blank = relearned(ready.prepared, learns_from), ready.start, ready.prepared.blank
    if start:
        initial = replace(blank, weights=Weights(blank.weights.columns, *start))
        start = initial.coefficients_for(prepared.blank.design, prepared.blank.weights.columns)[0], start[1]
    return replace(ready, prepared=prepared, start=start)


def _weighted(learns_from: Callable[[Ints], Flags], block: Block) -> Block:
    assert block.fold is not None
    return replace(block, weight=block.weight * learns_from(block.fold))


def _rows_in(block: Block, fold: int) -> int:
    return int(np.count_nonzero(block.fold == fold))


def _tallies(block: Block, models: Sequence[Model], centres: Sequence[float | None]) -> tuple[Tally | None, ...]:
    return tuple(tally(block, model, centre) for model, centre in zip(models, centres, strict=True))


def _same_share(trials: Sequence[Trial], chosen: Trial) -> list[FitParams]:
    return [trial.params for trial in trials if trial.params.elastic_net_param == chosen.params.elastic_net_param]


def _choose(
    trials: Sequence[Trial], merit_of: Callable[[float], float], one_standard_error: bool, reporter: Reporter
) -> Trial:
    """A tie goes to the stronger penalty."""
    best = min(trials, key=lambda trial: (-merit_of(trial.mean), -trial.params.reg_param))
    path, strength = _same_share(trials, best), best.params.reg_param
    if len(path) > 1 and strength and best.params in (path[0], path[-1]):
        end, beyond = ("largest", "larger") if best.params == path[0] else ("smallest", "smaller")
        reporter.warn(
            f"The best regParam, {strength:.4g}, is the {end} one tried: it lies at an end of the path. "
            f"Give --reg-param {beyond} values to look past it."
        )
    if not one_standard_error:
        return best
    most = merit_of(best.mean)
    as_good = (trial for trial in trials if most - merit_of(trial.mean) <= best.standard_error)
    return min(as_good, key=lambda trial: (trial.non_zero, -trial.params.reg_param))


def _trace(ready: Ready, model: Model, trials: Sequence[Trial], best: Trial) -> CoefficientPath:
    """How the chosen model's largest coefficients move with regParam, on all the training rows."""
    path, terms = _same_share(trials, best), largest_coefficients(model, _TRACED_TERMS)
    places = [term.place for term in terms]
    sizes = [fitted.weights.standardised.ravel()[places] for fitted in _along(ready, ready.trainer, path)]
    return CoefficientPath([params.reg_param for params in path], terms, np.array(sizes))
