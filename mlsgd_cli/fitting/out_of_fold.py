"""--folds: measuring the whole recipe on rows that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Ints, add, add_all
from mlsgd_cli.fitting.fold import Fold, opened_fold
from mlsgd_cli.matrix import positions_in
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.gates import Metrics
from mlsgd_cli.metrics.reservoir import Reservoir
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.model import Model, values_at
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.scoring.measuring import EvaluationSet, assess, error_sample, tally
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.terms import Cross, Curve, Levels, Term, Text
from mlsgd_cli.training.scaling import Coefficients

# A fit may start from one that has seen its fold only if it goes on to the one optimum, and so forgets that start.
_LOOSEST_TOLERANCE = 1e-5
_LEAST_ROWS_PER_COEFFICIENT = 10
_NEARLY_SEPARATED = 0.01  # A classifier's mean loss.
# A long fit from nothing stops where the rest of the way would move its metrics far less than their noise does.
_MANY_ROWS, _TOLERANCE_FOR_MANY_ROWS = 100_000, 1e-5


class FoldOutcome(NamedTuple):
    training_rows: int
    assessment: Assessment
    window: tuple[str | float, str | float] | None  # In a back-test, the times that it lies after and ends at.


class CrossValidation(NamedTuple):
    """The scores that each fold's model gave the rows of its fold."""

    model: Model  # The fit to all the training rows.
    tallies: list[Tally]
    training_rows: list[int]
    windows: list[tuple[str | float, str | float] | None]
    errors: Reservoir | None  # Of a regression.

    def at_threshold(self, threshold: float) -> "CrossValidation":
        return self._replace(tallies=[own.at_threshold(threshold) for own in self.tallies])

    def assess(self) -> "FoldResults":
        assessments = (assess(own, self.model, f"Fold {n}") for n, own in enumerate(self.tallies, 1))
        folds = map(FoldOutcome, self.training_rows, (replace(own, curve=None) for own in assessments), self.windows)
        return FoldResults(assess(add_all(self.tallies), self.model, "The folds"), list(folds))


class FoldResults(NamedTuple):
    pooled: Assessment
    folds: list[FoldOutcome]

    @property
    def places(self) -> list[tuple[str, Metrics]]:
        return [(f"fold {number}", fold.assessment.metrics) for number, fold in enumerate(self.folds, 1)]


def score_out_of_fold(
    data: TrainingSet, model: Model, params: FitParams, folds: int, reporter: Reporter, *, in_detail: bool
) -> CrossValidation:
    """Fit each fold in turn and score its rows. `model` is the fit to all the training rows, under `params`."""
    centre = EvaluationSet("", data.blocks, model.training["rows"]).centre(model)
    is_by_time = bool(data.job.columns.time_col)
    previous = None if is_by_time else model  # By time, a fit starts from the last fold's, which saw only its past.
    tallies, training_rows, errors = [], [], None
    for number in range(folds):
        reporter.progress("Folds", number, folds)
        with opened_fold(data, number, reporter) as fold:
            own_params = fold.data.job.params if data.auto else params
            own = _fitted(fold, own_params, None if data.auto else previous, has_seen_fold=not is_by_time)
            fold.note_convergence(own)
            tallies.append(fold.held.blocks.aggregate(tally, own, centre, in_detail))
            training_rows.append(fold.trainer.summary.rows)
            if not model.labels:
                errors = add(errors, fold.held.blocks.aggregate(error_sample, own))
        previous = own if is_by_time else model  # Two folds differ by twice as many rows as a fold and the whole.
    reporter.finished("folds")
    horizon, latest = data.job.hold_out.horizon, model.latest
    windows = [
        (latest.shown((left + 1) * horizon.length), latest.shown(left * horizon.length)) if horizon and latest else None
        for left in reversed(range(folds))
    ]
    return CrossValidation(model, tallies, training_rows, windows, errors)


def _fitted(fold: Fold, params: FitParams, previous: Model | None, *, has_seen_fold: bool) -> Model:
    data, trainer, _, _ = fold
    if previous and trainer.method.seeks_optimum and (not has_seen_fold or _is_forgotten(previous, params)):
        fit = trainer.fit(params, _carried_over(previous, data.unfitted))
        if fit.stop.is_converged:
            return data.fitted_model(fit, params, trainer)
    if trainer.summary.rows > _MANY_ROWS and trainer.method.seeks_optimum and "tol" not in data.job.given:
        params = replace(params, tol=max(params.tol, _TOLERANCE_FOR_MANY_ROWS))
    return data.fitted_model(trainer.fit(params, data.start), params, trainer)


def _is_forgotten(start: Model, params: FitParams) -> bool:
    """Whether a fit from this start ends where one from nothing would."""
    is_exact = start.training["converged"] and params.tol <= _LOOSEST_TOLERANCE
    has_enough_rows = start.training["rows"] > _LEAST_ROWS_PER_COEFFICIENT * start.weights.coefficients.size
    is_separated = start.labels and not params.reg_param and start.training["objective"] < _NEARLY_SEPARATED
    return is_exact and has_enough_rows and not is_separated


def _carried_over(start: Model, unfitted: Model) -> Coefficients:
    """Line one fold's coefficients up with the next fold's terms, whose knots, levels and words differ a little."""
    old, new, columns = start.design, unfitted.design, unfitted.weights.columns
    if old is new:
        return start.weights.at(columns), start.weights.intercepts
    earlier = {term.spelling: (term, first) for term, first in zip(old.terms, old.starts, strict=False)}
    sources, bounds = np.full(len(columns), -1), np.searchsorted(columns, new.starts)
    for term, first, own in zip(new.terms, new.starts, map(slice, bounds, bounds[1:]), strict=False):
        if term.spelling in earlier:
            before, offset = earlier[term.spelling]
            slots = _slots_in(before, term, columns[own] - first)
            sources[own] = np.where(slots >= 0, slots + offset, -1)
    return values_at(sources, start.weights.columns, start.weights.coefficients), start.weights.intercepts


def _slots_in(before: Term, term: Term, slots: Ints) -> Ints:
    """Find the slots of an earlier fit of a term that are most like these, with -1 where there is none."""
    if isinstance(term, Cross) and isinstance(before, Cross):
        digits = np.unravel_index(np.array(term.keys)[slots], term.shape)
        by_part = np.array([*map(_slots_in, before.parts, term.parts, digits)])
        keys = np.ravel_multi_index(tuple(np.maximum(by_part, 0)), before.shape)
        places, is_known = positions_in(np.array(before.keys), keys)
        return np.where((by_part >= 0).all(axis=0) & is_known, places, -1)
    if isinstance(term, Levels | Text):
        known = {before.name(slot): slot for slot in range(before.size)}
        return np.array([known.get(term.name(slot), -1) for slot in range(term.size)], np.int64).take(slots)
    if isinstance(term, Curve) and isinstance(before, Curve) and term.size != before.size and term.cuts and before.cuts:
        nearest = np.interp(term.cuts, before.cuts, np.arange(len(before.cuts))).round().astype(np.int64)
        return np.asarray(np.append(nearest, [before.size - 1] * 2)[slots].clip(max=before.size - 1))
    return np.where(slots < before.size, slots, -1)
