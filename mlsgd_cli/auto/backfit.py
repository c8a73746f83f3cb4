"""Backfitting: each term in turn takes a Newton step against the others' residuals (Hastie and Tibshirani, 1990)."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.residuals import Losses, Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family

_LONGEST_STEP = 1.5  # In a row's margin, unless the loss is quadratic. Farther off, its curvature says little.
_MOST_HALVINGS = 12


class Snapshot(NamedTuple):
    components: list[Component]
    margins: Floats
    losses: Losses
    freedom: float  # The effective number of coefficients.


class Backfit:
    """A model of the sample that gains and loses terms."""

    def __init__(self, sample: SearchSample, family: Family, margins: Floats, unit: float, pool: Executor) -> None:
        self.sample, self.family, self.margins, self.unit, self.pool = sample, family, margins, unit, pool
        self.components: list[Component] = []
        self._other_freedom = 0.0
        self._largest_effect = unit * (2 if family.link.name == "identity" and not family.classifies else 6)
        self._longest_step = _LONGEST_STEP * unit * (0.4 if family.link.name == "identity" else 1)
        self.residuals = Residuals.at(margins, family, sample)
        self.sweep(0 if family.is_multinomial else 4)

    def linearise(self) -> None:
        self.residuals = Residuals.at(self.margins, self.family, self.sample)

    def snapshot(self) -> Snapshot:
        freedom = self._other_freedom + sum(float(component.freedom.sum()) for component in self.components)
        return Snapshot([*map(Component.copy, self.components)], self.margins.copy(), self.residuals.losses, freedom)

    def absorb(self, margins: Floats, freedom: float) -> None:
        """Take over margins to which terms that are fitted elsewhere have been added."""
        self.margins, self._other_freedom = margins, self._other_freedom + freedom
        self.linearise()

    def restore(self, snapshot: Snapshot) -> None:
        self.components, self.margins = [*map(Component.copy, snapshot.components)], snapshot.margins.copy()
        self.linearise()

    def weighed(self, candidates: Iterable[Component]) -> list[Component]:
        """Give candidates their Hessian, strength and evidence against the present residuals, on all the threads."""
        return list(self.pool.map(lambda candidate: self.weigh(candidate.diagonalise(self.residuals)), candidates))

    def weigh(self, component: Component) -> Component:
        return component.weigh(component.scores(self.residuals), self.residuals.noise, self._largest_effect)

    def rediagonalise(self) -> None:
        if not self.family.is_quadratic:
            list(self.pool.map(lambda component: component.diagonalise(self.residuals), self.components))

    def add(self, component: Component) -> None:
        self.components.append(component)
        self._update(component, chooses_strength=False, is_replacement=False)

    def swap(self, old: Component, options: Callable[[], Iterable[Component]]) -> None:
        """Put the best of some diagonalised options in a term's place, unless the term itself is better."""
        self.drop(old)
        best = max(map(self.weigh, [old, *options()]), key=lambda option: option.log_evidence)
        self.components.append(best)
        self._update(best, chooses_strength=False, is_replacement=True)

    def drop(self, component: Component) -> None:
        self.components.remove(component)
        change = self._centred(component.margins(-component.coordinates))
        component.coordinates = np.zeros_like(component.coordinates)
        self.margins += change
        self.residuals.values -= self.residuals.curvature_times(change)

    def _effects(self, component: Component) -> Floats:
        return self._centred(component.margins(component.coordinates))

    def rows_behind(self, component: Component) -> float:
        """Count the learning rows that a term's effect effectively falls on."""
        effects = self._effects(component)[:, : self.sample.learning_rows]
        squares = ((effects / (np.abs(effects).max() or 1.0)) ** 2).sum(axis=0)
        return float(squares.sum() ** 2 / (squares @ squares or 1.0))

    def noise_behind(self, component: Component) -> float:
        """The residuals' variance where a term's effect falls, over that in all the rows. Large houses vary more."""
        if not self.family.is_quadratic:
            return 1.0
        effects, weights = self._effects(component)[0], self.sample.learning_weights
        expected = self.residuals.noise * (effects**2 @ weights**2) / (weights @ weights)
        return float(effects**2 @ self.residuals.values[0] ** 2 / expected) if expected else 1.0

    def checked_gain(self, component: Component) -> float:
        """How much better the checking rows are fitted with a term than without it, in standard errors."""
        split, rows = self.sample.learning_rows, self.sample.rows
        without = (self.margins - self._effects(component))[:, split:]
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self.family.value_and_slope(np.ascontiguousarray(without), rows.y[split:])[0]
        return self.residuals.losses.gain_over(Losses(0.0, losses * rows.weight[split:]))

    def sweep(self, times: int, *, chooses_strengths: bool = True) -> None:
        """Update the intercept and then each term. A sweep that raises the objective is cut back."""
        for _ in range(times):
            margins, loss = self.margins.copy(), self.residuals.losses.learning
            starts = [component.coordinates for component in self.components]
            self._update_intercepts()
            for component in self.components:
                self._update(component, chooses_strength=chooses_strengths, is_replacement=False)
            self.linearise()
            for _ in range(_MOST_HALVINGS):
                ends = [component.coordinates for component in self.components]
                rise = self.residuals.losses.learning + self._penalty(ends) - (loss + self._penalty(starts))
                if rise <= 1e-9 * abs(loss):
                    break
                self.margins = (self.margins + margins) / 2
                for component, start in zip(self.components, starts, strict=True):
                    component.coordinates = (component.coordinates + start) / 2
                self.linearise()

    def _penalty(self, coordinates: Sequence[Floats]) -> float:
        pairs = zip(self.components, coordinates, strict=True)
        return sum(component.strength * float(np.vdot(own, own)) for component, own in pairs) / 2

    def _centred(self, change: Floats) -> Floats:
        change -= np.einsum("kn,kn->k", change, self.residuals.shares)[:, None]
        return change

    def _update_intercepts(self) -> None:
        residuals = self.residuals
        step = residuals.values.sum(axis=1) / np.maximum(residuals.curvatures.sum(axis=1), 1e-300)
        change = np.repeat(step[:, None], self.margins.shape[1], axis=1)
        self._move(change, 0.0, 0.0, is_limited=True)

    def _update(self, component: Component, *, chooses_strength: bool, is_replacement: bool) -> None:
        residuals = self.residuals
        if component.basis is None and not self.family.is_quadratic:  # It costs no more than the scores do.
            component.diagonalise(residuals)
        scores = component.scores(residuals)
        if chooses_strength:
            component.weigh(scores, residuals.noise, self._largest_effect)
        start = component.coordinates
        step = component.optimum(scores) - start
        is_limited = not (is_replacement or self.family.is_quadratic)
        if is_limited and component.basis is None:
            step, is_limited = np.clip(step, -self._longest_step, self._longest_step), False
        strength = component.strength
        change = self._centred(component.margins(step))
        length = self._move(
            change, strength * np.vdot(start, step), strength * np.vdot(step, step), is_limited=is_limited
        )
        component.coordinates = start + length * step

    def _move(self, change: Floats, slope: float, curvature: float, *, is_limited: bool) -> float:
        """Move the margins along a line to the minimum of the quadratic model, given the penalty's two derivatives."""
        product = self.residuals.curvature_times(change)
        curvature += float(np.vdot(change, product))
        length = min((float(np.vdot(change, self.residuals.values)) - slope) / curvature, 1.0) if curvature > 0 else 0.0
        if is_limited and not self.family.is_quadratic:
            length = min(
                length, self._longest_step * (2 if len(change) > 1 else 1) / max(change.max(), -change.min(), 1e-300)
            )
        if not length > 0:
            return 0.0
        change *= length
        product *= length
        self.margins += change
        self.residuals.values -= product
        return length
