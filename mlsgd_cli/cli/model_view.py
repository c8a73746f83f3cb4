"""A saved model as the sections that `inspect` prints."""

from mlsgd_cli.cli.results import model_section, non_empty
from mlsgd_cli.cli.terminal import Bar, Section
from mlsgd_cli.metrics.inference import Inference
from mlsgd_cli.model import Model
from mlsgd_cli.report.coefficients import grouped_by_term, inference_table, largest_coefficients, term_rows
from mlsgd_cli.report.fields import inference_summary, offset_fields

_MOST_INPUTS = 5
_INPUT_KEYS = ("path", "rows", "bytes")


def inspected_sections(model: Model, top: int, *, is_top_given: bool) -> list[Section]:
    """Return all the sections, with `top` coefficients. Standard errors are cut to that only if the user gave it."""
    settings = {"labelCol": model.label_col, **offset_fields(model)}
    settings |= {"latestTime": str(model.latest.shown())} if model.latest else {}
    params = [(k, value) for k, value in model.params.items() if value is not None and k not in ("algorithm", "solver")]
    sections = [
        model_section(model),
        Section("Settings", [*settings.items(), *params]),
        *non_empty(Section("Computed columns", [(text,) for text in model.computed.definitions])),
        *_provenance_sections(model),
    ]
    if model.weights.spreads is not None and not model.design.lone_vector:
        header = ("term", "features", "nonZero", "spread of its effect")
        sections.append(Section("Terms", term_rows(model, top), header))
    if model.inference:
        return sections + _inference_sections(model, model.inference, top if is_top_given else None)
    return sections + _coefficient_sections(model, top)


def _provenance_sections(model: Model) -> list[Section]:
    saved = model.provenance or {}
    inputs = saved.get("inputs", [])
    rows = []
    for source in inputs[:_MOST_INPUTS]:
        version = " ".join(str(value) for key, value in source.items() if key not in _INPUT_KEYS)
        rows.append((*map(source.get, _INPUT_KEYS), version))
    if len(inputs) > _MOST_INPUTS:
        rows.append((f"and {len(inputs) - _MOST_INPUTS:,} more", None, None, ""))
    return non_empty(
        Section("Inputs", rows, (*_INPUT_KEYS, "version")),
        Section("Validation", [*(saved.get("validation") or {}).items()]),
        Section("Folds", [*(saved.get("crossValidation") or {}).items()]),
        Section("Tags", [*saved.get("tags", {}).items()]),
    )


def _inference_sections(model: Model, inference: Inference, most: int | None) -> list[Section]:
    header, rows = inference_table(model, inference)
    summary = [(name, value) for name, value in inference_summary(inference).items() if value is not None]
    cells = [["" if cell is None else cell for cell in row] for row in rows[:most]]
    tests = Section("Tests of terms", inference.tests, ("term", "chiSquare", "degreesOfFreedom", "pValue"), digits=4)
    return [Section("Inference", summary), *non_empty(tests), Section("Standard errors", cells, header, digits=4)]


def _coefficient_sections(model: Model, top: int) -> list[Section]:
    shown = grouped_by_term(model, largest_coefficients(model, top))
    largest = max((abs(one.size) for one in shown), default=0) or 1.0
    columns: dict[str, list[object]] = {
        "feature": [one.feature for one in shown],
        "class": [one.label for one in shown],
        "coefficient": [one.value for one in shown],
        "standardised": [one.size for one in shown],
    }
    if not model.multinomial:
        del columns["class"]
    if model.weights.spreads is None:
        del columns["standardised"]
    bars = [Bar(one.size / largest) for one in shown]
    names = model.labels.names if model.labels and model.multinomial else ("intercept",)
    return [
        Section("Intercepts", list(zip(names, model.weights.intercepts.tolist(), strict=True))[:top]),
        Section("Coefficients", list(zip(*columns.values(), bars, strict=True)), list(columns)),
    ]
