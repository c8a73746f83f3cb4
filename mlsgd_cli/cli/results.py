"""Results as JSON fields, and as sections for people."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlsgd_cli.cli.terminal import Section

if TYPE_CHECKING:
    from mlsgd_cli.metrics.assessment import Assessment
    from mlsgd_cli.metrics.gates import Verdict
    from mlsgd_cli.model import Model
    from mlsgd_cli.workflows.train import Trained

_MOST_CLASSES_SHOWN = 12


def model_fields(model: "Model") -> dict[str, Any]:
    return {
        "algorithm": model.algorithm,
        "solver": model.params.get("solver"),
        "features": model.design.width,
        "nonZero": int((model.weights.coefficients != 0).sum()),
        "classes": model.labels.names if model.labels else None,
        "threshold": model.threshold if model.classes == 2 else None,
        "thresholds": model.rule.thresholds,
    }


def gate_fields(verdicts: Sequence["Verdict"]) -> list[dict[str, Any]]:
    return [{**vars(verdict.gate), "value": verdict.value, "passed": verdict.passed} for verdict in verdicts]


def trained_fields(trained: "Trained") -> dict[str, Any]:
    validation = trained.validation
    return {
        **model_fields(trained.model),
        **trained.model.training,
        "metrics": trained.training.metrics,
        "validation": validation and validation.metrics,
        "validationRows": validation and validation.rows,
        "gates": gate_fields(trained.verdicts),
        "saved": not trained.failures,
    }


def model_section(model: "Model") -> Section:
    fields = model_fields(model) | dict(model.training)
    if model.labels:
        names = model.labels.names
        shown = ", ".join(names) if len(names) <= _MOST_CLASSES_SHOWN else len(names)
        fields |= {"classes": shown, "positive": names[1] if len(names) == 2 else None}
    keys = "algorithm solver rows features nonZero classes positive threshold iterations converged objective"
    return Section("Model", [(key, fields[key]) for key in keys.split() if fields.get(key) is not None])


def metrics_section(assessments: Mapping[str, "Assessment"]) -> Section:
    columns = list(assessments.values())
    rows: list[Sequence[object]] = [("rows", *(column.rows for column in columns))]
    rows += [(metric, *(column.metrics[metric] for column in columns)) for metric in columns[0].metrics]
    return Section("Metrics", rows, ("metric", *assessments))


def gate_sections(verdicts: Sequence["Verdict"]) -> list[Section]:
    rows = [(v.gate.metric, v.value, v.gate.bound, v.gate.limit, "passed" if v.passed else "FAILED") for v in verdicts]
    return [Section("Gates", rows)] if rows else []


def class_sections(assessment: "Assessment") -> list[Section]:
    by_label = assessment.by_label
    if assessment.confusion is None or len(by_label) > _MOST_CLASSES_SHOWN:
        return []
    weights = [[int(cell) if cell.is_integer() else cell for cell in row] for row in assessment.confusion.tolist()]
    rows = [
        (name, *row, of["precision"], of["recall"]) for (name, of), row in zip(by_label.items(), weights, strict=True)
    ]
    return [Section("Confusion", rows, ("true \\ predicted", *by_label, "precision", "recall"))]


def trained_sections(trained: "Trained") -> list[Section]:
    assessments = {"training": trained.training} | ({"validation": trained.validation} if trained.validation else {})
    return [model_section(trained.model), metrics_section(assessments), *gate_sections(trained.verdicts)]
