"""Everything that follows from ordering rows by score: curves, areas and the choice of a threshold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlsgd_cli.core import GateFailedError, flag
from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.metrics.scored import rounded_to_bits
from mlsgd_cli.settings.deciding import ThresholdGoal

_LEAST_WORTH_COMPACTING = 1 << 18
_COARSE_BITS = 12
_SMALL_CHUNK = 1024


def coarsened(margins: Floats, centre: float) -> Floats:
    """Margins rounded to a few significant bits about their centre, so that few of them are distinct."""
    return rounded_to_bits(margins - centre, _COARSE_BITS) + centre if np.isfinite(centre) else margins


@dataclass(frozen=True)
class ClassScores:
    """The scores of one class, in chunks. Weights are kept only if some differ from 1."""

    chunks: tuple[tuple[Floats, Floats | None], ...]
    repetitive: bool = False  # Whether equal scores are common enough to be worth merging now and then.

    @classmethod
    def of(cls, scores: Floats, weights: Floats, repetitive: bool) -> "ClassScores":
        return cls(((scores, None if (weights == 1).all() else weights),), repetitive)

    def __add__(self, other: "ClassScores") -> "ClassScores":
        both = ClassScores(self.chunks + other.chunks, self.repetitive)
        if len(both.chunks) > 1 and sum(len(scores) for scores, _ in both.chunks[-2:]) < _SMALL_CHUNK:
            # A segment's share of a block may be smaller than an array's overhead.
            last = ClassScores(both.chunks[-2:])
            both = ClassScores((*both.chunks[:-2], (last._scores(), last._weights())), self.repetitive)
        sizes = [len(scores) for scores, _ in both.chunks] if self.repetitive else [0]
        if sum(sizes) < 2 * sizes[0] + _LEAST_WORTH_COMPACTING:
            return both
        scores, places = np.unique(both._scores(), return_inverse=True)
        return ClassScores(((scores, np.bincount(places, both._weights()).astype(np.float64)),), repetitive=True)

    def _scores(self) -> Floats:
        return np.concatenate([scores for scores, _ in self.chunks])

    def _weights(self) -> Floats | None:
        if all(weights is None for _, weights in self.chunks):
            return None
        return np.concatenate([np.ones(len(s)) if weights is None else weights for s, weights in self.chunks])

    def weights_around(self, threshold: float) -> Floats:
        """Return the weight of the scores up to the threshold, and of those above it."""
        return np.bincount(self._scores() > threshold, self._weights(), 2).astype(np.float64)

    def descending(self) -> tuple[Floats, Floats | None]:
        scores, weights = self._scores(), self._weights()
        if weights is None:
            scores.sort()
            return scores[::-1], None
        order = scores.argsort()[::-1]
        return scores[order], weights[order]


def _running_weight(is_member: Bools, weights: Floats | None) -> Floats:
    """The weight of one class up to each row. `weights` are that class's, in the order of its rows."""
    by_row = is_member.astype(np.float64)
    if weights is not None:
        by_row[is_member] = weights
    return np.cumsum(by_row, out=by_row)


def _share(part: Floats, whole: Floats | float, otherwise: float) -> Floats:
    return np.divide(part, whole, out=np.full_like(part, otherwise), where=np.asarray(whole) > 0)


@dataclass(frozen=True)
class ThresholdCurve:
    """For each distinct score, highest first, the weight of the positives and negatives at or above it."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @classmethod
    def of(cls, negatives: ClassScores, positives: ClassScores) -> "ThresholdCurve":
        (negative, negative_weights), (positive, positive_weights) = negatives.descending(), positives.descending()
        is_positive = np.zeros(len(negative) + len(positive), bool)
        negatives_above = len(negative) - np.searchsorted(negative[::-1], positive[::-1])[::-1]
        is_positive[negatives_above + np.arange(len(positive))] = True
        merged = np.empty(len(is_positive))
        merged[is_positive], merged[~is_positive] = positive, negative
        del negative, positive
        is_last = np.append(merged[1:] != merged[:-1], True)  # Of the rows with its score.
        ends = slice(None) if is_last.all() else is_last
        merged = merged[ends]
        hits = _running_weight(is_positive, positive_weights)[ends]
        return cls(merged, hits, _running_weight(~is_positive, negative_weights)[ends])

    def binned(self, bins: int) -> "ThresholdCurve":
        """Downsample as Spark does: each run of scores merges under its lowest."""
        count = len(self.thresholds)
        run = count // bins if bins else 0
        return self._take(np.append(np.arange(run - 1, count - 1, run), count - 1)) if run >= 2 else self

    def _take(self, points: Ints) -> "ThresholdCurve":
        return ThresholdCurve(self.thresholds[points], self.hits[points], self.false_alarms[points])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.hits[-1] and self.false_alarms[-1])

    @cached_property
    def precision(self) -> Floats:
        return _share(self.hits, self.hits + self.false_alarms, 1)

    @cached_property
    def recall(self) -> Floats:
        return _share(self.hits, self.hits[-1], 0)

    @property
    def f_measure(self) -> Floats:
        return _share(2 * self.precision * self.recall, self.precision + self.recall, 0)

    def roc(self) -> tuple[Floats, Floats]:
        false_positive_rate = _share(self.false_alarms, self.false_alarms[-1], 0)
        return np.concatenate([[0], false_positive_rate, [1]]), np.concatenate([[0], self.recall, [1]])

    def pr(self) -> tuple[Floats, Floats]:
        return np.append(0, self.recall), np.append(self.precision[0], self.precision)

    def areas(self) -> dict[str, float | None]:
        """The metrics of the ranking. With one class there are none."""
        if not self.has_both_classes:
            return {}
        corners = self._corners()
        area, ks = _area_and_gap(*corners.roc())
        return {
            "areaUnderROC": area,
            "areaUnderPR": _trapezoid(*corners.pr()),
            "averagePrecision": float(np.diff(corners.recall, prepend=0) @ corners.precision),
            "ks": ks,
            "gini": 2 * area - 1,
        }

    def _corners(self) -> "ThresholdCurve":
        """Leave out the points inside a run of negatives, which change no area."""
        rises = self.hits[1:] != self.hits[:-1]
        return self._take(np.flatnonzero(np.append(True, rises) | np.append(rises, True)))

    def thinned(self, most: int) -> "ThresholdCurve":
        """At most about `most` points, spread evenly along each axis so that a rare class keeps its detail."""
        if len(self.thresholds) <= most:
            return self
        steps, last = np.linspace(0, 1, most // 2), len(self.thresholds) - 1
        picks = [np.searchsorted(counts, steps * counts[-1]) for counts in (self.hits, self.false_alarms)]
        return self._take(np.unique(np.concatenate([*picks, [last]]).clip(max=last)))


def _area_and_gap(x: Floats, y: Floats) -> tuple[float, float]:
    """The area under a ROC curve, and its greatest distance from the diagonal. `x` is overwritten."""
    area = _trapezoid(x, y)
    x -= y
    return area, float(max(x.max(), -x.min()))


def _trapezoid(x: Floats, y: Floats) -> float:
    widths = np.diff(x)
    return min(float(widths @ y[1:] + widths @ y[:-1]) / 2, 1.0)


def choose_threshold(goal: ThresholdGoal, curve: ThresholdCurve, lowest: float | None) -> float:
    """The threshold with the best F1, or the most recall at a precision, or the most precision at a recall.

    A row is positive when its score is above the cut, so the cut lies halfway down to the next score.
    `lowest` is the least score there can be, if there is one.
    """
    if not curve.has_both_classes:
        raise GateFailedError(f"{flag('choose-threshold')} needs both classes in the hold-out, and it has one.")
    if goal.metric == "f1":
        merit = curve.f_measure
    else:
        held, free = (curve.precision, curve.recall) if goal.metric == "precision" else (curve.recall, curve.precision)
        if held.max() < goal.least:
            raise GateFailedError(
                f"No threshold gives {goal.metric} {goal.least:g} on the hold-out; the most is {held.max():.4g}."
            )
        merit = np.where(held >= goal.least, free, -1)
    best = int(merit.argmax())
    score = float(curve.thresholds[best])
    if best + 1 == len(curve.thresholds):
        return score - 1 if lowest is None else lowest
    below = float(curve.thresholds[best + 1])
    middle = (score + below) / 2
    return middle if middle < score else below  # No number lies between two neighbouring doubles.
