"""Delta logs as other writers leave them, written out here by the protocol or by the `deltalake` library."""

import hashlib
import json
import shutil
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support import LINEAR, RIDGE, coefficients, notices, refusal, result, ridge_of_csv, run, train, write

from mlsgd_cli.io.delta.snapshot import open_snapshot
from mlsgd_cli.io.storage import LocalDisk

STREAM = ("stream", "t", "-o", "model", *LINEAR)


def rows(seed, count=30):
    x, noise = np.random.default_rng(seed).normal(size=(2, count))
    return pd.DataFrame({"x": x, "label": 2 * x + noise + seed})


def field(name, kind, **metadata):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def creation(*fields, partitions=()):
    schema = {"type": "struct", "fields": [field("x", "double"), field("label", "double"), *fields]}
    described = {"id": "one", "schemaString": json.dumps(schema), "partitionColumns": list(partitions)}
    return {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": described}


def added(path, table, **partition):
    Path("t", path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), f"t/{path}")
    return {"add": {"path": path, "partitionValues": partition, "modificationTime": 1, "dataChange": True}}


def removed(path):
    return {"remove": {"path": path, "dataChange": True}}


def commit(version, *actions, suffix="json"):
    write(f"t/_delta_log/{version:020}.{suffix}", "".join(json.dumps(action) + "\n" for action in actions))


def clean_up_log():
    table = DeltaTable("t")
    table.create_checkpoint()
    for version in range(table.version()):
        Path(f"t/_delta_log/{version:020}.json").unlink(missing_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_each_version_of_a_random_history_has_the_files_that_deltalake_finds(seed):
    rng = np.random.default_rng(seed)
    for step in range(10):
        table = rows(step).assign(town=rng.choice(["a b", "c%2F:", "é"], 30))
        mode = rng.choice(["append", "overwrite"], p=[0.8, 0.2])
        write_deltalake("t", table, mode=mode, partition_by=["town"])
        opened = DeltaTable("t")
        upkeep = [opened.optimize.compact, opened.create_checkpoint, partial(opened.delete, "x > 1")]
        upkeep[rng.integers(3)]()
    for version in range(DeltaTable("t").version() + 1):
        expected = pa.table(DeltaTable("t", version).scan()).to_pandas()
        files = open_snapshot(LocalDisk(), "t", "t/_delta_log", version).files
        found = pd.concat(pd.read_parquet(f"t/{path}", partitioning=None).assign(**own) for path, own in files.items())
        assert sorted(zip(found.x, found.town, strict=True)) == sorted(zip(expected.x, expected.town, strict=True))


@pytest.mark.parametrize("layout", ["classic", "parts", "json with sidecars", "parquet with sidecars"])
def test_each_kind_of_checkpoint_stands_for_the_commits_before_it(layout):
    for seed, mode in enumerate(["append", "overwrite", "append"]):
        write_deltalake("t", rows(seed).assign(part=seed), mode=mode, partition_by=["part"])
    clean_up_log()
    write_deltalake("t", rows(3).assign(part=3), mode="append")
    classic = Path(f"t/_delta_log/{2:020}.checkpoint.parquet")
    actions, named = pq.read_table(classic), classic.with_suffix(".80a083e8-7026-4e79-81be-64bd76c43a11.parquet")
    if layout != "classic":
        classic.unlink()
    if layout == "parts":
        for part, half in enumerate([actions[:2], actions[2:]], 1):
            pq.write_table(half, classic.with_suffix(f".{part:010}.{2:010}.parquet"))
        pq.write_table(actions[:2], f"t/_delta_log/{3:020}.checkpoint.{1:010}.{2:010}.parquet")  # Still being written.
    elif "sidecars" in layout:
        Path("t/_delta_log/_sidecars").mkdir()
        pq.write_table(actions.select(["add", "remove"]), "t/_delta_log/_sidecars/files.parquet")
        kept = actions.select(["protocol", "metaData"]).to_pylist(maps_as_pydicts="strict")
        kept = [{kind: action[kind]} for action in kept for kind in action if action[kind]]
        sidecar = {"sidecar": {"path": "files.parquet"}}
        if layout.startswith("json"):
            commit(2, *kept, sidecar, suffix=named.with_suffix(".json").name.partition(".")[2])
        else:
            column = pa.array([sidecar["sidecar"], *[None] * (len(actions) - 1)])
            pq.write_table(actions.select(["protocol", "metaData"]).append_column("sidecar", column), named)
    train("t", *RIDGE)
    assert coefficients() == ridge_of_csv(pd.concat(rows(seed).assign(part=seed) for seed in (1, 2, 3)))
    assert "needs commit 0, which is gone" in refusal("train", "t", "-o", "other", *RIDGE, "--delta-version", 1)


def test_a_damaged_log_is_named():
    commit(0, *creation(), added("a.parquet", rows(0)))
    commit(2, added("b.parquet", rows(1)))
    assert "needs commit 1" in refusal("train", "t", "-o", "model", *RIDGE)
    for text in '{"add": {"pa', "[1]", '{"add": {"size": 1}}', '{"add": 5}':
        write(f"t/_delta_log/{1:020}.json", text)
        assert "is damaged" in refusal("train", "t", "-o", "model", *RIDGE)
    write(f"t/_delta_log/{1:020}.checkpoint.parquet", "PAR1")
    assert "checkpoint.parquet is damaged" in refusal("train", "t", "-o", "model", *RIDGE)
    Path("empty/_delta_log").mkdir(parents=True)
    assert "holds no version" in refusal("train", "empty", "-o", "model", *RIDGE)


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("timestamp", "2024-01-02 03:04:05", pd.Timestamp("2024-01-02 03:04:05", tz="UTC")),
        ("timestamp", "2024-01-02T03:04:05.250000Z", pd.Timestamp("2024-01-02 03:04:05.25", tz="UTC")),
        ("timestamp_ntz", "2024-01-02 03:04:05.000000", pd.Timestamp("2024-01-02 03:04:05")),
        ("decimal(5,2)", "1.50", Decimal("1.50")),
        ("double", "1.0E10", 1e10),
        ("integer", "", None),
        ("string", "007", "007"),
    ],
)
def test_partition_values_are_read_as_spark_writes_them(kind, written, value):
    commit(0, *creation(field("part", kind), partitions=["part"]), added("a.parquet", rows(0), part=written))
    train("t", *RIDGE, "--id-cols", "part")
    run("predict", "model", "t", "-o", "scores.parquet")
    assert pq.read_table("scores.parquet")["part"][0].as_py() == value


@pytest.mark.parametrize("pattern", ["t/**/*.parquet", "./t/**", "t/*/*.parquet", "t/*"])
@pytest.mark.parametrize("by_shell", [False, True])
def test_dead_files_under_random_prefixes_are_not_read(pattern, by_shell):
    first = added("aB/0.parquet", rows(0), town="a"), added("x9/1.parquet", rows(1), town="b")
    commit(0, *creation(field("town", "string"), partitions=["town"]), *first)
    commit(1, removed("aB/0.parquet"), added("Qz/2.parquet", rows(2), town="a"))
    added("_change_data/cdc.parquet", rows(3))
    Path("t/7v").mkdir()  # As a vacuum leaves it.
    names = sorted(Path().glob(pattern.replace("./t/**", "t/*/*.parquet"))) if by_shell else [pattern]
    assert "that the Delta table does not hold" in notices(train(*names, *RIDGE))
    live = pd.concat([rows(1).assign(town="b"), rows(2).assign(town="a")])
    assert coefficients() == ridge_of_csv(live)
    assert "'t/aB': the Delta table holds nothing" in refusal("train", "t/aB", "-o", "other", *RIDGE)


def test_a_partition_that_hive_wrote_has_dead_files_of_any_name():
    files = [added(f"town=a/00000{seed}_0", rows(seed), town="a") for seed in range(2)]
    commit(0, *creation(field("town", "string"), partitions=["town"]), files[1])
    assert train("t/town=a", *RIDGE)["rows"] == 30


def test_text_files_that_lie_in_a_table_are_read_when_asked_for():
    commit(0, *creation(), added("a.parquet", rows(0)))
    write("t/exports/a.csv", rows(1, 11).to_csv(index=False))
    assert [train(name, *RIDGE)["rows"] for name in ("t", "t/exports", "t/*/*.csv")] == [30, 11, 11]


@pytest.mark.parametrize("pattern", ["lake", "lake/*", "lake/**/*.parquet", "shell:lake/*", "shell:lake/*/*/*.parquet"])
def test_folders_above_tables_give_columns(pattern):
    tables = {"EU": rows(1).assign(year=2023), "a%2Fb": rows(2).assign(year=2024)}
    for region, table in tables.items():
        for version in rows(9).assign(year=2023), table:
            write_deltalake("t", version, mode="overwrite", partition_by=["year"])
        shutil.move("t", f"lake/region={region}")
    train(*(sorted(Path().glob(pattern[6:])) if pattern.startswith("shell:") else [pattern]), *RIDGE)
    live = pd.concat([tables["EU"].assign(region="EU"), tables["a%2Fb"].assign(region="a/b")])
    assert coefficients() == ridge_of_csv(live)


def test_a_column_of_spark_vectors_is_read_with_the_names_of_its_slots(spark):
    from pyspark.ml.feature import VectorAssembler

    table = rows(0).assign(a=rows(1).x.clip(lower=0), b=rows(2).x.clip(lower=0), c=0.0)
    plain = spark.createDataFrame(table.to_numpy().tolist(), list(table))
    vectors = VectorAssembler(inputCols=["a", "b", "c"], outputCol="v").transform(plain).drop("a", "b", "c")
    vectors.coalesce(1).write.parquet(str(Path("written").absolute()))
    stored = pq.read_table("written").replace_schema_metadata()
    assert {vector["type"] for vector in stored["v"].to_pylist()} == {0, 1}  # Both sparse and dense.
    commit(0, *creation(vectors.schema["v"].jsonValue()), added("a.parquet", stored))
    train("t", *RIDGE, "--feature-cols", "x,v")
    assert coefficients() == ridge_of_csv(table)


def learned():
    return result("inspect", "model")["rows"]


@pytest.mark.parametrize("change", ["compact", "update"])
def test_a_stream_sees_a_rewrite_that_has_left_the_log(change):
    for seed in range(2):
        write_deltalake("t", rows(seed), mode="append")
    run(*STREAM)
    if change == "compact":
        DeltaTable("t").optimize.compact()
    else:
        DeltaTable("t").update({"x": "0"}, predicate="x > 1")
    write_deltalake("t", rows(2), mode="append")
    clean_up_log()
    assert "learn them twice" in refusal(*STREAM)
    assert learned() == 60
    run(*STREAM, "--overwrite")
    assert learned() == 90


def test_a_stream_goes_on_after_a_clean_up_of_the_log():
    for seed, mode in enumerate(["append", "overwrite", "append"]):
        write_deltalake("t", rows(seed), mode=mode)
    run(*STREAM)
    write_deltalake("t", rows(3), mode="append")
    clean_up_log()
    run(*STREAM)
    assert learned() == 90


def test_a_stream_minds_only_the_rewriting_of_rows_that_it_has_learned():
    commit(0, *creation(), added("a.parquet", rows(0)))
    run(*STREAM)
    commit(1, added("b.parquet", rows(1)))
    commit(2, removed("b.parquet"), added("c.parquet", rows(1)))
    run(*STREAM)
    assert learned() == 60
    commit(3, removed("a.parquet"), added("d.parquet", rows(0)))
    assert "rewritten in version 3" in refusal(*STREAM)


def ledger_of_format_2(identity, last_rewrite):
    """Rewrites the ledger of a stream that has taken one file as format 2 saved it."""
    state = pq.read_table("model/mlsgd/stream.parquet")
    marks = [hashlib.sha256(text.encode()).digest()[:16] for text in (identity, f"{identity} {last_rewrite}")]
    ledger = b"".join(marks) + state["ledger"][0].as_py()[-16:]
    pq.write_table(state.drop("ledger").append_column("ledger", [[ledger]]), "model/mlsgd/stream.parquet")


@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_ledger_of_format_2_after_a_clean_up_of_the_log(is_compacted):
    write_deltalake("t", rows(0).assign(day="monday"), partition_by=["day"])
    run(*STREAM)
    ledger_of_format_2(DeltaTable("t").metadata().id, None)
    write_deltalake("t", rows(1).assign(day="monday"), mode="append")
    if is_compacted:
        DeltaTable("t").optimize.compact()
    write_deltalake("t", rows(2).assign(day="monday"), mode="append")
    clean_up_log()
    assert ("learn them twice" in run(*STREAM, code=int(is_compacted)).stderr) == is_compacted
    assert learned() == (30 if is_compacted else 90)


@pytest.mark.parametrize("is_rewritten_first", [False, True])
def test_a_stream_resumes_from_a_ledger_of_format_2(is_rewritten_first):
    commit(0, *creation(), added("old.parquet", rows(9)))
    commit(1, removed("old.parquet"), added("a.parquet", rows(0)))
    run(*STREAM)
    ledger_of_format_2("one", 1)
    commit(2, added("b.parquet", rows(1)))
    if not is_rewritten_first:
        run(*STREAM)
    commit(3, removed("a.parquet"), added("c.parquet", rows(0)))
    assert "rewritten in version 3" in refusal(*STREAM)
    assert learned() == (30 if is_rewritten_first else 60)
