"""Results as sections for people. Commands import this once they run, since it loads numpy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mlsgd_cli.cli.terminal import Section
from mlsgd_cli.core.wording import shown
from mlsgd_cli.metrics.assessment import headline_metrics
from mlsgd_cli.report.fields import grid_point_fields, model_fields

if TYPE_CHECKING:
    from mlsgd_cli.fitting.auto_search import AutoSummary
    from mlsgd_cli.fitting.cross_validation import GridResult
    from mlsgd_cli.fitting.final_fit import TrainResult
    from mlsgd_cli.metrics.assessment import Assessment
    from mlsgd_cli.metrics.comparison import Comparison
    from mlsgd_cli.metrics.gates import Verdict
    from mlsgd_cli.model import Model
    from mlsgd_cli.scoring.evaluation import Evaluation


_MOST_CLASSES_SHOWN = 12
_MOST_NAMES_SHOWN = 6


def model_section(model: Model) -> Section:
    fields = model_fields(model) | dict(model.training)
    if model.labels:
        names = model.labels.names
        listed = ", ".join(names) if len(names) <= _MOST_CLASSES_SHOWN else len(names)
        fields |= {"classes": listed, "positive": names[1] if len(names) == 2 else None}
    keys = "algorithm solver method rows features nonZero classes positive threshold iterations converged objective"
    return Section("Model", [(key, fields[key]) for key in keys.split() if fields.get(key) is not None])


def metrics_section(assessments: Mapping[str, Assessment]) -> Section:
    columns = list(assessments.values())
    rows: list[Sequence[object]] = [("rows", *(column.rows for column in columns))]
    rows += [(metric, *(column.metrics[metric] for column in columns)) for metric in columns[0].metrics]
    return Section("Metrics", rows, ("metric", *assessments))


def gate_sections(verdicts: Sequence[Verdict]) -> list[Section]:
    rows = [(v.subject, v.value, v.gate.bound, v.gate.limit, "passed" if v.passed else "FAILED") for v in verdicts]
    return [Section("Gates", rows)] if rows else []


def champion_sections(comparison: Comparison | None) -> list[Section]:
    if comparison is None:
        return []
    rows = [
        (
            name,
            comparison.champion.metrics.get(name),
            gain.value,
            *(("", "") if gain.low is None else (gain.low, gain.high)),
        )
        for name, gain in comparison.gains.items()
    ]
    return [Section("Champion", rows, ("metric", "champion", "gain", "95% low", "95% high"))]


def breakdown_sections(found: Evaluation) -> list[Section]:
    """Of the segments' metrics, a few that tell most, and those that are gated. --json has all."""
    metrics = headline_metrics(found.assessment.metrics, [verdict.gate for verdict in found.verdicts])
    segments = [(at.column, at.shown, own.rows, *map(own.metrics.get, metrics)) for at, own in found.segments]
    deciles = [(number, *vars(decile).values()) for number, decile in enumerate(found.assessment.deciles, 1)]
    sections = [
        Section("Segments", segments, ("column", "value", "rows", *metrics)),
        Section("Deciles", deciles * found.shows_deciles, ("decile", "rows", "predicted", "actual", "lift")),
    ]
    return [section for section in sections if section.rows]


def class_sections(assessment: Assessment) -> list[Section]:
    by_label = assessment.by_label
    if assessment.confusion is None or len(by_label) > _MOST_CLASSES_SHOWN:
        return []
    weights = [[int(cell) if cell.is_integer() else cell for cell in row] for row in assessment.confusion.tolist()]
    rows = [
        (name, *row, of["precision"], of["recall"]) for (name, of), row in zip(by_label.items(), weights, strict=True)
    ]
    return [Section("Confusion", rows, ("true \\ predicted", *by_label, "precision", "recall"))]


def auto_section(auto: AutoSummary) -> Section:
    def few(names: Sequence[str]) -> str:
        return ", ".join(names[:_MOST_NAMES_SHOWN]) + f" and {len(names) - _MOST_NAMES_SHOWN} more" * (
            len(names) > _MOST_NAMES_SHOWN
        )

    rows = [(f"read as {meaning}", few(names)) for meaning, names in auto.columns.items()]
    rows += [(kind, few(terms)) for kind, terms in auto.terms.items() if terms]
    scores = f"{shown(auto.chosen)}, against {shown(auto.plain)} for the plain model"
    return Section("Auto", [*rows, (auto.metric, f"{scores}, on {auto.checking_rows:,} checking rows")])


def trained_sections(trained: TrainResult) -> list[Section]:
    assessments = {"training": trained.training} | ({"validation": trained.validation} if trained.validation else {})
    return [
        *([auto_section(trained.auto)] if trained.auto else []),
        model_section(trained.model),
        metrics_section(assessments),
        *champion_sections(trained.comparison),
        *gate_sections(trained.verdicts),
    ]


def search_section(grid: GridResult) -> Section:
    keys = "regParam", "elasticNetParam", "mean", "std", "nonZero"
    rows = [(*map(grid_point_fields(point).get, keys), "chosen" if point is grid.best else "") for point in grid.points]
    return Section("Search", rows, (*keys[:2], f"mean {grid.metric}", *keys[3:], ""))
