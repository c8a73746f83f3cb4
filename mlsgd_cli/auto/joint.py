"""Fitting terms all at once, through the ordinary trainer: the plain model, and words and vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto.residuals import Losses, Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Floats, Summable
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Block
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.terms import Design, Term
from mlsgd_cli.training.fit import Trainer
from mlsgd_cli.training.scaling import Coefficients

CLEAR_GAIN = 5.0  # In standard errors. No other penalty would make up for it.
_ENTRIES_PER_BLOCK = 400_000
_MOST_BLOCKS = 2
_LEAST_COSTLY = 3_000_000
_STEPS_FROM_ZERO, _STEPS_FROM_NEARBY = 18, 10
_STRENGTH_STEP, _MOST_STEPS = 4.0, 6


class JointFit(NamedTuple):
    strength: float
    coefficients: Coefficients
    margins: Floats
    losses: Losses
    freedom: float


class JointSetting(NamedTuple):
    sample: SearchSample
    params: FitParams
    family: Family
    classes: int
    as_dataset: Callable[[list[Block]], Summable[Block]]
    check_memory: Callable[[int], object]  # Refuses a fit of so many features if the memory limit would not hold it.


class Joint:
    """Some terms under one strength, beside an offset that holds any others."""

    def __init__(self, setting: JointSetting, terms: Sequence[Term], offset: Floats | None) -> None:
        sample, self.design = setting.sample, Design(tuple(terms))
        offset = offset[0] if offset is not None and offset.shape[:-1] == (1,) else offset
        x = self.design.encode(sample.frame)
        self.columns = np.arange(x.width) if x.width <= x.size // 16 else np.union1d(x.used_columns(), [0])
        setting.check_memory(len(self.columns))
        self._setting, self._rows = setting, replace(sample.rows, x=x.take_columns(self.columns), offset=offset)
        count = min(max(x.size * max(setting.classes - 1, 1) // _ENTRIES_PER_BLOCK, 1), _MOST_BLOCKS)
        bounds = pairwise(np.linspace(0, sample.learning_rows, count + 1).astype(int))
        data = setting.as_dataset([self._rows.take(np.arange(start, end)) for start, end in bounds])
        # Among many classes it costs more to prove a fit optimal than to make it, so a number of steps must do.
        self._is_costly = setting.classes > 2 and x.size * setting.classes > _LEAST_COSTLY
        self._rules = self.design.slot_rules(self.columns)
        self.trainer = Trainer(
            data, len(self.columns), setting.classes, setting.params, Reporter(), self._rules, setting.family
        )

    def fit(self, strength: float, start: Coefficients | None = None) -> JointFit:
        sample, params, family, *_ = self._setting
        if self._is_costly:
            params = replace(
                params, tol=0.0, max_iter=_STEPS_FROM_NEARBY if start and start[0].any() else _STEPS_FROM_ZERO
            )
        fit = self.trainer.fit(replace(params, reg_param=strength), start)
        margins = self._rows.margins(fit.coefficients, fit.intercepts)
        residuals = Residuals.at(margins, family, sample)
        curvatures = np.outer(residuals.curvatures.sum(axis=1), self._variances())
        freedom = float((curvatures / (curvatures + strength)).sum())
        return JointFit(strength, (fit.coefficients, fit.intercepts), margins, residuals.losses, freedom)

    def fit_from_zero(self, strength: float) -> JointFit:
        """Fit beside an offset that already holds the intercepts."""
        classes = self._setting.classes if self._setting.family.is_multinomial else 1
        return self.fit(strength, (np.zeros((classes, len(self.columns))), np.zeros(classes)))

    def _scales(self) -> Floats:
        """What the penalty multiplies each coefficient by."""
        spreads = np.sqrt(self.trainer.features.squares)
        return np.where(self._rules.is_scaled & self._setting.params.standardization & (spreads > 0), spreads, 1.0)

    def _variances(self) -> Floats:
        return self.trainer.features.squares / self._scales() ** 2

    def by_evidence(self, fit: JointFit) -> JointFit:
        """Fit again, with the strength that the size of the coefficients calls for."""
        noise = Residuals.at(fit.margins, self._setting.family, self._setting.sample).noise
        size = float(((fit.coefficients[0] * self._scales()) ** 2).sum())
        wanted = noise * fit.freedom / size if size else fit.strength
        return self.fit(float(np.clip(wanted, fit.strength / 1e3, fit.strength * 1e3)), fit.coefficients)

    def by_checking_rows(self, fit: JointFit, least_gain: float) -> JointFit:
        """Lower or raise the strength for as long as the checking rows gain so many standard errors."""
        start = fit
        for factor in 1 / _STRENGTH_STEP, _STRENGTH_STEP:
            for _ in range(1 if self._is_costly else _MOST_STEPS):
                moved = self.fit(fit.strength * factor, fit.coefficients)
                if moved.losses.gain_over(fit.losses) <= least_gain:
                    break
                fit = moved
            if fit is not start:
                break
        return fit
