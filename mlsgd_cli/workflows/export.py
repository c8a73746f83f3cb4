"""`export`: a saved model in a form that another system scores."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlsgd_cli.columns.date_layouts import ORDERS
from mlsgd_cli.columns.units import PERCENT
from mlsgd_cli.core import Location, Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data.expr import Inexpressible
from mlsgd_cli.data.formula import Call, Reading, parts_of, readings_of
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.export.dialects.registry import DIALECTS, dialect_named
from mlsgd_cli.export.spark_pipeline import pipeline_files
from mlsgd_cli.export.sql import scoring_sql
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.model import Model
from mlsgd_cli.saving.folders import model_output, model_to_apply
from mlsgd_cli.scoring.measuring import intervals_of
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import ExportOptions, ScoreOptions
from mlsgd_cli.terms import Dated, Levels

_FILE_ENDING = re.compile(
    r"(?i)\.(csv|tsv|txt|tab|dat|parquet|pq|feather|arrow|orc|avro|jsonl?|ndjson|ya?ml|toml|xml|pmml|onnx|xlsx?|ods"
    r"|html?|md|pdf|py|r|js|c|java|scala|pkl|pickle|joblib|hql|db|sqlite|duckdb|zip|tar|tgz|gz|bz2|xz|zst)"
)


def run_export(settings: Settings, reporter: Reporter) -> dict[str, Any]:
    outputs = settings.group(OutputOptions)
    path = outputs.output
    assert path is not None
    export_format = settings.group(ExportOptions).export_format or _implied_format(path)
    if export_format == "sql":
        output = Output(path, outputs.overwrite)
        model, text = as_sql(settings, reporter)
        with output.open() as file:
            file.write(text.encode())
    else:
        model = as_pipeline(settings, path, reporter)
    return {"output": str(path), "format": export_format, "inputCols": model.input_columns}


def _implied_format(path: Location) -> str:
    if isinstance(path, Path) and path.is_dir():  # Whatever its name, an earlier run may have put a pipeline there.
        return "pipeline"
    if _FILE_ENDING.fullmatch(path.suffix):
        raise SettingError(
            f"{path} looks like a file, but export writes a query (.sql) or a Spark pipeline, which is a folder. "
            f"Say which with {flag('format')}. For a table of the coefficients, there is inspect."
        )
    return "sql" if path.suffix.lower() == ".sql" else "pipeline"


def as_pipeline(settings: Settings, path: Location, reporter: Reporter) -> Model:
    if given := [name for name in ("dialect", "table") if settings.value(name)]:
        raise SettingError(f"{flag(given[0])} applies to {flag('format', 'sql')} only.")
    if "interval" in settings.explicit:
        raise SettingError(f"{flag('interval')} applies to {flag('format', 'sql')} only.")
    output = model_output(path, settings.group(OutputOptions).overwrite)
    model = _model_with_caveats(settings, reporter)
    if model.offset and settings.group(ScoreOptions).no_offset:
        raise SettingError(
            f"{flag('no-offset')} applies to {flag('format', 'sql')} only: a pipeline always adds the model's offset."
        )
    with _refusing_the_inexpressible():
        output.write_folder(pipeline_files(model))
    return model


def as_sql(settings: Settings, reporter: Reporter) -> tuple[Model, str]:
    options = settings.group(ExportOptions)
    if not (options.dialect and options.table):
        raise SettingError(
            f"SQL needs {flag('dialect')}, one of {listing(DIALECTS)}, and the {flag('table')} to score."
        )
    model, dialect = _model_with_caveats(settings, reporter), dialect_named(options.dialect)
    calls = (part for formula in model.computed.formulas.values() for part in parts_of(formula))
    if dialect.name == "sqlite" and any(isinstance(call, Call) and call.function == "lower" for call in calls):
        reporter.warn("SQLite's lower() changes A to Z alone, so other capitals will score otherwise than in predict.")
    scoring = settings.group(ScoreOptions)
    intervals = intervals_of(model, scoring.interval, reporter)
    with _refusing_the_inexpressible():
        return model, scoring_sql(model, dialect, options.table, scoring, intervals, reporter)


@contextmanager
def _refusing_the_inexpressible() -> Iterator[None]:
    try:
        yield
    except Inexpressible as reason:
        raise SettingError(f"The model cannot be exported: {reason}.") from None


def _model_with_caveats(settings: Settings, reporter: Reporter) -> Model:
    model = model_to_apply(settings)
    warn_of_idle_flags(settings, model, reporter)
    readings = [reading for formula in model.computed.formulas.values() for reading in readings_of(formula)]
    units = {**model.design.units, **{reading.column: reading.unit for reading in readings if reading.unit}}
    if shares := [column for column, unit in units.items() if unit == PERCENT]:
        reporter.warn(f"These columns had percent signs in training, so give 12% as 0.12: {listing(shares)}.")
    for term in dict.fromkeys(term for term in model.design.everything if isinstance(term, Levels)):
        if alike := term.spellings.alike_as_numbers():
            column = quoted(term.column)
            reporter.warn(f"Load {column} as text: as numbers, its levels {listing(alike, 6)} cannot be told apart.")
    dated: list[Dated | Reading] = [*readings, *(term for term in model.design.everything if isinstance(term, Dated))]
    if unclear := list(dict.fromkeys(term.column for term in dated if term.style.date_format in ORDERS)):
        reporter.warn(
            "An engine that guesses types has its own rules for the order and century of 03/04/24. "
            f"If it reads the files, have it load these columns as text: {listing(unclear)}."
        )
    return model
