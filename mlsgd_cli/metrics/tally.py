"""The sums that are added up over the blocks to assess a model, and the metrics that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlsgd_cli.data import Floats, add
from mlsgd_cli.matrix import Moments
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.deciles import ScoreBands
from mlsgd_cli.metrics.deviance import FlatRate
from mlsgd_cli.metrics.directions import BINARY, MULTICLASS, RATIO
from mlsgd_cli.metrics.lorenz import LorenzCurve, gini, lorenz_curves
from mlsgd_cli.metrics.ranking import ClassScores, ThresholdCurve
from mlsgd_cli.metrics.reservoir import Reservoir
from mlsgd_cli.metrics.scored import ScoredRows

_MOST_CONFUSION_CLASSES = 500
_ROWS_DRAWN = 2000


class _AddsByField:
    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_add_field, vars(self).values(), vars(other).values()))


def _add_field(mine: Any, theirs: Any) -> Any:
    return {name: total + theirs[name] for name, total in mine.items()} if isinstance(mine, dict) else add(mine, theirs)


@dataclass(frozen=True)
class ClassTally(_AddsByField):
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

    def assess(self, names: Sequence[str], bins: int) -> Assessment:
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


@dataclass(frozen=True)
class ErrorTally(_AddsByField):
    rows: int
    sums: dict[str, float]  # Of the metrics that are means.
    moments: Moments  # Of the label and the prediction.
    flat: FlatRate | None = None  # For a family with a deviance.
    lorenz: tuple[LorenzCurve, LorenzCurve] | None = None

    @classmethod
    def of(cls, scored: ScoredRows, *, with_gini: bool) -> "ErrorTally":
        with np.errstate(over="ignore", invalid="ignore"):
            moments = Moments.of(np.array([scored.y, scored.predicted], np.float64).T, scored.weights)
            flat = FlatRate.of(scored.deviance, scored.y, scored.weights, scored.exposure) if scored.deviance else None
        return cls(
            int(np.count_nonzero(scored.weights)),
            scored.sums(),
            moments,
            flat,
            lorenz_curves(scored) if with_gini else None,
        )

    def assess(self, names: Sequence[str], bins: int) -> Assessment:
        weight, squared = self.moments.weight, self.sums["mse"]
        label_mean, prediction_mean = self.moments.mean.tolist()
        label_squares, prediction_squares = self.moments.squares.tolist()
        means = {metric: total / weight for metric, total in self.sums.items()}
        r2_of_constant_label = -math.inf if squared else None
        metrics = {
            "rmse": math.sqrt(squared / weight),
            "mse": means.pop("mse"),
            "mae": means.pop("mae"),
            "r2": 1 - squared / label_squares if label_squares else r2_of_constant_label,
            "explainedVariance": prediction_squares / weight + float(np.square(prediction_mean - label_mean)),
            RATIO: prediction_mean / label_mean if label_mean else None,
        }
        metrics |= means
        if self.flat:
            metrics["d2"] = self.flat.share_explained(self.sums["deviance"])
        metrics["gini"] = gini(*self.lorenz) if self.lorenz else None
        return Assessment(self.rows, metrics)


@dataclass(frozen=True)
class Tally(_AddsByField):
    sums: ClassTally | ErrorTally
    bands: ScoreBands | None = None
    sample: Reservoir | None = None

    @classmethod
    def of(
        cls, scored: ScoredRows, *, in_detail: bool = False, with_confusion: bool = True, with_gini: bool = True
    ) -> "Tally":
        """Tally one block. `in_detail` adds the deciles, and some rows of a regression for a report to draw."""
        sums = (
            ClassTally.of(scored, with_confusion=with_confusion)
            if scored.classes
            else ErrorTally.of(scored, with_gini=with_gini)
        )
        if not in_detail:
            return cls(sums)
        sample = None if scored.classes else Reservoir.of(np.column_stack([scored.y, scored.predicted]), _ROWS_DRAWN)
        return cls(sums, ScoreBands.of(*scored.score_and_outcome(), scored.weights, scored.exposure), sample)

    def at_threshold(self, threshold: float) -> "Tally":
        """Return the tally of two classes as it would be under another cut of the scores."""
        assert isinstance(self.sums, ClassTally)
        confusion = np.array([side.weights_around(threshold) for side in self.sums.ranked])
        by_class = np.array([confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()])
        return replace(self, sums=replace(self.sums, confusion=confusion, by_class=by_class))

    @property
    def rows(self) -> int:
        return self.sums.rows

    def assess(self, names: Sequence[str], bins: int = 0) -> Assessment:
        """Work out the metrics, given the `names` of any classes. Some row must have weight."""
        deciles = self.bands.deciles() if self.bands else ()
        return replace(self.sums.assess(names, bins), sample=self.sample.rows if self.sample else None, deciles=deciles)
