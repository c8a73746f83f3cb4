"""Reading a Spark PipelineModel. Its stages are folded into one encoding and one set of coefficients."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.matching import Leniency
from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.data import Floats
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.store.spark.linear import LINEAR_MODELS, read_linear
from mlsgd_cli.store.spark.stage import Stage, under
from mlsgd_cli.store.spark.structs import read_vector
from mlsgd_cli.terms import Design, Levels, Numeric, Term, Vector

PIPELINE = "ml.PipelineModel"
BEST_MODEL = "bestModel"
_SEARCHES = ("ml.tuning.CrossValidatorModel", "ml.tuning.TrainValidationSplitModel")


def stage_folder(number: int, count: int, uid: str) -> str:
    return f"stages/{number:0{len(str(count))}}_{uid}/"


def best_of(stage: Stage) -> Stage:
    """Return the model that won a search, or the stage itself if it is no search."""
    return best_of(Stage(under(stage.files, f"{BEST_MODEL}/"))) if stage.kind in _SEARCHES else stage


def stages_of(pipeline: Stage) -> list[Stage]:
    uids = pipeline.params["stageUids"]
    folders = [stage_folder(number, len(uids), uid) for number, uid in enumerate(uids)]
    stages = [best_of(Stage(under(pipeline.files, folder))) for folder in folders]
    return [inner for stage in stages for inner in (stages_of(stage) if stage.kind == PIPELINE else [stage])]


class _Derived(NamedTuple):
    """A column that stages made: `(encoded features) * factor + shift`."""

    features: tuple[Term, ...]
    factor: Floats
    shift: Floats
    spread: Floats  # NaN where no scaler has measured it.

    @classmethod
    def of(cls, feature: Term) -> "_Derived":
        return cls((feature,), np.ones(feature.size), np.zeros(feature.size), np.full(feature.size, np.nan))


def _indexed(column: str, levels: tuple[str, ...], strict: bool) -> Levels:
    if not levels or not all(isinstance(level, str) for level in levels):
        raise ValueError(f"the levels of {quoted(column)} are missing or are not text")
    return Levels(column, levels, 1, strict, null_is_level=False, ordinal=True, leniency=Leniency.SAME_VALUE)


class _PipelineColumns:
    """The columns that a pipeline's stages have made so far, each in terms of the raw table."""

    def __init__(self) -> None:
        self.derived: dict[str, _Derived] = {}
        self._assembled: dict[str, list[str]] = {}

    def _raw(self, name: str, stage: Stage) -> str:
        if name in self.derived or name in self._assembled:
            raise InputError(
                f"its {_short_name(stage)} takes {quoted(name)} from another stage, which is not supported"
            )
        return name

    def index(self, stage: Stage) -> None:
        row = stage.row
        all_levels = row["labelsArray"].as_py() if "labelsArray" in row else [row["labels"].as_py()]
        strict = stage.params.get("handleInvalid") != "keep"
        for (source, output), levels in zip(stage.column_pairs(), all_levels, strict=True):
            self.derived[output] = _Derived.of(_indexed(self._raw(source, stage), tuple(levels), strict))

    def one_hot(self, stage: Stage) -> None:
        keeps = stage.params.get("handleInvalid") == "keep"
        for (source, output), count in zip(stage.column_pairs(), stage.row["categorySizes"].as_py(), strict=True):
            feature = self.indexed(source)
            if feature is None:
                feature = _indexed(self._raw(source, stage), tuple(map(str, range(count))), strict=not keeps)
            size = count + keeps - stage.params.get("dropLast", True)
            self.derived[output] = _Derived.of(replace(feature, width=size, ordinal=False))

    def impute(self, stage: Stage) -> None:
        marker = float(stage.params.get("missingValue", "NaN"))
        gap_value = None if np.isnan(marker) else marker
        for source, output in stage.column_pairs():
            if np.isnan(fill := float(stage.row[source].as_py())):
                raise ValueError(f"the Imputer's value for {quoted(source)} is not a number")
            feature = Numeric(self._raw(source, stage), fill, gap_value=gap_value, truncates=True)
            self.derived[output] = _Derived.of(feature)

    def assemble(self, stage: Stage) -> None:
        inputs = [inner for name in stage.params["inputCols"] for inner in self._assembled.get(name, [name])]
        self._assembled[stage.params["outputCol"]] = inputs

    def scale(self, stage: Stage) -> None:
        ((source, output),) = stage.column_pairs()
        std, mean = (read_vector(stage.row[name]).dense()[0] for name in ("std", "mean"))
        vector = self.vector(source, len(std))
        factor = np.divide(1, std, out=np.zeros_like(std), where=std > 0) if stage.params.get("withStd", True) else 1.0
        shift = (vector.shift - mean * stage.params.get("withMean", False)) * factor
        spread = np.divide(std, vector.factor, out=np.zeros_like(std), where=vector.factor != 0)
        self.derived[output] = _Derived(vector.features, vector.factor * factor, shift, spread)

    def indexed(self, name: str) -> Levels | None:
        feature = self.derived[name].features[0] if name in self.derived else None
        return feature if isinstance(feature, Levels) and feature.ordinal else None

    def vector(self, name: str, size: int) -> _Derived:
        """Describe a vector column. An assembler saves no input sizes, so they are worked out from the whole's."""
        inputs = self._assembled.get(name, [name])
        raw = [column.strip("`") for column in inputs if column not in self.derived]
        left = size - sum(len(self.derived[column].factor) for column in inputs if column in self.derived)
        are_scalars = left == len(raw) and (name in self._assembled or not raw)
        if not are_scalars and (len(raw) != 1 or left < 1):
            raise InputError(f"the sizes of the columns that make up {quoted(name)} cannot be worked out")
        parts = [
            self.derived.get(column)
            or _Derived.of(Numeric(column.strip("`")) if are_scalars else Vector(column.strip("`"), left))
            for column in inputs
        ]
        arrays = (np.concatenate([getattr(part, field) for part in parts]) for field in ("factor", "shift", "spread"))
        return _Derived(tuple(feature for part in parts for feature in part.features), *arrays)


_FEATURE_STAGES: dict[str, Callable[[_PipelineColumns, Stage], None]] = {
    "ml.feature.StringIndexerModel": _PipelineColumns.index,
    "ml.feature.OneHotEncoderModel": _PipelineColumns.one_hot,
    "ml.feature.ImputerModel": _PipelineColumns.impute,
    "ml.feature.VectorAssembler": _PipelineColumns.assemble,
    "ml.feature.StandardScalerModel": _PipelineColumns.scale,
}
_INDEX_TO_STRING = "ml.feature.IndexToString"


def _short_name(stage: Stage) -> str:
    return stage.kind.rpartition(".")[2]


def read_pipeline(pipeline: Stage) -> Model:
    stages = stages_of(pipeline)
    if others := [s for s in stages if s.kind not in (*_FEATURE_STAGES, _INDEX_TO_STRING, *LINEAR_MODELS)]:
        raise InputError(
            f"its stage {quoted(_short_name(others[0]))} is not supported. A pipeline may hold StringIndexer, "
            "OneHotEncoder, Imputer, VectorAssembler, StandardScaler, IndexToString and one linear model"
        )
    linear = [stage for stage in stages if stage.kind in LINEAR_MODELS]
    if len(linear) != 1:
        raise InputError(f"the pipeline holds {len(linear)} linear models, and one is needed")
    columns, place = _PipelineColumns(), stages.index(linear[0])
    for stage in stages[:place]:
        if stage.kind == _INDEX_TO_STRING:
            raise InputError("its IndexToString comes before the model, which is not supported")
        _FEATURE_STAGES[stage.kind](columns, stage)
    linear_model = read_linear(linear[0])
    if linear_model.offset and linear_model.offset.column in columns.derived:
        raise InputError(
            f"its offset, {quoted(linear_model.offset.column)}, comes from another stage, which is not supported"
        )
    vector = columns.vector(linear_model.design.columns[0], linear_model.design.width)
    model = replace(linear_model, design=Design(vector.features), weights=_unscaled(linear_model.weights, vector))

    names = None
    if label := columns.indexed(model.label_col):
        model, names = replace(model, label_col=label.column), label.levels
    for stage in stages[place:]:
        if stage.kind == _INDEX_TO_STRING and stage.params["inputCol"] == linear[0].params.get("predictionCol"):
            names = tuple(stage.params.get("labels") or ()) or names
    if names is None or model.labels is None:
        return model
    # An indexer that keeps invalid labels gives the model one more class than it has names for.
    return replace(model, labels=Labels((*names, "__unknown", *model.labels.names)[: model.classes]))


def _unscaled(weights: Weights, vector: _Derived) -> Weights:
    factor, shift, spread = (part[weights.columns] for part in (vector.factor, vector.shift, vector.spread))
    intercepts = weights.intercepts + weights.coefficients @ shift
    spreads = None if np.isnan(spread).any() else spread
    return Weights(weights.columns, weights.coefficients * factor, intercepts, spreads)
