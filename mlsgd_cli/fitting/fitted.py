"""Putting the result of a solver into a model."""

from dataclasses import replace
from typing import Any

from mlsgd_cli.model import Model
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.training.fit import Fit, Trainer


def fitted_model(unfitted: Model, fit: Fit, params: FitParams, trainer: Trainer) -> Model:
    summary = trainer.summary
    weights = replace(
        unfitted.weights,
        coefficients=fit.coefficients,
        intercepts=fit.intercepts,
        spreads=summary.deviation(summary.features),
        means=summary.features.mean,
        mean_offset=summary.offset_sum / summary.weight,
    )
    return replace(
        unfitted,
        weights=weights,
        params=params.by_spark_name(unfitted.family.own_settings),
        training=fit_record(summary.rows, fit),
    )


def fit_record(rows: int, fit: Fit) -> dict[str, Any]:
    """Returns what a model saves of how its fit went."""
    return {
        "rows": rows,
        "method": fit.method,
        "iterations": fit.iterations,
        "converged": fit.stop.is_converged,
        "stopReason": fit.stop.value,
        "objective": fit.history[-1],
        "objectiveHistory": fit.history,
    }
