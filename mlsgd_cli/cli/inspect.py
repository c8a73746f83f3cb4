"""mlsgd inspect"""

from typing import TYPE_CHECKING

import click

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Bar, Section, Terminal
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import InspectOptions

if TYPE_CHECKING:
    from mlsgd_cli.model import Model

_MOST_INPUTS = 5


@options.command(options.MODEL)
def inspect(settings: Settings, user: Terminal) -> None:
    """Show a model's settings, convergence and largest coefficients.

    Coefficients are in the data's own units, and ranked by their size on standardised features.

    \b
    Example:
      mlsgd inspect model --top 10
      mlsgd inspect model --as-config > job.toml
    """
    from mlsgd_cli.report.fields import inspected_fields
    from mlsgd_cli.workflows.inspect import run_inspect

    model = run_inspect(settings, user)
    shown = settings.group(InspectOptions)
    if shown.as_config:
        _print_settings(model, user)
        return
    user.result(
        lambda: inspected_fields(model), lambda: _sections(model, shown.top, is_top_given="top" in settings.given)
    )


def _print_settings(model: "Model", user: Terminal) -> None:
    from mlsgd_cli.saving.settings import as_toml, explicit_settings

    settings = explicit_settings(model, user)
    user.result(lambda: {"settings": settings}, list)
    if not user.as_json:
        click.echo(as_toml(settings), nl=False)


def _provenance_sections(model: "Model") -> list[Section]:
    saved = model.provenance or {}
    inputs = saved.get("inputs", [])
    rows = [
        (
            i.get("path"),
            i.get("rows"),
            i.get("bytes"),
            " ".join(str(v) for k, v in i.items() if k not in ("path", "rows", "bytes")),
        )
        for i in inputs[:_MOST_INPUTS]
    ]
    more = [(f"and {len(inputs) - len(rows):,} more", None, None, "")] * (len(inputs) > len(rows))
    sections = [
        Section("Inputs", rows + more, ("path", "rows", "bytes", "version")),
        Section("Validation", [*(saved.get("validation") or {}).items()]),
        Section("Tags", [*saved.get("tags", {}).items()]),
    ]
    return [section for section in sections if section.rows]


def _inference_sections(model: "Model", most: int | None) -> list[Section]:
    from mlsgd_cli.report.coefficients import inference_table
    from mlsgd_cli.report.fields import inference_summary

    assert model.inference is not None
    header, rows = inference_table(model, model.inference)
    summary = [(name, value) for name, value in inference_summary(model.inference).items() if value is not None]
    cells = [["" if cell is None else cell for cell in row] for row in rows[:most]]
    return [Section("Inference", summary), Section("Standard errors", cells, header, digits=4)]


def _sections(model: "Model", top: int, is_top_given: bool) -> list[Section]:
    from mlsgd_cli.cli import results
    from mlsgd_cli.report.coefficients import grouped_by_term, largest_coefficients, term_rows
    from mlsgd_cli.report.fields import offset_fields

    terms, by_class = grouped_by_term(model, largest_coefficients(model, top)), model.multinomial
    largest = max((abs(term.size) for term in terms), default=0) or 1.0
    has_sizes = model.weights.spreads is not None
    header = ["feature", *["class"] * by_class, "coefficient", *["standardised"] * has_sizes]
    rows = [
        [term.feature, *[term.label] * by_class, term.value, *[term.size] * has_sizes, Bar(term.size / largest)]
        for term in terms
    ]
    names = model.labels.names if model.labels and by_class else ("intercept",)
    settings = [
        (name, value)
        for name, value in model.params.items()
        if value is not None and name not in ("algorithm", "solver")
    ]
    by_term = Section("Terms", term_rows(model, top), ("term", "features", "nonZero", "spread of its effect"))
    coefficients = [
        Section("Intercepts", list(zip(names, model.weights.intercepts.tolist(), strict=True))[:top]),
        Section("Coefficients", rows, header),
    ]
    return [
        results.model_section(model),
        Section("Settings", [("labelCol", model.label_col), *offset_fields(model).items(), *settings]),
        *_provenance_sections(model),
        *[by_term] * (has_sizes and not model.design.lone_vector),
        *(_inference_sections(model, top if is_top_given else None) if model.inference else coefficients),
    ]
