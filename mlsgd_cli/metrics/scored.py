"""Labelled rows with a model's predictions for them. Every metric starts from these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.metrics.deviance import Deviance

_SCORE_BITS = 36
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class ScoredRows:
    y: Floats  # The target, or the class number.
    weights: Floats
    predicted: Floats | Ints
    classes: int = 0
    probabilities: Floats | None = None  # K x n.
    scores: Floats | None = None  # They rank the rows of a binary problem.
    are_scores_coarse: bool = False
    family_means: Mapping[str, Floats] = field(default_factory=dict)  # As `means`, for a regression family's own.
    deviance: Deviance | None = None
    exposure: Floats | None = None  # Under a log link, what the offset multiplies the prediction by.

    @property
    def truth(self) -> Ints:
        return self.y.astype(np.intp)

    def take(self, rows: Ints) -> "ScoredRows":
        by_row = {name: value[..., rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        means = {metric: values[rows] for metric, values in self.family_means.items()}
        return replace(self, **by_row, family_means=means)  # type: ignore[arg-type]

    def means(self) -> dict[str, Floats]:
        """Each row's value of the metrics that are weighted means over the rows."""
        if not self.classes:
            with np.errstate(over="ignore", invalid="ignore"):
                errors = self.predicted - self.y
                return {"mse": errors**2, "mae": np.abs(errors), **self.family_means}
        means = {"accuracy": (self.predicted == self.y).astype(np.float64)}
        if self.probabilities is not None:
            of_truth = self.probabilities[self.truth, np.arange(len(self.y))]
            means["logLoss"] = -np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
            if self.classes == 2:
                means["brier"] = (self.probabilities[1] - self.y) ** 2
        return means

    def sums(self) -> dict[str, float]:
        with np.errstate(over="ignore", invalid="ignore"):
            return {metric: float(self.weights @ values) for metric, values in self.means().items()}

    def score_and_outcome(self) -> tuple[Floats, Floats]:
        """What deciles rank by and compare with. Of many classes, the prediction's probability and if it is right."""
        if self.classes <= 2:
            return np.asarray(self.predicted if self.scores is None else self.scores, np.float64), self.y
        assert self.probabilities is not None
        chosen = self.probabilities[self.predicted.astype(np.intp), np.arange(len(self.y))]
        return chosen, (self.predicted == self.y).astype(np.float64)


def rounded_to_bits(values: Floats, bits: int) -> Floats:
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(np.ldexp(mantissas, bits)), exponents - bits))


def without_round_off(scores: Floats) -> Floats:
    """Round scores so that equal rows get equal ones. BLAS rounds a row according to its place in the block."""
    return rounded_to_bits(scores, _SCORE_BITS)
