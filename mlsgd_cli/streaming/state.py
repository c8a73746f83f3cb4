"""A stream's state, and where it begins: with its saved state, with --initial-model, or with nothing.

The state lies inside the model folder, so that both are replaced in one step.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mlsgd_cli.columns.labels import declared_labels
from mlsgd_cli.core.errors import InputError, SettingError, flag, listing
from mlsgd_cli.core.locations import Location
from mlsgd_cli.core.record import Record
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.families.checks import check_offset, check_stream
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.io.streams.landing import DIGEST_BYTES
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.warm_start import check_same_kind
from mlsgd_cli.saving.folders import load_model, read_model_files
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.store.folder import damage_reported, model_files, read_model
from mlsgd_cli.store.spark.stage import Files
from mlsgd_cli.store.spark.structs import read_table
from mlsgd_cli.terms.request import named_columns
from mlsgd_cli.training.online import Learner
from mlsgd_cli.training.prior import Quadratic
from mlsgd_cli.training.scaling import Scaling

Ledger: TypeAlias = dict[bytes, None]  # The digests of the files that are done with, in order.
_STATE = "mlsgd/stream.parquet"
_PLAIN = ("loss", "weight", "unit", "onlyLabel")
_LARGEST_UNIT = 1e300


class StreamState(NamedTuple):
    """A model, and what the online learner remembers of the batches so far."""

    model: Model
    learner: Learner | None = None  # None until the first batch.
    only_label: str | None = None  # Set while every row has had this label, and the other class's name is a guess.


def state_files(state: StreamState, ledger: Ledger) -> dict[str, bytes]:
    """Returns the files of the model's folder, with the stream's state among them."""
    learner = state.learner
    assert learner is not None
    past = learner.past
    vectors = {
        "centre": learner.scaling.centre,
        "factor": learner.scaling.factor,
        "point": past.at,
        "gradient": past.gradient,
        "hessian": past.hessian.ravel(),
        "origin": learner.origin,
        "squares": learner.squares,
        "filled": learner.filled,
    }
    row = {name: pa.ListArray.from_arrays([0, len(vector)], vector) for name, vector in vectors.items()} | {
        "loss": [float(past.value)],
        "weight": [float(learner.past_weight)],
        "unit": [float(learner.unit)],
        "onlyLabel": pa.array([state.only_label], pa.string()),
        "ledger": [b"".join(ledger)],
    }
    file = pa.BufferOutputStream()
    pq.write_table(
        pa.table(row), file, compression="none", use_dictionary=False, write_statistics=False, write_page_checksum=True
    )
    return model_files(state.model) | {_STATE: file.getvalue().to_pybytes()}


def read_state(files: Files, name: str) -> tuple[StreamState, Ledger]:
    model = read_model(files, name)
    if "batches" not in model.training:
        return StreamState(model), {}
    with damage_reported(name):
        table = read_table(files[_STATE])
        size = model.design.width + 1

        def vector(column: str, shape: int | tuple[int, int] = size) -> np.ndarray:
            values = np.array(table[column][0].values, np.float64)
            if np.isnan(values).any():
                raise ValueError(f"{column} holds something that is not a number")
            return values.reshape(shape)

        plain = Record({"unit": 1.0} | {name: table[name][0].as_py() for name in table.column_names if name in _PLAIN})
        if plain.one("weight", float) < 0 or not 0 < plain.one("unit", float) < _LARGEST_UNIT:
            raise ValueError("the stream's weight or unit cannot be")
        is_diagonal = len(table["hessian"][0].values) != size * size or size == 1
        hessian = vector("hessian", size if is_diagonal else (size, size))
        learner = Learner(
            Scaling(vector("centre", size - 1), vector("factor", size - 1), model.params["fitIntercept"]),
            Quadratic(vector("point"), plain.one("loss", float), vector("gradient"), hessian),
            plain.one("weight", float),
            vector("origin"),
            vector("squares"),
            vector("filled"),
            unit=plain.one("unit", float),
        )
        digests = table["ledger"][0].as_py()
        ledger = dict.fromkeys(digests[at : at + DIGEST_BYTES] for at in range(0, len(digests), DIGEST_BYTES))
        only_label = plain.optional("onlyLabel", str)
        if only_label is not None and not (model.labels and only_label in model.labels.names):
            raise ValueError("the stream's one label so far is none of its classes")
        return StreamState(model, learner, only_label), ledger


class StreamStart(NamedTuple):
    """The state that a stream takes up, and the settings that come with it."""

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
        return StreamStart(state, ledger, saved, resumes=True)
    if initial:
        model = load_model(initial)
        return StreamStart(StreamState(model), {}, _loss_of(model))
    return StreamStart(None, {}, {})


def _loss_of(model: Model) -> dict[str, Any]:
    """Returns the settings that name the model's loss."""
    if model.algorithm not in ALGORITHMS:
        raise InputError(
            "mlsgd scores this Spark model but cannot fit its family and link, so a stream cannot move it."
        )
    saved = FitParams.from_spark_names(model.params)
    own = {name: saved[name] for name in model.family.own_settings if name in saved and name != "family"}
    return {"algorithm": model.algorithm, **own}


def check_start(start: StreamStart, job: StreamJob, reporter: Reporter) -> None:
    """Refuses settings that the model cannot go on under."""
    check_stream(job)
    named_columns(job.train.columns, ReadOptions())
    if start.state is None:
        return
    model, params, columns = start.state.model, job.train.params, job.train.columns
    check_offset(columns.offset or model.offset, family_of(params))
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


def _changed(option: str) -> SettingError:
    return SettingError(
        f"{option} differs from what this stream began with. "
        f"To start again, add {flag('overwrite')}; {flag('initial-model')} keeps the weights."
    )
