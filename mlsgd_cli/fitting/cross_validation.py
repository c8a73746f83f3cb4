"""Choosing a penalty from a grid by cross-validation, on rows that were read once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, Reporter, flag
from mlsgd_cli.fitting.fold import Fold, opened_fold
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.directions import merit
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.scoring.measuring import assess, tally
from mlsgd_cli.settings.fitting import FitParams, TuneOptions
from mlsgd_cli.training.fit import Trainer

_PATH_LENGTH = 30
_NUMBERS_HELD = 2_000_000  # Scores and coefficients of the models that share one pass over a fold.


class GridPoint(NamedTuple):
    params: FitParams
    scores: list[float]  # One for each fold.
    non_zero: float  # Coefficients, as a mean over the folds.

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
class GridResult:
    metric: str
    points: list[GridPoint]
    best: GridPoint

    def path(self, elastic_net_param: float) -> list[GridPoint]:
        """Return the points of one mix of L1 and L2, from the strongest penalty down."""
        return [point for point in self.points if point.params.elastic_net_param == elastic_net_param]


def cross_validate(data: TrainingSet, trainer: Trainer, search: TuneOptions, reporter: Reporter) -> GridResult:
    """Score each penalty on each fold and choose one. A tie goes to the stronger penalty."""
    model = data.unfitted
    metric = search.metric or model.family.tuning_metric(model.classes)
    check_metric_names([metric], model.metric_names)
    grid = _grid(data.job.params, trainer, search)
    outcomes = []
    for number in range(search.folds):
        with opened_fold(data, number, reporter) as fold:
            for outcome in _try_fold(fold, grid, metric):
                outcomes.append(outcome)
                reporter.progress("Tuning", len(outcomes), search.folds * len(grid), f"fold {number + 1}")
    scores, non_zero = np.array(outcomes).reshape(search.folds, len(grid), 2).T
    points = [GridPoint(params, scores[k].tolist(), float(non_zero[k].mean())) for k, params in enumerate(grid)]

    def merit_of(point: GridPoint) -> float:
        return merit(point.mean, model.family.metrics(model.classes)[metric])

    best = min(points, key=lambda point: (-merit_of(point), -point.params.reg_param))
    result = GridResult(metric, points, best)
    _warn_of_end_of_path(result, reporter)
    if search.one_standard_error:
        as_good = (point for point in points if merit_of(best) - merit_of(point) <= best.standard_error)
        result = replace(result, best=min(as_good, key=lambda point: (point.non_zero, -point.params.reg_param)))
    reporter.finished("tuning")
    return result


def fit_each(data: TrainingSet, trainer: Trainer, grid: Iterable[FitParams]) -> Iterator[Model]:
    """Fit the penalties in turn. Along a path, each fit starts from the one before."""
    start = mix = None
    for params in grid:
        # Fixed steps do not reach an optimum, so where they start is part of the answer.
        if params.elastic_net_param != mix or not trainer.method.seeks_optimum:
            start, mix = data.start, params.elastic_net_param
        fit = trainer.fit(params, start)
        start = fit.coefficients, fit.intercepts
        yield data.fitted_model(fit, params, trainer)


def _grid(params: FitParams, trainer: Trainer, search: TuneOptions) -> list[FitParams]:
    """List each elasticNetParam in turn, from its strongest penalty down."""
    grid = []
    for mix in dict.fromkeys(search.elastic_net_param):
        strengths = search.reg_param
        if not strengths:
            highest, lowest = trainer.useful_penalties(mix)
            strengths = tuple(np.geomspace(highest, lowest, _PATH_LENGTH).tolist()) if lowest else (0.0,)
        grid += [
            replace(params, reg_param=value, elastic_net_param=mix) for value in sorted(set(strengths), reverse=True)
        ]
    return grid


def _try_fold(fold: Fold, grid: Sequence[FitParams], metric: str) -> Iterator[tuple[float, int]]:
    """Fit each penalty to the other folds, and yield its score on this one and its count of non-zero coefficients."""
    data, trainer, held, _ = fold
    fitted = fit_each(data, trainer, grid)
    while models := list(islice(fitted, 1 + _NUMBERS_HELD // (held.rows + data.unfitted.weights.coefficients.size))):
        tallies = held.blocks.aggregate(_tallies, models, [held.centre(model) for model in models], metric == "gini")
        for model, total in zip(models, tallies, strict=True):
            score = assess(total, model, held.name).metrics[metric]
            if score is None or not math.isfinite(score):
                raise InputError(
                    f"{metric} is undefined on {held.name.lower()}, which has {held.rows:,} of the rows. Lower "
                    f"{flag('folds')} so that every fold holds different labels, or choose another {flag('metric')}."
                )
            fold.note_convergence(model)
            yield score, int(np.count_nonzero(model.weights.coefficients))


def _tallies(
    block: Block, models: Sequence[Model], centres: Sequence[float | None], with_gini: bool
) -> tuple[Tally, ...]:
    return tuple(
        tally(block, model, centre, with_gini=with_gini) for model, centre in zip(models, centres, strict=True)
    )


def _warn_of_end_of_path(result: GridResult, reporter: Reporter) -> None:
    best = result.best
    path, strength = result.path(best.params.elastic_net_param), best.params.reg_param
    if len(path) > 1 and strength and (best is path[0] or best is path[-1]):
        end, beyond = ("largest", "larger") if best is path[0] else ("smallest", "smaller")
        reporter.warn(
            f"The best regParam, {strength:.4g}, is the {end} one tried: it lies at an end of the path. "
            f"Give {flag('reg-param')} {beyond} values to look past it."
        )
