"""Running the command, and making data for it."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from mlsgd_cli.cli import main

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
MLSGD = Path(sys.executable).with_name("mlsgd")
CHURN = (SAMPLES / "churn.csv", "--label-col", "Churn", "--id-cols", "customerID")
TIGHT = ("--tol", 1e-13, "--max-iter", 1000)


def command(*args):
    return [str(MLSGD), *map(str, args)]


def _in_this_process(arguments, stdin):
    """The command without the second that Python takes to load it. Its channels are files, as it needs descriptors."""
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="")) for _ in range(3)]
        files[0].buffer.write(stdin)
        files[0].seek(0)
        stack.enter_context(patch.multiple(sys, stdin=files[0], stdout=files[1], stderr=files[2]))
        stack.callback(logging.disable, logging.NOTSET)
        for number in signal.SIGINT, signal.SIGTERM:
            stack.callback(signal.signal, number, signal.getsignal(number))
        with warnings.catch_warnings(record=True) as caught:
            code = main.run(arguments[1:])
        for warning in caught:  # A process would have shown these.
            if issubclass(warning.category, RuntimeWarning | UserWarning):
                print(f"{warning.category.__name__}: {warning.message}", file=sys.stderr)
        for file in files:
            file.seek(0)
        return subprocess.CompletedProcess(arguments, code, files[1].buffer.read(), files[2].buffer.read())


def run(*args, code=0, stdin=b"", process=False, **settings):
    """`process`, any of Popen's settings or a name like /dev/stdout gives the command a process of its own."""
    arguments = command(*args)
    if process or settings or any(argument.startswith("/dev/") for argument in arguments):
        done = subprocess.run(arguments, input=stdin, capture_output=True, timeout=300, **settings)
    else:
        done = _in_this_process(arguments, stdin)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def refusal(*args, code=1, **settings):
    return run(*args, code=code, **settings).stderr


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def result(*args, **settings):
    return strict_json(run(*args, "--json", **settings).stdout)


def train(*args, model="model", **settings):
    return result("train", *args, "-o", model, "--overwrite", **settings)


def weights(model="model"):
    """K x (d + 1), with the intercepts last."""
    saved = result("inspect", model)
    return np.column_stack([saved["coefficients"], np.array(saved["intercepts"], float)])


def coefficients(model="model"):
    """By feature name, for a model of one row."""
    saved = result("inspect", model)
    return dict(zip(saved["featureNames"], saved["coefficients"][0], strict=True)) | {
        "(intercept)": saved["intercepts"][0]
    }


def fit(*args, **settings):
    train(*args, **settings)
    return weights(settings.get("model", "model"))


def predictions(*args, model="model", **settings):
    text = run("predict", model, *args, **settings).stdout
    return pd.read_csv(io.StringIO(text), dtype={"customerID": str})


def contents(folder):
    folder = Path(folder)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return found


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


def write_csv(x, y, path="data.csv", **more):
    frame(x, y, **more).to_csv(path, index=False)
    return path


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
