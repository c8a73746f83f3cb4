"""Flags that a run accepts although they can change nothing in it. Scripts pass them, so each gets a notice."""

from collections.abc import Collection, Iterator
from typing import TypeAlias

from mlsgd_cli.core import Reporter, flag, matching_names
from mlsgd_cli.io.formats.registry import FORMATS
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import columns_defined, columns_read
from mlsgd_cli.settings.commands import COLUMNS, COMMANDS, TERMS, settings_for
from mlsgd_cli.settings.reading import RowOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.terms import Levels, Surface, Text

IdleFlags: TypeAlias = Iterator[tuple[str, str]]  # Flags' names with spaces between, and why they are idle.
_FITTING = ("train", "tune", "stream")
_FOR_NAMELESS_MODELS = {
    "predict": "label-col drop-cols",
    "evaluate": "drop-cols",
    "drift": "label-col",
    "effects": "drop-cols",
}
_CHANGEABLE_IN_A_STREAM = ("label-col", "weight-col", "offset-col", "exposure-col", "id-cols", "positive-label")


def warn_of_idle_flags(
    settings: Settings, model: Model | None, reporter: Reporter, *, reads_pipe: bool = False, resumes: bool = False
) -> None:
    """Name the idle flags of a run whose input has been opened. A settings file serves many, so it is exempt."""
    spellings = {
        setting.name: flag(f"no-{setting.name}" if setting.default is True else setting.name)
        for setting in settings_for(settings.command)
        if setting.field in settings.explicit and settings.value(setting.field) != setting.absent
    }
    idle = [*_by_output(settings), *_by_input(settings.command, reporter.formats)]
    if model is None:
        idle.append(("date-format unseen", "no model reads the rows"))
    else:
        if settings.command == "stream":
            idle += _in_a_stream(settings, model, reads_pipe=reads_pipe, resumes=resumes)
        idle += _in_fitting(settings) if settings.command in _FITTING else _in_scoring(settings, model)
        if settings.command not in _FITTING and settings.data:
            idle += _unused_columns(settings, model, reporter.formats)
        if not (settings.value("champion") or settings.value("auto")):  # Those read the rows with other terms too.
            idle += _by_terms(settings, model)
    for names, reason in idle:
        for name in names.split():
            if spelling := spellings.pop(name, None):
                reporter.warn(f"{spelling} has no effect here: {reason}.")


def _by_output(settings: Settings) -> IdleFlags:
    if not any(map(settings.value, ("output", "report", "curves"))):
        yield "overwrite", "no file is written"
    if not settings.value("reasons"):
        yield "reasons-by", f"there are no {flag('reasons')}"
    if settings.command == "effects" and not settings.data:
        sections = (own for title, own in COMMANDS["effects"].items() if title != "Output")
        yield " ".join(setting.name for own in sections for setting in own), "no DATA is read"
    if settings.command == "effects" and settings.value("json") and not settings.value("output"):
        yield "output-format escape-formulas", "the table is in the JSON"
    if settings.command == "export" and not settings.value("dialect"):
        yield "keep-cols no-ids raw", "a pipeline keeps every column of its table, and adds Spark's own"
    if settings.command == "inspect" and (settings.value("json") or settings.value("as_config")):
        yield "top", "it shortens the tables, which are not shown"


def _by_input(command: str, formats: Collection[str]) -> IdleFlags:
    if not formats:
        return
    if not any(name in FORMATS and FORMATS[name].is_text for name in formats):
        yield "encoding", "no text file is read"
    if not any(name in FORMATS for name in formats):
        yield "format", "no file is read"
    if "csv" not in formats:
        yield "delimiter skip-rows header", "no CSV is read"
    if "libsvm" not in formats:
        yield "index-base", "no libsvm is read"
    else:
        yield "decimal missing", "libsvm holds plain numbers and no gaps"
        if command not in _FITTING:  # A new model remembers it, for the tables that it will score.
            yield "null-value", "libsvm holds no gaps"
        yield _FOR_NAMELESS_MODELS.get(command, ""), "libsvm has no columns to step over"


def _by_terms(settings: Settings, model: Model) -> IdleFlags:
    terms = model.design.everything
    if not any(isinstance(term, Levels) for term in terms):
        yield "max-categories standardize-levels unseen", "the model has no column of levels"
    if not any(isinstance(term, Text) for term in terms):
        yield "max-words", "the model has no text() or chars() term"
    if not any(isinstance(term, Surface) and term.is_pure for term in terms):
        yield "pure-crosses", "the model has no cross of curves or levels that is small enough"
    if not (
        any(term.reads_dates for term in terms)
        or any(map(settings.value, ("time_col", "where", "compute")))
        or model.computed.formulas
    ):
        yield "date-format", "the model reads no dates"


def _in_fitting(settings: Settings) -> IdleFlags:
    is_searched = settings.command == "tune" or settings.value("auto")
    if not (is_searched or settings.value("reg_param")):
        yield "elastic-net-param penalty-factor", f"there is no penalty without {flag('reg-param')}"
        if settings.value("step_size") is None:
            yield "standardization", f"there is no penalty without {flag('reg-param')}"
    holds_out_at_random = (settings.value("validation_fraction") or settings.value("folds")) and not settings.value(
        "time_col"
    )
    if not (is_searched or holds_out_at_random or settings.value("mini_batch_fraction") < 1):
        yield "seed", "nothing is drawn at random"
    if settings.value("standard_errors"):
        from mlsgd_cli.training.inference import TOLERANCE

        if settings.value("tol") > TOLERANCE:
            yield "tol", f"{flag('standard-errors')} fits to {TOLERANCE:g}"
    if settings.command != "stream" and not settings.value("validation"):
        yield "unseen", f"it applies to {flag('validation')} and to scoring"
    strengths, mixes = settings.value("reg_param") or (), settings.value("elastic_net_param") or ()
    if settings.command == "tune" and len(strengths) == 1 and len(mixes) < 2:
        yield "one-standard-error", "there is one penalty to choose from"


def _in_scoring(settings: Settings, model: Model) -> IdleFlags:
    if model.offset is None:
        yield "no-offset", "the model has no offset"
    if not model.id_cols:
        yield "no-ids", f"the model has no {flag('id-cols')}"
    if not (model.design.is_nameless or model.design.headerless_columns or settings.value("champion")):
        yield _FOR_NAMELESS_MODELS.get(settings.command, ""), "the model finds its columns by name"


def _unused_columns(settings: Settings, model: Model, formats: Collection[str]) -> IdleFlags:
    takes_any_column = settings.value("champion") or (model.design.is_nameless and "libsvm" not in formats)
    if not settings.value("compute") or takes_any_column:
        return
    named = [name for field in ("keep_cols", "by") for name in settings.value(field) or ()]
    read = [
        *model.margin_columns,
        *model.input_columns,
        *model.id_cols,
        *columns_read(RowOptions((*settings.value("where"), *(settings.value("against_where") or ())))),
    ]
    if settings.command != "predict":
        read += [settings.value("weight_col") or model.weight_col or ""]
    if settings.command not in ("predict", "drift"):
        read += model.computed.inputs_of([settings.value("label_col") or model.label_col])
        read += [settings.value("label_col") or model.label_col]
    defined = columns_defined(settings.value("compute"))
    if not any(matching_names(name, defined) for name in [*named, *read]):
        yield "compute", "neither the model nor another flag reads its column"


def _in_a_stream(settings: Settings, model: Model, *, reads_pipe: bool, resumes: bool) -> IdleFlags:
    if reads_pipe:
        yield "delta-version", "the rows come from a pipe"
        if not settings.value("predict"):
            yield "settle-seconds", "the rows come from a pipe"
    if resumes:
        yield "initial-model", "the stream resumes its own model"
    # A job that is run again repeats its flags, so only those that differ from the model's are named.
    for setting in *COLUMNS, *TERMS:
        is_fixed = setting.name not in _CHANGEABLE_IN_A_STREAM
        if is_fixed and setting.field in settings.explicit and model.settings is not None:
            saved = model.settings.get(setting.name)
            if settings.value(setting.field) != (setting.absent if saved is None else setting.read(saved)):
                yield setting.name, "the stream keeps the features that its model began with"
