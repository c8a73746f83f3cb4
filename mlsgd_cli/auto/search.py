"""Forward selection. Each round adds terms, fits them together, and then retunes each one's strength or drops it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.proposals import Group, extend, promising_crosses
from mlsgd_cli.auto.variables import Variable
from mlsgd_cli.core import Reporter
from mlsgd_cli.terms import Term, Text

_MAIN_EFFECT_ROUNDS, _CROSS_ROUNDS = 2, 4
_MAIN_EFFECTS_PER_ROUND, _CROSSES_PER_ROUND = 100, 10
_REVIEWS = 3
_SURE_EVIDENCE = 4  # Chance gives some round this much. With less, the checking rows must improve
_DOUBTFUL_GAIN = 2  # by this many standard errors.
_LEAST_SHARE = 0.002  # A round that adds less than this share of the model's gain over a constant is the last.
_MOST_WORK = 150_000_000
_STRENGTH_STEP = 3.0


class _Addition(NamedTuple):
    """What is remembered of a term from the round that added it."""

    group: Group
    log_evidence: float
    least_evidence: float  # With less than this after a joint fit, it is dropped.


class ForwardSelection:
    def __init__(self, fitter: Fitter, variables: Sequence[Variable], reporter: Reporter) -> None:
        self._fitter, self._variables, self._reporter = fitter, variables, reporter
        self._added: dict[str, _Addition] = {}  # By the terms' spellings.

    def run(self, start: SampleFit, constant: SampleFit) -> SampleFit:
        """Add main effects to `start`, then crosses, and finally tune the strengths on the checking rows."""
        best = start
        singles = [(variable,) for variable in self._variables]
        for number in range(_MAIN_EFFECT_ROUNDS):
            self._show_progress(number, best)
            before = best
            best = self._round(before, singles, len(singles), _MAIN_EFFECTS_PER_ROUND)
            if best is before:
                break
        ranked = sorted(self._variables, key=self._main_effect_evidence, reverse=True)
        for number in range(_CROSS_ROUNDS):
            self._show_progress(_MAIN_EFFECT_ROUNDS + number, best)
            before = best
            crosses, screened = promising_crosses(ranked, self._crosses(best), best.learning, 2 * _CROSSES_PER_ROUND)
            best = self._round(before, [*crosses, *singles] if number else crosses, screened, _CROSSES_PER_ROUND)
            if before.loss - best.loss <= _LEAST_SHARE * (constant.loss - best.loss):
                break
        self._show_progress(_MAIN_EFFECT_ROUNDS + _CROSS_ROUNDS, best)
        return self._tune_strengths(best)

    def _show_progress(self, number: int, fit: SampleFit) -> None:
        terms = sum(len(component.terms) for component in fit.components)
        self._reporter.progress("Searching", number, _MAIN_EFFECT_ROUNDS + _CROSS_ROUNDS + 1, f"{terms} terms")

    def _main_effect_evidence(self, variable: Variable) -> float:
        spellings = (term.spelling for term in variable.main_effects)
        return sum(self._added[spelling].log_evidence for spelling in spellings if spelling in self._added)

    def _crosses(self, fit: SampleFit) -> list[Group]:
        """The groups of variables that `fit` crosses, in falling order of evidence."""
        added = [self._added[component.name] for component in fit.components if not component.is_required]
        added.sort(key=lambda addition: -addition.log_evidence)
        return list(dict.fromkeys(addition.group for addition in added if len(addition.group) > 1))

    def _round(self, before: SampleFit, groups: Sequence[Group], screened: int, most: int) -> SampleFit:
        """Add up to `most` terms of the groups. Return `before` itself if they bring too little."""
        if self._fitter.work > _MOST_WORK:
            return before
        fit, accepted = extend(self._fitter, before, groups, most)
        if not accepted:
            return before
        least = 1 + math.log(max(screened, 1)) / 2  # The more are screened, the better the best seems by chance.
        self._added |= {new.component.name: _Addition(new.group, new.log_evidence, least) for new in accepted}
        fit = self._fitter.fit(fit.components, fit.intercepts)
        for _ in range(_REVIEWS - 1):
            fit = self._fitter.retune(fit)
        fit, evidence = self._prune(fit)
        known = {component.name for component in before.components}
        if sum(evidence[new.name] - least for new in fit.components if new.name not in known) < _SURE_EVIDENCE:
            needed_gain: float = _DOUBTFUL_GAIN
        else:
            needed_gain = -1.5 if self._fitter.sample.is_random else 0
        return fit if fit.gain_over(before) > needed_gain else before

    def _prune(self, fit: SampleFit) -> tuple[SampleFit, dict[str, float]]:
        """Retune the strengths and refit without the terms that lack evidence. Also returns each term's evidence."""
        reviews = [component.reviewed(fit.learning) for component in fit.components]
        kept = [
            component
            for component, log_evidence in reviews
            if component.is_required or log_evidence > self._added[component.name].least_evidence
        ]
        evidence = {component.name: log_evidence for component, log_evidence in reviews}
        return self._fitter.fit(kept or fit.components, fit.intercepts), evidence

    def _tune_strengths(self, fit: SampleFit) -> SampleFit:
        """Scale the strengths of each kind of term up or down, for as long as the checking rows gain by it.

        This corrects the evidence, which takes rows and features as independent.
        """
        for kind in dict.fromkeys(_tunable_kind(component) for component in fit.components if not component.is_pinned):
            for factor in 1 / _STRENGTH_STEP, _STRENGTH_STEP:
                start = fit
                for _ in range(6):
                    if self._fitter.work > 2 * _MOST_WORK:
                        return fit
                    components = [
                        replace(old, strength=old.strength * factor) if _tunable_kind(old) == kind else old
                        for old in fit.components
                    ]
                    moved = self._fitter.fit(components, fit.intercepts)
                    if moved.gain_over(fit) < 1:
                        break
                    fit = moved
                if fit is not start:
                    break
        return fit


def kind_of(term: Term) -> str:
    """The heading under which a chosen term is reported."""
    if len(term.parts) > 1:
        return "crosses"
    if isinstance(term, Text):
        return "words"
    return "curves" if term.has_order else "levels"


def _tunable_kind(component: Component) -> str | None:
    return None if component.is_pinned else kind_of(component.terms[0])
