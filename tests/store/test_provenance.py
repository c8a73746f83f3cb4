"""What a model says of its own making: provenance, and the settings that train it again."""

import os
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    CHURN,
    HOLDOUT,
    SAMPLES,
    SAVED_MODELS,
    config_of,
    fit,
    frame,
    make_data,
    result,
    run,
    train,
    weights,
    write,
)

import mlsgd
from mlsgd_cli.saving.provenance import without_secrets

V1 = SAVED_MODELS / "v1"


def test_inputs_outcome_and_tags_are_saved():
    table = frame(*make_data()).astype({"label": "Int64"})
    table.loc[0, "label"] = None
    table[:100].to_csv(write("parts/a.csv", ""), index=False)
    table[100:].to_parquet("parts/b.parquet")
    os.utime("parts/a.csv", (0, 86_400))
    tags = "--tag", "git=a=b", "--tag", "from=https://ann:hunter2@host/data?sig=hunter2"
    piped = table[:7].to_csv(index=False).encode()
    trained = train("parts", "-", "--validation-fraction", 0.2, "--min", "f1=0.1", *tags, stdin=piped)
    saved = result("inspect", "model")["provenance"]
    assert [(found["path"], found["rows"], found["bytes"]) for found in saved["inputs"]] == [
        ("parts/a.csv", 100, Path("parts/a.csv").stat().st_size),
        ("parts/b.parquet", 300, Path("parts/b.parquet").stat().st_size),
        ("standard input", 7, None),
    ]
    assert saved["inputs"][0]["modified"] == "1970-01-02T00:00:00+00:00"
    assert (saved["validation"], saved["gates"]) == (trained["validation"], trained["gates"])
    assert saved["tags"] == {"git": "a=b", "from": "https://host/data"}
    assert "Tags\tgit\ta=b" in run("inspect", "model").stdout
    assert result("inspect", V1 / "binomial")["provenance"] is None


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("s3://key:se/cr@et@bucket/a.csv", "s3://bucket/a.csv"),
        ("see tls://u:p@host:1#token and data/what?.csv", "see tls://host:1 and data/what?.csv"),
        ("s3://bucket/user=ann@example.org/a.csv", "s3://bucket/user=ann@example.org/a.csv"),
    ],
)
def test_addresses_lose_their_credentials(text, kept):
    assert without_secrets(text) == kept


@pytest.mark.parametrize(
    "job",
    [
        ["train", *CHURN, "--term", "spline(tenure, 4)", "--term", "Contract:tenure", "--penalty-factor", "tenure=0.5"],
        ["train", *CHURN, "--decreasing", "tenure", "--no-standardize-levels", "--reg-param", 1e-3, "--seed", 0],
        ["train", *CHURN, "--validation-fraction", 0.3, "--choose-threshold", "recall=0.8", "--positive-label", "No"],
        ["train", *CHURN, "--validation", HOLDOUT, "--choose-threshold", "f1", "--drop-cols", "P*"],
        ["tune", *CHURN, "--folds", 2, "--reg-param=1,0.01", "--elastic-net-param=0.5", "--validation-fraction", 0.2],
        ["train", SAMPLES / "spam.libsvm", "--algorithm", "svm", "--step-size", 0.5, "--max-iter", 5, "--threshold", 0],
    ],
    ids=range(6),
)
def test_the_printed_settings_train_the_same_model(job):
    first = result(*job, "-o", "model")
    assert train(job[1], "--config", config_of(), model="again")["threshold"] == first["threshold"]
    assert_array_equal(weights("again"), weights())


def test_odd_names_and_reading_flags_survive_and_serve_predict():
    name = 'a, "b"\\ é\x7f'
    table = frame(*make_data()).rename(columns={"x0": name})
    write("data.csv", table.to_csv(index=False, sep=";", decimal=",").encode("utf-16"))
    train("data.csv", "--encoding", "utf-16", "--term", f"bins(`{name}`, 3)", "--drop-cols", "x1", "--reg-param", 0.1)
    assert tomllib.loads(Path(config_of()).read_text())["encoding"] == "utf-16"
    assert_array_equal(fit("data.csv", "--config", "job.toml", model="again"), weights())
    assert len(run("predict", "model", "data.csv", "--config", "job.toml").stdout.splitlines()) == 401


@pytest.mark.parametrize(
    ("model", "data"), [("binomial", "rows.csv"), ("multinomial", "rows.csv"), ("svm", "rows.libsvm")]
)
def test_a_released_model_gives_what_it_saved(model, data):
    assert "kept neither its hold-out" in run("inspect", V1 / model, "--as-config").stderr
    assert_allclose(fit(V1 / data, "--config", config_of(V1 / model)), weights(V1 / model), atol=0.02)


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
def test_from_python():
    table = pd.read_parquet(SAMPLES / "flats.parquet")
    model = mlsgd.tune(table, algorithm="linear", label_col="rent", drop_cols="demand", folds=2, tag={"run": 7})
    assert model.inspect()["provenance"]["tags"] == {"run": "7"}
    assert model.inspect()["provenance"]["inputs"] == [{"path": "the table", "bytes": None, "rows": len(table)}]
    assert mlsgd.train(table, **model.settings).coefficients.equals(model.coefficients)
