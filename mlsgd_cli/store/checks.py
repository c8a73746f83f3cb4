"""What a model carries unread, and how its parts fit together, so that a fault is damage now and not a crash later."""

import math
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

from mlsgd_cli.core.record import Record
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
    columns = Record({"labelCol": model.label_col, "weightCol": model.weight_col, "featuresCol": model.design.columns})
    columns.one("labelCol", str)
    columns.optional("weightCol", str)
    columns.many("featuresCol", str)
    settings, hints = Record(FitParams.from_spark_names(model.params)), get_type_hints(FitParams)
    for name in settings.fields.keys() - {"seed"}:  # A seed may have any length.
        _check_setting(settings, name, hints[name])
    for label, weight in settings.fields.get("class_weights", ()):
        Record({"classWeights": label}).one("classWeights", str)
        Record({"classWeights": weight}).one("classWeights", float)
    for feature, (low, high) in settings.fields.get("bound", ()):
        Record({"bound": feature}).one("bound", str)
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


def _check_setting(settings: Record, name: str, hint: Any) -> None:
    kind, *others = get_args(hint) or [hint]
    if kind in (str, int, float, bool) and others in ([], [type(None)]):
        (settings.optional if others else settings.one)(name, kind)
