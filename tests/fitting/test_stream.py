"""Learning from batches: what is learned, what arrives when, and what survives."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forks import fork, run_command
from numpy.testing import assert_allclose
from support import (
    CHURN,
    HOLDOUT,
    LINEAR,
    PROMPTLY,
    command,
    contents,
    frame,
    make_data,
    peak_megabytes,
    predictions,
    refusal,
    result,
    run,
    strict_json,
    train,
    wait_until,
    weights,
    write,
    write_csv,
)


def stream(*args, model="model", **settings):
    done = run("stream", *args, "-o", model, "--json", *PROMPTLY, **settings)
    return [strict_json(line) for line in done.stdout.splitlines()]


def piped(x, y, rows, *flags, **settings):
    return stream("-", "--batch-rows", rows, *flags, stdin=frame(x, y).to_csv(index=False).encode(), **settings)


def land(x, y, batches):
    Path("landing").mkdir(exist_ok=True)
    parts = enumerate(np.array_split(np.arange(len(y)), batches))
    return [write_csv(x[rows], y[rows], f"landing/{number:03}.csv") for number, rows in parts]


@pytest.fixture
def running(start):
    def launch(*args):
        arguments = command("stream", *args, "-o", "model", "--json")
        return start(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    return launch


def next_batch(process):
    return strict_json(process.stdout.readline())


@pytest.mark.parametrize(
    ("kind", "algorithm", "metric", "allowed"),
    [("linear", "linear", "rmse", 1.01), ("binary", "logistic", "logLoss", 1.02)],
)
def test_a_hundred_small_batches_end_near_one_train_and_beat_fixed_steps(kind, algorithm, metric, allowed):
    x, y = make_data(kind, rows=3000, columns=12)
    best = train(data := write_csv(x, y), "--algorithm", algorithm)["metrics"][metric]
    assert len(piped(x, y, 30, "--algorithm", algorithm, model="tuned")) == 100
    piped(x, y, 30, "--algorithm", algorithm, "--step-size", 0.1, "--max-iter", 50, model="fixed")
    tuned, fixed = (result("evaluate", model, data)["metrics"][metric] for model in ("tuned", "fixed"))
    assert tuned <= allowed * best
    assert tuned < fixed


def test_hinge_ends_near_one_train():
    x, y = make_data(rows=3000)
    flags = "--algorithm", "svm", "--reg-param", 0.01
    best = train(data := write_csv(x, y), *flags, model="whole")["metrics"]["areaUnderROC"]
    piped(x, y, 30, *flags)
    assert result("evaluate", "model", data)["metrics"]["areaUnderROC"] > best - 0.002


@pytest.mark.parametrize(
    ("kind", "algorithm", "metric"), [("linear", "linear", "rmse"), ("binary", "logistic", "logLoss")]
)
def test_a_half_life_recovers_from_a_sudden_change(kind, algorithm, metric):
    x, y = make_data(kind, rows=6000)
    y[4000:] = 1 - y[4000:]
    best = train(recent := write_csv(x[4000:], y[4000:]), "--algorithm", algorithm)["metrics"][metric]
    rules = {"fading": ("--half-life", 250), "keeping": (), "fixed": ("--step-size", 0.1, "--max-iter", 50)}
    losses = {}
    for name, flags in rules.items():
        piped(x, y, 125, "--algorithm", algorithm, *flags, model=name)
        losses[name] = result("evaluate", name, recent)["metrics"][metric]
    assert losses["fading"] < 1.1 * min(best, losses["fixed"])
    assert losses["keeping"] > 1.25 * best


def test_each_batch_is_scored_before_it_is_learned():
    first, second = land(*make_data(), 2)
    stream(first)
    unlearned = result("evaluate", "model", second)["metrics"]
    (batch,) = stream("landing")
    assert (batch["batch"], batch["totalRows"], batch["metrics"]) == (2, 400, pytest.approx(unlearned))


@pytest.mark.parametrize("names", [("no", "yes"), ("ham", "spam"), ("0", "1")])
@pytest.mark.parametrize("first", [0, 1])
def test_a_first_batch_of_one_class_does_no_harm(names, first):
    x, y = make_data(rows=2000)
    order = np.r_[np.flatnonzero(y == first)[:40], np.arange(100, 2000)]
    x, labels = x[order], np.array(names)[y[order]]
    best = train(data := write_csv(x, labels), model="whole")["metrics"]["logLoss"]
    piped(x, labels, 40)
    report = result("evaluate", "model", data)
    assert report["classes"] == list(names)
    assert report["metrics"]["logLoss"] < 1.05 * best


def test_an_initial_model_fixes_the_columns_and_is_not_forgotten(churn_model):
    stream(write("few.csv", "\n".join(HOLDOUT.read_text().splitlines()[:11])), "--initial-model", churn_model)
    before, after = (predictions(HOLDOUT, model=model) for model in (churn_model, "model"))
    assert list(after) == list(before)
    assert 0 < (after.probability - before.probability).abs().max() < 0.1


def test_a_streamed_model_does_not_pass_for_its_initial_model(churn_model):
    stream(HOLDOUT, "--initial-model", churn_model)
    assert result("inspect", "model")["provenance"] is None
    assert "stream keeps none" in refusal("drift", "model", HOLDOUT)


def test_kill_9_and_rerun_ends_with_the_model_of_an_unbroken_run():
    land(*make_data(rows=4000), 80)
    stream("landing", "--half-life", 500, model="unbroken")
    os.mkfifo("batches")
    for delay in np.random.default_rng(0).uniform(0, 0.02, 8):
        job = "stream", "landing", "-o", "model", "--json", "--half-life", 500, *PROMPTLY
        process = fork(run_command, *job, stdout="batches")
        with Path("batches").open() as batches:
            strict_json(batches.readline())
            time.sleep(delay)
            process.kill()
            process.join()
    assert 0 < len(stream("landing")) <= 72
    assert contents("model") == contents("unbroken")
    assert stream("landing") == []


def test_watching_waits_for_finished_files_and_ends_cleanly(running):
    x, y = make_data()
    text = frame(x, y).to_csv(index=False)
    for name in ".hidden.csv", "_SUCCESS", "a.csv.tmp", "a.csv.part":
        write(f"landing/{name}", "not,data\n1\n")
    write("inbox/new.csv", text)
    with Path("landing/b.csv").open("w") as growing:
        growing.write(text[:2000])
        growing.flush()
        write("landing/c.csv", text)
        process = running("landing", "--watch", "--settle-seconds", 0.2, "--predict", "inbox", "--predict-to", "out")
        assert next_batch(process)["source"] == "landing/c.csv"
        wait_until(Path("out/new.csv").exists)
        assert pd.read_csv("out/new.csv").equals(predictions("inbox/new.csv"))
        assert "A stream is writing" in refusal("stream", "landing", "-o", "model", code=2)
        assert "A stream is writing" in refusal("train", "landing", "-o", "model", "--overwrite", code=2)
        growing.write(text[2000:])
    assert next_batch(process)["totalRows"] == 800
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0


def test_a_slow_pipe_is_cut_by_time(running):
    process = running("-", "--batch-seconds", 0.2)
    lines = frame(*make_data()).to_csv(index=False).splitlines(keepends=True)
    for part, rows in (lines[:21], 20), (lines[21:26], 5):
        process.stdin.write("".join(part))
        process.stdin.flush()
        assert next_batch(process)["rows"] == rows
    process.stdin.close()
    assert process.wait(60) == 0


def test_predict_reads_a_model_that_is_being_replaced(start):
    data = write_csv(*make_data(rows=200))
    stream(data)
    header, rows = Path(data).read_text().split("\n", 1)
    with Path(write("long.csv", f"{header}\n{rows * 1000}")).open() as endless:
        process = start(
            command("stream", "-", "-o", "model", "--batch-rows", 10), stdin=endless, stdout=subprocess.DEVNULL
        )
    seen = set()
    wait_until(lambda: seen.add(predictions(data).probability[0]) or len(seen) > 8)
    assert process.poll() is None


def test_empty_batches_are_skipped_and_bad_ones_stop_or_are_passed_over():
    files = land(*make_data(), 5)
    stream(files[0], model="first")
    stream(files[0], files[4], model="good")
    write(files[1], "")
    write(files[2], "x0,x1,x2,x3,x4,label\n")
    write(files[3], "x0,x1,x2,x3,x4,label\n1,2,oops,4,5,1\n")
    assert "003.csv, line 2" in refusal("stream", "landing", "-o", "model", *PROMPTLY)
    assert contents("model") == contents("first")
    assert [bool(batch["error"]) for batch in stream("landing", "--on-error", "skip")] == [True, False]
    assert_allclose(weights(), weights("good"), rtol=0)


def test_a_diverging_batch_leaves_the_model_as_it_was():
    x, y = make_data("linear")
    flags = *LINEAR, "--step-size", 0.1, *PROMPTLY
    stream(write_csv(x, y), *flags)
    before = contents("model")
    assert "--step-size" in refusal("stream", write_csv(x * 1e4, y, "wild.csv"), "-o", "model", *flags)
    assert contents("model") == before


def test_memory_does_not_grow_with_the_batches():
    header, rows = CHURN[0].read_text().split("\n", 1)
    peaks = []
    for copies in 1, 4:
        with Path(write("rows.csv", f"{header}\n{rows * copies}")).open() as stdin:
            peaks.append(peak_megabytes("stream", "-", *CHURN[1:], "-o", copies, "--batch-rows", 40, stdin=stdin))
    assert peaks[1] < peaks[0] + 4
