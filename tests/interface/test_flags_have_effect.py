"""No command accepts a flag and ignores it. Each flag is added to each kind of run, which must then differ.

A notice that names the flag is a difference, and so is a refusal. Saving the flag's value in the model is none.
"""

import json
import os
import shutil
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from support import METADATA, contents, notices, refusal, run, run_in_process, train, write

from mlsgd_cli import runtime
from mlsgd_cli.families.registry import AlgorithmParams
from mlsgd_cli.settings import values
from mlsgd_cli.settings.commands import COMMANDS, settings_for

PENALISED = "--reg-param 0.1"
RUNS = {
    "train, with everything": "train ../rich.csv -o out --id-cols id --term text(note) --term month(day) "
    f"--validation ../later.csv {PENALISED}",
    "train, plainly": "train ../plain.parquet -o out",
    "train libsvm": "train ../rows.libsvm -o out --algorithm linear --validation-fraction 0.3",
    "train with errors": "train ../plain.parquet -o out --standard-errors",
    "tune": f"tune ../plain.parquet -o out --folds 2 {PENALISED}",
    "stream files": "stream ../plain.parquet ../more.parquet -o out",
    "stream again": "stream ../more.parquet -o out",
    "stream a pipe": "stream - -o out --drop-cols id,note,day,plan --batch-rows 70",
    "predict": "predict ../rich ../later.csv",
    "predict Parquet": "predict ../plain ../plain.parquet -o out.parquet",
    "predict libsvm": "predict ../nameless ../rows.libsvm",
    "evaluate": "evaluate ../rich ../later.csv",
    "evaluate libsvm": "evaluate ../nameless ../rows.libsvm",
    "evaluate scores": "evaluate --scores ../scores.csv",
    "drift": "drift ../rich ../later.csv",
    "drift libsvm": "drift ../nameless ../rows.libsvm",
    "effects": "effects ../rich ../later.csv",
    "effects alone": "effects ../plain --json",
    "inspect": "inspect ../plain",
    "inspect as JSON": "inspect ../plain --json",
    "inspect the settings": "inspect ../plain --as-config",
    "export SQL": "export ../plain -o out.sql --dialect postgres --table t",
    "export a pipeline": "export ../plain -o out",
    "export with a notice": "export ../plain -o out --raw",
    "train fails": "train ../plain.parquet -o ../streamed --min accuracy=2 --validation-fraction 0.5",
    "tune fails": "tune ../plain.parquet -o ../streamed --reg-param 1 --min accuracy=2 --validation-fraction 0.5",
    "stream fails": "stream ../rows.libsvm ../rich.csv -o out",
    "predict fails": "predict ../plain ../plain.parquet -o ../taken",
    "evaluate fails": "evaluate ../plain ../plain.parquet --report ../taken",
    "drift fails": "drift ../plain ../plain.parquet --report ../taken",
    "effects fails": "effects ../plain -o ../taken",
    "inspect fails": "inspect ../absent",
    "inspect with a notice": "inspect ../plain --json --top 1",
    "export fails": "export ../plain -o ../taken --format sql --dialect sqlite --table t",
}
# For a flag that is in neither table, and is no switch or choice, add a value that would matter.
BY_KIND = {
    values.NAME: "w",
    values.NAMES: "w",
    values.DATA: "../later.csv",
    values.SAVED_MODEL: "../plain",
    values.OUTPUT: "other.html",
    values.EXISTING_FOLDER: "..",
}
BY_NAME = {
    "against-where": "label = 1",
    "aggregation-depth": 3,
    "batch-rows": 50,
    "batch-seconds": 1e-9,
    "bound": "*=0:0",
    "choose-threshold": "f1",
    "class-weights": "1=3",
    "classes": "0,2",
    "compute": "label = 1 - label",
    "config": "../job.toml",
    "date-format": "%m/%d/%Y",
    "decimal": ",",
    "delimiter": ";",
    "delta-version": 0,
    "elastic-net-param": 1,
    "encoding": "utf-16",
    "folds": 3,
    "half-life": 10,
    "horizon": "7d",
    "index-base": 0,
    "interval": 0.8,
    "max": "rmse=0",
    "max-bins": 2,
    "max-categories": 1,
    "max-crosses": 0,
    "max-each": "rmse=0",
    "max-iter": 1,
    "max-words": 1,
    "memory-limit": "1GB",
    "metric": "accuracy",
    "min": "accuracy=2",
    "min-each": "accuracy=2",
    "min-gain": "accuracy=2",
    "mini-batch-fraction": 0.5,
    "null-value": "1",
    "num-bins": 2,
    "num-features": 9,
    "penalty-factor": "*=3",
    "points": "600,50,20",
    "positive-label": "0",
    "predict-to": "scored",
    "reasons": 1,
    "reference": "plan=b",
    "reg-param": 0.5,
    "scheduler": "inproc://nowhere",
    "seed": 7,
    "settle-seconds": 0,
    "skip-rows": 1,
    "step-size": 0.1,
    "tag": "a=b",
    "term": "bins(x, 2)",
    "threads": 1,
    "threshold": 0.9,
    "thresholds": "0.1,0.9",
    "tol": 0.5,
    "top": 1,
    "top-k": 1,
    "validation-fraction": 0.5,
    "where": "label = 1",
    "workers": 1,
}
# These act only when something is wrong or is there to be told, so they need change just one run of each command.
PRECAUTIONS = {"debug", "escape-formulas", "missing", "on-error", "overwrite", "quiet", "settle-seconds"}
TOO_SLOW = {"engine", "report", "watch"}  # They start a cluster, draw charts and never end. Each has its own tests.


def examples(flag):
    if flag.kind is values.TRUTH:
        return [[f"--no-{flag.name}" if flag.default else f"--{flag.name}"]]
    if flag.kind.choices and flag.name not in BY_NAME:
        return [[f"--{flag.name}", choice] for choice in flag.kind.choices if choice != flag.default]
    if hasattr(AlgorithmParams, flag.name.replace("-", "_")):
        return [[f"--{flag.name}", 0.9 * flag.default]]
    return [[f"--{flag.name}", BY_NAME[flag.name] if flag.name in BY_NAME else BY_KIND[flag.kind]]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("flags"), np.random.default_rng(0)
    x = rng.normal(size=120).round(3)
    table = pd.DataFrame({"x": x, "w": rng.integers(1, 4, 120), "label": 1 * (x + rng.normal(size=120) > 0)})
    (folder / "rows.libsvm").write_text("".join(f"{y} 1:{x} 2:{w}\n" for x, w, y in table.itertuples(index=False)))
    table.assign(probability=1 / (1 + np.exp(-x))).to_csv(folder / "scores.csv", index=False)
    table.loc[5, "x"] = np.nan
    table.assign(w=(table.w / 2).astype(str)).to_parquet(folder / "plain.parquet")
    table[:60].assign(w=(table.w / 2).astype(str)).to_parquet(folder / "more.parquet")
    table["id"], table["plan"] = [f"={row}" for row in range(120)], rng.choice(list("abc"), 120)
    table["note"] = rng.choice(["came late", "works well", "well made"], 120)
    table["day"] = rng.choice(["25/01/2024", "06/02/2024"], 120)
    table.to_csv(folder / "rich.csv", index=False)
    table.replace({"plan": {"a": "new"}}).to_csv(folder / "later.csv", index=False)
    write(folder / "job.toml", "misspelled = true")
    write(folder / "taken", "")
    for path in folder.iterdir():
        os.utime(path, (0, 0))  # A stream would wait for a new file to settle.
    run("stream", folder / "plain.parquet", "-o", folder / "streamed")
    train(folder / "rich.csv", "--id-cols", "id", "--term", "month(day)", *PENALISED.split(), model=folder / "rich")
    train(folder / "plain.parquet", model=folder / "plain")
    train(folder / "rows.libsvm", model=folder / "nameless")
    return folder


def without_echo(name, content):
    if not name.endswith(METADATA) or "mlsgd" not in (metadata := json.loads(content)):
        return content
    rule = {key: value for key, value in metadata["paramMap"].items() if key.startswith("threshold")}
    return rule | {key: value for key, value in metadata["mlsgd"].items() if key not in ("params", "settings")}


@cache
def outcome(folder, name, *more):
    """All that a run leaves. Threads and memory must not change that, so what the engine was told counts too."""
    shutil.rmtree(work := folder / "work", ignore_errors=True)
    work.mkdir()
    os.chdir(work)
    arguments = RUNS[name].split()
    with patch.object(runtime, "LocalEngine", wraps=runtime.LocalEngine) as engine:
        if name.endswith("again"):
            shutil.copytree(folder / "streamed", work / "out")
        done = run_in_process(*arguments, *more, stdin=(folder / "rich.csv").read_bytes())
    assert done.returncode != 70, done.stderr
    files = {path: without_echo(path, content) for path, content in contents(work).items()}
    return done.returncode, done.stdout, done.stderr, files, {call.args[0] for call in engine.call_args_list}


def changes(folder, name, flag):
    return any(outcome(folder, name, *example) != outcome(folder, name) for example in examples(flag))


def flags_to_try(name):
    arguments = RUNS[name].split()
    flags = [flag for flag in settings_for(arguments[0]) if flag.name not in TOO_SLOW and examples(flag)]
    return [flag for flag in flags if f"--{flag.name}" not in arguments and f"-{flag.short}" not in arguments]


@pytest.mark.parametrize("name", [name for name in RUNS if "fails" not in name])
def test_each_flag_changes_each_run(name, folder):
    usual = outcome(folder, name)
    assert usual[0] == 0, usual
    assert outcome.__wrapped__(folder, name) == usual
    flags = [flag for flag in flags_to_try(name) if flag.name not in PRECAUTIONS]
    assert [flag.name for flag in flags if not changes(folder, name, flag)] == []


@pytest.mark.parametrize("verb", COMMANDS)
def test_each_precaution_changes_some_run(verb, folder):
    names = [name for name in RUNS if name.split()[0].strip(",") == verb]
    flags = [flag for flag in settings_for(verb) if flag.name in PRECAUTIONS]
    assert [flag.name for flag in flags if not any(changes(folder, name, flag) for name in names)] == []


def test_an_idle_flag_is_named_unless_a_settings_file_gave_it(folder):
    arguments = "predict", folder / "plain", folder / "plain.parquet"
    assert "--no-offset has no effect here: the model has no offset" in run(*arguments, "--no-offset").stderr
    assert "no effect" not in run(*arguments, "--config", write("job.toml", "no-offset = true")).stderr


def test_a_stream_that_repeats_its_flags_gets_no_notice(folder):
    flags = "-o", "out", "--id-cols", "id", "--drop-cols", "note,day", "--term", "bins(x, 2)", "--penalty-factor", "x=2"
    for data in "rich.csv", "later.csv":
        assert "no effect" not in run("stream", folder / data, *flags, *PENALISED.split()).stderr


def test_a_pipeline_is_not_written_with_an_offset_that_was_to_be_left_out(folder):
    train(folder / "plain.parquet", "--offset-col", "w")
    assert "--no-offset" in refusal("export", "model", "-o", "out", "--no-offset", code=2)


def test_a_hold_out_by_time_draws_nothing_at_random():
    rows = write("days.csv", "day,x,label\n" + "".join(f"{day},{day % 3},{day % 2}\n" for day in range(20)))
    flags = rows, "--validation-fraction", 0.3, "--seed", 7
    assert "--seed has no effect" in notices(train(*flags, "--time-col", "day"))
    assert "--seed" not in notices(train(*flags))
