"""Which terms to try next: those that the residuals speak for, one at a time, each taking its share of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from mlsgd_cli.auto.evidence import Residuals, evidence_for, sums_by
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.parts import Component
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.variables import Variable
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.terms.cross import Cross
from mlsgd_cli.terms.term import Term

Group: TypeAlias = tuple[Variable, ...]  # One variable, or those of a cross.
_MOST_CELLS = 1 << 20
_MOST_CROSSED = 60
_MOST_EXTENDED = 8


@dataclass(frozen=True)
class Proposal:
    group: Group
    part: Component
    log_evidence: float


def promising_crosses(
    variables: Sequence[Variable], in_use: Sequence[Group], residuals: Residuals, most: int
) -> tuple[list[Group], int]:
    """The best of every pair, and of the crosses in use with one more variable; and how many were looked at."""
    usable = [variable for variable in variables if variable.codes is not None][:_MOST_CROSSED]
    order = {variable.name: number for number, variable in enumerate(usable)}
    groups: set[tuple[int, ...]] = set(combinations(range(len(usable)), 2))
    for group in [group for group in in_use if len(group) == 2][:_MOST_EXTENDED]:
        pair = {order[variable.name] for variable in group}
        groups |= {tuple(sorted(pair | {third})) for third in range(len(usable))}
    scores = {numbers: _coarse_evidence([usable[n] for n in numbers], residuals) for numbers in sorted(groups)}
    best = sorted((numbers for numbers in scores if scores[numbers] > 1), key=lambda numbers: -scores[numbers])
    found = [tuple(usable[n] for n in numbers) for numbers in best[:most]]
    # What a cross in use has left over may be too fine for the coarse look to see.
    names = [[variable.name for variable in group] for group in found]
    return found + [g for g in in_use if [v.name for v in g] not in names][:_MOST_EXTENDED], len(scores)


def _coarse_evidence(group: Sequence[Variable], residuals: Residuals) -> float:
    if math.prod(variable.values for variable in group) > _MOST_CELLS:
        return 0.0
    cells: Any = 0
    for variable in group:
        cells = cells * variable.values + variable.codes
    return evidence_for(
        sums_by(cells, residuals.slopes), sums_by(cells, residuals.curvatures), residuals.noise
    ).log_evidence


class Proposer:
    def __init__(self, fitter: Fitter) -> None:
        self._fitter, self._sample = fitter, fitter.sample

    def extend(
        self, trial: SampleFit, groups: Sequence[Group], least: float, most: int
    ) -> tuple[SampleFit, list[Proposal]]:
        """The trial with up to `most` more parts, not yet fitted together."""
        taken: list[Proposal] = []
        waiting = [best for group in groups if (best := self._best(group, trial)) and best.log_evidence > least]
        while waiting and len(taken) < most:
            waiting.sort(key=lambda proposal: proposal.log_evidence)
            stale = waiting.pop()
            part, found = stale.part.proposed(trial.learning)
            if found.log_evidence <= least:
                continue
            if waiting and found.log_evidence < 0.9 * waiting[-1].log_evidence:
                waiting.append(Proposal(stale.group, part, found.log_evidence))
                continue
            longer = self._stepped(trial, part)
            if not longer.gain_over(trial) > (-1 if self._sample.is_random else 0):
                continue
            trial = longer
            taken.append(Proposal(stale.group, part, found.log_evidence))
            if len(stale.group) == 1 and (again := self._best(stale.group, trial)) and again.log_evidence > least:
                waiting.append(again)
        return trial, taken

    def _stepped(self, trial: SampleFit, part: Component) -> SampleFit:
        """Where the curvature changes fast, as near a corner, the first step is too long."""
        assert part.coefficients is not None
        step, curvatures = (part.x @ part.coefficients.T).T, trial.learning.curvatures
        step -= ((step * curvatures).sum(axis=1) / curvatures.sum(axis=1))[:, None]
        for length in 1, 0.4, 0.15:
            shortened = replace(part, coefficients=length * part.coefficients)
            longer = self._fitter.measured((*trial.parts, shortened), trial.intercepts, trial.margins + length * step)
            change = longer.learning.losses.sum() - trial.learning.losses.sum()
            if change <= 0.3 * length * (trial.learning.slopes * step).sum():
                break
        return longer

    def _best(self, group: Group, trial: SampleFit) -> Proposal | None:
        used = {part.name for part in trial.parts if len(part.terms) == 1}
        if len(group) == 1:
            proposals = [self._proposal(group, term, trial) for term in group[0].alone if term.spelling not in used]
        else:
            proposals = [found for found in self._refined(group, trial) if found.part.name not in used]
        return max(proposals, key=lambda proposal: proposal.log_evidence, default=None)

    def _proposal(self, group: Group, term: Term, trial: SampleFit) -> Proposal:
        part, found = Component.offered(term, self._sample).proposed(trial.learning)
        return Proposal(group, part, found.log_evidence)

    def _refined(self, group: Group, trial: SampleFit) -> Iterator[Proposal]:
        """From the coarsest cross, make all of its parts finer together, and then each alone, while that pays."""
        tried: dict[tuple[int, ...], float] = {}

        def attempt(steps: Sequence[int]) -> Iterator[Proposal]:
            steps = tuple(int(np.clip(step, 0, len(v.crossed) - 1)) for v, step in zip(group, steps, strict=True))
            if steps not in tried:
                tried[steps] = -np.inf
                if cross := _cross([v.crossed[step] for v, step in zip(group, steps, strict=True)], self._sample):
                    yield (found := self._proposal(group, cross, trial))
                    tried[steps] = found.log_evidence

        for step in range(max(len(variable.crossed) for variable in group)):
            yield from attempt([step] * len(group))
            if step > 1 and max(list(tried.values())[-2:]) < max(tried.values()):
                break
        for position in range(len(group)):
            for change in 1, -1:
                best = None
                while best != (best := max(tried, key=tried.__getitem__)):
                    yield from attempt([step + change * (at == position) for at, step in enumerate(best)])


def _cross(parts: Sequence[Term], sample: SearchSample) -> Term | None:
    """None if all the training rows might hold more combinations than a cross may."""
    cross, possible = Cross(parts=tuple(parts)), math.prod(part.size for part in parts)
    if possible <= 4096:
        return replace(cross, keys=tuple(range(possible)))
    fitted = cross.fitted(cross.summarise(sample.frame), Reporter())
    if not isinstance(fitted, Term) or 2 * fitted.size > sample.learning:
        return None
    return fitted if fitted.size * sample.training_rows / sample.learning <= MAX_COMBINATIONS / 2 else None
