"""The loss of the search's sample under some margins: its quadratic model, and how it stands on the checking rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family

_CHECKED_SHARE = 0.25
_MOST_SURPRISE = 6.0  # The most that a row's squared slope may exceed what its curvature leads one to expect.


class Losses(NamedTuple):
    """Each is times the row's weight."""

    learning: float
    checking: Floats

    def gain_over(self, other: "Losses") -> float:
        """How much lower the loss on the checking rows is than the other's, in standard errors."""
        gains = other.checking - self.checking
        if not np.isfinite(gains).all():
            return np.inf if np.isfinite(self.checking).all() else -np.inf
        gains = gains / (np.abs(gains).max(initial=0) or 1.0)
        return float(gains.sum() / (np.sqrt(len(gains) * gains.var()) or 1.0)) if len(gains) else 0.0


@dataclass
class Residuals:
    """The arrays are K x n, times the rows' weights, and so zero on the checking rows."""

    values: Floats  # Minus the loss's slopes. For least squares, the labels less the predictions.
    curvatures: Floats
    probabilities: Floats | None  # Of a softmax, whose classes push on each other.
    weights: Floats
    noise: float  # The variance of a sum of residuals, for each unit of its curvature.
    losses: Losses

    @classmethod
    def at(cls, margins: Floats, family: Family, sample: SearchSample) -> "Residuals":
        y, weights, split = sample.rows.y, sample.rows.weight, sample.learning_rows
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            losses, slopes = family.value_and_slope(margins.copy(), y)
            probabilities = family.probabilities(margins) if family.is_multinomial else None
            curvatures = family.curvature(margins, y) if probabilities is None else probabilities * (1 - probabilities)
            squares = slopes * slopes
            by_row = squares.sum(axis=0), curvatures.sum(axis=0), weights
            dispersion = _dispersion(*(values[:split] for values in by_row))
            if sample.is_random and not family.classifies:
                # A fit has absorbed some of its own rows' noise, which the checking rows still show.
                checked = np.clip(_dispersion(*(values[split:] for values in by_row)), dispersion, 4 * dispersion)
                dispersion = float(dispersion ** (1 - _CHECKED_SHARE) * checked**_CHECKED_SHARE)
            if not family.is_quadratic:
                # A row that the model is sure of, and wrong about, has a large slope and no curvature.
                curvatures = np.maximum(curvatures, squares / (_MOST_SURPRISE * dispersion or 1.0))
        slopes[:, split:] = curvatures[:, split:] = 0
        totals = Losses(float(losses[:split] @ weights[:split]), losses[split:] * weights[split:])
        noise = dispersion * float(weights[:split] @ weights[:split])
        return cls(slopes * -weights, curvatures * weights, probabilities, sample.learning_weights, noise, totals)

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of its class's curvature."""
        return np.asarray(self.curvatures / np.maximum(self.curvatures.sum(axis=1, keepdims=True), 1e-300))

    def curvature_times(self, change: Floats) -> Floats:
        """How much the residuals fall if the margins change by so much."""
        if self.probabilities is None:
            return self.curvatures * change
        product: Floats = change - np.einsum("kn,kn->n", self.probabilities, change)
        product *= self._weighted_probabilities
        return product

    @cached_property
    def _weighted_probabilities(self) -> Floats:
        assert self.probabilities is not None
        return self.probabilities * self.weights


def _dispersion(squares: Floats, curvatures: Floats, weights: Floats) -> float:
    """The mean squared slope over the mean curvature."""
    if not len(weights):
        return 0.0
    return float(squares @ weights**2 / (weights @ weights) / max(curvatures @ weights / weights.sum(), 1e-300))
