"""Whatever is changed in a model's files, each command either works or refuses it. None reports a bug.

A seeded sample of the changes is tried. MLSGD_ALL_DAMAGE=1 tries them all, which is slow.
"""

import copy
import json
import math
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import METADATA, PROMPTLY, SAVED_MODELS, contents, refusal, run, run_in_process, write

from mlsgd_cli.core.errors import InputError
from mlsgd_cli.store.folder import read_model

TERMS = "spline(x,3) bins(w,2) log(w) missing(x) hash(plan,3) text(note) month(day) trend(day) plan:zone x:zone"
TRAINING_COMMANDS = {
    "terms": "train rows.csv --id-cols id --reg-param 0.1 --validation-fraction 0.3 --min accuracy=0 --tag a=b "
    + " ".join(f"--term {term}" for term in TERMS.split()),
    "exportable": "train rows.csv --feature-cols x,plan --term plan:zone --term bins(w,2) --term month(day) "
    "--reg-param 0.1 --class-weights 1=2 --bound x=0:1 --null-value none",
    "counts": "train rows.csv --feature-cols x,plan --algorithm tweedie --exposure-col w --standard-errors",
    "classes": "train rows.csv --feature-cols x,zone --label-col plan --weight-col w --thresholds 1,2,3",
    "libsvm": "train rows.libsvm --algorithm svm --reg-param 0.1",
    "stream": "stream rows.csv --feature-cols x,plan --half-life 50 --settle-seconds 0",
}
COMMANDS = (
    "inspect damaged",
    "inspect damaged --json",
    "inspect damaged --as-config",
    "predict damaged DATA --reasons 1",
    "evaluate damaged DATA",
    "drift damaged DATA",
    "export damaged -o pipeline --overwrite",
    "export damaged -o score.sql --dialect sqlite --table t --overwrite",
    "train DATA -o warm --overwrite --initial-model damaged --feature-cols x",
    "stream later.DATA -o damaged --settle-seconds 0",
)
REMOVED = object()
SAMPLE = None if os.getenv("MLSGD_ALL_DAMAGE") else 8


def new_model(name):
    """Trains a model and returns its files. The rows that it takes are left in this folder."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(80), "x": rng.normal(size=80).round(2), "w": rng.integers(1, 5, 80)})
    choices = {"plan": "abc", "zone": "ns", "note": ["so late", "so good"], "day": ["2024-01-05", "2024-02-06"]}
    table = table.assign(**{column: rng.choice([*cells], 80) for column, cells in choices.items()})
    table["label"] = rng.integers(0, 2, 80)
    for prefix, rows in ("", table), ("later.", table[:40]):
        write(f"{prefix}rows.libsvm", "".join(f"{row.label} 1:{row.x} 3:{row.w}\n" for row in rows.itertuples()))
        write(f"{prefix}rows.csv", rows.assign(x=rows.x.where(rows.id != 3)).to_csv(index=False))
    run(*TRAINING_COMMANDS[name].split(), "-o", "model")
    return contents("model")


def replacements(value):
    yield from (REMOVED, None, 1 if isinstance(value, str) else "text")
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (-1, 0, value + 1, 2**31 - 1, 10**30)
    elif isinstance(value, float):
        yield from (-1.0, 0.0, 1e308, -1e308, math.nan)
    elif isinstance(value, str):
        yield from ("", value + value[:1], "\ud800")
    elif isinstance(value, bytes):
        yield from (b"", value + value[:1])
    elif isinstance(value, list):
        yield from ([], value + value[-1:], value[::-1])
    else:
        yield from ({}, [[]], -1, 1.5)


def edits(value, path=""):
    """Copies that each differ in one place, with that place. Of a list of plain values, the ends stand for all."""
    keys = [*value] if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    if isinstance(value, list) and value and not isinstance(value[0], dict):
        keys = sorted({0, len(value) - 1})
    for key in keys:
        here = (
            (f"{path}/{key} = {'removed' if new is REMOVED else ascii(new)[:40]}", new)
            for new in replacements(value[key])
        )
        for place, new in [*here, *edits(value[key], f"{path}/{key}")]:
            edited = copy.copy(value)
            edited[key] = new
            if new is REMOVED:
                del edited[key]
            yield place, edited


def as_parquet(columns, schema):
    """With the types that it had where the values allow it, and None if Arrow cannot hold them at all."""
    for types in {field.name: field.type for field in schema}, {}:
        try:
            table = pa.table({name: pa.array(cells, types.get(name)) for name, cells in columns.items()})
            pq.write_table(table, file := pa.BufferOutputStream())
            return file.getvalue().to_pybytes()
        except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
            continue
    return None


def damaged_copies(files):
    for name, content in files.items():
        yield f"{name} removed", {other: files[other] for other in files if other != name}
        yield f"{name} cut", files | {name: content[: len(content) // 2]}
        if name.endswith(METADATA):
            for place, edited in edits(json.loads(content)):
                yield place, files | {name: json.dumps(edited).encode()}
        else:
            table = pq.read_table(pa.BufferReader(content))
            for place, edited in edits(table.to_pydict(), name):
                if changed := as_parquet(edited, table.schema):
                    yield place, files | {name: changed}


def opens(files):
    try:
        return bool(read_model(files, "damaged"))
    except InputError:
        return False


def write_model(files):
    shutil.rmtree("damaged", ignore_errors=True)
    for name, content in files.items():
        write(Path("damaged", name), content)


def bugs(files, data):
    write_model(files)
    for line in COMMANDS:
        done = run_in_process(*line.replace("DATA", data).split())
        if done.returncode not in (0, 1, 2):
            yield f"{line.split()[0]}: {done.stderr.decode().strip().splitlines()[-1][:150]}"


@pytest.mark.parametrize("name", TRAINING_COMMANDS)
def test_no_change_to_a_model_is_taken_for_a_bug(name):
    files, data = new_model(name), TRAINING_COMMANDS[name].split()[1]
    copies = [*damaged_copies(files)]
    random.Random(0).shuffle(copies)
    accepted = [(place, edited) for place, edited in copies if edited != files and opens(edited)]
    assert len(copies) > 1.2 * len(accepted) > 100
    assert [(place, bug) for place, edited in accepted[:SAMPLE] for bug in bugs(edited, data)] == []


def test_a_spark_pipeline_whose_indexer_has_lost_a_level_is_damaged():
    files = contents(SAVED_MODELS / "v1/pipeline")
    metadata = json.loads(files[METADATA])
    del metadata["mlsgd"]  # Without it, the stages are read as Spark's own.
    files[METADATA] = json.dumps(metadata).encode()
    # Spark's own pipelines have no SQL stage, so the indexer stands in for it.
    files |= {name.replace("1_StringIndexer", "0_SQLTransformer"): files[name] for name in files if "1_Str" in name}
    place = "stages/1_StringIndexer_mlsgd/data/part-00000.parquet/labelsArray/0/0/0 = None"
    write_model(dict(damaged_copies(files))[place])
    assert "are missing or are not text" in refusal("inspect", "damaged")


@pytest.mark.parametrize(
    ("name", "places"),
    [
        (
            "exportable",
            [
                "/mlsgd/terms/1/levels = None",
                "/mlsgd/terms/1/levels/0 = removed",
                "/mlsgd/terms/1/levels/0 = '\\ud800'",
                "/mlsgd/terms/2/parts/1 = removed",
                "/paramMap/threshold = nan",
                "mlsgd/spreads.parquet/index/0 = None",
            ],
        ),
        (
            "stream",
            [
                "/mlsgd/params/stepSize = removed",
                "/mlsgd/params/miniBatchFraction = 0.0",
                "/mlsgd/training/batches = None",
                "mlsgd/stream.parquet/origin/0/0 = nan",
                "mlsgd/stream.parquet/unit/0 = 0.0",
                "mlsgd/stream.parquet/weight/0 = None",
            ],
        ),
    ],
)
def test_what_cannot_be_is_called_damage(name, places):
    copies = dict(damaged_copies(new_model(name)))
    for place in places:
        write_model(copies[place])
        assert "is damaged" in refusal("stream", "later.rows.csv", "-o", "damaged", *PROMPTLY), place
