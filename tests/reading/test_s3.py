"""Data, models and outputs in S3, on a server that works and on one that fails."""

import gzip
import io
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake
from numpy.testing import assert_allclose
from s3_server import S3, SECRET
from support import (
    HOLDOUT,
    PROMPTLY,
    ROOT,
    SAMPLES,
    TIGHT,
    coefficients,
    command,
    contents,
    frame,
    make_data,
    notices,
    predictions,
    refusal,
    result,
    run,
    train,
    write,
)

import mlsgd
from mlsgd_cli.core.locations import Address
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.formats import csv
from mlsgd_cli.io.listing import find_sources
from mlsgd_cli.io.s3 import store
from mlsgd_cli.settings.reading import ReadOptions

FLAGS = ("--reg-param", 0.01, *TIGHT)
TABLE = frame(*make_data(rows=6000, columns=4), town=["a b", "c", "d"] * 2000)
CSV = TABLE.to_csv(index=False).encode()
_buckets = itertools.count()


@pytest.fixture(scope="module")
def server():
    running = S3()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in running.environment.items():
            patch.setenv(name, value)
        running.connect()
        yield running
    running.stop()


class Lake:
    def __init__(self, server):
        self.server, self.bucket = server, f"lake{next(_buckets)}"
        server.client.create_bucket(Bucket=self.bucket)

    def __truediv__(self, key):
        return f"s3://{self.bucket}/{key}"

    def put(self, key, content):
        self.server.client.put_object(Bucket=self.bucket, Key=key, Body=content)
        return self / key

    def get(self, key):
        return self.server.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def objects(self):
        found = self.server.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return [entry["Key"] for entry in found if not entry["Key"].endswith("/")]


@pytest.fixture
def lake(server, monkeypatch):
    monkeypatch.setattr(csv, "CHUNK_BYTES", 100_000)
    yield Lake(server)
    server.fault = None


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(store, "ATTEMPTS", 1)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    train(write(folder / "data.csv", CSV), *FLAGS, model=folder / "model")
    return folder


def put_form(lake, form):
    if form == "delta":
        for rows in TABLE[:9], TABLE:
            write_deltalake("delta", rows, mode="overwrite", partition_by=["town"])
        for name, content in contents("delta").items():
            lake.put(f"t/{name}", content)
    elif form in ("partitions", "glob"):
        for key in "t/", "t/_SUCCESS", "t/_temporary/0/town=c/a.parquet", "t/town=c_$folder$":
            lake.put(key, b"")
        lake.put("t2/other.csv", CSV)
        for town, rows in TABLE.groupby("town"):
            lake.put(f"t/town={town}/a.parquet", rows.drop(columns="town").to_parquet(index=False))
    else:
        as_json = TABLE.to_json(orient="records", lines=True).encode()
        lake.put(
            f"t/a.{form}", {"csv": CSV, "csv.gz": gzip.compress(CSV), "jsonl": as_json}.get(form) or TABLE.to_parquet()
        )
    return lake / ("t/**/*.parquet" if form == "glob" else "t")


@pytest.mark.parametrize("form", ["csv", "csv.gz", "jsonl", "parquet", "partitions", "glob", "delta"])
def test_the_same_table_gives_the_same_model(form, lake, local):
    train(put_form(lake, form), *FLAGS)
    assert coefficients() == pytest.approx(coefficients(local / "model"), rel=1e-5, abs=1e-8)


def test_a_bad_line_is_named(lake):
    assert f"{lake / 'a.csv'}, line 6002" in refusal("train", lake.put("a.csv", CSV + b"1,2\n"), "-o", "model")


def test_parquet_fetches_only_the_columns_in_use(lake):
    wide = frame(*make_data(rows=20_000, columns=30)).to_parquet()
    data, lake.server.fetched = lake.put("wide.parquet", wide), 0
    train(data, "--feature-cols", "x3,x20")
    assert lake.server.fetched < len(wide) / 8


def test_a_listing_of_over_a_thousand_keys(lake):
    from moto.s3.models import s3_backends

    (backend,) = (partitions["aws"] for partitions in s3_backends.values())
    for number in range(1100):
        backend.put_object(lake.bucket, f"t/{number:04}.csv", b"x,label\n1,0\n")
    names = [source.name for source in find_sources([lake / "t"], ReadOptions(), Reporter())]
    assert names == [lake / f"t/{number:04}.csv" for number in range(1100)]


def test_an_object_does_not_hide_the_prefix_of_its_name(lake):
    for key, rows in {"t": 10, "t/june": 20, "t/june/late.csv": 40, "t/july/a.csv": 80}.items():
        lake.put(key, TABLE[:rows].to_csv(index=False))
    lake.put("t/july", b"")  # Only a marker.
    expected = {"t/": 140, "t/*": 140, "t/**": 140, "t/*/": 120, "t/june/": 40, "t/july": 80, "t*": 150}
    assert {name: train(lake / name, *FLAGS)["rows"] for name in expected} == expected
    report = train(lake / "t", *FLAGS)
    assert report["rows"] == 10
    assert f"for the prefix, give {lake / 't/'}" in notices(report)
    assert "both an object and a prefix" in run("stream", lake / "t", "-o", "streamed", *PROMPTLY).stderr


def test_an_object_is_read_without_the_right_to_list(lake):
    data = lake.put("a.csv", CSV)
    lake.server.fault = lambda method, path, query: "list-type" in query and "refuse"
    assert train(data, *FLAGS)["rows"] == len(TABLE)


def test_a_glob_reads_the_live_files_of_tables_under_key_value_prefixes(lake):
    for town, rows in TABLE[:90].groupby("town"):
        for version in rows[:9], rows:
            write_deltalake(town, version.drop(columns="town").reset_index(drop=True), mode="overwrite")
        for name, content in contents(town).items():
            lake.put(f"t/town={town.replace(' ', '%20')}/{name}", content)
    train(write("flat.csv", TABLE[:90].to_csv(index=False)), *FLAGS, model="flat")
    for name in "t", "t/*/*.parquet":
        train(lake / name, *FLAGS)
        assert coefficients() == pytest.approx(coefficients("flat"), rel=1e-5, abs=1e-8)


def test_absent_input_is_exit_1(lake):
    lake.put("empty/", b"")
    lake.put("marked/_SUCCESS", b"")
    for data in lake / "nothing", lake / "nothing/*.csv", lake / "empty", lake / "marked", "s3://no-such-bucket/a*":
        assert data in refusal("train", data, "-o", "model")
    assert "does not exist" in refusal("inspect", lake / "nothing")


def test_models_and_outputs_go_there_and_come_back(lake, local):
    data, model = lake.put("a.csv", CSV), lake / "models/one"
    run("train", data, "-o", model, *FLAGS, "--report", lake / "report.html")
    assert [path for path in lake.server.written if "models/one" in path][-1].endswith("metadata/part-00000")
    assert b"<html" in lake.get("report.html")
    assert "in use" in refusal("train", data, "-o", model, "--overwrite", code=2)
    run("predict", model, data, "-o", lake / "scores.csv.gz")
    scores = pd.read_csv(io.BytesIO(lake.get("scores.csv.gz")), compression="gzip")
    assert_allclose(scores.probability, predictions(local / "data.csv", model=local / "model").probability, atol=1e-7)
    assert "--overwrite" in refusal("predict", model, data, "-o", lake / "scores.csv.gz", code=2)
    run("predict", model, data, "-o", lake / "scores.csv.gz", "--overwrite")
    run("evaluate", model, data, "--curves", lake / "curves")
    assert lake.get("curves/roc.csv").startswith(b"fpr,tpr")
    run("export", model, "-o", lake / "pipeline")
    assert coefficients(lake / "pipeline") == coefficients(model)
    assert train(data, *FLAGS, "--initial-model", model, "--validation", data)["iterations"] < 3
    assert "bucket does not exist" in refusal("train", data, "-o", "s3://no-such-bucket/model", code=2)


def test_the_example_in_the_manual_runs(server):
    server.client.create_bucket(Bucket="lake")
    for rows in pd.read_csv(SAMPLES / "churn.csv"), pd.read_csv(HOLDOUT):
        write_deltalake("customers", rows, mode="overwrite")
    for name, content in contents("customers").items():
        server.client.put_object(Bucket="lake", Key=f"customers/{name}", Body=content)
    example = re.search(r"(?s)```bash\n(.*?)```", (ROOT / "docs/sources.md").read_text())[1]
    for line in example.replace("\\\n", "").splitlines():
        run(*shlex.split(line)[1:])
    assert server.client.head_object(Bucket="lake", Key="scores/monday.parquet")["ContentLength"]


def test_from_python(lake):
    before = dict(os.environ)
    mlsgd.train(lake.put("a.csv", CSV), reg_param=0.01).save(lake / "model")
    assert len(mlsgd.load(lake / "model").predict(lake / "a.csv")) == len(TABLE)
    assert os.environ == before


def test_a_stream_takes_each_object_once(lake):
    for number in 1, 2:
        lake.put(f"landing/{number}.csv", CSV)
        run("stream", lake / "landing", "-o", "model", *PROMPTLY)
        assert result("inspect", "model")["rows"] == number * len(TABLE)
    assert "local -o" in refusal("stream", lake / "landing", "-o", lake / "model", code=2)


def test_workers_read_and_write_their_own_parts(lake, local):
    data = put_form(lake, "delta")
    run("predict", local / "model", data, "-o", lake / "scores", "--engine", "dask", "--workers", 1, process=True)
    *parts, marker = sorted((key for key in lake.objects() if key.startswith("scores/")), key=lambda key: "_" in key)
    assert marker == "scores/_SUCCESS"
    scores = pd.concat(pd.read_csv(io.BytesIO(lake.get(key))) for key in parts)
    assert_allclose(scores.probability, predictions(data, model=local / "model").probability)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("fault", ["refuse", "cut", "stall"])
@pytest.mark.parametrize("form", ["csv", "csv.gz", "parquet", "delta"])
def test_a_store_that_fails_mid_read_is_exit_74(form, fault, lake, local):
    if fault == "stall" and form.startswith("csv"):
        form = "csv"
    data, gets = put_form(lake, form), itertools.count(2 if form == "delta" else 0)
    lake.server.fault = lambda method, path, query: method == "GET" and "." in path and next(gets) > 1 and fault
    message = refusal("predict", local / "model", data, "-o", "scores.csv", code=74)
    assert "refused or did not answer" in message
    assert SECRET not in message
    assert not Path("scores.csv").exists()


@pytest.mark.usefixtures("impatient")
def test_a_store_that_refuses_all_or_is_gone_is_exit_74(lake, monkeypatch):
    data, lake.server.fault = lake.put("a.csv", CSV), lambda *_: "refuse"
    assert "ACCESS_DENIED" in refusal("train", data, "-o", "model", code=74)
    (gone := S3()).stop()
    monkeypatch.setenv("AWS_ENDPOINT_URL", gone.environment["AWS_ENDPOINT_URL"])
    assert "did not answer" in refusal("inspect", lake / "model", code=74)


def test_an_object_that_is_replaced_mid_read_is_refused(lake):
    data, gets = lake.put("a.csv", CSV), itertools.count()

    def replace_once(method, *_):
        if method == "GET" and next(gets) == 3:
            lake.put("a.csv", CSV.replace(b"1", b"2"))

    lake.server.fault = replace_once
    assert "changed while" in refusal("train", data, "-o", "model")


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("fault", ["refuse", "cut"])
def test_a_model_that_fails_mid_write_leaves_the_prefix_free(fault, lake, local):
    lake.server.fault = lambda method, path, query: method == "PUT" and "spreads" in path and fault
    assert "Cannot write" in refusal("train", local / "data.csv", "-o", lake / "model", code=74)
    assert lake.objects() == []
    lake.server.fault = None
    run("train", local / "data.csv", "-o", lake / "model")


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("part", [2, 4])
def test_a_large_output_that_fails_mid_write_leaves_the_old_one(part, lake):
    lake.put("big", b"old")
    lake.server.fault = lambda method, path, query: f"partNumber={part}" in query and "cut"
    with pytest.raises(Exception, match="Cannot write"), Output(Address(f"{lake.bucket}/big"), True).open() as file:
        file.write(np.zeros(35 << 20, np.uint8))
    assert lake.get("big") == b"old"


def test_bad_data_leaves_no_output(lake, local):
    refusal("predict", local / "model", write("bad.csv", CSV + b"1,2\n"), "-o", lake / "scores.csv")
    assert lake.objects() == []


@pytest.mark.parametrize(
    "address", [f"s3://key:{SECRET}@lake/a", f"s3://key:a/{SECRET}@lake/a", f"s3://lake/a?X-Amz-Signature={SECRET}"]
)
@pytest.mark.usefixtures("server")
def test_a_credential_in_an_address_is_refused_and_not_repeated(address, local):
    data = local / "data.csv"
    for arguments in (
        ("train", address, "-o", "model"),
        ("train", data, "-o", address),
        ("inspect", address),
        ("stream", address, "-o", "model"),
    ):
        done = run(*arguments, "--json", code=2)
        assert SECRET not in done.stdout + done.stderr
    assert SECRET not in refusal("train", address.replace("s3:", "unknown:"), "-o", "model")


@pytest.mark.usefixtures("server")
def test_a_chosen_endpoint_takes_its_keys_from_this_machine_alone(monkeypatch):
    chosen = store.ObjectStore.of(Address("lake"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "keys")
    assert chosen.keys == {}
    write("keys", "[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    assert chosen.keys == {"aws_access_key_id": "a", "aws_secret_access_key": "b"}


def test_a_source_knows_its_version(lake):
    source = find_sources([put_form(lake, "delta")], ReadOptions(), Reporter())[0]
    assert source.magic == b"PAR1"
    stored = lake.server.client.head_object(Bucket=lake.bucket, Key=source.name.removeprefix(lake / ""))
    found = source.stamp()
    assert (found["etag"], found["bytes"], found["deltaVersion"]) == (
        stored["ETag"].strip('"'),
        stored["ContentLength"],
        1,
    )


def test_a_local_run_loads_none_of_this(local):
    traced = [sys.executable, "-X", "importtime", *command("train", local / "data.csv", "-o", "model")]
    loaded = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    assert "mlsgd_cli.io.listing" in loaded
    assert [name for name in ("mlsgd_cli.io.s3", "mlsgd_cli.io.delta", "pyarrow.json") if name in loaded] == []
