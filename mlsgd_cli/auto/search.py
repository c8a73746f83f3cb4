"""Forward selection: main effects first, and then rounds of crosses, for as long as the checking rows bear them out."""

import math
import os
from collections.abc import Sequence
from functools import partial
from itertools import combinations, islice

import numpy as np

from mlsgd_cli.auto.backfit import Backfit, Snapshot
from mlsgd_cli.auto.components import DIRECTIONS, Component
from mlsgd_cli.auto.screening import Group, Screen
from mlsgd_cli.auto.variables import FACTOR_KNOTS, ExactValues, Stepped, Variable
from mlsgd_cli.core import Reporter
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.terms import Smooth, Term
from mlsgd_cli.terms.surface import can_be_pure


def P(name, default):
    return type(default)(os.environ.get(name, default))


_ROUNDS = P("ROUNDS", 8)
_TRIED, _ADDED = P("TRIED", 18), P("ADDED", 12)  # Crosses in each round.
_MOST_CROSSED = 40  # Variables.
_MOST_EXTENDED = 12  # Pairs that are tried with a third variable.
_MOST_OF_MANY_LEVELS = 12
_MAIN_EVIDENCE = 0.3
_CROSS_EVIDENCE, _KEPT_EVIDENCE = P("CE", 1.0), P("KE", 0.5)
_BUSY = P("BUSY", 0.25)  # The share of its coordinates that a term must use to be offered more.
_MOST_REFINED = P("REFINED", 4)
_MOST_DIRECTIONS = P("MD", 400)
_MOST_WORK = 50_000_000  # Terms times rows times classes, summed over the rounds.
_SURE_GAIN = 10.0  # In log likelihood, less the freedom that it took. With less, the checking rows must show a gain.


class ForwardSelection:
    def __init__(self, fit: Backfit, variables: Sequence[Variable], most_crosses: int, reporter: Reporter) -> None:
        self._fit, self._variables, self._most_crosses, self._reporter = fit, variables, most_crosses, reporter
        self._groups: dict[Term, Group] = {}  # The variables behind each term that has been tried.
        self._rejected: set[Group] = set()
        # Each class has a Hessian of its own to diagonalise, and few rows to settle fine directions by.
        self._directions = DIRECTIONS if len(fit.margins) <= 4 else DIRECTIONS * 5 // 8

    def run(self) -> None:
        fit = self._fit
        self._show_progress(0)
        self._choose_main_effects()
        best = fit.snapshot()
        ranked = sorted(
            (v for v in self._variables if v.is_crossed and (self._evidence_of(v) or not isinstance(v, ExactValues))),
            key=self._evidence_of,
            reverse=True,
        )
        screen = Screen(ranked[:_MOST_CROSSED] if self._most_crosses else [], fit.sample, fit.pool)
        idle_rounds = work = 0
        for number in range(_ROUNDS):
            self._show_progress(1 + number)
            added = self._add_crosses(screen)
            refined = self._refine() if number else 0
            if not (added or refined):
                break
            fit.sweep(P("SW", 2))
            self._prune()
            work += len(fit.components) * fit.margins.size
            if number == 0:
                self._add_main_effects()
            if number in (0, 1, 3):
                fit.rediagonalise()
            latest = fit.snapshot()
            if os.environ.get("DBG"):
                print(
                    number,
                    added,
                    refined,
                    len(fit.components),
                    latest.losses.learning,
                    latest.losses.checking.sum(),
                    round(latest.losses.gain_over(best.losses), 2),
                    round(latest.freedom),
                    __import__("time").process_time(),
                )
            if is_better(latest, best, fit):
                best, idle_rounds = latest, 0
            else:
                idle_rounds += 1
            if idle_rounds == 2 or work > _MOST_WORK:
                break
        fit.restore(best)
        self._complete_main_effects()
        fit.sweep(1)
        if work <= _MOST_WORK:
            self._tune_strengths()

    def _show_progress(self, number: int) -> None:
        self._reporter.progress("Searching", number, _ROUNDS + 1, f"{len(self._fit.components)} terms")

    def _in_use(self, size: int | None = None) -> dict[Group, Component]:
        groups = ((self._groups.get(component.term), component) for component in self._fit.components)
        return {group: component for group, component in groups if group and size in (None, len(group))}

    def _evidence_of(self, variable: Variable) -> float:
        main_effect = self._in_use(1).get((variable,))
        return math.inf if variable.is_settled else main_effect.log_evidence if main_effect else 0.0

    def _candidates(self, variable: Variable, terms: Sequence[Term], directions: int = DIRECTIONS) -> list[Component]:
        self._groups |= dict.fromkeys(terms, (variable,))
        return [Component.of(term, self._fit.sample, directions) for term in terms]

    def _main_effects(self, variable: Variable) -> list[Component]:
        return self._candidates(variable, variable.main_effects(self._fit.residuals))

    def _choose_main_effects(self) -> None:
        fit = self._fit
        self._add_main_effects()
        fit.rediagonalise()
        fit.sweep(3)
        fit.rediagonalise()
        # The first choices were made against residuals that still held the other columns' effects.
        for (variable,), component in self._in_use(1).items():
            if component.basis is not None or isinstance(variable, Stepped):
                fit.replace(component, partial(self._other_main_effects, variable, component))
        fit.linearise()
        self._add_main_effects()
        fit.sweep(2)
        if self._add_exact_values():
            fit.sweep(2)
        self._prune()

    def _add_exact_values(self) -> int:
        candidates = []
        for variable in self._variables:
            if isinstance(variable, ExactValues) and not variable.is_settled:
                values, codes = np.unique(
                    self._fit.sample.frame.numbers(variable.subject.columns[0]), return_inverse=True
                )
                self._groups[variable.subject] = (variable,)
                candidates.append(Component(variable.subject, Matrix.one_hot(codes, len(values)), None))
        return self._add_best(self._fit.weighed(candidates), P("EX", 10.0), len(candidates))

    def _other_main_effects(self, variable: Variable, present: Component) -> list[Component]:
        terms = [term for term in variable.main_effects(self._fit.residuals) if term != present.term]
        return [self._fit.weigh(own.diagonalise(self._fit.residuals)) for own in self._candidates(variable, terms)]

    def _add_main_effects(self) -> None:
        in_use = self._in_use(1)
        absent = [
            variable
            for variable in self._variables
            if (variable,) not in in_use and not variable.is_settled and not isinstance(variable, ExactValues)
        ]
        candidates = self._fit.weighed(own for variable in absent for own in self._main_effects(variable))
        self._add_best(candidates, _MAIN_EVIDENCE, len(absent))

    def _add_best(self, candidates: list[Component], least_evidence: float, most: int) -> int:
        """Add one candidate of each group at most, each weighed against the residuals that the last one left."""
        fit, added = self._fit, set[Group]()
        queue = [candidate for candidate in candidates if candidate.log_evidence > least_evidence]
        while queue and len(added) < most:
            queue.sort(key=lambda candidate: candidate.log_evidence)
            best = queue.pop()
            if self._groups[best.term] in added or fit.weigh(best).log_evidence <= least_evidence:
                continue
            if queue and best.log_evidence < 0.7 * queue[-1].log_evidence:
                queue.append(best)
                continue
            fit.add(best)
            added.add(self._groups[best.term])
            if not fit.family.is_quadratic:
                fit.linearise()
        fit.linearise()
        return len(added)

    def _add_crosses(self, screen: Screen) -> int:
        in_use = self._in_use()
        room = self._most_crosses - sum(len(group) > 1 for group in in_use)
        if room <= 0:
            return 0
        pairs = sorted(self._in_use(2), key=lambda pair: -in_use[pair].log_evidence)[:_MOST_EXTENDED]
        candidates: list[Component] = []
        for group in screen.promising(self._fit.residuals, pairs):
            if len(candidates) == _TRIED:
                break
            if (
                group not in in_use
                and group not in self._rejected
                and (cross := self._cross(group, int(len(group) == 2), self._directions))
            ):
                candidates.append(cross)
        tried = {self._groups[candidate.term] for candidate in candidates} | {*in_use} | self._rejected
        fine = (self._cross(group, 0) for group in _of_many_levels(screen.variables, pairs) if group not in tried)
        candidates = self._fit.weighed([*candidates, *filter(None, fine)])
        self._rejected |= {self._groups[own.term] for own in candidates if own.log_evidence < P("REJ", 0.2)}
        return self._add_best(candidates, _CROSS_EVIDENCE, min(room, _ADDED))

    def _cross(self, group: Group, resolution: int, directions: int = DIRECTIONS) -> Component | None:
        sample = self._fit.sample
        parts = tuple(filter(None, (variable.factor(resolution) for variable in group)))
        if not any(isinstance(part, Smooth) for part in parts):
            cross = Component.of_combinations(parts, sample)
            if cross.x.width * sample.training_rows / sample.frame.rows > MAX_COMBINATIONS / 2:
                return None
        elif can_be_pure(parts):
            cross = Component.of_surface(parts, sample, directions)
        else:
            return None
        self._groups[cross.term] = group
        return cross

    def _refine(self) -> int:
        """Offer more knots or directions to the terms that use the most of those that they have."""
        fit = self._fit
        busy = [
            (group, component)
            for group, component in self._in_use().items()
            if component.basis is not None
            and len(component.basis) >= P("MINB", 30)
            and component.freedom.mean() > _BUSY
        ]
        busy.sort(key=lambda pair: -pair[1].log_evidence)
        offers = ((component, finer) for group, component in busy if (finer := self._finer(group, component)))
        options = list(islice(offers, _MOST_REFINED))
        fit.weighed(finer for _, finer in options)
        for component, finer in options:
            fit.replace(component, lambda finer=finer: [fit.weigh(finer)])
            component.is_refined = True
        fit.linearise()
        return sum(finer in fit.components for _, finer in options)

    def _finer(self, group: Group, component: Component) -> Component | None:
        assert component.basis is not None
        directions = min(len(component.basis) * 5 // 2, _MOST_DIRECTIONS // min(len(component.coordinates), 4))
        if component.is_refined or directions <= len(component.basis):
            return None
        if len(group) == 1:
            return next(iter(self._candidates(group[0], group[0].finer(component.term), 3 * DIRECTIONS)), None)
        knots = max(part.requested or 0 for part in component.term.parts if isinstance(part, Smooth))
        resolution = FACTOR_KNOTS.index(knots)
        is_finer = 2 * directions > component.x.width and resolution + 1 < len(FACTOR_KNOTS)
        finer = self._cross(group, resolution + is_finer, directions) or self._cross(group, resolution, directions)
        return finer if finer and finer.basis is not None and len(finer.basis) > len(component.basis) else None

    def _prune(self) -> None:
        for group, component in self._in_use().items():
            if component.log_evidence < (_KEPT_EVIDENCE if len(group) > 1 else _MAIN_EVIDENCE):
                self._fit.drop(component)
        self._fit.linearise()

    def _complete_main_effects(self) -> None:
        """Give a main effect to each column of a cross. On a sample, give one to all, as all the rows may find a use."""
        fit, in_use = self._fit, self._in_use()
        is_sampled = fit.sample.training_rows > 2 * fit.sample.frame.rows
        for variable in self._variables:
            is_wanted = (is_sampled and not isinstance(variable, ExactValues)) or any(
                variable in group for group in in_use
            )
            if is_wanted and (variable,) not in in_use and not variable.is_settled:
                for candidate in fit.weighed(self._main_effects(variable)[:1]):
                    fit.add(candidate)
        fit.linearise()

    def _tune_strengths(self) -> None:
        """Scale the crosses' strengths together, while the checking rows gain. The evidence weighs each term alone."""
        fit = self._fit
        for factor in (2.0, 0.5) if P("TUNE", 1) else ():
            start = best = fit.snapshot()
            for _ in range(3):
                for component in fit.components:
                    component.strength *= factor if len(component.term.parts) > 1 and not component.is_pinned else 1
                fit.sweep(2, chooses_strengths=False)
                if fit.residuals.losses.gain_over(best.losses) < 1:
                    break
                best = fit.snapshot()
            fit.restore(best)
            if best is not start:
                break


def is_better(larger: Snapshot, smaller: Snapshot, fit: Backfit) -> bool:
    """Whether to take the larger model. If the checking rows cannot tell, the learning rows must leave no doubt."""
    gain = (smaller.losses.learning - larger.losses.learning) / fit.residuals.noise
    is_sure = gain - (larger.freedom - smaller.freedom) > _SURE_GAIN and fit.sample.is_random
    return larger.losses.gain_over(smaller.losses) > (P("SURE", 0.0) if is_sure else 1)


def _of_many_levels(variables: Sequence[Variable], pairs_in_use: Sequence[Group]) -> list[Group]:
    """List the crosses of levels that a coarse grid would not do justice to."""
    factors = {variable: factor for variable in variables if (factor := variable.factor(0))}
    levels = [variable for variable, factor in factors.items() if not isinstance(factor, Smooth)][:_MOST_OF_MANY_LEVELS]
    groups: list[Group] = [*combinations(levels, 2)]
    for pair in [pair for pair in pairs_in_use if set(pair) <= set(levels)][:4]:
        groups += [tuple(v for v in levels if v in (*pair, third)) for third in levels if third not in pair]
    return [group for group in dict.fromkeys(groups) if max(factors[variable].size for variable in group) > 24]
