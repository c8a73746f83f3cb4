"""Mergeable sums for classifiers, and their metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.dataset import add
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.directions import BINARY, MULTICLASS, RATIO
from mlsgd_cli.metrics.ranking import ClassScores, ThresholdCurve
from mlsgd_cli.metrics.scored import ScoredRows, added

_MOST_CONFUSION_CLASSES = 500


@dataclass(frozen=True)
class ClassTally:
    rows: int
    by_class: Floats  # 3 x K weights: true, predicted, and both.
    sums: dict[str, float]  # Of the metrics that are means, and of the positive class's probability.
    confusion: Floats | None = None
    ranked: tuple[ClassScores, ...] = ()  # The negatives and the positives.

    @classmethod
    def of(cls, scored: ScoredRows, *, with_confusion: bool) -> "ClassTally":
        classes, truth, predicted, weights = scored.classes, scored.truth, scored.predicted, scored.weights
        confusion = None
        if with_confusion and classes <= _MOST_CONFUSION_CLASSES:
            confusion = np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, -1).astype(float)
            by_class = np.array([confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()])
        else:
            parts = (truth, weights), (predicted, weights), (truth, weights * (truth == predicted))
            by_class = np.array([np.bincount(numbers, part, classes) for numbers, part in parts], np.float64)
        sums = scored.sums()
        if classes == 2 and scored.probabilities is not None:
            sums[RATIO] = float(weights @ scored.probabilities[1])
        ranked = []
        if scored.scores is not None:
            members = (np.flatnonzero(truth == side) for side in (0, 1))
            ranked = [ClassScores.of(scored.scores[rows], weights[rows], scored.are_scores_coarse) for rows in members]
        return cls(int(np.count_nonzero(weights)), by_class, sums, confusion, tuple(ranked))

    def __add__(self, other: "ClassTally") -> "ClassTally":
        return ClassTally(
            self.rows + other.rows,
            self.by_class + other.by_class,
            added(self.sums, other.sums),
            None if self.confusion is None or other.confusion is None else self.confusion + other.confusion,
            add(self.ranked, other.ranked),
        )

    def assess(self, names: Sequence[str], bins: int = 0) -> Assessment:
        true, predicted, hits = self.by_class
        total = float(true.sum())
        precision = np.divide(hits, predicted, out=np.zeros_like(hits), where=predicted > 0)  # As in Spark.
        with np.errstate(invalid="ignore"):
            recall, f1 = hits / true, 2 * hits / (true + predicted)
        by_label = {
            name: {"precision": p, "recall": _defined(r), "f1": _defined(f), "support": support}
            for name, p, r, f, support in zip(names, precision.tolist(), recall, f1, true.tolist(), strict=True)
        }
        metrics: dict[str, float | None] = {metric: value / total for metric, value in self.sums.items()}
        metrics["accuracy"] = float(hits.sum()) / total  # Exactly 1 when every row is right.
        curve = ThresholdCurve.of(*self.ranked).binned(bins) if self.ranked else None
        if len(names) == 2:
            metrics |= by_label[names[1]] | (curve.areas() if curve else {})
            metrics[RATIO] = self.sums[RATIO] / float(true[1]) if RATIO in self.sums and true[1] else None
        else:
            parts = {"weightedPrecision": precision, "weightedRecall": recall, "weightedFMeasure": f1}
            metrics |= {metric: float(true @ np.nan_to_num(part)) / total for metric, part in parts.items()}
            metrics["macroF1"] = float(np.nanmean(f1))  # Over the classes that occur or are predicted.
        listed = {metric: metrics.get(metric) for metric in (BINARY if len(names) == 2 else MULTICLASS)}
        return Assessment(self.rows, listed, self.confusion, by_label, curve)


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
