"""A Spark PipelineModel that scores the raw table.

A SQL statement sums the terms and any offset, since stock stages can neither read cells as we do nor make a spline
or a sparse cross. The linear stage then adds the intercepts and any columns of vectors, which SQL cannot look into.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mlsgd_cli.data import Kind
from mlsgd_cli.export.dialects.spark import Spark
from mlsgd_cli.export.fragment import Role, Sql, sql
from mlsgd_cli.export.margins import products, with_offset
from mlsgd_cli.export.sql import select
from mlsgd_cli.export.translation import Translator
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.store.folder import embedded_files
from mlsgd_cli.store.spark.linear import linear_files
from mlsgd_cli.store.spark.pipeline import PIPELINE, stage_folder
from mlsgd_cli.store.spark.stage import Stage, stage_files
from mlsgd_cli.terms import Design

_FEATURES = "mlsgd_features"


def pipeline_files(model: Model) -> dict[str, bytes]:
    spark, terms = Spark(), model.design.terms
    vectors = [at for at, term in enumerate(terms) if not term.parts and term.inputs[0].kind is Kind.VECTOR]
    translate = Translator.of(model, spark)
    sums = with_offset([] if model.design.lone_vector else products(model, translate, vectors), model.offset, translate)
    inputs = [*(spark.column(terms[at].columns[0]) for at in vectors), *sums]
    names = [f"mlsgd_{number}" for number in range(len(inputs))]
    whole_row = sql("{0}.*", Sql("struct(*)", role=Role.NAMED))
    statement = select(spark, "__THIS__", [("", whole_row), *zip(names, inputs, strict=True)])

    stages = [_stage("SQLTransformer", {"statement": statement})]
    if sums:
        stages.append(_stage("VectorAssembler", {"inputCols": names, "outputCol": _FEATURES}))
    stages.append(
        linear_files(_of_assembled(model, vectors, len(sums)), {"featuresCol": _FEATURES if sums else names[0]})
    )
    if model.labels:
        naming = {"inputCol": "prediction", "outputCol": "predictedLabel", "labels": model.labels.names}
        stages.append(_stage("IndexToString", naming))

    uids = [Stage(files).metadata["uid"] for files in stages]
    files = stage_files(PIPELINE, "PipelineModel_mlsgd", {"stageUids": uids})
    for number, (uid, stage) in enumerate(zip(uids, stages, strict=True)):
        files |= {stage_folder(number, len(stages), uid) + name: content for name, content in stage.items()}
    return files | embedded_files(model)


def _stage(name: str, params: dict[str, Any]) -> dict[str, bytes]:
    return stage_files(f"ml.feature.{name}", f"{name}_mlsgd", params)


def _of_assembled(model: Model, vectors: list[int], sums: int) -> Model:
    """Return the model of the vectors' features, followed by each class's sum."""
    design, weights = model.design, model.weights
    owners = design.owners(weights.columns)
    columns, coefficients, width = [], [], 0
    for at in vectors:
        columns.append(weights.columns[owners == at] - design.starts[at] + width)
        coefficients.append(weights.coefficients[:, owners == at])
        width += design.terms[at].size
    columns.append(width + np.arange(sums))
    coefficients.append(np.eye(len(weights.intercepts), sums))
    assembled = Weights(np.concatenate(columns), np.hstack(coefficients), weights.intercepts)
    return replace(model, design=Design.of_vector(_FEATURES, width + sums), weights=assembled, offset=None)
