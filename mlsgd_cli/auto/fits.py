"""Fitting a set of parts to the sample, through the trainer that fits every other model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mlsgd_cli.auto.evidence import Residuals
from mlsgd_cli.auto.parts import Component
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.block import Block, csr
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.slots import SlotRules
from mlsgd_cli.families.family import Family
from mlsgd_cli.terms.design import Design
from mlsgd_cli.training.fit import Trainer

_ENTRIES_PER_BLOCK = 400_000
_MOST_BLOCKS = 4
_MOST_SURPRISE = 6.0


@dataclass(frozen=True)
class SampleFit:
    parts: tuple[Component, ...]
    intercepts: Floats
    margins: Floats  # K x n, with any offset.
    learning: Residuals  # Zero on the checking rows,
    checking: Residuals  # and on the others.

    @property
    def loss(self) -> float:
        return float(self.checking.losses.sum())

    def gain_over(self, other: "SampleFit") -> float:
        """On the checking rows, in standard errors."""
        gains = (other.checking.losses - self.checking.losses)[self.checking.curvatures.any(axis=0)]
        return float(gains.sum() / (np.sqrt(len(gains) * gains.var()) or 1.0)) if len(gains) else 0.0


class Fitter:
    def __init__(
        self,
        sample: SearchSample,
        params: FitParams,
        family: Family,
        classes: int,
        hold: Callable[[list[Block]], Summable[Block]],
    ) -> None:
        """`hold` puts blocks where threads can work on them."""
        self.sample, self._params, self._family, self._classes, self._hold = sample, params, family, classes, hold
        self._trainer: tuple[list[int], Trainer, list[Component]] | None = None
        self.work = 0  # Entries times classes, summed over the fits.

    def constant(self) -> SampleFit:
        nothing = csr(np.empty(0), np.empty(0, int), np.zeros(self.sample.frame.rows + 1, int), 1)
        return replace(self.fit([Component((), np.zeros(0, int), nothing, strength=1.0)]), parts=())

    def fit(self, parts: Sequence[Component], intercepts: Floats | None = None) -> SampleFit:
        trainer, widths = self._trainer_for(parts), [part.x.shape[1] for part in parts]
        rules, start = _rules(parts), None
        if intercepts is not None:
            blank = [np.zeros((len(intercepts), width)) for width in widths]
            known = [zeros if p.coefficients is None else p.coefficients for p, zeros in zip(parts, blank, strict=True)]
            start = np.hstack(known), intercepts
        fit = trainer.fit(self._params, start, rules)
        by_part = np.split(fit.coefficients, np.cumsum(widths)[:-1], axis=1)
        fitted = tuple(replace(part, coefficients=own) for part, own in zip(parts, by_part, strict=True))
        self.work += sum(part.x.nnz for part in parts) * len(fit.intercepts)
        margins = np.zeros((len(fit.intercepts), self.sample.frame.rows)) + fit.intercepts[:, None]
        margins += sum((part.x @ own.T).T for part, own in zip(parts, by_part, strict=True))
        return self.measured(
            fitted, fit.intercepts, margins if self.sample.rows.offset is None else margins + self.sample.rows.offset
        )

    def measured(self, parts: tuple[Component, ...], intercepts: Floats, margins: Floats) -> SampleFit:
        rows, is_learning = self.sample.rows, np.arange(len(self.sample.rows.y)) < self.sample.learning
        with np.errstate(over="ignore", invalid="ignore"):
            losses, slopes = self._family.value_and_slope(margins.copy(), rows.y)
            curvatures = self._family.curvature(margins, rows.y)
        # A fit has soaked up some of its own rows' noise, so all rows are asked, and those for checking alone.
        size = float(rows.weight[is_learning] @ rows.weight[is_learning])
        noises = [
            size
            * float(
                (slopes**2).sum(axis=0)
                @ weights**2
                / (weights @ weights)
                / max(curvatures.sum(axis=0) @ weights / weights.sum(), 1e-300)
            )
            for weights in (rows.weight, rows.weight * ~is_learning)
        ]
        noise = max(noises) if self.sample.is_random else noises[0]
        # A row that the model is sure of, and wrong about, has a large slope and no curvature. It would pass for proof.
        curvatures = np.maximum(curvatures, slopes**2 * size / (_MOST_SURPRISE * noise or 1.0))
        learning, checking = (
            Residuals(np.where(weights > 0, losses, 0) * weights, slopes * weights, curvatures * weights, noise)
            for weights in (rows.weight * is_learning, rows.weight * ~is_learning)
        )
        return SampleFit(parts, intercepts, margins, learning, checking)

    def _trainer_for(self, parts: Sequence[Component]) -> Trainer:
        from scipy.sparse import hstack

        key = [id(part.x) for part in parts]
        if self._trainer is None or self._trainer[0] != key:
            self._trainer = None
            count = int(np.clip(sum(part.x.nnz for part in parts) // _ENTRIES_PER_BLOCK, 1, _MOST_BLOCKS))
            blocks = []
            for start, end in pairwise(np.linspace(0, self.sample.learning, count + 1).astype(int)):
                x = hstack([part.x[start:end] for part in parts], format="csr")
                x.eliminate_zeros()
                blocks.append(replace(self.sample.rows.take(np.arange(start, end)), x=x))
            width, data = blocks[0].x.shape[1], self._hold(blocks)
            trainer = Trainer(data, width, self._classes, self._params, Reporter(), _rules(parts), self._family)
            self._trainer = key, trainer, list(parts)  # The parts are kept so that their ids stay theirs.
        return self._trainer[1]


def _rules(parts: Sequence[Component]) -> SlotRules:
    rules = [Design(part.terms).slot_rules(part.slots) if part.terms else SlotRules.plain(1) for part in parts]
    return SlotRules(
        np.concatenate([own.is_scaled for own in rules]),
        np.concatenate([own.penalty_factor * part.strength for own, part in zip(rules, parts, strict=True)]),
        np.concatenate([own.direction for own in rules]),
    )
