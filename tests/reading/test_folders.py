"""What Spark, Hive and Hadoop leave in a folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import (
    LINEAR,
    PROMPTLY,
    RIDGE,
    coefficients,
    notices,
    predictions,
    refusal,
    ridge_of_csv,
    run,
    train,
    write,
)

from mlsgd_cli.core.errors import SettingError
from mlsgd_cli.io.atomic import Output, sole_writer

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"x": _rng.normal(size=60).round(3), "town": ["a b", "x/y=1%", None] * 20, "year": [2023, 2024] * 30}
)
TABLE["label"] = (TABLE.x + TABLE.town.isna() + TABLE.year % 2 + _rng.normal(size=60)).round(3)
FOLDERS = {"a b": "a b", "x/y=1%": "x%2Fy%3D1%25", "": "__HIVE_DEFAULT_PARTITION__"}


@pytest.fixture
def flat():
    for (town, year), rows in TABLE.fillna({"town": ""}).groupby(["town", "year"]):
        write(f"t/town={FOLDERS[town]}/year={year}/part.csv", rows[["x", "label"]].to_csv(index=False))
    return ridge_of_csv(TABLE)


@pytest.mark.parametrize("data", ["t", "./t/", "t/*/*/part.csv", "t/**/*.csv", "t/town=*", "shell"])
def test_folders_give_columns(data, flat):
    report = train(*(sorted(Path("t").rglob("*.csv")) if data == "shell" else [data]), *RIDGE)
    assert coefficients() == flat
    assert "key=value folders: 'town', 'year'" in notices(report)


def test_what_spark_partitions_reads_back(flat, spark):
    rows = spark.createDataFrame(
        TABLE.replace({np.nan: None}).to_numpy().tolist(), "x double, town string, year int, label double"
    )
    rows.coalesce(1).write.partitionBy("town", "year").parquet(str(Path.cwd() / "by_spark"))
    train("by_spark", *RIDGE)
    assert coefficients() == flat


def test_folders_above_the_one_given_are_columns_only_for_scoring(flat):
    train("t/town=a b", *RIDGE)
    assert set(coefficients()) == {"x", "year", "(intercept)"}
    train("t", *RIDGE)
    expected = predictions("flat.csv").prediction[(TABLE.town == "a b") & (TABLE.year == 2024)]
    scored = predictions("t/town=a b/year=2024/part.csv", "--keep-cols", "year")
    assert_allclose(scored.prediction, expected)
    assert set(scored.year) == {2024}


def test_a_folder_column_that_is_absent_is_missing(flat):
    train("t", *RIDGE)
    done = run("predict", "model", write("bare.csv", "x\n1\n"))
    assert "'town' came from key=value folders" in done.stderr
    assert done.stdout == run("predict", "model", write("gaps.csv", "x,town,year\n1,,\n")).stdout
    assert "no column" in refusal("predict", "flat", "bare.csv")


def test_the_label_may_be_a_folder_and_a_files_own_column_wins():
    write("t/label=0/x=9/a.csv", "x\n1\n2\n")
    write("t/label=1/x=9/a.csv", "x\n3\n4\n")
    assert train("t", "--reg-param", 0.1)["metrics"]["accuracy"] == 1


def test_a_model_without_names_does_not_count_folders():
    train(write("data.libsvm", "1 1:1\n2 1:2\n"), *LINEAR)
    write("t/day=7/a.csv", "x\n3\n")
    assert_allclose(predictions("t").prediction, [3], rtol=1e-6)


def test_a_stream_and_a_cluster_see_the_columns(flat, cluster):
    train("t", *RIDGE, *cluster.flags)
    assert coefficients() == flat
    run("stream", "t", "-o", "streamed", *LINEAR, *PROMPTLY)
    assert "year" in coefficients("streamed")


@pytest.mark.parametrize("name", ["b.csv._COPYING_", "_temporary/0/b.csv", "b.csv.tmp", "b.csv.part", "empty.csv"])
@pytest.mark.parametrize("how", ["folder", "glob", "shell"])
def test_unfinished_parts_are_skipped_with_a_notice(name, how):
    text = TABLE.to_csv(index=False)
    write("t/a.csv", text)
    write(f"t/{name}", "" if name == "empty.csv" else text)
    is_asked_for = how == "shell" and name.endswith((".tmp", ".part"))
    report = train(*{"folder": ["t"], "glob": ["t/**/*.csv*"], "shell": sorted(Path("t").iterdir())}[how], *RIDGE)
    assert report["rows"] == (120 if is_asked_for else 60)
    assert is_asked_for or name.partition("/")[0] in notices(report)


def test_the_part_files_of_dask_are_finished():
    for number in range(2):
        write(f"t/{number}.part", TABLE.to_csv(index=False))
    assert train("t", *RIDGE)["rows"] == 120


@pytest.mark.parametrize(
    ("log", "layout"),
    [
        ("_spark_metadata/0", "Spark stream"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_that_we_do_not_read_is_refused_by_name(log, layout):
    write(f"lake/t/{log}", json.dumps({}))
    folder = "lake/t/data/day=1" if layout == "Iceberg" else "lake/t/day=1"
    files = [write(f"{folder}/{name}.parquet", TABLE.to_parquet()) for name in "ab"]
    for data in ["lake/t"], ["lake"], [folder], ["lake/**/*.parquet"], files:
        assert layout in refusal("train", *data, "-o", "model", *RIDGE)
    assert layout in refusal("stream", "lake/t", "-o", "model")
    assert train(files[0], *RIDGE)["rows"] == 60


def test_a_glob_over_the_text_files_of_a_spark_stream_is_refused():
    write("t/_spark_metadata/0", "v1")
    write("t/day=1/a.csv", TABLE.to_csv(index=False))
    assert "Spark stream" in refusal("train", "t/*/*.csv", "-o", "model", *RIDGE)


def test_a_run_that_began_before_a_stream_cannot_publish_under_it():
    earlier = Output(Path("model"), True, lambda _: True)
    with sole_writer(Output(Path("model"), True, lambda _: True)) as streamed:
        streamed.write_folder({"a": b"stream"})
        with pytest.raises(SettingError, match="A stream is writing"):
            earlier.write_folder({"a": b"train"})
    assert Path("model/a").read_bytes() == b"stream"
    earlier.write_folder({"a": b"train"})
