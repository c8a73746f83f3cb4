"""scikit-learn estimators, whose parameters are the flags of `mlsgd train`. They need the extra `sklearn`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import folded, missing_extra
from mlsgd_cli.settings.commands import settings_for

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ImportError as error:
    raise ImportError(missing_extra("sklearn", __name__, error)) from error
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from mlsgd._arrays import column_names, scoring_table, training_table, unused_name, with_column
from mlsgd._call import call
from mlsgd._errors import DataError, UsageError
from mlsgd._fitting import train
from mlsgd._keywords import EstimatorKeywords
from mlsgd._model import Model
from mlsgd._settings import showing_keywords
from mlsgd_cli.columns.labels import Labels, class_numbers, weighted_classes
from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.data import Floats
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.runtime import columns_defined, columns_read
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.reading import RowOptions
from mlsgd_cli.settings.setting import every, pick

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Classifier", "Regressor"]

[_CLASS_WEIGHTS] = pick(FitParams, "class_weights")
_ROWS = every(RowOptions)
_SETTINGS = [setting for setting in settings_for("train") if setting.in_python and setting.in_estimators]
_REGRESSOR_SETTINGS = [
    replace(setting, default="linear") if setting.name == "algorithm" else setting for setting in _SETTINGS
]
_KEPT_BY_THE_MODEL = {"label_col", "drop_cols", "threshold", "thresholds", "compute", "where"}
_ALSO_WHEN_SCORING = {setting.keyword for setting in settings_for("predict")} - _KEPT_BY_THE_MODEL


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share. The parameters are attributes, under their keywords."""

    algorithm: str
    _classifies: ClassVar[bool]

    def _take(self, params: dict[str, Any]) -> None:
        if unknown := params.keys() - {setting.keyword for setting in _SETTINGS}:
            raise TypeError(f"{type(self).__name__}() has no parameter {min(unknown)!r}.")
        self.__dict__.update(params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _given(self) -> dict[str, Any]:
        """Return the parameters that differ from the command's defaults."""
        params = {setting: getattr(self, setting.keyword) for setting in _SETTINGS}
        return {
            setting.keyword: value
            for setting, value in params.items()
            if not (np.isscalar(value) and value == setting.default)
        }

    def _targets(self, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Floats | None]:
        if y is None:
            raise UsageError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = check_array(y, ensure_2d=False, dtype=None if self._classifies else np.float64, input_name="y")
        y = column_or_1d(y, warn=True)
        check_consistent_length(x, y)
        if sample_weight is None:
            return y, None
        return y, _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)

    def _trained(self, x: Any, label: object, y: Any, weights: Floats | None, keywords: dict[str, Any]) -> Model:
        self.__dict__.pop("model_", None)
        if self.algorithm in ALGORITHMS and family_of(FitParams(self.algorithm)).classifies != self._classifies:
            other = "Regressor" if self._classifies else "Classifier"
            raise UsageError(f"algorithm={self.algorithm!r} is for a {other}.")
        data = training_table(self, x)
        self._reads_vectors = bool(data.matrices)
        label = keywords.get("label_col") or label
        if keywords.get("label_col") and unused_name(data, str(label)) != label:
            raise UsageError(f"X holds the label column {label!r}. Drop it, and give the labels as y.")
        keywords["label_col"] = unused_name(data, label if label and isinstance(label, str) else DEFAULT_LABEL)
        if self._classifies:
            _refuse_expressions_of(keywords["label_col"], keywords)
        data = with_column(data, keywords["label_col"], y)
        if weights is not None:
            if keywords.get("weight_col"):
                raise UsageError("Give sample_weight or weight_col, not both.")
            keywords["weight_col"] = unused_name(data, "sample_weight")
            data = with_column(data, keywords["weight_col"], weights)
        keywords.pop("unseen", None)  # It is for scoring alone.
        return train(data, **keywords)  # type: ignore[arg-type]

    def _scored(self, x: Any) -> "pd.DataFrame":
        check_is_fitted(self)
        model = self.model_._model
        numbered = replace(model, labels=class_numbers(model.classes)) if model.labels else model
        keywords = {keyword: value for keyword, value in self._given().items() if keyword in _ALSO_WHEN_SCORING}
        data: Any = scoring_table(self, x, self._reads_vectors)
        keywords |= {"raw": True, "no_ids": bool(model.id_cols)}
        return Model(numbered).predict(data, **keywords)

    @property
    def n_iter_(self) -> int:
        check_is_fitted(self)
        return int(self.model_._model.training["iterations"])

    def _coefficients(self) -> Floats:
        check_is_fitted(self)
        model = self.model_._model
        coefficients: Floats = model.weights.at(np.arange(model.design.width))
        terms, columns = model.design.terms, model.design.columns
        is_by_column = len(columns) == len(terms) and all(t.size * len(t.columns) == 1 for t in terms)
        if self._reads_vectors or model.computed.formulas or not is_by_column:
            return coefficients
        # Feature selectors go by position, so a column that the model left out keeps its place.
        places = {name: place for place, name in enumerate(column_names(self))}
        by_column = np.zeros((len(coefficients), len(places)))
        by_column[:, [places[name] for name in columns]] = coefficients
        return by_column


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression, or with `algorithm="svm"` a linear SVM. After `fit`, `model_` is the `mlsgd.Model`."""

    _classifies = True

    @showing_keywords(_SETTINGS)
    def __init__(self, **params: Unpack[EstimatorKeywords]) -> None:
        self._take({setting.keyword: setting.default for setting in _SETTINGS} | params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        allows_softmax = self.solver != "sgd" and self.family != "binomial"
        tags.classifier_tags.multi_class = self._has_probabilities() and allows_softmax
        return tags

    def _has_probabilities(self) -> bool:
        return self.algorithm in ALGORITHMS and family_of(FitParams(self.algorithm)).has_probabilities

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Its classes are those of the rows that have weight."""
        labels, weights = self._targets(X, y, sample_weight)
        check_classification_targets(labels)
        classes = np.unique(labels if weights is None else labels[weights > 0])
        if len(classes) < 2:
            raise DataError(f"A classifier needs two classes, and y has {len(classes)} class.")
        if len(classes) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise DataError(
                f"Only binary classification is supported. These settings fit two classes, and y has {len(classes)}."
            )
        # The fit sees class numbers, so that no label is merged with another, reordered or taken for a gap.
        numbers = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
        names = Labels(tuple(str(name).lower() if classes.dtype == bool else str(name) for name in classes))
        keywords = self._given()
        positive = keywords.pop("positive_label", None)
        if positive is not None and not _is_second(positive, names):
            raise UsageError(f"positive_label={positive!r} is not the second of two classes, as scikit-learn needs.")
        named = None
        if keywords.get("class_weights") is not None:
            with call():
                named = _CLASS_WEIGHTS.read(keywords["class_weights"])
                numbered = zip(weighted_classes(named, names), named, strict=True)
            keywords["class_weights"] = {number: weight for number, (_, weight) in numbered}
        fitted = self._trained(X, getattr(y, "name", None), numbers, weights, keywords)._model
        if fitted.classes != len(classes):
            raise DataError("where leaves some class of y without rows. Take those rows out of X and y instead.")
        params, settings = dict(fitted.params), dict(fitted.settings or {})
        if named is not None:
            params["classWeights"] = named
            settings[_CLASS_WEIGHTS.name] = [*map(_CLASS_WEIGHTS.kind.spell, named)]
        self.classes_ = classes
        self.model_ = Model(replace(fitted, labels=names, params=params, settings=settings))
        return self

    def predict(self, X: Any) -> Any:
        numbers = self._scored(X)["prediction"].to_numpy(np.intp)
        return self.classes_[numbers]

    def decision_function(self, X: Any) -> Floats:
        """Return the margin of `classes_[1]`, or of each of many classes."""
        margins: Floats = self._scored(X).filter(like="margin").to_numpy(copy=True)
        return margins if margins.shape[1] > 2 else _against_first_class(margins.T)[0]

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        shares: Floats = self._scored(X).filter(like="probability").to_numpy(copy=True)
        return shares if shares.shape[1] > 1 else np.hstack([1 - shares, shares])

    @property
    def coef_(self) -> Floats:
        """The coefficients, laid out as a Regressor's: one row, or one for each of many classes."""
        return _against_first_class(self._coefficients())

    @property
    def intercept_(self) -> Floats:
        check_is_fitted(self)
        return _against_first_class(self.model_.intercepts.to_numpy())


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Linear regression, or another `algorithm` for numbers. After `fit`, `model_` is the `mlsgd.Model`."""

    _classifies = False

    @showing_keywords(_REGRESSOR_SETTINGS)
    def __init__(self, **params: Unpack[EstimatorKeywords]) -> None:
        self._take({setting.keyword: setting.default for setting in _REGRESSOR_SETTINGS} | params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.model_ = self._trained(X, getattr(y, "name", None), *self._targets(X, y, sample_weight), self._given())
        return self

    def predict(self, X: Any) -> Floats:
        return np.array(self._scored(X)["prediction"])

    @property
    def coef_(self) -> Floats:
        """A coefficient for each column of X, or `model_.coefficients` if a column makes several features."""
        return self._coefficients().ravel()

    @property
    def intercept_(self) -> float:
        check_is_fitted(self)
        return float(self.model_.intercepts.iloc[0])


def _refuse_expressions_of(label: str, keywords: dict[str, Any]) -> None:
    """Keep `where` and `compute` from the label, of which they would see the class numbers."""
    with call():
        rows = RowOptions(
            **{own.field: own.read(keywords[own.keyword]) for own in _ROWS if keywords.get(own.keyword) is not None}
        )
        named = [*columns_read(rows), *columns_defined(rows.compute)]
    if folded(label) in map(folded, named):
        raise UsageError(f"A Classifier's where and compute cannot use the label {label!r}. Prepare y before the fit.")


def _is_second(label: object, labels: Labels) -> bool:
    return len(labels.names) == 2 and bool(labels.numbers(pa.array([str(label)]))[0] == 1)


def _against_first_class(by_class: Floats) -> Floats:
    """Reduce the two rows of a multinomial model of two classes to the one that scikit-learn expects."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class
