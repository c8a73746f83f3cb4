"""Running the command, and making data for it."""

import io
import json
import logging
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mlsgd_cli.cli import main

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
MLSGD = Path(sys.executable).with_name("mlsgd")
CHURN = (SAMPLES / "churn.csv", "--label-col", "Churn", "--id-cols", "customerID")
HOLDOUT = SAMPLES / "churn_holdout.csv"
SAVED_MODELS = ROOT / "tests/saved_models"
METADATA = "metadata/part-00000"

TIGHT = "--tol", 1e-13, "--max-iter", 1000
LINEAR = "--algorithm", "linear"
RIDGE = *LINEAR, "--reg-param", 0.01, *TIGHT
EXACT = *LINEAR, "--reg-param", 1e-9, *TIGHT  # Gives the labels back wherever the features can.
PROMPTLY = "--settle-seconds", 0  # A stream takes a new file without waiting to see whether it grows.


def terms(*spellings):
    return [part for spelling in spellings for part in ("--term", spelling)]


def command(*args):
    return [str(MLSGD), *map(str, args)]


def run_on_channels(arguments, stdin, stdout, stderr):
    """Runs the command in this process, and returns its exit code. The channels must be files with descriptors."""
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr))
        stack.callback(logging.disable, logging.NOTSET)
        for number in signal.SIGINT, signal.SIGTERM:
            stack.callback(signal.signal, number, signal.getsignal(number))
        with warnings.catch_warnings(record=True) as caught:
            code = main.run(arguments)
    for warning in caught:  # A process would have shown these.
        if issubclass(warning.category, RuntimeWarning | UserWarning):
            print(f"{warning.category.__name__}: {warning.message}", file=stderr)
    return code


def run_in_process(*args, stdin=b""):
    """Like subprocess.run of the command, without the half second that Python takes to load it."""
    arguments = command(*args)
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="")) for _ in range(3)]
        files[0].buffer.write(stdin)
        files[0].seek(0)
        code = run_on_channels(arguments[1:], *files)
        for file in files:
            file.seek(0)
        return subprocess.CompletedProcess(arguments, code, files[1].buffer.read(), files[2].buffer.read())


def run(*args, code=0, stdin=b"", process=False, **settings):
    """Runs the command and checks its exit code.

    `process`, any of Popen's settings or a name like /dev/stdout gives it a process of its own.
    """
    arguments = command(*args)
    if process or settings or any(argument.startswith("/dev/") for argument in arguments):
        done = subprocess.run(arguments, input=stdin, capture_output=True, timeout=300, **settings)
    else:
        done = run_in_process(*args, stdin=stdin)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def refusal(*args, code=1, **settings):
    """The message of a command that must fail."""
    return run(*args, code=code, **settings).stderr


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def result(*args, **settings):
    """What the command prints under --json."""
    return strict_json(run(*args, "--json", **settings).stdout)


def train(*args, model="model", **settings):
    return result("train", *args, "-o", model, "--overwrite", **settings)


def notices(report):
    """The notices of a command's result, as one text."""
    return " ".join(report["warnings"])


def weights(model="model"):
    """A model's K x (d + 1) coefficients, with the intercepts last."""
    saved = result("inspect", model)
    return np.column_stack([saved["coefficients"], np.array(saved["intercepts"], float)])


def coefficients(model="model"):
    """The coefficients of a model with one margin, by feature name."""
    saved = result("inspect", model)
    named = dict(zip(saved["featureNames"], saved["coefficients"][0], strict=True))
    return named | {"(intercept)": saved["intercepts"][0]}


def ridge_of_csv(table):
    """The coefficients that RIDGE gives on the table as flat.csv, for comparing with those of another source."""
    train(write_table(table, "flat.csv"), *RIDGE, model="flat")
    return pytest.approx(coefficients("flat"), abs=1e-6)


def fit(*args, **settings):
    train(*args, **settings)
    return weights(settings.get("model", "model"))


def predictions(*args, model="model", **settings):
    text = run("predict", model, *args, **settings).stdout
    return pd.read_csv(io.StringIO(text), dtype={"customerID": str})


def config_of(model="model"):
    """The path of a settings file that trains the model again."""
    return write("job.toml", run("inspect", model, "--as-config").stdout)


def metadata_of(model="model"):
    return json.loads(Path(model, METADATA).read_text())


@contextmanager
def editing_metadata(model="model"):
    """Yields a model's metadata, and saves what the block has made of it."""
    metadata = metadata_of(model)
    yield metadata
    Path(model, METADATA).write_text(json.dumps(metadata))


def contents(folder):
    folder = Path(folder)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=120, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return found


def file_size_limit(size):
    """The settings for `run` under which a write fails as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def peak_megabytes(*args, stdin=None):
    """Peak resident memory. A small parent starts the command, since a child's peak begins at its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", script, *command(*args)], stdin=stdin))
    return peak / (1 << 20 if os.uname().sysname == "Darwin" else 1 << 10)


def make_data(kind="binary", rows=400, columns=5, seed=0):
    """Correlated columns with unequal scales and offsets, and labels that depend on about half of them."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    x = (z + rng.uniform(-3, 3, columns)) * 10 ** rng.uniform(-1, 3, columns)
    effects = rng.normal(size=(columns, 4)) * (np.arange(columns) % 2 == 0)[:, None]
    labels = {
        "binary": (rng.random(rows) < expit(z @ effects[:, 0] - 0.5)).astype(int),
        "multiclass": (z @ effects / 2 + rng.gumbel(size=(rows, 4))).argmax(axis=1),
        "linear": 3 * z @ effects[:, 0] + 20 + rng.normal(size=rows),
    }
    return x.round(5), labels[kind]


def frame(x, y, **more):
    return pd.DataFrame(x).add_prefix("x").assign(label=y, **more)


def write_table(table, path="data.csv", **options):
    """Saves a pandas table as CSV or Parquet, as its path says, and returns the path."""
    save = table.to_csv if str(path).endswith("csv") else table.to_parquet
    save(path, index=False, **options)
    return path


def write_csv(x, y, path="data.csv", **more):
    return write_table(frame(x, y, **more), path)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
