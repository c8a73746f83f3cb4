"""A whole model folder, to and from a Model."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args, get_type_hints

import pyarrow as pa

from mlsgd_cli.core.errors import DataError, MlsgdError, quoted
from mlsgd_cli.core.record import Record, checked
from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.store import schema
from mlsgd_cli.store.spark.linear import LINEAR_MODELS, linear_files, read_linear
from mlsgd_cli.store.spark.pipeline import BEST_MODEL, PIPELINE, best_of, read_pipeline, stages_of
from mlsgd_cli.store.spark.stage import PACKAGE, Files, Stage, under

SUBFOLDERS = ("metadata", "data", "stages", "mlsgd", BEST_MODEL)
_EMBEDDED = "mlsgd/model/"
# Damage can show as almost any error, since the files decide which keys and shapes are looked up.
_SIGNS_OF_DAMAGE = ValueError, ArithmeticError, RecursionError, LookupError, TypeError, AttributeError, OSError
_TRAINING: dict[str, type] = {"rows": int, "iterations": int, "converged": bool, "stopReason": str, "objective": float}

_RANGES: dict[str, Callable[[float], bool]] = {
    "regParam": lambda value: value >= 0,
    "elasticNetParam": lambda value: 0 <= value <= 1,
    "miniBatchFraction": lambda value: 0 < value <= 1,
    "stepSize": lambda value: value > 0,
    "halfLife": lambda value: value > 0,
}


def model_files(model: Model) -> dict[str, bytes]:
    vector = model.design.lone_vector
    columns = {"featuresCol": vector.column} if vector else {}
    return linear_files(model, columns, mlsgd=schema.describe(model)) | schema.extra_files(model)


def embedded_files(model: Model) -> dict[str, bytes]:
    """Return the files that make an exported pipeline open here as the model that it came from."""
    return {_EMBEDDED + name: content for name, content in model_files(model).items()}


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """Report the errors of reading a model as faults of that model."""
    try:
        yield
    except MlsgdError as error:
        raise DataError(f"Cannot use the model {name}: {str(error).rstrip('.')}.") from error
    except (*_SIGNS_OF_DAMAGE, pa.ArrowException) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".\n")
        raise DataError(f"The model {name} is damaged: {detail}.") from error


def read_model(files: Files, name: str) -> Model:
    with damage_reported(name):
        model = _read(best_of(Stage(under(files, _EMBEDDED) or files)))
        check_types(model)
        return model


def _read(stage: Stage) -> Model:
    saved = schema.saved_part(stage)
    if stage.kind not in (PIPELINE, *LINEAR_MODELS):
        raise DataError(f"{quoted(stage.kind)} is not a fitted linear model or pipeline")
    if saved is None:
        return read_pipeline(stage) if stage.kind == PIPELINE else read_linear(stage)
    (linear,) = [s for s in stages_of(stage) if s.kind in LINEAR_MODELS] if stage.kind == PIPELINE else [stage]
    return schema.restore(read_linear(linear), saved, stage.files)


def is_saved_model(files: Files) -> bool:
    """Whether these files are a model's. Only the metadata counts, so that a damaged model can be replaced."""
    return any(PACKAGE.encode() in content for content in under(files, "metadata/").values())


def check_types(model: Model) -> None:
    """Check the saved fields that are only used later, so that a fault is reported as damage and is never a crash."""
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
