"""Writing a Spark PipelineModel that scores the raw table.

A SQL statement does what our reader does (trims, fills gaps, gives plain names), and stock stages do the rest.
"""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from mlsgd_cli.columns.matching import WHOLE_WITH_FRACTION
from mlsgd_cli.columns.numerals import MISSING_MARKERS
from mlsgd_cli.core.errors import DataError, UsageError, quoted
from mlsgd_cli.model import Model
from mlsgd_cli.store import schema
from mlsgd_cli.store.spark.linear import linear_files
from mlsgd_cli.store.spark.pipeline import PIPELINE, stage_folder
from mlsgd_cli.store.spark.stage import Stage, stage_files
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.vector import Vector

_VECTOR = "mlsgd_features"
_LEVEL_MARK = "="  # Put before every level, because Spark's encoder refuses the missing level's empty name.
_PADDING = r"(?U)^\s+|\s+$"


def pipeline_files(model: Model) -> dict[str, bytes]:
    features = model.design.terms
    if any(isinstance(feature, Levels) and not feature.null_is_level for feature in features):
        raise UsageError("This model is a Spark pipeline already, so Spark can load it as it is.")
    plain = [f"mlsgd_{number}" for number in range(len(features))]
    cells = (_cleaned(feature, model.design.null_values) for feature in features)
    statement = f"SELECT *, {', '.join(map('{} AS {}'.format, cells, plain))} FROM __THIS__"
    stages = [_stage("SQLTransformer", {"statement": statement})]

    texts = {name: feature for name, feature in zip(plain, features, strict=True) if isinstance(feature, Levels)}
    if texts:
        indexed, encoded = [f"{name}_index" for name in texts], [f"{name}_hot" for name in texts]
        levels = [[_LEVEL_MARK + key for key in _whole(feature) or feature.levels] for feature in texts.values()]
        sizes = pa.array([[len(names) + 1 for names in levels]], pa.list_(pa.int32()))
        indexer = {"inputCols": list(texts), "outputCols": indexed, "handleInvalid": "keep"}
        stages.append(_stage("StringIndexerModel", indexer, labelsArray=pa.array([levels])))
        # The last category is the indexer's own for unseen levels, so dropping it scores them as zeros.
        encoder = {"inputCols": indexed, "outputCols": encoded, "dropLast": True}
        stages.append(_stage("OneHotEncoderModel", encoder, categorySizes=sizes))
    inputs = [f"{name}_hot" if name in texts else name for name in plain]
    if model.design.lone_vector is None:
        stages.append(_stage("VectorAssembler", {"inputCols": inputs, "outputCol": _VECTOR}))
    stages.append(linear_files(model, {"featuresCol": plain[0] if model.design.lone_vector else _VECTOR}))
    if model.labels:
        naming = {"inputCol": "prediction", "outputCol": "predictedLabel", "labels": model.labels.names}
        stages.append(_stage("IndexToString", naming))

    uids = [Stage(files).metadata["uid"] for files in stages]
    files = stage_files(PIPELINE, "PipelineModel_mlsgd", {"stageUids": uids}, None, mlsgd=schema.describe(model))
    for number, (uid, stage) in enumerate(zip(uids, stages, strict=True)):
        files |= {stage_folder(number, len(stages), uid) + name: content for name, content in stage.items()}
    return files | schema.extra_files(model.weights)


def _stage(name: str, params: dict[str, Any], **row: pa.Array) -> dict[str, bytes]:
    return stage_files(f"ml.feature.{name}", f"{name.removesuffix('Model')}_mlsgd", params, row)


def _whole(feature: Levels) -> list[str] | None:
    keys = [re.sub(WHOLE_WITH_FRACTION, r"\1", level) for level in feature.levels]
    return keys if len(set(keys)) == len(keys) else None


def _cleaned(feature: Term, null_values: tuple[str, ...]) -> str:
    if not isinstance(feature, Levels | Numeric | Vector):
        raise UsageError(f"The term {quoted(feature.spelling)} cannot be exported.")
    column = _identifier(feature.column)
    text = f"regexp_replace(CAST({column} AS STRING), {_literal(_PADDING)}, '')"
    if isinstance(feature, Levels):
        level = f"CASE WHEN {text} IS NULL OR {text} IN ({_literals(['', *null_values])}) THEN '' ELSE {text} END"
        if _whole(feature):
            level = f"regexp_replace({level}, {_literal(WHOLE_WITH_FRACTION)}, '$1')"
        return f"concat('{_LEVEL_MARK}', {level})"
    if not isinstance(feature, Numeric):
        return column
    number = f"try_cast({column} AS DOUBLE)"
    gaps = [f"{column} IS NULL", f"lower({text}) IN ({_literals(MISSING_MARKERS)})"]
    for marker in map(_literal, [*null_values, *([] if feature.gap_value is None else [repr(feature.gap_value)])]):
        gaps += [f"{text} = {marker}", f"{number} = try_cast({marker} AS DOUBLE)"]
    refusal = f"raise_error(concat({_literal(feature.column + ' is not a number: ')}, coalesce({text}, 'null')))"
    fill = refusal if feature.fill is None else f"{feature.fill!r}D"
    boolean = f"CASE lower({text}) WHEN 'true' THEN 1D WHEN 'false' THEN 0D END, " if feature.boolean else ""
    return f"CASE WHEN {' OR '.join(gaps)} THEN {fill} ELSE coalesce({boolean}{number}, {refusal}) END"


def _identifier(name: str) -> str:
    if "__THIS__" in name or "${" in name:  # Spark substitutes both before it parses, even inside quotes.
        raise DataError(f"Spark's SQL cannot refer to a column named {quoted(name)}. Rename it and train again.")
    return "`" + name.replace("`", "``") + "`"


def _literal(text: str) -> str:
    """Hexadecimal has nothing that needs escaping, under any of Spark's settings."""
    is_plain = text.isascii() and all(character.isalnum() or character in " -./:?" for character in text)
    return f"'{text}'" if is_plain else f"CAST(X'{text.encode().hex()}' AS STRING)"


def _literals(texts: Iterable[str]) -> str:
    return ", ".join(map(_literal, texts))
