"""The Dask engine gives the local engine's answers and messages."""

import socket
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cluster import Cluster
from numpy.testing import assert_allclose
from support import (
    CHURN,
    LINEAR,
    SAMPLES,
    command,
    fit,
    frame,
    make_data,
    predictions,
    refusal,
    result,
    run,
    train,
    wait_until,
    weights,
    write,
    write_table,
)

from mlsgd_cli.engine import cluster_session
from mlsgd_cli.io.formats import csv


@pytest.fixture
def own_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def towns():
    """A table with a text column and gaps."""
    x, y = make_data(rows=4000, columns=15)
    x[::50, 1] = np.nan
    return frame(x, y, town=np.random.default_rng(0).choice(list("abcd"), len(y)))


@pytest.fixture
def table(monkeypatch):
    """A CSV file of two chunks."""
    path = Path(write_table(towns(), "table.csv")).resolve()
    monkeypatch.setattr(csv, "CHUNK_BYTES", path.stat().st_size * 3 // 5)
    return path


@pytest.fixture
def long_fit():
    """The arguments of a fit that makes two hundred passes over two files."""
    rows = towns()
    files = write_table(rows[:2000], "first.csv"), write_table(rows[2000:], "second.csv")
    return *files, "--solver", "sgd", "--step-size", 1, "--tol", 0, "--max-iter", 200


@pytest.mark.parametrize(
    "flags",
    [
        ("--reg-param", 0.01, "--elastic-net-param", 0.5, "--validation-fraction", 0.2, "--choose-threshold", "f1"),
        ("--label-col", "town", "--aggregation-depth", 3),
        (*LINEAR, "--label-col", "x0"),
        ("--algorithm", "svm", "--reg-param", 0.01, "--max-iter", 8),
        ("--solver", "sgd", "--step-size", 1, "--mini-batch-fraction", 0.3, "--max-iter", 8),
    ],
)
def test_training_equals_the_local_engine(flags, cluster, table):
    local, remote = train(table, *flags, model="local"), train(table, *flags, *cluster.flags)
    assert_allclose(weights(), weights("local"), rtol=1e-6)
    assert remote["metrics"] == pytest.approx(local["metrics"])
    assert remote["warnings"] == local["warnings"]


@pytest.mark.parametrize("data", [["spam.libsvm"], ["flats.parquet", "--label-col", "demand"]])
def test_other_formats_at_relative_paths(data, cluster):
    write(data[0], (SAMPLES / data[0]).read_bytes())
    assert_allclose(fit(*data, "--reg-param", 0.1, *cluster.flags), fit(*data, "--reg-param", 0.1), rtol=1e-6)


def test_evaluate_predict_and_tune_equal_the_local_engine(cluster, table):
    search = "tune", table, "-o", "model", "--overwrite", "--reg-param", "0.1,0.001", "--folds", 2
    assert result(*search, *cluster.flags)["best"]["scores"] == pytest.approx(result(*search)["best"]["scores"])
    measure = "evaluate", "model", table
    assert result(*measure, *cluster.flags)["metrics"] == pytest.approx(result(*measure)["metrics"])
    for _ in range(2):
        run("predict", "model", table, "-o", "scores", "--overwrite", *cluster.flags)
    parts = sorted(Path("scores").glob("part-*.csv"))
    assert len(parts) > 1
    assert pd.concat(map(pd.read_csv, parts), ignore_index=True).equals(predictions(table))


def test_a_bad_line_gives_the_local_message(cluster, table):
    arguments = "train", write("bad.csv", table.read_text() + "1,2,3\n"), "-o", "model"
    assert "line 4002" in refusal(*arguments)
    assert refusal(*arguments, *cluster.flags) == refusal(*arguments)


def test_workers_starts_a_cluster_of_its_own():
    flags = *CHURN, "--reg-param", 0.01
    assert_allclose(fit(*flags, "--engine", "dask", "--workers", 2, process=True), fit(*flags), rtol=1e-6)


def start_long_fit(start, cluster, flags):
    def count_messages(dask_scheduler):
        """Most passes reach the workers as broadcasts, which leave no trace among the tasks."""
        broadcast, dask_scheduler.broadcasts = dask_scheduler.handlers["broadcast"], 0

        async def counted(**message):
            dask_scheduler.broadcasts += 1
            return await broadcast(**message)

        dask_scheduler.handlers["broadcast"] = counted

    def is_under_way():
        return cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.broadcasts) > 10

    cluster.client.run_on_scheduler(count_messages)
    process = start(command("train", *flags, "-o", "remote", *cluster.flags), stderr=subprocess.PIPE, text=True)
    wait_until(lambda: process.poll() is not None or is_under_way(), pause=0.02)
    assert process.poll() is None, process.stderr.read()
    return process


def test_a_worker_killed_in_the_fit_costs_only_time(own_cluster, long_fit, start):
    workers = own_cluster.add_workers(2)
    process = start_long_fit(start, own_cluster, long_fit)
    assert all(own_cluster.client.has_what().values())
    workers[0].kill()
    assert process.wait(120) == 0, process.stderr.read()
    assert_allclose(weights("remote"), fit(*long_fit), rtol=1e-6)


def test_a_scheduler_that_dies_ends_the_run(own_cluster, long_fit, start):
    own_cluster.add_workers(1)
    process = start_long_fit(start, own_cluster, long_fit)
    own_cluster.scheduler.kill()
    assert process.wait(120) == 74
    assert "scheduler" in process.stderr.read()


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster_session, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert address in refusal("train", *CHURN, "-o", "model", "--engine", "dask", "--scheduler", address, code=74)


def test_no_workers_and_then_a_worker_of_another_version(own_cluster, monkeypatch):
    monkeypatch.setattr(cluster_session, "_NO_WORKER_SECONDS", 0.3)
    arguments = "train", *CHURN, "-o", "model", *own_cluster.flags
    assert "no workers" in refusal(*arguments, code=74)
    write("other/mlsgd_cli/__init__.py", "__version__ = '0.0.0'")
    own_cluster.add_workers(1, other_install=Path("other").resolve())
    assert "mlsgd 0.0.0" in refusal(*arguments, code=74)


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a file that differs between processes")
def test_a_file_that_workers_cannot_see(cluster):
    write("private.csv", (SAMPLES / "churn.csv").read_bytes())
    message = refusal("train", "/proc/self/cwd/private.csv", *CHURN[1:], "-o", "model", *cluster.flags, code=74)
    assert "cannot see" in message


def test_workers_cannot_read_a_pipe(cluster):
    assert "cannot read" in refusal("train", "-", "-o", "model", *cluster.flags, code=2)
