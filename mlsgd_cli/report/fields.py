"""Each workflow's result under its JSON keys, which `--json` prints and Python returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlsgd_cli.report.coefficients import listed_columns

if TYPE_CHECKING:
    from mlsgd_cli.core import Location
    from mlsgd_cli.effects.table import EffectTable
    from mlsgd_cli.fitting.cross_validation import GridPoint, GridResult
    from mlsgd_cli.fitting.final_fit import TrainResult
    from mlsgd_cli.fitting.out_of_fold import FoldResults
    from mlsgd_cli.metrics.comparison import Comparison
    from mlsgd_cli.metrics.gates import Verdict
    from mlsgd_cli.metrics.inference import Inference
    from mlsgd_cli.model import Model
    from mlsgd_cli.monitoring.drift import Drift, Shifts
    from mlsgd_cli.scoring.evaluation import Evaluation

_OF_A_REFIT = "rows", "iterations", "converged", "objective"


def model_fields(model: Model) -> dict[str, Any]:
    return {
        "algorithm": model.algorithm,
        "solver": model.params.get("solver"),
        "features": model.design.width,
        "nonZero": int((model.weights.coefficients != 0).sum()),
        "classes": model.labels.names if model.labels else None,
        "threshold": model.threshold if model.classes == 2 else None,
        "thresholds": model.rule.thresholds,
    }


def offset_fields(model: Model) -> dict[str, str]:
    return {"exposureCol" if model.offset.is_exposure else "offsetCol": model.offset.column} if model.offset else {}


def _gate_fields(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    return [verdict.fields() for verdict in verdicts]


def _champion_fields(comparison: Comparison | None) -> dict[str, Any] | None:
    if comparison is None:
        return None
    gains = {name: gain._asdict() for name, gain in comparison.gains.items()}
    return {"metrics": comparison.champion.metrics, "gain": gains}


def trained_fields(trained: TrainResult) -> dict[str, Any]:
    validation = trained.validation
    return {
        **model_fields(trained.model),
        **trained.first_fit,
        "metrics": trained.training.metrics,
        "validation": validation.metrics if validation else None,
        "validationRows": validation.rows if validation else None,
        "crossValidation": _fold_fields(trained.folds) if trained.folds else None,
        "refit": {key: trained.model.training[key] for key in _OF_A_REFIT} if trained.is_refitted else None,
        "champion": _champion_fields(trained.comparison),
        **({"auto": trained.auto.fields()} if trained.auto else {}),
        "gates": _gate_fields(trained.verdicts),
        "saved": not trained.failures,
        **(_grid_fields(trained.grid) if trained.grid else {}),
    }


def _fold_fields(results: FoldResults) -> dict[str, Any]:
    folds = [
        {"rows": fold.assessment.rows, "trainingRows": fold.training_rows, "metrics": fold.assessment.metrics}
        | (dict(zip(("after", "until"), fold.window, strict=True)) if fold.window else {})
        for fold in results.folds
    ]
    return {"rows": results.pooled.rows, "metrics": results.pooled.metrics, "folds": folds}


def grid_point_fields(point: GridPoint) -> dict[str, Any]:
    return {
        "regParam": point.params.reg_param,
        "elasticNetParam": point.params.elastic_net_param,
        "mean": point.mean,
        "std": point.std,
        "nonZero": point.non_zero,
        "scores": point.scores,
    }


def _grid_fields(grid: GridResult) -> dict[str, Any]:
    results = [grid_point_fields(point) for point in grid.points]
    return {"metric": grid.metric, "best": grid_point_fields(grid.best), "results": results}


def inspected_fields(model: Model) -> dict[str, Any]:
    columns = listed_columns(model)
    return {
        **model_fields(model),
        **model.training,
        "labelCol": model.label_col,
        **offset_fields(model),
        "idCols": model.id_cols,
        "params": dict(model.params),
        "computed": model.computed.definitions,
        "terms": [term.spelling for term in model.design.terms],
        "featureNames": model.design.names(columns.tolist()),
        "featureIndices": None if len(columns) == model.design.width else columns.tolist(),
        "coefficients": model.weights.at(columns).tolist(),
        "intercepts": model.weights.intercepts.tolist(),
        "latestTime": model.latest.shown() if model.latest else None,
        "provenance": model.provenance,
        "inference": _inference_fields(model.inference, columns.tolist()) if model.inference else None,
    }


def inference_summary(inference: Inference) -> dict[str, Any]:
    return {
        "kind": inference.kind,
        "degreesOfFreedom": inference.freedom,
        "dispersion": inference.dispersion,
        "deviance": inference.deviance,
        "nullDeviance": inference.null_deviance,
        "aic": inference.aic,
    }


def _inference_fields(inference: Inference, columns: Sequence[int]) -> dict[str, Any]:
    known = [inference.features.get(column) for column in columns]
    intercept = inference.intercept
    return {
        **inference_summary(inference),
        "standardErrors": [[feature.error if feature else None for feature in known]],
        "pValues": [[feature.p_value if feature else None for feature in known]],
        "interceptStandardErrors": [intercept.error if intercept else None],
        "interceptPValues": [intercept.p_value if intercept else None],
        "references": inference.references,
        "aliased": inference.aliased,
        "separated": inference.separated,
        **({"terms": [test.fields() for test in inference.tests]} if inference.tests else {}),
    }


def evaluation_fields(result: Evaluation) -> dict[str, Any]:
    assessment = result.assessment
    fields: dict[str, Any] = {"rows": assessment.rows, "weighted": result.weighted, "metrics": assessment.metrics}
    if result.labels:
        fields |= {
            "classes": result.labels.names,
            "threshold": result.threshold,
            "confusionMatrix": None if assessment.confusion is None else assessment.confusion.tolist(),
            "byLabel": assessment.by_label,
        }
        if len(result.labels.names) > 2:
            fields["confusions"] = [confusion._asdict() for confusion in result.confusions]
    segments = [{**by._asdict(), "rows": part.rows, "metrics": part.metrics} for by, part in result.segments]
    return fields | {
        "segments": segments or None,
        "deciles": [decile._asdict() for decile in assessment.deciles] if result.shows_deciles else None,
        "champion": _champion_fields(result.comparison),
        "gates": _gate_fields(result.verdicts),
    }


def effects_fields(table: EffectTable, output: Location | None) -> dict[str, Any]:
    """The table itself is given only if it went to no file."""
    fields = {"output": str(output)} if output else {"effects": table.as_arrow().to_pylist()}
    return fields | {"informationValue": table.information_values}


def drift_fields(drift: Drift) -> dict[str, Any]:
    segments = [{**segment._asdict(), **_shift_fields(shifts)} for segment, shifts in drift.segments]
    return {**_shift_fields(drift.whole), "segments": segments or None, "gates": _gate_fields(drift.verdicts)}


def _shift_fields(shifts: Shifts) -> dict[str, Any]:
    columns = [{"column": shift.before.name, **shift.metrics} for shift in shifts.columns]
    return {"rows": shifts.rows, "columns": columns, "score": shifts.score.metrics}
