"""What a model holds beyond Spark's layout: a key of the metadata, and a folder that Spark does not open."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mlsgd_cli import __version__
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.store.spark.stage import Stage
from mlsgd_cli.store.spark.structs import read_table, write_table
from mlsgd_cli.terms.design import Categorical, Design, Feature, Numeric, Vector

FORMAT_VERSION = 1
KEY = "mlsgd"
_SPREADS = "mlsgd/spreads.parquet"
_FEATURES: dict[str, type[Feature]] = {"numeric": Numeric, "categorical": Categorical, "vector": Vector}


def describe(model: Model) -> dict[str, Any]:
    design = model.design
    return {
        "formatVersion": FORMAT_VERSION,
        "writtenBy": __version__,
        "features": [{"kind": type(feature).__name__.lower(), **asdict(feature)} for feature in design.terms],
        "nullValues": design.null_values,
        "headerlessColumns": design.headerless_columns,
        "labels": model.labels.names if model.labels else None,
        "labelCol": model.label_col,
        "weightCol": model.weight_col,
        "idCols": model.id_cols,
        "params": model.params,
        "training": model.training,
    }


def extra_files(weights: Weights) -> dict[str, bytes]:
    if weights.spreads is None:
        return {}
    used = weights.coefficients.any(axis=0)
    return {_SPREADS: write_table({"index": weights.columns[used].astype(np.int32), "std": weights.spreads[used]})}


def check_version(stage: Stage) -> None:
    version = stage.metadata.get(KEY, {}).get("formatVersion", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise DataError(f"its format version, {version}, is newer than this mlsgd's {FORMAT_VERSION}. Upgrade mlsgd")


def restore(bare: Model, stage: Stage) -> Model:
    extras = stage.metadata[KEY]
    design = Design(tuple(map(_feature, extras["features"])), tuple(extras["nullValues"]), extras["headerlessColumns"])
    labels = Labels(tuple(extras["labels"])) if extras["labels"] else None
    if design.width != bare.design.width or len(extras["labels"] or ()) != bare.classes:
        raise ValueError("the metadata and the data belong to different models")
    weights = bare.weights
    if _SPREADS in stage.files:
        table = read_table(stage.files[_SPREADS])
        spreads = Weights(table["index"].to_numpy(), table["std"].to_numpy()[None], np.zeros(1))
        weights = replace(weights, spreads=spreads.at(weights.columns)[0])
    return replace(
        bare,
        design=design,
        weights=weights,
        labels=labels,
        label_col=extras["labelCol"],
        weight_col=extras["weightCol"],
        id_cols=tuple(extras["idCols"]),
        params=extras["params"],
        training=extras["training"],
    )


def _feature(described: dict[str, Any]) -> Feature:
    fields: dict[str, Any] = {k: tuple(value) if isinstance(value, list) else value for k, value in described.items()}
    return _FEATURES[fields.pop("kind")](**fields)
