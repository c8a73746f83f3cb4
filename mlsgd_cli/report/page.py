"""What goes on a report, and in which order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jinja2

from mlsgd_cli import __version__
from mlsgd_cli.core.settings.reading import Data
from mlsgd_cli.core.wording import shown
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.gates import Verdict
from mlsgd_cli.report import charts
from mlsgd_cli.workflows.evaluate import Evaluation
from mlsgd_cli.workflows.inspect import Term, largest_terms
from mlsgd_cli.workflows.train import Trained
from mlsgd_cli.workflows.tune import Tuned

_MOST_TERMS = 20
_MOST_CLASSES = 30
_MOST_NOTICES = 100
_MOST_SOURCES = 5
_LONGEST_TEXT = 400


@dataclass(frozen=True)
class Page:
    title: str
    measured_on: str
    assessment: Assessment
    settings: Mapping[str, object]
    notices: Sequence[str]
    verdicts: Sequence[Verdict]
    charts: list[charts.Chart]
    terms: Sequence[Term]
    are_terms_standardised: bool
    training: Assessment | None = None  # Shown beside a hold-out.
    is_withheld: bool = False
    threshold_failure: str | None = None


def evaluation_page(found: Evaluation, data: Sequence[Data], notices: Sequence[str]) -> Page:
    assessment, model, drawn = found.assessment, found.model, []
    if assessment.curve and assessment.metrics["areaUnderROC"] is not None:
        drawn = charts.ranking_charts(assessment.curve, found.threshold, assessment.metrics["logLoss"] is not None)
    elif assessment.sample is not None and len(assessment.sample):
        drawn = charts.residual_charts(assessment.sample)
    more = f" and {len(data) - _MOST_SOURCES:,} more" if len(data) > _MOST_SOURCES else ""
    settings: dict[str, Any] = {"data": ", ".join(map(str, data[:_MOST_SOURCES])) + more}
    if found.labels and len(found.labels.names) == 2:
        settings |= {"positive class": found.labels.names[1], "threshold": found.threshold}
    if model:
        facts = {name: value for name, value in model.training.items() if name != "objectiveHistory"}
        settings |= {"algorithm": model.algorithm, "label": model.label_col, "features": model.design.width}
        settings |= {**model.params, **facts}
    return Page(
        "Evaluation",
        "rows",
        assessment,
        {name: value for name, value in settings.items() if value is not None},
        notices,
        found.verdicts,
        drawn,
        largest_terms(model, _MOST_TERMS) if model else [],
        model is not None and model.weights.spreads is not None,
    )


def training_page(trained: Trained, data: Sequence[Data], notices: Sequence[str]) -> Page:
    model = trained.model
    found = Evaluation(
        trained.validation or trained.training, model.labels, model.threshold, model, verdicts=trained.verdicts
    )
    page = evaluation_page(found, data, notices)
    return replace(
        page,
        title="Training",
        measured_on="held-out rows" if trained.validation else "training rows",
        charts=[*page.charts, charts.objective_chart(model.training["objectiveHistory"])],
        training=trained.training if trained.validation else None,
        is_withheld=bool(trained.failures),
        threshold_failure=trained.threshold_failure,
    )


def tuning_page(tuned: Tuned, data: Sequence[Data], notices: Sequence[str]) -> Page:
    page, best = training_page(tuned.trained, data, notices), tuned.best
    path = [charts.path_chart(tuned.path, best.params.reg_param)] if tuned.path and tuned.path.terms else []
    search = {"folds": len(best.scores), "settings tried": len(tuned.trials), f"mean {tuned.metric}": best.mean}
    drawn = [*page.charts, charts.validation_chart(tuned), *path]
    return replace(page, title="Tuning", charts=drawn, settings={**page.settings, **search})


def write_page(drawn: Callable[[], Page], output: Output) -> None:
    with charts.house_style:
        page = drawn()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["text"] = _text
    html = environment.get_template("page.html").render(
        page=page, version=__version__, most_classes=_MOST_CLASSES, most_notices=_MOST_NOTICES
    )
    with output.open() as file:
        file.write(html.encode())


def _text(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"
    text = shown(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
