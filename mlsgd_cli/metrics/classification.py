"""Mergeable sums for classifiers, and their metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsgd_cli.core.block import Floats, Ints
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.ranking import Curve, Scores

_LEAST_PROBABILITY = 1e-15
_MOST_CONFUSION_CLASSES = 500


@dataclass(frozen=True)
class ClassTally:
    rows: int
    by_class: Floats  # 3 x K weights: true, predicted, and both.
    log_loss: float | None = None
    confusion: Floats | None = None
    negatives: Scores | None = None
    positives: Scores | None = None

    @classmethod
    def of(
        cls,
        classes: int,
        truth: Ints,
        predicted: Ints,
        weights: Floats,
        probabilities: Floats | None,
        scores: Floats | None = None,
        repetitive: bool = False,
    ) -> "ClassTally":
        """`probabilities` is K x n. `scores` rank the rows of a binary problem."""
        confusion = log_loss = None
        if classes <= _MOST_CONFUSION_CLASSES:
            confusion = np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, -1).astype(float)
            by_class = np.array([confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()])
        else:
            parts = (truth, weights), (predicted, weights), (truth, weights * (truth == predicted))
            by_class = np.array([np.bincount(numbers, part, classes) for numbers, part in parts], np.float64)
        if probabilities is not None:
            of_truth = probabilities[truth, np.arange(len(truth))]
            log_loss = -float(weights @ np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
        ranked = []
        if scores is not None:
            members = (np.flatnonzero(truth == side) for side in (0, 1))
            ranked = [Scores.of(scores[rows], weights[rows], repetitive) for rows in members]
        return cls(int(np.count_nonzero(weights)), by_class, log_loss, confusion, *ranked)

    def __add__(self, other: "ClassTally") -> "ClassTally":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        sums: list[Any] = [None if mine is None or theirs is None else mine + theirs for mine, theirs in pairs]
        return ClassTally(*sums)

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
        accuracy, log_loss = float(hits.sum()) / total, None if self.log_loss is None else self.log_loss / total
        curve = Curve.of(self.negatives, self.positives).binned(bins) if self.negatives and self.positives else None
        if len(names) == 2:
            of_positive = {metric: by_label[names[1]][metric] for metric in ("precision", "recall", "f1")}
            metrics = (curve.areas() if curve else {}) | {"logLoss": log_loss, "accuracy": accuracy} | of_positive
        else:
            parts = {"weightedPrecision": precision, "weightedRecall": recall, "weightedFMeasure": f1}
            metrics = {"accuracy": accuracy, "logLoss": log_loss}
            metrics |= {metric: float(true @ np.nan_to_num(part)) / total for metric, part in parts.items()}
        return Assessment(self.rows, metrics, self.confusion, by_label, curve)


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
