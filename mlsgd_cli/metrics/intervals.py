"""Prediction intervals from errors out of sample: conformal prediction, apart for low, middle and high predictions.

Errors are divided by their usual size at their prediction, so that neighbouring rows can be pooled. Each knot then
takes the quantiles of the rows around it. Between the knots, the ends of an interval run straight.
"""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats

_TAILS = (0.005, 0.0075, 0.01, 0.015, 0.02, 0.025, 0.0375, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4)
SHARES = np.array([*_TAILS, 0.5, *(1 - tail for tail in reversed(_TAILS))])  # Those that are saved.
_MOST_BANDS, _ROWS_FOR_A_SIZE, _ROWS_FOR_QUANTILES = 12, 60, 400


class Bound(NamedTuple):
    """One end of an interval. Past `k` knots, it is `values[k] + slopes[k] * (prediction - origins[k])`."""

    origins: Floats
    values: Floats
    slopes: Floats

    @classmethod
    def through(cls, knots: Floats, values: Floats, *, is_relative: bool) -> "Bound":
        """Beyond the knots it keeps its distance from the prediction or, if it is relative, its ratio to it."""
        first, last = values[[0, -1]] / knots[[0, -1]] if is_relative else (1.0, 1.0)
        origin, value = (0.0, 0.0) if is_relative else (knots[0], values[0])
        slopes = np.array([first, *(np.diff(values) / np.diff(knots)), last])
        return cls(np.append(origin, knots), np.append(value, values), slopes)


class Intervals(NamedTuple):
    knots: Floats
    lower: Bound
    upper: Bound
    floor_from: float  # For predictions from this one up, neither end is below zero.

    def around(self, predictions: Floats) -> tuple[Floats, Floats]:
        at = np.searchsorted(self.knots, predictions, "right")
        with np.errstate(over="ignore", invalid="ignore"):
            lower, upper = (
                end.values[at] + end.slopes[at] * (predictions - end.origins[at]) for end in (self.lower, self.upper)
            )
        lower = np.where(predictions >= self.floor_from, np.maximum(lower, 0), lower)
        return lower, np.maximum(lower, upper)


class ErrorSummary(NamedTuple):
    rows: int  # With uneven weights, the number of equal rows that would tell as much.
    knots: Floats  # Predictions, ascending.
    errors: Floats  # Knots x SHARES: the quantiles of the label less the prediction.
    zeros: Floats  # The share of the labels that are 0 around each knot.
    is_relative: bool  # Under a log link.
    has_negatives: bool

    @classmethod
    def of(cls, sample: Floats, *, is_relative: bool) -> "ErrorSummary | None":
        """Summarise rows of a prediction, a label and a weight. There is no summary if none is usable."""
        with np.errstate(over="ignore", invalid="ignore"):
            is_usable = np.isfinite((sample[:, 0] - sample[:, 1]) * len(sample)) & (sample[:, 2] > 0)
        sample = sample[is_usable & (sample[:, 0] > 0 if is_relative else True)]
        if not len(sample):
            return None
        predictions, labels, weights = sample[sample[:, 0].argsort(kind="stable")].T
        errors = labels - predictions
        knots, sizes = _sizes(predictions, np.abs(errors), is_relative=is_relative)
        scaled = errors / np.interp(predictions, knots, sizes)
        worth = _worth(weights)
        windows = [_window(predictions, knot, worth) for knot in knots.tolist()]
        quantiles = sizes[:, None] * [_quantiles(scaled[rows], weights[rows]) for rows in windows]
        if is_relative:  # Gamma's labels lie above zero, and so do its intervals.
            quantiles = np.maximum(quantiles, knots[:, None] * (max((labels / predictions).min(), 1e-12) - 1))
        zeros = np.array([np.average(labels[rows] == 0, weights=weights[rows]) for rows in windows])
        return cls(round(worth * len(sample)), knots, quantiles, zeros, is_relative, bool(labels.min() < 0))

    @property
    def highest_level(self) -> float:
        """The share of new errors that can be expected between the least and the greatest of these."""
        return (self.rows - 1) / (self.rows + 1)

    def intervals(self, level: float) -> Intervals:
        def at(share: float) -> Floats:
            return np.asarray(self.knots + np.array([np.interp(share, SHARES, own) for own in self.errors]))

        tail = (1 - level) / 2
        # Where zeros fill more than the lower tail, all of them are taken in, and the upper tail gets both shares.
        starts_at_zero = (self.zeros > tail) & (not self.has_negatives)
        lower, upper = np.where(starts_at_zero, 0, at(tail)), np.where(starts_at_zero, at(level), at(1 - tail))
        ends = (Bound.through(self.knots, values, is_relative=self.is_relative) for values in (lower, upper))
        # A model that predicts below zero for the first time may be right to.
        floor_from = np.inf if self.has_negatives else -np.inf if self.knots[0] < 0 else 0.0
        return Intervals(self.knots, next(ends), next(ends), floor_from)


def _sizes(predictions: Floats, sizes: Floats, *, is_relative: bool) -> tuple[Floats, Floats]:
    """Return knots along the ascending predictions, and the usual size of an error at each."""
    count = min(max(len(predictions) // _ROWS_FOR_A_SIZE, 1), _MOST_BANDS)
    knots = np.unique(predictions[((np.arange(count) + 0.5) * len(predictions) / count).astype(int)])
    bands = np.split(sizes, np.searchsorted(predictions, knots[:-1] + np.diff(knots) / 2, "right"))
    usual = np.array([np.minimum(band, np.quantile(band, 0.95)).mean() if len(band) else 0.0 for band in bands])
    usual = np.maximum(usual, 1e-6 * usual.max() or 1e-6 * sizes.max() or 1.0)
    lowest, highest = predictions[0], predictions[-1]
    below = _continued(knots[:3], usual[:3], lowest, is_relative=is_relative)
    above = _continued(knots[:-4:-1], usual[:-4:-1], highest, is_relative=is_relative)
    knots, firsts = np.unique([lowest, *knots, highest], return_index=True)
    return knots, np.array([below, *usual, above])[firsts]


def _continued(knots: Floats, sizes: Floats, end: float, *, is_relative: bool) -> float:
    """Carry the trend of the sizes on to the least or the greatest prediction, which lies beyond the first knot."""
    if is_relative:
        power = np.log(sizes[-1] / sizes[0]) / (np.log(knots[-1] / knots[0]) or 1.0) if len(knots) > 1 else 1.0
        return float(max(sizes[0] * (end / knots[0]) ** np.clip(power, 0, 1), 1e-300))
    slope = (sizes[-1] - sizes[0]) / (knots[-1] - knots[0]) if len(knots) > 1 else 0.0
    return float(np.clip(sizes[0] + slope * (end - knots[0]), sizes[0] / 2, 3 * sizes[0]))


def _worth(weights: Floats) -> float:
    """Return Kish's effective sample size, as a share of the rows. It is 1 for equal weights."""
    return float(1 / np.mean((weights / weights.mean()) ** 2))


def _window(predictions: Floats, knot: float, worth: float) -> slice:
    """Choose the rows around a knot. Rows with one prediction stay together."""
    rows = len(predictions)
    count = min(max(rows // _MOST_BANDS, round(_ROWS_FOR_QUANTILES / worth)), rows)
    middle = int(predictions.searchsorted(knot) + predictions.searchsorted(knot, "right")) // 2
    first = min(max(middle - count // 2, 0), rows - count)
    return slice(
        predictions.searchsorted(predictions[first]), predictions.searchsorted(predictions[first + count - 1], "right")
    )


def _quantiles(values: Floats, weights: Floats) -> Floats:
    """Place the k-th of n values at k / (n + 1), which is the chance that a new one falls below it."""
    order = values.argsort()
    weights = weights[order] / weights.mean() * _worth(weights)
    return np.asarray(np.interp(SHARES, (weights.cumsum() - weights / 2 + 0.5) / (weights.sum() + 1), values[order]))
