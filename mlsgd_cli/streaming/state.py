"""A stream's state. It lies inside the model folder, so that both are replaced in one step."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mlsgd_cli.core import Record
from mlsgd_cli.io.streams.landing import DIGEST_BYTES
from mlsgd_cli.model import Model
from mlsgd_cli.store.folder import damage_reported, model_files, read_model
from mlsgd_cli.store.spark.stage import Files
from mlsgd_cli.store.spark.structs import read_table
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
