"""Outputs are whole or absent, whatever happens to the process, and exit codes say what went wrong."""

import json
import shutil
import signal
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from forks import fork, run_command, signal_self_at_step
from support import (
    CHURN,
    LINEAR,
    METADATA,
    PROMPTLY,
    SAMPLES,
    SAVED_MODELS,
    command,
    contents,
    editing_metadata,
    file_size_limit,
    make_data,
    refusal,
    run,
    train,
    wait_until,
    write,
    write_csv,
)

from mlsgd_cli.cli import main


def names_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("number", "can_exchange"), [(signal.SIGKILL, True), (signal.SIGKILL, False), (signal.SIGTERM, True)]
)
def test_a_signal_at_any_step_of_a_replacement_leaves_the_old_model_or_the_new(number, can_exchange, churn_model):
    arguments = ["train", write_csv(*make_data()), "-o", "model", "--overwrite"]
    run(*arguments)
    old, new, outcomes = contents(churn_model), contents("model"), set()
    for step in range(1, 100):
        shutil.rmtree("model")
        shutil.copytree(churn_model, "model")
        process = fork(signal_self_at_step, number, step, can_exchange, arguments)
        process.join()
        if process.exitcode == 0:
            break
        if not can_exchange:
            run("inspect", "model")  # The next load puts back a model that was moved aside.
        assert contents("model") in (old, new)
        outcomes.add(contents("model") == new)
        for litter in Path().glob(".model.*"):  # Sweeping it up would add steps to the next run.
            shutil.rmtree(litter)
    assert outcomes == {False, True}


def test_the_next_run_sweeps_up_after_a_killed_one(start, churn_model):
    process = start(command("predict", churn_model, "-", "-o", "out.csv"), stdin=subprocess.PIPE)
    header, rows = (SAMPLES / "churn.csv").read_bytes().split(b"\n", 1)
    process.stdin.write(header + b"\n" + rows * 100)
    wait_until(names_here)
    process.kill()
    process.wait()
    assert "out.csv" not in names_here()
    run("predict", churn_model, CHURN[0], "-o", "out.csv")
    assert names_here() == ["out.csv"]


def test_a_write_that_fails_midway_keeps_the_old_output(churn_model):
    shutil.copytree(churn_model, "model")
    write("out.csv", "old")
    assert "model" in refusal("train", *CHURN, "-o", "model", "--overwrite", code=74, **file_size_limit(2000))
    refusal("predict", "model", CHURN[0], "-o", "out.csv", "--overwrite", code=74, **file_size_limit(2000))
    assert (contents("model"), Path("out.csv").read_text()) == (contents(churn_model), "old")
    assert names_here() == ["model", "out.csv"]


@pytest.mark.parametrize(("flags", "codes"), [((), [0, 2, 2]), (("--overwrite",), [0, 0, 0])])
def test_runs_that_write_one_model_leave_one_of_theirs(flags, codes):
    strengths, candidates = (0.1, 0.2, 0.3), []
    for strength in strengths:
        train(*CHURN, "--reg-param", strength, model="alone")
        candidates.append(contents("alone"))
    racing = [fork(run_command, "train", *CHURN, "--reg-param", s, "-o", "model", *flags) for s in strengths]
    for process in racing:
        process.join()
    assert sorted(process.exitcode for process in racing) == codes
    assert contents("model") in candidates


def test_a_closed_pipe_is_silent(start, churn_model):
    process = start(command("predict", churn_model, *[CHURN[0]] * 9), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_outputs_are_checked_before_the_input_is_read(churn_model):
    write("notes/thesis.txt", "precious")
    assert "does not exist" in refusal("train", "absent.csv", "-o", "nowhere/model", code=2)
    assert "--overwrite" in refusal("train", "absent.csv", "-o", churn_model, code=2)
    assert "left alone" in refusal("train", "absent.csv", "-o", "notes", "--overwrite", code=2)
    assert contents("notes") == {"thesis.txt": b"precious"}


@pytest.mark.parametrize("part", [METADATA, "data/part-00000.parquet"])
@pytest.mark.parametrize("damage", ["cut", "removed"])
def test_a_damaged_model_is_refused(part, damage, churn_model):
    path = shutil.copytree(churn_model, Path("model")) / part
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:200])
    else:
        path.unlink()
    assert "model model" in refusal("predict", "model", CHURN[0])


def test_a_model_of_a_newer_format_is_refused(churn_model):
    with editing_metadata(shutil.copytree(churn_model, "model")) as metadata:
        metadata["mlsgd"]["formatVersion"] += 1
    assert "Upgrade mlsgd" in refusal("inspect", "model")


@pytest.mark.parametrize(
    "flags",
    [
        ("--step-size", 1),
        ("--algorithm", "svm", "--solver", "lbfgs"),
        (*LINEAR, "--threshold", 0.5),
        ("--min", "areaUnderROC=0.5"),
        ("--validation-fraction", 0.2, "--min", "auc=0.5"),
        ("--reg-param", "nan"),
        ("--thresholds", "1,2,3"),
        ("--workers", 2),
    ],
)
def test_a_flag_that_cannot_apply_is_wrong_usage(flags):
    assert "Error" in refusal("train", *CHURN, "-o", "model", *flags, code=2)
    assert not names_here()


def paths_in(value, path=()):
    """The paths to each key, and to the first item of each list."""
    children = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths_in(child, (*path, key))


def test_metadata_of_the_wrong_type_is_damage_and_never_a_bug():
    saved = SAVED_MODELS / "v2"
    file = shutil.copytree(saved / "poisson", Path("model")) / METADATA
    whole, refused = file.read_text(), 0
    for number, (*parents, key) in enumerate(paths_in(json.loads(whole))):
        changed = json.loads(whole)
        reduce(getitem, parents, changed)[key] = [[[7]], {"a": None}, "x"][number % 3]
        file.write_text(json.dumps(changed))
        for arguments in ("inspect", "model"), ("predict", "model", saved / "rows.csv"):
            code = main.run([*map(str, arguments), "--quiet"])
            assert code in (0, 1), (parents, key, arguments[0])
            refused += code
    assert refused > 100


def test_train_and_a_second_stream_are_refused_the_model_of_a_live_stream(start):
    Path("in").mkdir()
    data = write_csv(*make_data(), "in/1.csv")
    stream = start(command("stream", "in", "-o", "model", "--watch", *PROMPTLY), stdout=subprocess.PIPE)
    stream.stdout.readline()
    streamed = contents("model")
    for verb in "train", "stream":
        assert "stream" in refusal(verb, data, "-o", "model", "--overwrite", code=2)
    assert contents("model") == streamed
