"""Choosing the terms to try next. They are taken greedily by evidence, each against the residuals left by the last."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.evidence import Residuals, evidence_for, sums_by
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.variables import Variable
from mlsgd_cli.core import Reporter
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.terms import Cross, Term

Group: TypeAlias = tuple[Variable, ...]  # One variable, or those of a cross.
_EVIDENCE_TO_TRY = 0.05  # It is low because the terms in use hide part of a new one's worth until a joint fit.
_MOST_CELLS = 1 << 20
_MOST_CROSSED = 60
_MOST_EXTENDED = 8


class Proposal(NamedTuple):
    group: Group
    component: Component
    log_evidence: float


def promising_crosses(
    variables: Sequence[Variable], in_use: Sequence[Group], residuals: Residuals, most: int
) -> tuple[list[Group], int]:
    """Screen all pairs, and the pairs in use with a third variable. Return the best, and how many were screened."""
    usable = [variable for variable in variables if variable.codes is not None][:_MOST_CROSSED]
    positions: set[tuple[int, ...]] = set(combinations(range(len(usable)), 2))
    for pair in [group for group in in_use if len(group) == 2][:_MOST_EXTENDED]:
        positions |= {tuple(sorted({*map(usable.index, pair), third})) for third in range(len(usable))}
    groups = [tuple(usable[position] for position in group) for group in sorted(positions)]
    scores = {group: _coarse_evidence(group, residuals) for group in groups}
    best = sorted((group for group in groups if scores[group] > 1), key=lambda group: -scores[group])[:most]
    # What a cross in use has left over may be too fine for the screening to see.
    return best + [group for group in in_use if group not in best][:_MOST_EXTENDED], len(groups)


def _coarse_evidence(group: Group, residuals: Residuals) -> float:
    if math.prod(variable.code_count for variable in group) > _MOST_CELLS:
        return 0.0
    cells: Any = 0
    for variable in group:
        cells = cells * variable.code_count + variable.codes
    gradients, curvatures = sums_by(cells, residuals.slopes), sums_by(cells, residuals.curvatures)
    return evidence_for(gradients, curvatures, residuals.noise).log_evidence


def extend(fitter: Fitter, fit: SampleFit, groups: Sequence[Group], most: int) -> tuple[SampleFit, list[Proposal]]:
    """Add up to `most` terms to the fit, each by one Newton step of its own. They are not yet fitted jointly."""
    sample = fitter.sample
    accepted: list[Proposal] = []
    queue = [proposal for group in groups if (proposal := _best_proposal(group, fit, sample))]
    while queue and len(accepted) < most:
        queue.sort(key=lambda proposal: proposal.log_evidence)
        stale = queue.pop()  # Its evidence dates from before the latest additions.
        proposal = _propose(stale.group, stale.component, fit)
        if proposal.log_evidence <= _EVIDENCE_TO_TRY:
            continue
        if queue and proposal.log_evidence < 0.9 * queue[-1].log_evidence:
            queue.append(proposal)
            continue
        extended = _add_by_damped_step(fitter, fit, proposal.component)
        if extended.gain_over(fit) > (-1 if sample.is_random else 0):
            fit = extended
            accepted.append(proposal)
            if len(proposal.group) == 1 and (another := _best_proposal(proposal.group, fit, sample)):
                queue.append(another)
    return fit, accepted


def _add_by_damped_step(fitter: Fitter, fit: SampleFit, component: Component) -> SampleFit:
    """Backtrack along the component's Newton step, which is too long where the curvature changes fast."""
    assert component.coefficients is not None
    curvatures = fit.learning.curvatures
    step = component.x.matvec(component.coefficients)
    step -= ((step * curvatures).sum(axis=1) / curvatures.sum(axis=1))[:, None]
    for length in 1, 0.4, 0.15:
        shortened = replace(component, coefficients=length * component.coefficients)
        extended = fitter.measure((*fit.components, shortened), fit.intercepts, fit.margins + length * step)
        change = extended.learning.losses.sum() - fit.learning.losses.sum()
        if change <= 0.3 * length * (fit.learning.slopes * step).sum():
            break
    return extended


def _best_proposal(group: Group, fit: SampleFit, sample: SearchSample) -> Proposal | None:
    """The group's unused term with the most evidence, if that is enough to try it."""
    used = {component.name for component in fit.components if len(component.terms) == 1}
    if len(group) == 1:
        unused = [term for term in group[0].main_effects if term.spelling not in used]
        proposals = [_propose(group, Component.offered(term, sample), fit) for term in unused]
    else:
        proposals = [cross for cross in _cross_proposals(group, fit, sample) if cross.component.name not in used]
    best = max(proposals, key=lambda proposal: proposal.log_evidence, default=None)
    return best if best and best.log_evidence > _EVIDENCE_TO_TRY else None


def _propose(group: Group, component: Component, fit: SampleFit) -> Proposal:
    return Proposal(group, *component.proposed(fit.learning))


def _cross_proposals(group: Group, fit: SampleFit, sample: SearchSample) -> list[Proposal]:
    """Search the resolutions of a cross: make all its factors finer together, then each alone, while that pays."""
    proposals: list[Proposal] = []
    evidence: dict[tuple[int, ...], float] = {}  # By each variable's position in its `factors`.

    def attempt(wanted: Sequence[int]) -> None:
        resolution = tuple(min(max(at, 0), len(v.factors) - 1) for v, at in zip(group, wanted, strict=True))
        if resolution not in evidence:
            evidence[resolution] = -np.inf
            if cross := _cross([v.factors[at] for v, at in zip(group, resolution, strict=True)], sample):
                proposals.append(_propose(group, Component.offered(cross, sample), fit))
                evidence[resolution] = proposals[-1].log_evidence

    for step in range(max(len(variable.factors) for variable in group)):
        attempt([step] * len(group))
        if step > 1 and max(list(evidence.values())[-2:]) < max(evidence.values()):
            break
    for position in range(len(group)):
        for change in 1, -1:
            while True:
                best = max(evidence, key=evidence.__getitem__)
                attempt([*best[:position], best[position] + change, *best[position + 1 :]])
                if max(evidence, key=evidence.__getitem__) == best:
                    break
    sample.frame.encodings.clear()  # Every resolution of every variable would take more memory than all else.
    return proposals


def _cross(factors: Sequence[Term], sample: SearchSample) -> Term | None:
    """The cross of these terms, or None if all the training rows might hold more combinations than a cross may."""
    cross = Cross(parts=tuple(factors))
    possible = math.prod(factor.size for factor in factors)
    if possible <= 4096:
        return replace(cross, keys=tuple(range(possible)))
    fitted = cross.fitted(cross.summarise(sample.frame), Reporter())
    if not isinstance(fitted, Term) or 2 * fitted.size > sample.learning_rows:
        return None
    return fitted if fitted.size * sample.training_rows / sample.learning_rows <= MAX_COMBINATIONS / 2 else None
