"""--standard-errors: how sure each coefficient of an unpenalised fit is."""

from dataclasses import replace

import numpy as np

from mlsgd_cli.core.errors import DataError, listing
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.naming import recognisable_names
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.training.fit import Trainer
from mlsgd_cli.training.inference import Optimum


def with_inference(model: Model, data: TrainingSet, trainer: Trainer, reporter: Reporter) -> Model:
    """Adds standard errors and p-values to a model that lies at its optimum."""
    weights, kind, dropped = model.weights, data.job.standard_errors, data.dropped
    assert kind is not None
    assert dropped is not None
    if not np.isfinite(weights.intercepts).all():
        raise DataError("Every training row has the same label, so there are no standard errors.")
    optimum = Optimum(
        data.training_blocks, trainer.summary, trainer.scaling, model.family, (weights.coefficients, weights.intercepts)
    )
    found, is_separated = optimum.inference(kind, weights.columns)
    positions = weights.columns[is_separated[:-1]]
    intercept = ["(intercept)"] if is_separated[-1] else []
    if separated := model.design.names(positions.tolist()) + intercept:
        shown = dict.fromkeys(recognisable_names(model.design, positions) + intercept)
        cause = "separate some rows perfectly" if model.training["converged"] else "had not settled when the fit ended"
        reporter.warn(
            f"These features {cause}, so they have no standard errors or p-values: {listing(shown, 12)}. "
            "Under separation a coefficient has no finite optimum: merge or drop such levels."
        )
    inference = replace(found, references=dropped.references, aliased=dropped.aliased, separated=tuple(separated))
    return replace(model, inference=inference)
