"""Fitting a set of components to the search's sample, through the trainer that fits every other model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.evidence import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Floats, SlotRules, Summable
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Block, Matrix, packed, side_by_side
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.terms import Design
from mlsgd_cli.training.fit import Trainer

_ENTRIES_PER_BLOCK = 400_000
_MOST_BLOCKS = 4
_MOST_SURPRISE = 6.0  # The most that a row's squared slope may exceed what its curvature leads one to expect.


@dataclass(frozen=True)
class SampleFit:
    components: tuple[Component, ...]
    intercepts: Floats
    margins: Floats  # K x n, with any offset.
    learning: Residuals  # Zero on the checking rows.
    checking: Residuals  # Zero on the learning rows.

    @property
    def loss(self) -> float:
        return float(self.checking.losses.sum())

    def gain_over(self, other: "SampleFit") -> float:
        """How much lower the loss on the checking rows is than the other fit's, in standard errors."""
        gains = (other.checking.losses - self.checking.losses)[self.checking.curvatures.any(axis=0)]
        return float(gains.sum() / (np.sqrt(len(gains) * gains.var()) or 1.0)) if len(gains) else 0.0


@dataclass
class Fitter:
    sample: SearchSample
    params: FitParams
    family: Family
    classes: int
    as_dataset: Callable[[list[Block]], Summable[Block]]
    work: int = 0  # Entries times classes, summed over the fits.
    _trainer: tuple[list[int], Trainer, list[Component]] | None = None

    def constant(self) -> SampleFit:
        """Fit the intercepts alone."""
        nothing = Matrix(self.sample.frame.rows, 1)
        return replace(self.fit([Component((), np.zeros(0, int), nothing, entries=0, strength=1.0)]), components=())

    def fit(self, components: Sequence[Component], intercepts: Floats | None = None) -> SampleFit:
        """Fit the components jointly. Given `intercepts`, it starts from those and the components' coefficients."""
        widths = [component.x.width for component in components]
        start = None
        if intercepts is not None:
            known = [
                np.zeros((len(intercepts), width)) if component.coefficients is None else component.coefficients
                for component, width in zip(components, widths, strict=True)
            ]
            start = np.hstack(known), intercepts
        fit = self._trainer_for(components).fit(self.params, start, _rules(components))
        self.work += sum(component.entries for component in components) * len(fit.intercepts)
        pairs = list(zip(components, np.split(fit.coefficients, np.cumsum(widths)[:-1], axis=1), strict=True))
        margins = np.zeros((len(fit.intercepts), self.sample.frame.rows)) + fit.intercepts[:, None]
        margins += sum(component.x.matvec(coefficients) for component, coefficients in pairs)
        if self.sample.rows.offset is not None:
            margins += self.sample.rows.offset
        fitted = tuple(replace(component, coefficients=coefficients) for component, coefficients in pairs)
        return self.measure(fitted, fit.intercepts, margins)

    def retune(self, fit: SampleFit) -> SampleFit:
        """Fit again, with each strength moved towards the one that its coefficients call for."""
        return self.fit([component.reviewed(fit.learning)[0] for component in fit.components], fit.intercepts)

    def measure(self, components: tuple[Component, ...], intercepts: Floats, margins: Floats) -> SampleFit:
        rows = self.sample.rows
        is_learning = np.arange(len(rows.y)) < self.sample.learning_rows
        with np.errstate(over="ignore", invalid="ignore"):
            losses, slopes = self.family.value_and_slope(margins.copy(), rows.y)
            curvatures = self.family.curvature(margins, rows.y)
        size = float(rows.weight[is_learning] @ rows.weight[is_learning])
        noise = size * _dispersion(slopes, curvatures, rows.weight)
        if self.sample.is_random:  # A fit has absorbed some of its own rows' noise, which the checking rows still show.
            noise = max(noise, size * _dispersion(slopes, curvatures, rows.weight * ~is_learning))
        # A row that the model is sure of, and wrong about, has a large slope and no curvature. It would pass for proof.
        curvatures = np.maximum(curvatures, slopes**2 * size / (_MOST_SURPRISE * noise or 1.0))
        learning, checking = (
            Residuals(np.where(weights > 0, losses, 0) * weights, slopes * weights, curvatures * weights, noise)
            for weights in (rows.weight * is_learning, rows.weight * ~is_learning)
        )
        return SampleFit(components, intercepts, margins, learning, checking)

    def _trainer_for(self, components: Sequence[Component]) -> Trainer:
        """The last trainer is used again if the components have the same matrices."""
        key = [id(component.x) for component in components]
        if self._trainer is None or self._trainer[0] != key:
            self._trainer = None
            entries = sum(component.entries for component in components)
            count = min(max(entries // _ENTRIES_PER_BLOCK, 1), _MOST_BLOCKS)
            blocks = []
            for start, end in pairwise(np.linspace(0, self.sample.learning_rows, count + 1).astype(int)):
                matrices = [component.x.take_rows(slice(start, end)) for component in components]
                x = packed(side_by_side(matrices)).compacted()
                blocks.append(replace(self.sample.rows.take(np.arange(start, end)), x=x))
            width, data = blocks[0].x.width, self.as_dataset(blocks)
            trainer = Trainer(data, width, self.classes, self.params, Reporter(), _rules(components), self.family)
            self._trainer = key, trainer, list(components)  # Kept alive, so that no id is reused.
        return self._trainer[1]


def _dispersion(slopes: Floats, curvatures: Floats, weights: Floats) -> float:
    """The mean squared slope over the mean curvature."""
    mean_square = (slopes**2).sum(axis=0) @ weights**2 / (weights @ weights)
    return float(mean_square / max(curvatures.sum(axis=0) @ weights / weights.sum(), 1e-300))


def _rules(components: Sequence[Component]) -> SlotRules:
    rules = [Design(one.terms).slot_rules(one.slots) if one.terms else SlotRules.plain(1) for one in components]
    return SlotRules(
        np.concatenate([rule.is_scaled for rule in rules]),
        np.concatenate([rule.penalty_factor * one.strength for rule, one in zip(rules, components, strict=True)]),
        np.concatenate([rule.direction for rule in rules]),
    )
