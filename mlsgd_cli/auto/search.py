"""Forward selection: main effects first, and then rounds of crosses, for as long as the checking rows bear them out."""

import math
from collections.abc import Sequence

from mlsgd_cli.auto.backfit import Backfit, Snapshot
from mlsgd_cli.auto.crosses import Crosses
from mlsgd_cli.auto.main_effects import MAIN_EVIDENCE, MainEffects
from mlsgd_cli.auto.selection import Selection
from mlsgd_cli.auto.variables import ExactValues, Variable
from mlsgd_cli.core import Reporter

_ROUNDS = 8
_MOST_CROSSED = 40  # Variables.
_KEPT_EVIDENCE = 0.5  # Of a cross.
_DOUBTFUL_EVIDENCE = 5.0  # A cross with less stays only if the checking rows gain by it.
_FEW_ROWS = 6  # A term that rests on fewer may be fitting outliers, so several checking rows must gain by it.
_SURE_GAIN = 10.0  # In log likelihood, beyond what the added freedom would gain by chance.
_MOST_WORK = 50_000_000  # Terms times rows times classes, summed over the rounds.


def select_terms(fit: Backfit, variables: Sequence[Variable], most_crosses: int, reporter: Reporter) -> None:
    """Add terms to the fit, and leave it at the smallest model that no later round clearly beat."""
    selection = Selection(fit)
    main_effects = MainEffects(selection, variables)
    main_effects.choose()
    _prune(selection)
    crosses = Crosses(selection, _to_cross(selection, variables), most_crosses)
    best, idle_rounds, work = fit.snapshot(), 0, 0
    for number in range(_ROUNDS):
        reporter.progress("Searching", number, _ROUNDS, f"{len(fit.components)} terms")
        if not crosses.add() + (crosses.refine() if number else 0) and number:
            break
        fit.sweep(2)
        _prune(selection)
        if number == 0:
            main_effects.add_absent()
        if number in (0, 1, 3):  # The curvature moves less in later rounds, and each step searches its line anyway.
            fit.rediagonalise()
        latest = fit.snapshot()
        best, idle_rounds = (latest, 0) if is_better(latest, best, fit) else (best, idle_rounds + 1)
        work += len(fit.components) * fit.margins.size
        if idle_rounds == 2 or work > _MOST_WORK:
            break
    fit.restore(best)
    _drop_doubtful(selection)
    main_effects.complete()
    fit.sweep(1)
    if work <= _MOST_WORK:
        _tune_crosses(fit)


def is_better(larger: Snapshot, smaller: Snapshot, fit: Backfit) -> bool:
    """Whether to take the larger model. The less the learning rows speak for it, the more the checking rows must."""
    gain, freedom = smaller.losses.learning - larger.losses.learning, larger.freedom - smaller.freedom
    standard_errors = 1.0
    if fit.sample.is_random and gain > fit.residuals.noise * (1.5 * freedom + _SURE_GAIN):
        standard_errors = 0.0
    elif fit.sample.is_random and gain < fit.residuals.noise * freedom:  # Akaike's criterion is against it.
        standard_errors = 2.5
    return larger.losses.gain_over(smaller.losses) > standard_errors


def _to_cross(selection: Selection, variables: Sequence[Variable]) -> list[Variable]:
    evidence = {variable: component.log_evidence for (variable,), component in selection.in_use(1).items()}
    usable = [own for own in variables if own.is_crossed and (own in evidence or not isinstance(own, ExactValues))]
    return sorted(usable, key=lambda own: -math.inf if own.is_settled else -evidence.get(own, 0.0))[:_MOST_CROSSED]


def _prune(selection: Selection) -> None:
    for group, component in selection.in_use().items():
        if component.log_evidence < (_KEPT_EVIDENCE if len(group) > 1 else MAIN_EVIDENCE):
            selection.fit.drop(component)
    selection.fit.linearise()


def _drop_doubtful(selection: Selection) -> None:
    fit = selection.fit
    for group, component in selection.in_use().items():
        is_weak = len(group) > 1 and component.log_evidence < _DOUBTFUL_EVIDENCE * max(fit.noise_behind(component), 1)
        least_gain = 1.5 if fit.rows_behind(component) < _FEW_ROWS else 0 if is_weak else None
        if least_gain is not None and fit.checked_gain(component) <= least_gain:
            fit.drop(component)
            fit.linearise()


def _tune_crosses(fit: Backfit) -> None:
    """Scale the crosses' strengths together while the checking rows gain, since the evidence weighs each term alone."""
    start = fit.snapshot()
    for factor in (2.0, 0.5) if any(len(component.term.parts) > 1 for component in fit.components) else ():
        best = start
        for _ in range(3):
            for component in fit.components:
                if len(component.term.parts) > 1 and not component.is_pinned:
                    component.strength *= factor
            fit.sweep(2, chooses_strengths=False)
            if not fit.residuals.losses.gain_over(best.losses) > 1:
                break
            best = fit.snapshot()
        fit.restore(best)
        if best is not start:
            break
