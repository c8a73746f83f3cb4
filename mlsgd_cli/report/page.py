"""What goes on each command's report, and in which order."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import jinja2
import numpy as np

from mlsgd_cli import __version__
from mlsgd_cli.core.errors import as_flags
from mlsgd_cli.core.wording import shown
from mlsgd_cli.fitting.cross_validation import GridResult
from mlsgd_cli.fitting.final_fit import TrainResult
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.metrics.assessment import Assessment, headline_metrics
from mlsgd_cli.metrics.gates import Verdict
from mlsgd_cli.metrics.profile import Aspect
from mlsgd_cli.monitoring.drift import Drift, Shift
from mlsgd_cli.report import charts
from mlsgd_cli.report.coefficients import Coefficient, CoefficientPath, inference_table, largest_coefficients
from mlsgd_cli.report.effects import effects_of
from mlsgd_cli.report.fields import inference_summary
from mlsgd_cli.saving.provenance import without_secrets
from mlsgd_cli.scoring.evaluation import Evaluation
from mlsgd_cli.settings.values import Data

_MOST_TERMS = 20
_MOST_CLASSES = 30
_MOST_NOTICES = 100
_MOST_SOURCES = 5
_MOST_ROWS = 100
_LONGEST_TEXT = 400
_CALIBRATION_AXES = {0: ("mean prediction", "mean label"), 2: ("mean predicted probability", "share of positives")}
_MOST_HISTOGRAMS = 11
_NOTES = {Aspect.LENGTHS: "Free text, by its length in characters.", Aspect.GAPS: "Of dates, only gaps are compared."}


@dataclass(frozen=True)
class Page:
    """What the report of `train`, `tune` or `evaluate` shows."""

    template: ClassVar[str] = "page.html"

    evaluation: Evaluation
    settings: Mapping[str, object]
    notices: Sequence[str]
    charts: list[charts.Chart]
    terms: Sequence[Coefficient] = ()
    effects: Sequence[Any] = ()
    inference: tuple[Sequence[str], Sequence[Sequence[object]]] | None = None  # A header and rows.
    title: str = "Evaluation"
    measured_on: str = "rows"
    result: TrainResult | None = None

    @property
    def segment_metrics(self) -> list[str]:
        found = self.evaluation
        return headline_metrics(found.assessment.metrics, [verdict.gate for verdict in found.verdicts])

    def fails(self, metric: str, segment: Assessment) -> bool:
        gates = (v.gate for v in self.evaluation.verdicts if v.gate.on == "segments" and v.gate.metric == metric)
        return not all(Verdict(gate, segment.metrics[metric]).passed for gate in gates)


def _sources_named(data: Sequence[Data]) -> str:
    more = f" and {len(data) - _MOST_SOURCES:,} more" if len(data) > _MOST_SOURCES else ""
    return ", ".join(without_secrets(str(source)) for source in data[:_MOST_SOURCES]) + more


def _measured_charts(found: Evaluation) -> list[charts.Chart]:
    ours = found.assessment
    theirs = found.comparison.champion if found.comparison else None
    drawn = []
    if ours.curve:
        if ours.metrics["areaUnderROC"] is None:
            return []
        drawn = charts.ranking_charts(ours.curve, found.threshold, theirs.curve if theirs else None)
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


def evaluation_page(found: Evaluation, data: Sequence[Data], notices: Sequence[str]) -> Page:
    model = found.model
    settings: dict[str, Any] = {"data": _sources_named(data)}
    if found.labels and len(found.labels.names) == 2:
        settings |= {"positive class": found.labels.names[1], "threshold": found.threshold}
    if model:
        facts = {name: value for name, value in model.training.items() if name != "objectiveHistory"}
        settings |= {"algorithm": model.algorithm, "label": model.label_col, "features": model.design.width}
        settings |= {**model.params, **facts, **(inference_summary(model.inference) if model.inference else {})}
        settings |= {f"tag {key}": value for key, value in (model.provenance or {}).get("tags", {}).items()}
    return Page(
        found,
        {name: value for name, value in settings.items() if value is not None},
        notices,
        _measured_charts(found),
        terms=largest_coefficients(model, _MOST_TERMS) if model else (),
        effects=effects_of(model) if model else (),
        inference=inference_table(model, model.inference) if model and model.inference else None,
    )


def training_page(result: TrainResult, data: Sequence[Data], notices: Sequence[str]) -> Page:
    model, judged = result.model, result.validation or result.training
    found = Evaluation(judged, model.labels, model.threshold, model, (), result.comparison, verdicts=result.verdicts)
    page = evaluation_page(found, data, notices)
    drawn = [*page.charts, charts.objective_chart(model.training["objectiveHistory"])]
    measured_on = "held-out rows" if result.validation else "training rows"
    return replace(page, title="Training", measured_on=measured_on, charts=drawn, result=result)


def tuning_page(
    result: TrainResult, grid: GridResult, path: CoefficientPath, data: Sequence[Data], notices: Sequence[str]
) -> Page:
    page, best = training_page(result, data, notices), grid.best
    drawn = [*page.charts, charts.validation_chart(grid)]
    if path.terms:
        drawn.append(charts.path_chart(path, best.params.reg_param))
    search = {"folds": len(best.scores), "settings tried": len(grid.points), f"mean {grid.metric}": best.mean}
    return replace(page, title="Tuning", charts=drawn, settings={**page.settings, **search})


class Histogram(NamedTuple):
    title: str
    psi: float
    bins: list[tuple[str, float, float]]  # A name, and its share of the training rows and of these.
    note: str

    @property
    def largest(self) -> float:
        return max(max(shares) for _, *shares in self.bins)


@dataclass(frozen=True)
class DriftPage:
    template: ClassVar[str] = "drift.html"
    title: ClassVar[str] = "Drift"

    data: str
    found: Drift
    histograms: list[Histogram]
    notices: Sequence[str]


def drift_page(found: Drift, data: Sequence[Data], notices: Sequence[str]) -> DriftPage:
    worst = [_histogram(shift.before.name, shift) for shift in found.whole.columns[:_MOST_HISTOGRAMS]]
    return DriftPage(_sources_named(data), found, [_histogram("The model's score", found.whole.score), *worst], notices)


def _histogram(title: str, shift: Shift) -> Histogram:
    before, now = (np.divide(counts, sum(counts)).tolist() for counts in (shift.before.counts, shift.counts))
    bins = [found for found in zip(shift.before.bin_names, before, now, strict=True) if any(found[1:])]
    return Histogram(title, shift.metrics["psi"], bins, _NOTES.get(shift.before.aspect, ""))


def write_page(drawn: Callable[[], Page | DriftPage], output: Output) -> None:
    """Calls `drawn` under the charts' style, and writes the page that it returns as HTML."""
    with charts.house_style:
        page = drawn()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"text": _text, "as_flags": as_flags}
    html = environment.get_template(page.template).render(
        page=page, version=__version__, most_classes=_MOST_CLASSES, most_notices=_MOST_NOTICES, most_rows=_MOST_ROWS
    )
    with output.open() as file:
        file.write(html.encode())


def _text(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"
    text = shown(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
