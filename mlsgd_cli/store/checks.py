"""Checks of the saved fields that are only used later, so that a fault is reported as damage and is never a crash."""

import math
from collections.abc import Callable
from typing import get_args, get_type_hints

from mlsgd_cli.core import Record, checked
from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams

_TRAINING: dict[str, type] = {"rows": int, "iterations": int, "converged": bool, "stopReason": str, "objective": float}
_RANGES: dict[str, Callable[[float], bool]] = {
    "regParam": lambda value: value >= 0,
    "elasticNetParam": lambda value: 0 <= value <= 1,
    "miniBatchFraction": lambda value: 0 < value <= 1,
    "stepSize": lambda value: value > 0,
    "halfLife": lambda value: value > 0,
}


def check_types(model: Model) -> None:
    checked("labelCol", model.label_col, str)
    Record({"weightCol": model.weight_col}).optional("weightCol", str)
    Record({"featuresCol": model.design.columns}).many("featuresCol", str)
    settings, hints = Record(FitParams.from_spark_names(model.params)), get_type_hints(FitParams)
    for name in settings.fields.keys() - {"seed"}:  # A seed may have any length.
        kind, *others = get_args(hints[name]) or [hints[name]]
        if kind in (str, int, float, bool) and others in ([], [type(None)]):
            (settings.optional if others else settings.one)(name, kind)
    for label, weight in settings.fields.get("class_weights", ()):
        checked("classWeights", label, str)
        checked("classWeights", weight, float)
    for feature, (low, high) in settings.fields.get("bound", ()):
        checked("bound", feature, str)
        Record({"bound": [end for end in (low, high) if end is not None]}).many("bound", float)
    if any(map(math.isnan, [model.rule.threshold or 0.0, *(model.rule.thresholds or ())])):
        raise ValueError("a threshold is not a number")
    params = Record(model.params)
    for name, is_legal in _RANGES.items():
        if (value := params.optional(name, float)) is not None and not is_legal(value):
            raise ValueError(f"{name} cannot be {value:g}")
    if type(seed := settings.fields.get("seed", 0)) is not int or seed < 0:
        raise ValueError("seed holds something that is not a whole number")
    if model.training:
        training = Record(model.training)
        for key, kind in _TRAINING.items():
            training.one(key, kind)
        training.many("objectiveHistory", float)
        if "batches" in model.training:
            training.one("batches", int)
        if lacking := FitParams().by_spark_name().keys() - model.params.keys():
            raise KeyError(min(lacking))
