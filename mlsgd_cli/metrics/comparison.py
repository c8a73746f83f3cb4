"""Two models on the same rows: what one gains over the other, and how sure that is.

The intervals are normal ones for a weighted mean of paired differences. For the area under the ROC curve the rows'
values are the placements of DeLong, DeLong and Clarke-Pearson (1988), and the variances of the two classes add up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, add
from mlsgd_cli.matrix import Moments
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.directions import Directions, merit
from mlsgd_cli.metrics.reservoir import Reservoir
from mlsgd_cli.metrics.scored import ScoredRows
from mlsgd_cli.metrics.tally import Tally

_Z_95 = 1.959963984540054
_ROUND_OFF = 1e-12
_MOST_PAIRS = 50_000  # Of each class. They estimate a variance; the areas themselves come from all rows.
_CURVE_POINTS = 400


class Gain(NamedTuple):
    """The challenger's gain over the champion in one metric, with its 95% interval if there is one."""

    value: float | None  # Positive is better.
    low: float | None = None
    high: float | None = None


class Comparison(NamedTuple):
    champion: Assessment
    gains: dict[str, Gain]
    early_rows: int  # Those that are no later than the champion's latest training row.

    @property
    def values(self) -> dict[str, float | None]:
        return {metric: gain.value for metric, gain in self.gains.items()}


@dataclass(frozen=True)
class PairedTally:
    """Mergeable sums of the champion's metrics, and of its differences from the challenger row by row."""

    champion: Tally
    weight: float
    metrics: tuple[str, ...]
    gains: Moments  # Of the rows' gains in those metrics, under squared weights.
    directions: Directions
    ranked: tuple[Reservoir, ...]  # Negatives and positives, each row as its two scores and its weight.
    early_rows: int = 0

    @classmethod
    def of(cls, ours: ScoredRows, theirs: ScoredRows, directions: Directions, *, in_detail: bool) -> "PairedTally":
        mine, other, weights = ours.means(), theirs.means(), ours.weights
        # The distance from an ideal value is no mean over the rows.
        metrics = tuple(name for name in mine if name in other and directions[name] in ("higher", "lower"))
        with np.errstate(over="ignore", invalid="ignore"):
            gains = [(mine[name] - other[name]) * merit(1, directions[name]) for name in metrics]
            moments = Moments.of(np.array(gains).T, weights**2)
        ranked = []
        if ours.scores is not None and theirs.scores is not None:
            rows = np.column_stack([ours.scores, theirs.scores, weights])
            ranked = [Reservoir.of(rows[(ours.y == side) & (weights > 0)], _MOST_PAIRS) for side in (0, 1)]
        champion = Tally.of(theirs, in_detail=in_detail, with_confusion=False)
        return cls(champion, float(weights.sum()), metrics, moments, directions, tuple(ranked))

    def __add__(self, other: "PairedTally") -> "PairedTally":
        return replace(
            self,
            champion=self.champion + other.champion,
            weight=self.weight + other.weight,
            gains=self.gains + other.gains,
            ranked=add(self.ranked, other.ranked),
            early_rows=self.early_rows + other.early_rows,
        )

    def assess_champion(self, names: Sequence[str], bins: int = 0) -> Assessment:
        """The champion's metrics. Its curve is thinned for drawing, so that two whole curves are never held at once."""
        whole = self.champion.assess(names, bins)
        return replace(whole, curve=whole.curve.thinned(_CURVE_POINTS)) if whole.curve else whole

    def compare(self, ours: Assessment, champion: Assessment) -> Comparison:
        compared = (name for name in ours.metrics if name in self.directions)
        values = {name: self._gain(name, ours.metrics[name], champion.metrics.get(name)) for name in compared}
        errors = self._errors_of_means(values, ours.rows) if ours.rows > 1 else {}
        if self.ranked and min(sample.seen for sample in self.ranked) > 1:
            errors["areaUnderROC"] = _error_of_area(*self.ranked)
            errors["gini"] = 2 * errors["areaUnderROC"]
        if "mse" in errors:  # The difference of two roots is that of their squares over their sum.
            errors["rmse"] = errors["mse"] / ((ours.metrics["rmse"] or 0) + (champion.metrics["rmse"] or 0) or 1)
        gains = {name: _with_interval(value, errors.get(name, math.nan)) for name, value in values.items()}
        return Comparison(champion, gains, self.early_rows)

    def _errors_of_means(self, values: dict[str, float | None], rows: int) -> dict[str, float]:
        means = np.array([values[name] for name in self.metrics], np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = self.gains.squares + self.gains.weight * (self.gains.mean - means) ** 2
        return dict(zip(self.metrics, (np.sqrt(squares * rows / (rows - 1)) / self.weight).tolist(), strict=True))

    def _gain(self, metric: str, ours: float | None, theirs: float | None) -> float | None:
        if ours is None or theirs is None or math.isnan(ours + theirs):
            return None
        if math.isclose(ours, theirs, rel_tol=_ROUND_OFF):
            return 0.0
        return merit(ours, self.directions[metric]) - merit(theirs, self.directions[metric])


def _with_interval(value: float | None, error: float) -> Gain:
    if value is None or not math.isfinite(error):
        return Gain(value)
    return Gain(value, value - _Z_95 * error, value + _Z_95 * error)


def _error_of_area(negatives: Reservoir, positives: Reservoir) -> float:
    """The standard error of the difference between the two areas under the ROC curve."""
    variance = 0.0
    for side, other in (negatives, positives), (positives, negatives):
        ours, theirs = (_share_below(side.rows[:, k], other.rows[:, k], other.rows[:, 2]) for k in (0, 1))
        count = len(side.rows)
        shares = side.rows[:, 2] / side.rows[:, 2].sum()
        deviations = ours - theirs - shares @ (ours - theirs)
        variance += float(shares**2 @ deviations**2) * count / (count - 1) * count / side.seen
    return math.sqrt(variance)


def _share_below(scores: Floats, others: Floats, weights: Floats) -> Floats:
    """For each score, the share of the others' weight that lies below it, with half of what is level with it."""
    order = others.argsort()
    ascending, below = others[order], np.append(0.0, np.cumsum(weights[order]))
    both: Floats = below[ascending.searchsorted(scores, "left")] + below[ascending.searchsorted(scores, "right")]
    return both / float(2 * below[-1])
