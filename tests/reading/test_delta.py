"""A Delta table reads as its live files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from support import LINEAR, RIDGE, coefficients, predictions, refusal, result, ridge_of_csv, run, train, write

import mlsgd

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": _rng.normal(size=90), "town": ["a b", "x/y=1%", None] * 30, "year": [2023, 2024] * 45})
TABLE["label"] = TABLE.x + TABLE.town.isna() + TABLE.year % 2 + _rng.normal(size=90)


@pytest.fixture
def rewritten():
    for rows in TABLE[:30], TABLE, TABLE[:60]:
        write_deltalake("t", rows, mode="overwrite", partition_by=["town", "year"])


@pytest.mark.usefixtures("rewritten")
def test_each_version_gives_the_model_of_its_rows(cluster):
    train("t", *RIDGE)
    assert coefficients() == ridge_of_csv(TABLE[:60])
    train("t", *RIDGE, "--delta-version", 1, *cluster.flags)
    assert coefficients() == ridge_of_csv(TABLE)
    assert len(mlsgd.load("model").predict("t", delta_version=0)) == 30
    assert train("t", *RIDGE, "--delta-version", 0, "--validation", "flat.csv")["rows"] == 30
    assert "no version 3. Its latest is 2" in refusal("evaluate", "model", "t", "--delta-version", 3)
    assert "Delta tables only" in refusal("evaluate", "model", "flat.csv", "--delta-version", 1, code=2)


@pytest.mark.usefixtures("rewritten")
def test_dead_files_are_not_read_through_a_glob_or_a_partition():
    for data in ["t/**/*.parquet"], sorted(Path("t").rglob("year*/*.parquet")), sorted(Path("t").iterdir()):
        assert train(*data, *RIDGE)["rows"] == 60
    assert train("t/town=__HIVE_DEFAULT_PARTITION__", *RIDGE)["rows"] == 20


@pytest.mark.usefixtures("rewritten")
def test_a_vacuumed_version_is_refused():
    DeltaTable("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "vacuumed" in refusal("train", "t", "-o", "model", *RIDGE, "--delta-version", 1)


def test_a_glob_over_a_partly_vacuumed_version_is_refused():
    for rows in TABLE[:30], TABLE[30:].assign(year=2025):
        write_deltalake("t", rows, mode="append", partition_by=["year"])
    DeltaTable("t").delete("year = 2025")
    DeltaTable("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "vacuumed" in refusal("train", "t/*/*.parquet", "-o", "model", *RIDGE, "--delta-version", 1)


def test_an_added_column_is_a_gap_in_older_files():
    later = TABLE[45:].assign(bonus=range(45), day=pd.Timestamp("2024-01-02", tz="UTC"))
    write_deltalake("t", TABLE[:45])
    write_deltalake("t", later, mode="append", schema_mode="merge")
    train("t", *RIDGE)
    assert coefficients() == ridge_of_csv(pd.concat([TABLE[:45], later]))
    run("predict", "model", "t", "--keep-cols", "bonus", "-o", "scores.parquet")
    assert pd.read_parquet("scores.parquet").bonus.sum() == sum(range(45))


@pytest.mark.parametrize(
    "value", [pd.Timestamp("2024-01-02 03:04:05", tz="UTC"), pd.Timestamp(2024, 1, 2).date(), True, 1.5]
)
def test_partitions_keep_their_type(value):
    write_deltalake("t", TABLE.assign(part=value), partition_by=["part"])
    train("t", *RIDGE, "--id-cols", "part")
    assert str(predictions("t").part[0]).startswith(str(value)[:19])


def test_what_cannot_be_honoured_is_refused_by_name():
    write_deltalake("t", TABLE, configuration={"delta.enableDeletionVectors": "true"})
    assert train("t", *RIDGE)["rows"] == 90
    actions = [json.loads(line) for line in next(Path("t/_delta_log").glob("*.json")).read_text().splitlines()]
    add, described = (next(action[key] for action in actions if key in action) for key in ("add", "metaData"))
    vector = {
        "storageType": "u",
        "pathOrInlineDv": "vBn[lx{q8@P<9BNH/isA",
        "offset": 1,
        "sizeInBytes": 36,
        "cardinality": 2,
    }
    commits = {
        "deletion vectors": [
            {"remove": {"path": add["path"], "dataChange": True}},
            {"add": add | {"deletionVector": vector}},
        ],
        "futureFeature": [
            {
                "protocol": {
                    "minReaderVersion": 3,
                    "minWriterVersion": 7,
                    "readerFeatures": ["futureFeature"],
                    "writerFeatures": ["futureFeature"],
                }
            }
        ],
        "shallow clone": [{"add": add | {"path": Path("other.parquet").absolute().as_uri()}}],
        "has no rows": [{"remove": {"path": add["path"], "dataChange": True}}],
        "Cannot read the Delta table": [{"metaData": described | {"schemaString": "{"}}],
    }
    for mention, commit in commits.items():
        write(f"t/_delta_log/{1:020}.json", "\n".join(map(json.dumps, commit)))
        assert mention in refusal("train", "t", "-o", "other", *RIDGE)
    write_deltalake("mapped", TABLE, configuration={"delta.columnMapping.mode": "name"})
    assert "column mapping" in refusal("train", "mapped", "-o", "other", *RIDGE)


@pytest.mark.parametrize("name", ["my%20table", "at=2024-01-01 00%3A00", "top 5%"])
def test_a_path_may_hold_a_percent_sign(name):
    write_deltalake("t", TABLE)
    assert train(Path("t").rename(name), *RIDGE)["rows"] == 90


def test_a_stream_follows_appends_and_refuses_rewritten_rows():
    stream = ("stream", "t", "-o", "model", *LINEAR)
    for rows, mode, total in (TABLE, "error", None), (TABLE[:30], "overwrite", 30), (TABLE[30:], "append", 90):
        write_deltalake("t", rows, mode=mode, partition_by=["year"])
        if total:
            run(*stream)
            assert result("inspect", "model")["rows"] == total
    write_deltalake("t", TABLE[:30], mode="append")
    DeltaTable("t").optimize.compact()
    assert "rewritten in version 4" in refusal(*stream)
