"""Adding crosses, and giving more knots to the terms that use all that they have."""

from collections.abc import Sequence
from itertools import combinations, islice

from mlsgd_cli.auto.components import DIRECTIONS, Component
from mlsgd_cli.auto.screening import Screen
from mlsgd_cli.auto.selection import Selection
from mlsgd_cli.auto.variables import FACTOR_KNOTS, Group, Variable
from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.terms import Smooth
from mlsgd_cli.terms.surface import can_be_pure

_TRIED, _ADDED = 18, 12  # Crosses in each round.
_MOST_EXTENDED = 12  # Pairs that are tried with a third variable.
_MANY_LEVELS, _MOST_OF_MANY_LEVELS = 24, 12
_SMALL_SAMPLE = 1500
_CROSS_EVIDENCE = 1.0
_HOPELESS_EVIDENCE = 0.2  # A cross with less is not tried again.
_BUSY = 0.25  # The share of its coordinates that a term must use to be offered more.
_LEAST_REFINED, _MOST_DIRECTIONS = 30, 400
_MOST_REFINED = 4  # Terms in each round.


class Crosses:
    def __init__(self, selection: Selection, variables: Sequence[Variable], most: int) -> None:
        """`variables` are those that may be crossed, with the most important first."""
        self._selection, self._fit, self._most = selection, selection.fit, most
        self._screen = Screen(variables if most else [], self._fit.sample, self._fit.pool)
        self._hopeless: set[Group] = set()
        # Each class has a Hessian of its own to diagonalise, and few rows to settle fine directions by.
        classes = len(self._fit.margins)
        self._first_directions = DIRECTIONS if classes <= 4 else DIRECTIONS * 5 // 8
        self._most_directions = _MOST_DIRECTIONS // min(classes, 4)

    def add(self) -> int:
        """Add one round's crosses, and count them."""
        in_use = self._selection.in_use()
        room = self._most - sum(len(group) > 1 for group in in_use)
        if room <= 0:
            return 0
        pairs = sorted(self._selection.in_use(2), key=lambda pair: -in_use[pair].log_evidence)[:_MOST_EXTENDED]
        known = {*in_use, *self._hopeless}
        screened = (group for group in self._screen.promising(self._fit.residuals, pairs) if group not in known)
        crosses = map(self._first_try, screened)
        candidates = list(islice(filter(None, crosses), _TRIED))
        known |= {*map(self._selection.group_of, candidates)}
        candidates += filter(
            None, (self._cross(group, 0, 0) for group in self._of_many_levels(pairs) if group not in known)
        )
        added = self._selection.add_best(candidates, _CROSS_EVIDENCE, min(room, _ADDED))
        self._hopeless |= {self._selection.group_of(own) for own in candidates if own.log_evidence < _HOPELESS_EVIDENCE}
        return added

    def _first_try(self, group: Group) -> Component | None:
        if len(group) > 2:
            return self._cross(group, 0, self._first_directions)
        if self._fit.margins.size < _SMALL_SAMPLE:  # There is time to look for what only a fine grid shows.
            return self._cross(group, 2, 3 * self._first_directions)
        return self._cross(group, 1, self._first_directions)

    def _of_many_levels(self, pairs_in_use: Sequence[Group]) -> list[Group]:
        """List the crosses of levels that the screen's coarse grid would not do justice to."""
        factors = {variable: variable.factor(0) for variable in self._screen.variables}
        sizes = {variable: own.size for variable, own in factors.items() if own and not isinstance(own, Smooth)}
        levels = list(sizes)[:_MOST_OF_MANY_LEVELS]
        groups: list[Group] = [*combinations(levels, 2)]
        for pair in [pair for pair in pairs_in_use if set(pair) <= set(levels)][:4]:
            groups += [tuple(own for own in levels if own in (*pair, third)) for third in levels if third not in pair]
        return [group for group in dict.fromkeys(groups) if max(map(sizes.__getitem__, group)) > _MANY_LEVELS]

    def _cross(self, group: Group, resolution: int, directions: int) -> Component | None:
        sample = self._fit.sample
        parts = tuple(filter(None, (variable.factor(resolution) for variable in group)))
        subjects = [variable.subject.columns for variable in group if not variable.subject.reads_dates]
        if len(set(subjects)) < len(subjects):  # A column's curve and its own exact values.
            return None
        if not any(isinstance(part, Smooth) for part in parts):
            cross = Component.of_combinations(parts, sample)
            if cross.x.width * sample.training_rows / sample.frame.rows > MAX_COMBINATIONS / 2:
                return None
        elif can_be_pure(parts):
            cross = Component.of_surface(parts, sample, directions)
        else:
            return None
        return self._selection.offered(cross, group)

    def refine(self) -> int:
        """Offer more knots or directions to the busiest terms, and count those that take them."""
        fit = self._fit
        busy = [own for own in self._selection.in_use().values() if own.freedom.mean() > _BUSY and not own.is_refined]
        busy.sort(key=lambda component: -component.log_evidence)
        offers = list(islice(((own, finer) for own in busy if (finer := self._finer(own))), _MOST_REFINED))
        fit.weighed(finer for _, finer in offers)
        for component, finer in offers:
            component.is_refined = True
            fit.swap(component, [finer].copy)
        fit.linearise()
        return sum(finer in fit.components for _, finer in offers)

    def _finer(self, component: Component) -> Component | None:
        group, present = self._selection.group_of(component), 0 if component.basis is None else len(component.basis)
        directions = min(present * 5 // 2, self._most_directions)
        if not _LEAST_REFINED <= present < directions:
            return None
        if len(group) == 1:
            curves = (Component.of(term, self._fit.sample, 3 * DIRECTIONS) for term in group[0].finer(component.term))
            return next((self._selection.offered(curve, group) for curve in curves), None)
        knots = max(part.requested or 0 for part in component.term.parts if isinstance(part, Smooth))
        resolution = FACTOR_KNOTS.index(knots)
        needs_knots = 2 * directions > component.x.width and knots < FACTOR_KNOTS[-1]
        finer = self._cross(group, resolution + needs_knots, directions) or self._cross(group, resolution, directions)
        return finer if finer and finer.basis is not None and len(finer.basis) > present else None
