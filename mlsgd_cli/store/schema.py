"""What a model holds beyond Spark's layout: a key of the metadata, and a folder that Spark does not open."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mlsgd_cli import __version__
from mlsgd_cli.columns.dates import ALL_SECONDS
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core import InputError, Record, quoted
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import positions_in
from mlsgd_cli.model import LatestTime, Model, Weights, values_at
from mlsgd_cli.settings.columns import Offset
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.store.computed import described_columns, restored_columns
from mlsgd_cli.store.errors import described_errors, restored_errors
from mlsgd_cli.store.inference import described_inference, restored_inference
from mlsgd_cli.store.migrations import migrated
from mlsgd_cli.store.profile import described_profile, restored_profile
from mlsgd_cli.store.spark.linear import has_offset_slot
from mlsgd_cli.store.spark.stage import Files, Stage
from mlsgd_cli.store.spark.structs import read_table, write_table
from mlsgd_cli.terms import KINDS, Cross, Curve, Design, Hashed, Levels, Term
from mlsgd_cli.terms.date import restored_style, saved_style

FORMAT_VERSION = 3
KEY = "mlsgd"
_SPREADS = "mlsgd/spreads.parquet"
_MOST_UNUSED = 10_000


def describe(model: Model) -> dict[str, Any]:
    design = model.design
    return {
        "formatVersion": FORMAT_VERSION,
        "writtenBy": __version__,
        "terms": [described_term(term) for term in design.terms],
        "computed": described_columns(model.computed),
        "nullValues": design.null_values,
        "headerlessColumns": design.headerless_columns,
        "units": design.units,
        "folderColumns": design.folder_columns,
        "labels": model.labels.names if model.labels else None,
        "labelCol": model.label_col,
        "weightCol": model.weight_col,
        "offset": {"column": model.offset.column, "isExposure": model.offset.is_exposure} if model.offset else None,
        "meanOffset": model.weights.mean_offset,
        "idCols": model.id_cols,
        "params": model.params,
        "training": model.training,
        "settings": model.settings,
        "provenance": model.provenance,
        "profile": described_profile(model.profile),
        "inference": described_inference(model.inference) if model.inference else None,
        "errors": described_errors(model.errors) if model.errors else None,
        "latestTime": _described_time(model.latest) if model.latest else None,
    }


def _described_time(latest: LatestTime) -> dict[str, Any]:
    return {"column": latest.column, "time": latest.time, "dates": saved_style(latest.style) if latest.style else None}


def _restored_time(saved: Record) -> LatestTime | None:
    if not saved.fields:
        return None
    time, style = (
        saved.one("time", float),
        restored_style(saved.record("dates")) if saved.record("dates").fields else None,
    )
    if style and abs(time) > ALL_SECONDS:
        raise ValueError("its latest time is no date")
    return LatestTime(saved.one("column", str), time, style)


def described_term(term: Term) -> dict[str, Any]:
    parts = {"parts": [described_term(part) for part in term.parts]} if term.parts else {}
    penalty = {"penaltyFactor": term.penalty_factor, "direction": term.direction}
    return {"kind": term.kind, **term.saved(), **parts, **penalty}


def extra_files(model: Model) -> dict[str, bytes]:
    weights = model.weights
    if weights.spreads is None:
        return {}
    used = weights.coefficients.any(axis=0)
    if weights.means is not None and (len(weights.columns) <= _MOST_UNUSED or "batches" in model.training):
        used |= weights.means != 0  # A report shows every level's share, and a stream may yet use any feature.
    table = {"index": weights.columns[used].astype(np.int32), "std": weights.spreads[used]}
    return {_SPREADS: write_table(table | ({} if weights.means is None else {"mean": weights.means[used]}))}


def _with_moments(weights: Weights, table: pa.Table, design: Design) -> Weights:
    index = table["index"].to_numpy()
    if index.dtype.kind != "i" or (np.diff(index, prepend=-1) <= 0).any():
        raise ValueError("the spreads are not numbered in order")
    columns = {name: np.asarray(table[name], np.float64) for name in ("std", "mean") if name in table.column_names}
    if "mean" in columns and not positions_in(weights.columns, index)[1].all():
        weights = weights.widened(np.union1d(weights.columns, index))
    means = values_at(weights.columns, index, columns["mean"]) if "mean" in columns else None
    of_terms = [term.training_mean for term in design.terms]
    if means is None and None not in of_terms:  # Format version 1 knew the means of plain numbers alone.
        means = np.array(of_terms)[weights.columns]
    return replace(weights, spreads=values_at(weights.columns, index, columns["std"]), means=means)


def saved_part(stage: Stage) -> Record | None:
    """Return what mlsgd added to the metadata, in the current format. A model that Spark saved has none."""
    if KEY not in stage.metadata:
        return None
    saved = Record(Record(stage.metadata).one(KEY, dict))
    if (version := saved.one("formatVersion", int)) > FORMAT_VERSION:
        raise InputError(f"its format version, {version}, is newer than this mlsgd's {FORMAT_VERSION}. Upgrade mlsgd")
    return migrated(saved)


def restore(linear: Model, saved: Record, files: Files) -> Model:
    """Complete the model that Spark's layout holds with its terms, labels and all else that was saved beside it."""
    units, names = saved.record("units"), saved.many("labels", str)
    design = Design(
        tuple(map(restored_term, saved.records("terms"))),
        saved.many("nullValues", str),
        saved.optional("headerlessColumns", int),
        {column: units.one(column, str) for column in units.fields},
        saved.many("folderColumns", str),
    )
    at = saved.record("offset")
    linear = replace(linear, offset=Offset(at.one("column", str), at.one("isExposure", bool)) if at.fields else None)
    if design.width + has_offset_slot(linear) != linear.design.width or len(names) != linear.classes:
        raise ValueError("the metadata and the data belong to different models")
    weights = linear.weights
    if has_offset_slot(linear):
        weights = replace(weights, columns=weights.columns[:-1], coefficients=weights.coefficients[:, :-1])
    if _SPREADS in files:
        weights = _with_moments(weights, read_table(files[_SPREADS]), design)
    if weights.columns.max(initial=-1) >= design.width:
        raise ValueError("the metadata and the spreads belong to different models")
    model = replace(
        linear,
        family=_family(linear, saved.one("params", dict)),
        design=design,
        weights=replace(weights, mean_offset=saved.optional("meanOffset", float) or 0.0),
        labels=Labels(names) if names else None,
        label_col=saved.one("labelCol", str),
        weight_col=saved.optional("weightCol", str),
        id_cols=saved.many("idCols", str),
        params=saved.one("params", dict),
        training=saved.one("training", dict),
        settings=saved.optional("settings", dict),
        provenance=_provenance(saved.record("provenance")),
        computed=restored_columns(saved.record("computed")),
        errors=restored_errors(saved.record("errors")),
        latest=_restored_time(saved.record("latestTime")),
        inference=restored_inference(saved.record("inference")),
    )
    return replace(model, profile=restored_profile(saved.record("profile"), model))


def _family(linear: Model, params: dict[str, Any]) -> Family:
    """Return the family that was fitted. Spark's class does not tell it, since several families may share one."""
    if "algorithm" not in params or (linear.family.classifies and params["algorithm"] == linear.algorithm):
        return linear.family
    family = family_of(FitParams(**FitParams.from_spark_names(params)), linear.classes)
    if family.spark_class != linear.family.spark_class:
        raise ValueError("its algorithm does not fit its class")
    return family


def _provenance(saved: Record) -> dict[str, Any] | None:
    if not saved.fields:
        return None
    return {
        "inputs": list(saved.many("inputs", dict)),
        "validation": saved.optional("validation", dict),
        **({"crossValidation": folds} if (folds := saved.optional("crossValidation", dict)) else {}),
        "gates": list(saved.many("gates", dict)),
        "tags": saved.record("tags").fields,
    }


def restored_term(saved: Record) -> Term:
    if (kind := saved.one("kind", str)) not in KINDS:
        raise ValueError(f"there is no term of the kind {quoted(kind)}")
    term = replace(
        KINDS[kind].restored(saved),
        parts=tuple(map(restored_term, saved.records("parts"))),
        penalty_factor=saved.one("penaltyFactor", float),
        direction=saved.one("direction", int),
    )
    if not term.columns or term.size < 0 or term.penalty_factor < 0 or abs(term.direction) > 1:
        raise ValueError(f"a term of the kind {quoted(kind)} has values that cannot be")
    if not _is_whole(term, saved):
        raise ValueError(f"a term of the kind {quoted(kind)} has lost or gained levels or parts")
    for slot in {0, term.size - 1} if term.size else ():
        term.name(slot)  # Naming a feature looks up all that it is made of.
    return term


def _is_whole(term: Term, saved: Record) -> bool:
    if isinstance(term, Cross):
        return term.shape == saved.many("shape", int)
    if isinstance(term, Levels):
        count = len(term.levels)
        # Spark's encoder, to which a null is no level, may drop a level's slot or add some.
        fits_one_hot = term.size == count if term.null_is_level else count > 0
        fits = term.size == 1 if term.ordinal else fits_one_hot
        return fits and len(set(term.levels)) == count and not term.parts
    if isinstance(term, Curve):
        return term.parts in ((), (term.quantity,))
    return bool(term.parts) == isinstance(term, Hashed)
