"""Results as sections for people. Commands import this once they run, since it loads numpy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mlsgd_cli.cli.terminal import Section
from mlsgd_cli.core import shown
from mlsgd_cli.report.fields import grid_point_fields, model_fields

if TYPE_CHECKING:
    from mlsgd_cli.fitting.cross_validation import GridResult
    from mlsgd_cli.fitting.final_fit import TrainResult
    from mlsgd_cli.metrics.assessment import Assessment
    from mlsgd_cli.metrics.comparison import Comparison
    from mlsgd_cli.metrics.gates import Verdict
    from mlsgd_cli.model import Model
    from mlsgd_cli.monitoring.drift import Drift
    from mlsgd_cli.prepare.auto_summary import AutoSummary
    from mlsgd_cli.scoring.evaluation import Evaluation


_MOST_CLASSES_SHOWN = 12
_MOST_NAMES_SHOWN = 6
_MOST_TERMS_SHOWN = 2
_MOST_COLUMNS_SHOWN = 30


def non_empty(*sections: Section) -> list[Section]:
    return [section for section in sections if section.rows]


def model_section(model: Model) -> Section:
    fields = model_fields(model) | dict(model.training)
    if model.labels:
        names = model.labels.names
        listed = ", ".join(names) if len(names) <= _MOST_CLASSES_SHOWN else len(names)
        fields |= {"classes": listed, "positive": names[1] if len(names) == 2 else None}
    keys = "algorithm solver method rows features nonZero classes positive threshold iterations converged objective"
    return Section("Model", [(key, fields[key]) for key in keys.split() if fields.get(key) is not None])


def trained_sections(trained: TrainResult) -> list[Section]:
    assessments = {"training": trained.training}
    if trained.folds:
        assessments["folds"] = trained.folds.pooled
    if trained.validation:
        assessments["validation"] = trained.validation
    return non_empty(
        _search_section(trained.grid),
        _auto_section(trained.auto),
        *_effect_sections(trained),
        model_section(trained.model),
        _metrics_section(assessments),
        _folds_section(trained),
        Section("Refit", [("rows", trained.model.training["rows"])] if trained.is_refitted else []),
        _champion_section(trained.comparison),
        _gates_section(trained.verdicts),
    )


def evaluation_sections(result: Evaluation) -> list[Section]:
    """Return what `evaluate` prints. Segments show their main metrics and the gated ones, and --json has all."""
    metrics = result.headline_metrics
    segments = [(by.column, by.shown, part.rows, *map(part.metrics.get, metrics)) for by, part in result.segments]
    deciles = [(number, *decile) for number, decile in enumerate(result.assessment.deciles, 1)]
    return non_empty(
        _metrics_section({"weighted" if result.weighted else "value": result.assessment}),
        _confusion_section(result.assessment),
        Section("Commonest mistakes", result.confusions, ("actual", "predicted", "rows")),
        Section("Segments", segments, ("column", "value", "rows", *metrics)),
        Section("Deciles", deciles if result.shows_deciles else [], ("decile", "rows", "predicted", "actual", "lift")),
        _champion_section(result.comparison),
        _gates_section(result.verdicts),
    )


def drift_sections(drift: Drift) -> list[Section]:
    whole = drift.whole
    summary = [("rows", whole.rows), ("psi of the score", whole.score.metrics["psi"])]
    if len(whole.columns) > _MOST_COLUMNS_SHOWN:
        summary.append(("columns not shown", len(whole.columns) - _MOST_COLUMNS_SHOWN))
    columns = [(shift.before.name, *shift.metrics.values()) for shift in whole.columns[:_MOST_COLUMNS_SHOWN]]
    segments = []
    for segment, shifts in drift.segments:
        worst = (shifts.columns[0].before.name, shifts.columns[0].metrics["psi"]) if shifts.columns else ("", None)
        segments.append((segment.column, segment.shown, shifts.rows, shifts.score.metrics["psi"], *worst))
    return non_empty(
        Section("Drift", summary),
        Section("Columns", columns, ("column", *whole.score.metrics)),
        Section("Segments", segments, ("column", "value", "rows", "psi of the score", "worst column", "its psi")),
        _gates_section(drift.verdicts),
    )


def _search_section(grid: GridResult | None) -> Section:
    if grid is None:
        return Section("Search", [])
    keys = "regParam", "elasticNetParam", "mean", "std", "nonZero"
    rows = [(*map(grid_point_fields(point).get, keys), "chosen" if point is grid.best else "") for point in grid.points]
    return Section("Search", rows, (*keys[:2], f"mean {grid.metric}", *keys[3:], ""))


def _metrics_section(assessments: Mapping[str, Assessment]) -> Section:
    columns = list(assessments.values())
    rows: list[Sequence[object]] = [("rows", *(column.rows for column in columns))]
    rows += [(metric, *(column.metrics[metric] for column in columns)) for metric in columns[0].metrics]
    return Section("Metrics", rows, ("metric", *assessments))


def _folds_section(trained: TrainResult) -> Section:
    if trained.folds is None:
        return Section("Folds", [])
    metrics, folds = trained.fold_metrics, trained.folds.folds
    rows = [
        (
            number,
            *(fold.window or ())[1:],
            fold.training_rows,
            fold.assessment.rows,
            *map(fold.assessment.metrics.get, metrics),
        )
        for number, fold in enumerate(folds, 1)
    ]
    return Section("Folds", rows, ("fold", *(["until"] if folds[0].window else []), "trained on", "rows", *metrics), 4)


def _gates_section(verdicts: Sequence[Verdict]) -> Section:
    rows = [(v.subject, v.value, v.gate.bound, v.gate.limit, "passed" if v.passed else "FAILED") for v in verdicts]
    return Section("Gates", rows)


def _champion_section(comparison: Comparison | None) -> Section:
    rows = []
    if comparison:
        for name, gain in comparison.gains.items():
            interval = ("", "") if gain.low is None else (gain.low, gain.high)
            rows.append((name, comparison.champion.metrics.get(name), gain.value, *interval))
    return Section("Champion", rows, ("metric", "champion", "gain", "95% low", "95% high"))


def _confusion_section(assessment: Assessment) -> Section:
    by_label = assessment.by_label
    rows = []
    if assessment.confusion is not None and len(by_label) <= _MOST_CLASSES_SHOWN:
        for (name, metrics), weights in zip(by_label.items(), assessment.confusion.tolist(), strict=True):
            cells = [int(weight) if weight.is_integer() else weight for weight in weights]
            rows.append((name, *cells, metrics["precision"], metrics["recall"]))
    return Section("Confusion", rows, ("true \\ predicted", *by_label, "precision", "recall"))


def _auto_section(auto: AutoSummary | None) -> Section:
    if auto is None:
        return Section("Auto", [])
    rows = [(f"read as {meaning}", _first_few(names)) for meaning, names in auto.columns.items()]
    rows += [(kind, _first_few(terms, _MOST_TERMS_SHOWN)) for kind, terms in auto.terms.items() if terms]
    rows += [("left out", f"{', '.join(names)}: {reason}") for reason, names in auto.left_out.items()]
    scores = f"{shown(auto.chosen)}, against {shown(auto.plain)} for the plain model"
    if auto.is_plain:
        rows.append(("chosen", "the plain model, since no curve or cross did clearly better"))
        scores = shown(auto.chosen)
    return Section("Auto", [*rows, (auto.metric, f"{scores}, on {auto.checking_rows:,} checking rows")])


def _effect_sections(trained: TrainResult) -> list[Section]:
    if trained.auto is None:
        return []
    from mlsgd_cli.cli.effects_view import effect_sections

    return effect_sections(trained.model)


def _first_few(names: Sequence[str], most: int = _MOST_NAMES_SHOWN) -> str:
    text = ", ".join(names[:most])
    return text if len(names) <= most else f"{text} and {len(names) - most} more"
