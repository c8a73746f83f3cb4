"""Where a stream begins: with its saved state, with --initial-model, or with nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsgd_cli.columns.labels import declared_labels
from mlsgd_cli.core import InputError, Location, Record, Reporter, SettingError, flag, folded, listing, quoted
from mlsgd_cli.families.checks import check_offset, check_stream
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.warm_start import check_same_kind
from mlsgd_cli.runtime import columns_read
from mlsgd_cli.saving.folders import load_model, read_model_files
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.streaming.state import Ledger, StreamState, read_state
from mlsgd_cli.terms.request import named_columns


class StreamStart(NamedTuple):
    state: StreamState | None
    ledger: Ledger
    settings: Mapping[str, Any]  # What flags that are left out default to, by field name.
    resumes: bool = False


def find_start(path: Path, initial: Location | None, *, afresh: bool) -> StreamStart:
    if not afresh and path.is_dir() and any(path.iterdir()):
        files = read_model_files(path)
        if any(name.startswith("stages/") for name in files):
            raise SettingError(f"{path} is a pipeline. Give it as {flag('initial-model')}, and choose another -o.")
        state, ledger = read_state(files, str(path))
        model = state.model
        saved = FitParams.from_spark_names(model.params) if model.training else {}
        saved |= _loss_of(model) | {"half_life": model.params.get("halfLife")}
        if state.learner and (where := Record(model.settings or {}).optional("where", str)):
            saved["where"] = (where,)
        return StreamStart(state, ledger, saved, resumes=True)
    if initial:
        model = load_model(initial)
        return StreamStart(StreamState(model), {}, _loss_of(model))
    return StreamStart(None, {}, {})


def _loss_of(model: Model) -> dict[str, Any]:
    if model.algorithm not in ALGORITHMS:
        raise InputError(
            "mlsgd scores this Spark model but cannot fit its family and link, so a stream cannot move it."
        )
    saved = FitParams.from_spark_names(model.params)
    of_family = {name: saved[name] for name in model.family.own_settings if name in saved and name != "family"}
    return {"algorithm": model.algorithm, **of_family}


def check_start(start: StreamStart, job: StreamJob, reporter: Reporter) -> None:
    check_stream(job)
    columns_read(job.train.rows)
    named_columns(job.train.columns, ReadOptions())
    if start.state is None:
        return
    model, params, columns = start.state.model, job.train.params, job.train.columns
    check_offset(columns.offset or model.offset, family_of(params))
    _check_definitions(model, job.train.rows.compute)
    if start.state.learner is None:
        check_same_kind(model, family_of(params))
        if any([columns.feature_cols, columns.drop_cols, columns.categorical_cols, columns.num_features, columns.term]):
            reporter.warn("The model that the stream starts from fixes the features, whatever the column flags say.")
    else:
        for name in "algorithm", *model.family.own_settings, "fit_intercept", "standardization", "step_size":
            then, now = start.settings[name], getattr(params, name)
            is_resized_step = name == "step_size" and then and now
            if then != now and not is_resized_step:
                raise _changed(flag(name.replace("_", "-")))
        if columns.offset and (model.offset is None or columns.offset.flag != model.offset.flag):
            raise _changed(columns.offset.flag)
    if model.labels and (job.classes or columns.positive_label) and start.state.only_label is None:
        declared = declared_labels(job.classes or model.labels.names, columns.positive_label, reporter)
        if not model.labels.are_the_same_as(declared):
            raise SettingError(
                f"The model's classes are {listing(model.labels.names)}, the last being positive. "
                f"{flag('classes')} and {flag('positive-label')} cannot change that."
            )


def _check_definitions(model: Model, given: Sequence[str]) -> None:
    """Refuse another definition of a column that the model computes. Its weights were learned on the first."""
    if not (given and model.computed.formulas):
        return
    from mlsgd_cli.formulas.syntax import parse_definition

    known = [*map(parse_definition, model.computed.definitions)]
    for name, formula in map(parse_definition, given):
        if (name, formula) not in known and folded(name) in map(folded, model.computed.formulas):
            raise SettingError(
                f"{flag('compute')} defines {quoted(name)} otherwise than the model that this stream goes on from. "
                f"To start again, add {flag('overwrite')}."
            )


def _changed(option: str) -> SettingError:
    return SettingError(
        f"{option} differs from what this stream began with. "
        f"To start again, add {flag('overwrite')}; {flag('initial-model')} keeps the weights."
    )
