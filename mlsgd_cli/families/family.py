"""The base class of all losses. Margins are K x n and labels n, where K is 1 except for the multinomial."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mlsgd_cli.columns.roles import LabelFloor
from mlsgd_cli.core import SettingError, flag
from mlsgd_cli.data import Floats
from mlsgd_cli.families.links import Link
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.deviance import Deviance
from mlsgd_cli.metrics.directions import BINARY, D2, GINI, MULTICLASS, REGRESSION, Directions, MeanMetric
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.fitting import FitParams

SPARK_GLM = "ml.regression.GeneralizedLinearRegressionModel"


class FitTotals(NamedTuple):
    deviance: float
    weight: float
    rows: int


@dataclass(frozen=True)
class Family:
    """A loss, with its link, its legal labels and its metrics. It sees labels and margins, and never the features.

    The defaults are those of a regression whose prediction is its margin. Such a family needs only `algorithm`,
    `value_and_slope` and `curvature`, and `label_sums` unless its best constant is the mean.
    """

    algorithm: ClassVar[str]
    spark_class: ClassVar[str] = "ml.regression.LinearRegressionModel"  # What Spark loads the model as.
    kind: ClassVar[str] = "regression"  # One model can start from another of its kind.
    link = Link()
    solvers: ClassVar[tuple[str, ...]] = ("lbfgs", "sgd")  # The first is the default.
    own_settings: ClassVar[tuple[str, ...]] = ()  # The fields of FitParams that no other family takes.
    classifies: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = False
    is_multinomial: ClassVar[bool] = False
    predicts_mean: ClassVar[bool] = False  # A fit's predictions should add up to about the total of the labels.
    is_quadratic: ClassVar[bool] = False  # Its curvature is the same everywhere.
    grows_exponentially: ClassVar[bool] = False  # Another fit's coefficients may be a start with no way down.
    # None unless twice the loss is a deviance. Then, whether the data decide the dispersion, which is otherwise 1.
    has_free_dispersion: ClassVar[bool | None] = None
    default_threshold: ClassVar[float] = 0.0

    @classmethod
    def of(cls, params: FitParams, classes: int) -> "Family":
        """The family under these settings, for so many classes."""
        return cls()

    @property
    def label_floor(self) -> LabelFloor | None:
        return None

    @property
    def spark_params(self) -> dict[str, Any]:
        """The parameters that tell Spark this family from the others of its class."""
        return {}

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its K x n derivative. `margins` may be overwritten."""
        raise NotImplementedError

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        """The K x n diagonal of each row's second derivative."""
        raise NotImplementedError

    def curvature_times(self, margins: Floats, y: Floats, change: Floats) -> Floats:
        """Each row's second derivative times a K x n change of the margins."""
        return self.curvature(margins, y) * change

    def label_sums(self, block: Block, classes: int) -> Floats:
        """What `best_constant` needs to know of some rows. The sums of two blocks add up."""
        return np.array([block.weight.sum(), block.weight @ block.y_less_offset])

    def best_constant(self, sums: Floats) -> Floats:
        """The K intercepts of the best model without features. They may be infinite."""
        return np.array([sums[1] / sums[0]])

    def start(self, sums: Floats) -> Floats:
        """The intercepts that a fit starts from."""
        return self.best_constant(sums)

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        """For each class, one second derivative to stand for all rows while the coefficients are zero."""
        return self.curvature(intercepts[:, None], np.array([label_mean]))[:, 0]

    def label_unit(self, label_spread: float) -> float:
        """The scale of the margins, which is the labels' own if the margins are the predictions."""
        return 1.0 if self.classifies or self.link.name != "identity" else label_spread or 1.0

    def objective_unit(self, solver: str | None, label_spread: float) -> float:
        """What Spark divides the labels by before it fits. That shows in the L2 term and the reported objective."""
        return 1.0

    def smoothed(self, label_spread: float) -> "Family":
        """A stand-in with a curvature, for work that needs one. A smooth loss is its own."""
        return self

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, totals: FitTotals) -> Floats | None:
        """Each row's log likelihood, weighted as R's glm does for its AIC. None if there is no closed form."""
        return None

    def mean(self, margins: Floats) -> Floats:
        """The n predictions of a regression, or probabilities of a binary classifier."""
        return self.link.mean(margins[0])

    def probabilities(self, margins: Floats) -> Floats | None:
        """The probabilities, with a row for each class, or None if the family has no probabilities."""
        return None

    @property
    def deviance(self) -> Deviance | None:
        """The deviance that d2 is worked out from, if the family reports d2."""
        return None

    @property
    def own_metrics(self) -> dict[str, MeanMetric]:
        """The metrics that a regression reports beside the usual ones. The first is its loss, which `tune` goes by."""
        return {}

    def metrics(self, classes: int) -> Directions:
        """All its metrics. `classes` is 0 for a regression, and for a classifier whose labels have not been read."""
        if not self.classifies:
            own = {name: metric.best for name, metric in self.own_metrics.items()}
            return REGRESSION | own | (D2 if self.deviance else {}) | GINI
        if not classes:
            return BINARY | MULTICLASS
        return BINARY if classes == 2 else MULTICLASS

    def tuning_metric(self, classes: int) -> str:
        if not classes:
            return next(iter(self.own_metrics), "rmse")
        return "areaUnderROC" if classes == 2 else "logLoss"

    def check_rule(self, rule: Thresholds, classes: int | None = None) -> None:
        """Refuse a decision rule that does not fit. `classes` is None until the labels have been read."""
        if rule and not self.classifies:
            raise SettingError(
                f"{flag('threshold')} and {flag('thresholds')} apply to classifiers, not to {self.algorithm} "
                "regression."
            )
        if rule.thresholds and not self.has_probabilities:
            raise SettingError(
                f"An SVM has no probabilities to divide: use {flag('threshold')}, which cuts the margin."
            )
        if rule.thresholds and classes not in (None, len(rule.thresholds)):
            raise SettingError(
                f"{flag('thresholds')} has {len(rule.thresholds)} values, but there are {classes} classes."
            )
        if rule.threshold is not None and self.has_probabilities:
            if not 0 <= rule.threshold <= 1:
                raise SettingError(f"{flag('threshold')} is a probability, from 0 to 1.")
            if classes not in (None, 2):
                raise SettingError(
                    f"{flag('threshold')} needs two classes and there are {classes}: use {flag('thresholds')}."
                )
