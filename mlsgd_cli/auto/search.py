"""Forward selection. Each round adds terms, fits them together, and moves each one's strength or drops it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.parts import Component
from mlsgd_cli.auto.proposals import Group, Proposer, promising_crosses
from mlsgd_cli.auto.variables import Variable
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.text import Text

_ROUNDS_ALONE, _ROUNDS_CROSSED = 2, 4
_CROSSES_PER_ROUND = 10
_MOST_ALONE = 100
_REVIEWS = 3
_EVIDENCE_TO_TRY = 0.05  # The terms in use hide part of a newcomer's worth, so it is judged after a joint fit.
_SURE_EVIDENCE = 4  # Chance gives some round this much. With less, the checking rows must speak for it clearly:
_DOUBTFUL_GAIN = 2  # by this many standard errors.
_LEAST_SHARE = 0.002  # Of what the model gains over a constant: a round that adds less is the last.
_MOST_WORK = 150_000_000
_STEP = 3.0


class ForwardSelection:
    def __init__(self, fitter: Fitter, variables: Sequence[Variable], reporter: Reporter) -> None:
        self._fitter, self._variables, self._reporter = fitter, list(variables), reporter
        self._proposer, self._groups, self._log_evidence = Proposer(fitter), dict[str, Group](), dict[str, float]()

        self._least, self._reviewed = dict[str, float](), dict[str, float]()

    def run(self, start: SampleFit, constant: SampleFit) -> SampleFit:
        best, alone = start, [(variable,) for variable in self._variables]
        for number in range(_ROUNDS_ALONE):
            self._tell(number, best)
            if (trial := self._round(best, alone, len(alone), _MOST_ALONE)) is best:
                break
            best = trial
        self._variables.sort(key=lambda variable: -self._weight_of(variable))
        for number in range(_ROUNDS_CROSSED):
            self._tell(_ROUNDS_ALONE + number, best)
            crosses, looked_at = promising_crosses(
                self._variables, self._crosses(best), best.learning, 2 * _CROSSES_PER_ROUND
            )
            best, before = self._round(best, [*crosses, *alone * (number > 0)], looked_at, _CROSSES_PER_ROUND), best
            if before.loss - best.loss <= _LEAST_SHARE * (constant.loss - best.loss):
                break
        self._tell(_ROUNDS_ALONE + _ROUNDS_CROSSED, best)
        return self.checked(best)

    def _tell(self, number: int, trial: SampleFit) -> None:
        terms = sum(len(part.terms) for part in trial.parts)
        self._reporter.progress("Searching", number, _ROUNDS_ALONE + _ROUNDS_CROSSED + 1, f"{terms} terms")

    def _weight_of(self, variable: Variable) -> float:
        return sum(self._log_evidence.get(term.spelling, 0.0) for term in variable.alone)

    def _crosses(self, trial: SampleFit) -> list[Group]:
        """Those in use, the weightiest first."""
        names = sorted(
            (part.name for part in trial.parts if not part.is_required), key=lambda name: -self._log_evidence[name]
        )
        groups = {tuple(v.name for v in self._groups[name]): self._groups[name] for name in names}
        return [group for group in groups.values() if len(group) > 1]

    def _round(self, before: SampleFit, groups: Sequence[Group], looked_at: int, most: int) -> SampleFit:
        """`before` itself, if nothing more is worth having."""
        if self._fitter.work > _MOST_WORK:
            return before
        least = 1 + math.log(max(looked_at, 1)) / 2  # The more are looked at, the better the best seems by chance.
        trial, taken = self._proposer.extend(before, groups, _EVIDENCE_TO_TRY, most)
        if not taken:
            return before
        for proposal in taken:
            self._groups[proposal.part.name], self._log_evidence[proposal.part.name] = (
                proposal.group,
                proposal.log_evidence,
            )
            self._least[proposal.part.name] = least
        trial = self._fitter.fit(trial.parts, trial.intercepts)
        for number in range(_REVIEWS):
            trial = self.reviewed(trial, number == _REVIEWS - 1)
        known = {part.name for part in before.parts}
        spare = sum(self._reviewed[p.name] - least for p in trial.parts if p.name not in known)
        needed = _DOUBTFUL_GAIN if spare < _SURE_EVIDENCE else -1.5 if self._fitter.sample.is_random else 0
        return trial if trial.gain_over(before) > needed else before

    def reviewed(self, trial: SampleFit, drops: bool) -> SampleFit:
        kept: list[Component] = []
        for part, log_evidence in (part.reviewed(trial.learning) for part in trial.parts):
            self._reviewed[part.name] = log_evidence
            if part.is_required or not drops or log_evidence > self._least[part.name]:
                kept.append(part)
        return self._fitter.fit(kept or trial.parts, trial.intercepts)

    def checked(self, trial: SampleFit) -> SampleFit:
        """The evidence takes rows and features as independent. The checking rows correct each kind's strengths."""
        for kind in dict.fromkeys(_kind(part) for part in trial.parts if not part.is_pinned):
            for factor in 1 / _STEP, _STEP:
                start = trial
                for _ in range(6):
                    if self._fitter.work > 2 * _MOST_WORK:
                        return trial
                    parts = [
                        replace(part, strength=part.strength * factor) if _kind(part) == kind else part
                        for part in trial.parts
                    ]
                    if (moved := self._fitter.fit(parts, trial.intercepts)).gain_over(trial) < 1:
                        break
                    trial = moved
                if trial is not start:
                    break
        return trial


def kind_of(term: Term) -> str:
    if len(term.parts) > 1:
        return "crosses"
    return "words" if isinstance(term, Text) else "curves" if term.has_order else "levels"


def _kind(part: Component) -> str | None:
    return None if part.is_pinned else kind_of(part.terms[0])
