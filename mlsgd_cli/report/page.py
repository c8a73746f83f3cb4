"""What the reports of `train`, `tune` and `evaluate` show, and in which order."""

import math
from collections.abc import Sequence
from typing import Any

from mlsgd_cli.effects.listing import effects_of
from mlsgd_cli.fitting.final_fit import TrainResult
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.report import charts
from mlsgd_cli.report.coefficients import CoefficientPath, inference_table, largest_coefficients
from mlsgd_cli.report.effect_panels import column_panels, cross_panels
from mlsgd_cli.report.fields import inference_summary
from mlsgd_cli.report.rendering import write_page
from mlsgd_cli.scoring.evaluation import Evaluation
from mlsgd_cli.settings.values import Data

_MOST_TERMS = 20
_CALIBRATION_AXES = {0: ("mean prediction", "mean label"), 2: ("mean predicted probability", "share of positives")}


def write_evaluation_page(output: Output, evaluation: Evaluation, data: Sequence[Data], notices: Sequence[str]) -> None:
    write_page(output, "page.html", data, notices, **_content(evaluation), title="Evaluation", result=None)


@charts.house_style
def write_training_page(
    output: Output, result: TrainResult, data: Sequence[Data], notices: Sequence[str], path: CoefficientPath | None
) -> None:
    """Write the evaluation of a new model, with the course of its fit and of any search for its penalty."""
    model, judged, grid = result.model, result.judged, result.grid
    content = _content(
        Evaluation(judged, model.labels, model.threshold, model, (), result.comparison, verdicts=result.verdicts)
    )
    if result.folds:
        content["charts"].insert(0, charts.folds_chart(result.folds, result.fold_metrics[0]))
    content["charts"].append(charts.objective_chart(model.training["objectiveHistory"]))
    if grid:
        best = grid.best
        search = {"folds": len(best.scores), "settings tried": len(grid.points), f"mean {grid.metric}": best.mean}
        content["settings"] |= search
        content["charts"].append(charts.validation_chart(grid))
        if path and path.terms:
            content["charts"].append(charts.path_chart(path, best.params.reg_param))
    write_page(output, "page.html", data, notices, **content, title="Tuning" if grid else "Training", result=result)


@charts.house_style
def _content(evaluation: Evaluation) -> dict[str, Any]:
    model = evaluation.model
    effects = effects_of(model) if model else []
    return {
        "evaluation": evaluation,
        "settings": _settings(evaluation),
        "charts": _measured_charts(evaluation),
        "terms": largest_coefficients(model, _MOST_TERMS) if model else (),
        "effects": column_panels(effects),
        "crosses": cross_panels(effects),
        "inference": inference_table(model, model.inference) if model and model.inference else None,
    }


def _settings(evaluation: Evaluation) -> dict[str, Any]:
    model, labels = evaluation.model, evaluation.labels
    settings: dict[str, Any] = {}
    if labels and len(labels.names) == 2:
        settings |= {"positive class": labels.names[1], "threshold": evaluation.threshold}
    if model:
        facts = {name: value for name, value in model.training.items() if name != "objectiveHistory"}
        settings |= {"algorithm": model.algorithm, "label": model.label_col, "features": model.design.width}
        settings |= {**model.params, **facts, **(inference_summary(model.inference) if model.inference else {})}
        settings |= {f"tag {key}": value for key, value in (model.provenance or {}).get("tags", {}).items()}
    return {name: value for name, value in settings.items() if value is not None}


def _measured_charts(evaluation: Evaluation) -> list[charts.Chart]:
    ours = evaluation.assessment
    theirs = evaluation.comparison.champion if evaluation.comparison else None
    drawn = []
    if ours.curve:
        if ours.metrics["areaUnderROC"] is None:
            return []
        drawn = charts.ranking_charts(ours.curve, evaluation.threshold, theirs.curve if theirs else None)
    elif ours.sample is not None and len(ours.sample):
        drawn = charts.residual_charts(ours.sample)
    if not (ours.deciles and all(math.isfinite(decile.predicted) for decile in ours.deciles)):
        return drawn
    classes = len(ours.by_label)
    deciles = theirs.deciles if theirs else None
    if not classes or ours.metrics["logLoss"] is not None:
        is_alike = theirs and (not classes or theirs.metrics["logLoss"] is not None)  # An SVM's scores are margins.
        names = _CALIBRATION_AXES.get(classes, ("mean probability of the predicted class", "share that is right"))
        drawn.append(charts.calibration_chart(ours.deciles, deciles if is_alike else None, *names))
    if classes <= 2 and ours.deciles[0].lift is not None and min(decile.actual for decile in ours.deciles) >= 0:
        drawn.append(charts.lift_chart(ours.deciles, deciles))
    return drawn
