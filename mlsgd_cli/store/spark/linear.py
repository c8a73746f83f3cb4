"""The linear models of spark.ml and mllib, to and from Spark's layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.labels import class_numbers
from mlsgd_cli.columns.roles import DEFAULT_LABEL, DEFAULT_VECTOR
from mlsgd_cli.core import InputError, Record
from mlsgd_cli.core.limits import MAX_CLASSES
from mlsgd_cli.data import Floats
from mlsgd_cli.families.binomial import Binomial
from mlsgd_cli.families.family import SPARK_GLM, Family
from mlsgd_cli.families.gaussian import Gaussian
from mlsgd_cli.families.hinge import Hinge
from mlsgd_cli.families.multinomial import Multinomial
from mlsgd_cli.families.spark_glm import glm_family
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.settings.columns import Offset
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.store.spark.stage import Stage, stage_files
from mlsgd_cli.store.spark.structs import SparseColumns, matrix_cell, read_matrix, read_vector, vector_cell
from mlsgd_cli.terms import Design, Vector

_LOGISTIC, _LINEAR, _SVC = Binomial.spark_class, Gaussian.spark_class, Hinge.spark_class
LINEAR_MODELS: dict[str, Family] = {
    _LOGISTIC: Binomial(),
    _LINEAR: Gaussian(),
    _SVC: Hinge(),
    SPARK_GLM: Gaussian(),  # Unless its parameters say otherwise.
    "mllib.classification.LogisticRegressionModel": Binomial(),
    "mllib.classification.SVMModel": Hinge(),
    "mllib.regression.LinearRegressionModel": Gaussian(),
    "mllib.regression.RidgeRegressionModel": Gaussian(),
    "mllib.regression.LassoModel": Gaussian(),
}
# Spark refuses a parameter that the class lacks.
_COMMON = ("regParam", "maxIter", "tol", "fitIntercept", "standardization", "aggregationDepth")
_ACCEPTED_PARAMS = {
    _LOGISTIC: (*_COMMON, "elasticNetParam", "family"),
    _LINEAR: (*_COMMON, "elasticNetParam"),
    _SVC: _COMMON,
    SPARK_GLM: ("regParam", "maxIter", "tol", "fitIntercept"),
}
_SETTINGS = (*_ACCEPTED_PARAMS[_LOGISTIC], "solver", "loss", "link", "variancePower", "linkPower")


def linear_files(model: Model, column_params: Mapping[str, str], **extra: Any) -> dict[str, bytes]:
    kind = model.family.spark_class
    params = {name: model.params[name] for name in _ACCEPTED_PARAMS[kind] if name in model.params}
    if model.params.get("solver") == "lbfgs" and kind == _LINEAR:
        params["solver"] = "l-bfgs"
    params |= model.family.spark_params
    if model.offset and kind == SPARK_GLM:
        params["offsetCol"] = f"log_{model.offset.column}" if model.offset.is_exposure else model.offset.column
    uid = f"{kind.rpartition('.')[2].removesuffix('Model')}_mlsgd"
    return stage_files(kind, uid, params | _rule_params(model) | dict(column_params), _row(model), **extra)


def has_offset_slot(model: Model) -> bool:
    """Whether the offset is saved as a last feature with the coefficient 1. Only Spark's GLM knows of offsets."""
    return model.offset is not None and model.family.spark_class != SPARK_GLM


def _rule_params(model: Model) -> dict[str, Any]:
    if not model.family.classifies or (model.multinomial and not model.rule):
        return {}
    if model.multinomial:  # Spark's multinomial models look at `thresholds` alone.
        return {"thresholds": [float(t) for t in model.rule.thresholds or (1 - model.threshold, model.threshold)]}
    return {"threshold": float(model.threshold)}


def _row(model: Model) -> dict[str, pa.Array]:
    weights = model.weights
    coefficients = SparseColumns(model.design.width, weights.columns, weights.coefficients)
    if has_offset_slot(model):
        width, values = coefficients.width, np.append(weights.coefficients, 1.0)[None]
        coefficients = SparseColumns(width + 1, np.append(weights.columns, width), values)
    if model.family.spark_class == _LOGISTIC:
        return {
            "numClasses": pa.array([model.classes], pa.int32()),
            "numFeatures": pa.array([coefficients.width], pa.int32()),
            "interceptVector": vector_cell(SparseColumns.of(weights.intercepts[None])),
            "coefficientMatrix": matrix_cell(coefficients),
            "isMultinomial": pa.array([model.multinomial]),
        }
    intercept, vector = pa.array(weights.intercepts), vector_cell(coefficients)
    if model.family.spark_class == _SVC:
        return {"coefficients": vector, "intercept": intercept}
    row = {"intercept": intercept, "coefficients": vector}
    return row if model.family.spark_class == SPARK_GLM else row | {"scale": pa.array([1.0])}


def read_linear(stage: Stage) -> Model:
    """Read the model as Spark sees it: one nameless vector in, class numbers out."""
    coefficients, intercepts, multinomial = _coefficients(stage)
    params = stage.params
    family = Multinomial() if multinomial else LINEAR_MODELS[stage.kind]
    family = glm_family(params) if stage.kind == SPARK_GLM else family
    offset = Record(params).optional("offsetCol", str)
    if len(intercepts) != len(coefficients.values) or (len(intercepts) > 1 and not multinomial):
        raise ValueError("the intercepts do not match the coefficients")
    are_usable = ~np.isnan(intercepts) if family.has_probabilities else np.isfinite(intercepts)
    if not (np.isfinite(coefficients.values).all() and are_usable.all()):
        raise InputError("some of its coefficients are NaN or infinite")
    classes = len(intercepts) if multinomial else 2
    return Model(
        family,
        Design((Vector(params.get("featuresCol", DEFAULT_VECTOR), coefficients.width),)),
        Weights(coefficients.columns, coefficients.values, intercepts),
        class_numbers(classes) if family.classifies else None,
        _rule(stage, multinomial, classes) if family.classifies else Thresholds(),
        params.get("labelCol", DEFAULT_LABEL),
        params.get("weightCol") or None,
        params={name: params[name] for name in _SETTINGS if name in params},
        offset=Offset(offset) if offset else None,
    )


def _coefficients(stage: Stage) -> tuple[SparseColumns, Floats, bool]:
    row = stage.row
    if "coefficientMatrix" in row:
        matrix = read_matrix(row["coefficientMatrix"], MAX_CLASSES)
        if matrix.width != row["numFeatures"].as_py():
            raise ValueError("numFeatures does not match the coefficients")
        return matrix, read_vector(row["interceptVector"]).dense()[0], row["isMultinomial"].as_py()
    vector = read_vector(row["weights" if stage.kind.startswith("mllib.") else "coefficients"])
    if (classes := stage.metadata.get("numClasses", 2)) == 2:
        return vector, np.array([float(row["intercept"].as_py())]), False
    # mllib pins class 0 at a margin of zero, and ends each other class with its intercept if it has one.
    width, blocks = stage.metadata["numFeatures"], vector.dense().reshape(classes - 1, -1)
    blocks = np.pad(blocks, ((1, 0), (0, width + 1 - blocks.shape[1])))
    return SparseColumns.of(np.ascontiguousarray(blocks[:, :-1])), blocks[:, -1].copy(), True


def _rule(stage: Stage, multinomial: bool, classes: int) -> Thresholds:
    if thresholds := stage.params.get("thresholds"):
        if len(thresholds) != classes:
            raise ValueError("there is not one threshold for each class")
        return Thresholds(thresholds=tuple(map(float, thresholds)))
    threshold = stage.row["threshold"].as_py() if "threshold" in stage.row else stage.params.get("threshold")
    return Thresholds(None if multinomial or threshold is None else float(threshold))
