"""drift, the summary that it rests on, and the range warning."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, SAMPLES, frame, make_data, predictions, refusal, result, run, train, write, write_csv

import mlsgd
from mlsgd_cli.metrics.profile import Distribution, stability_index


def loans(rows, seed, path=None, **changes):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(8, 0.5, rows),
            "claims": rng.poisson(0.05, rows),
            "rate": np.where(rng.random(rows) < 0.1, np.nan, rng.choice([0.1, 0.7], rows)),
            "town": rng.choice(["a", "<b>", "c"], rows, p=[0.6, 0.3, 0.1]),
            "owns": rng.choice(["true", "false"], rows),
            "user": rng.integers(0, 10**6, rows),
            "note": rng.choice(["late again", "paid in full today", "ok"], rows),
            "when": pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(rng.integers(0, 5, rows), "D"),
        }
    )
    table["label"] = 1 * (rng.logistic(size=rows) < table.amount / 2000 - 2 + (table.town == "a"))
    table.assign(**changes).to_csv(path := path or f"loans{seed}.csv", index=False)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    terms = "spline(amount)", "hash(user, 4)", "text(note)", "weekday(when)", "claims:town"
    train(
        loans(4000, 0, folder / "train.csv"), "--reg-param", 0.01, *(f"--term={t}" for t in terms), model=folder / "m"
    )
    return folder / "m"


def by_column(found, measure="psi"):
    return {column["column"]: column[measure] for column in found["columns"]}


def psi(before, now):
    before, now = np.divide(before, sum(before)), np.divide(now, sum(now))
    return (now - before) @ np.log(now / before)


def test_unchanged_data_raises_no_alarm(model):
    same = result("drift", model, model.with_name("train.csv"), "--max", "psi=0", "--max", "outOfRangeShare=0")
    assert set(by_column(same)) == {"amount", "claims", "rate", "town", "owns", "user", "note", "when"}
    pd.read_csv(loans(3000, 1)).astype({"rate": "float32"}).drop(columns="label").to_parquet("new.parquet")
    assert result("drift", model, "new.parquet", "--max", "psi=0.03", "--max", "unseenShare=0")["warnings"] == []
    assert "range" not in run("predict", model, "new.parquet").stderr


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("amount", lambda t: t.amount * 100),
        ("claims", lambda t: t.index % 2),
        ("rate", lambda t: t.rate.mask(t.index % 3 > 0)),
        ("town", "c"),
        ("owns", "true"),
        ("note", "a much longer note than any before it"),
        ("when", lambda t: t.when.mask(t.index % 2 > 0)),
    ],
)
def test_the_column_that_moved_comes_first_and_fails_the_gate(model, column, change):
    found = result("drift", model, loans(3000, 1, **{column: change}), "--max", "psi=0.25", code=3)
    assert found["columns"][0]["column"] == column
    assert found["columns"][0]["psi"] > 0.25 > 0.03 > found["columns"][1]["psi"]


def test_the_figures_equal_those_worked_out_by_hand(model):
    data = loans(3000, 1, amount=lambda t: t.amount * 1.3, town=lambda t: t.town.mask(t.index % 5 == 0, "c"))
    old, new = pd.read_csv(training := model.with_name("train.csv")), pd.read_csv(data)
    found = result("drift", model, data)

    def by_deciles(before, now):
        edges = [-np.inf, *np.quantile(before, np.arange(1, 10) / 10, method="midpoint"), np.inf]
        return pytest.approx(psi(np.histogram(before, edges)[0], np.histogram(now, edges)[0]))

    assert by_column(found)["amount"] == by_deciles(old.amount, new.amount)
    assert found["score"]["psi"] == by_deciles(
        *(predictions(rows, model=model).probability for rows in (training, data))
    )
    assert by_column(found)["town"] == pytest.approx(psi(*(t.town.value_counts().sort_index() for t in (old, new))))
    assert by_column(found, "missingShare")["rate"] == new.rate.isna().mean()
    outside = ~new.amount.between(old.amount.min(), old.amount.max())
    assert by_column(found, "outOfRangeShare")["amount"] == outside.mean() > 0


def test_segments_and_the_report(model):
    data = loans(3000, 1, shop=lambda t: t.index % 3, town=lambda t: t.town.mask(t.index % 6 == 2, "new"))
    job = "drift", model, data, "--by", "shop,owns", "--max", "unseenShare=0.2"
    found = result(*job, "--report", "r.html")
    assert [by_column(segment, "unseenShare")["town"] for segment in found["segments"][:3]] == [0, 0, 0.5]
    assert "owns" not in by_column(found["segments"][3])
    assert "unseenShare of 'town' in shop='2' is 0.5" in refusal(*job, "--max-each", "unseenShare=0.2", code=3)
    assert "&lt;b&gt;" in Path("r.html").read_text()
    assert (
        mlsgd.load(model).drift(pd.read_csv(data), by=["shop", "owns"], max={"unseenShare": 0.2})["segments"]
        == found["segments"]
    )


def test_few_rows_and_bad_usage(model):
    assert "chance alone" in result("drift", model, loans(30, 1))["warnings"][0]
    assert "The metrics are psi" in refusal("drift", model, "loans1.csv", "--max", "rmse=1", code=2)
    assert "no rows" in refusal("drift", model, loans(0, 1))


@pytest.mark.parametrize("factor", [100, 0.001])
def test_an_amount_in_another_unit_is_warned_of(model, factor):
    def changed(share):
        return loans(1000, 1, amount=lambda t: t.amount.mask(t.index < 1000 * share, t.amount * factor))

    for command in "predict", "evaluate":
        assert "6% of 'amount' (trained on" in run(command, model, changed(0.06)).stderr
        assert "range" not in run(command, model, changed(0.05)).stderr


@pytest.mark.parametrize("kind", ["multiclass", "linear"])
def test_the_parts_of_a_vector_are_watched(kind):
    x, y = make_data(kind, 1000)

    def libsvm(x):
        lines = (
            f"{label} {' '.join(f'{at}:{v}' for at, v in enumerate(row, 1))}\n" for label, row in zip(y, x, strict=True)
        )
        return write("data.libsvm", "".join(lines))

    train(libsvm(x), *["--algorithm", "linear"] * (kind == "linear"))
    run("drift", "model", "data.libsvm", "--max", "psi=0")
    train(write_csv(x, y), *["--algorithm", "linear"] * (kind == "linear"), model="of_table")
    found = result("drift", "model", libsvm(x * [1, 1, 1000, 1, 1]))
    assert (found["columns"][0]["column"], found["columns"][1]["psi"]) == ("features[3]", 0)
    assert found["score"]["psi"] > 0.25
    assert "'features[3]'" in run("predict", "model", "data.libsvm").stderr
    assert result("drift", "of_table", "data.libsvm")["columns"][0] == found["columns"][0] | {"column": "x2"}


def saved_profile(model="model"):
    return json.loads(Path(model, "metadata/part-00000").read_text())["mlsgd"]["profile"]


def test_the_summary_is_of_the_training_rows_however_they_arrive(cluster):
    table = frame(*make_data(rows=30_000), t=np.arange(30_000), town=np.array(list("abc"))[np.arange(30_000) % 3])
    table.loc[24_000:, "x0"] = 1e9
    table.to_parquet("one.parquet")
    table.to_parquet("many.parquet", row_group_size=1700)
    split = "--time-col", "t", "--validation-fraction", 0.2
    assert "Validation" not in str(train("one.parquet", *split)["warnings"])
    train(Path("many.parquet").absolute(), *split, *cluster.flags, model="other")
    columns = saved_profile()["columns"]
    assert columns == saved_profile("other")["columns"]
    assert saved_profile()["score"]["counts"] == saved_profile("other")["score"]["counts"]
    assert (sum(columns[0]["counts"]), columns[0]["range"][:2]) == (
        10_000,
        [table.x0[:24_000].min(), table.x0[:24_000].max()],
    )
    job = "drift", "model", Path("many.parquet").absolute(), "--by", "town"
    assert result(*job, *cluster.flags) == result(*job)


def test_a_model_without_a_summary_is_refused_with_the_reason():
    saved = ROOT / "tests/saved_models/v1"
    assert "the mlsgd that saved it kept none" in refusal("drift", saved / "binomial", saved / "rows.csv")
    run("stream", SAMPLES / "spam.libsvm", "-o", "model")
    assert "stream keeps none" in refusal("drift", "model", SAMPLES / "spam.libsvm")


def test_a_damaged_summary_is_refused():
    train(data := write_csv(*make_data()))
    metadata = Path("model/metadata/part-00000")
    metadata.write_text(
        metadata.read_text().replace('"counts": [', '"counts": [1, ').replace('"counts":[', '"counts":[1,')
    )
    assert "damaged" in refusal("drift", "model", data)


@given(st.lists(st.floats(-1e150, 1e150) | st.sampled_from([0.0, 1.0, np.nan]), min_size=1, max_size=60))
def test_any_column_is_stable_against_itself(values):
    found = Distribution.of_numbers("x", np.array(values))
    counts = np.bincount(found.bins_of(np.array(values)), minlength=len(found.counts))
    assert stability_index(np.array(found.counts), counts) == 0
    assert (
        found.range is None or found.range.limits[0] <= np.nanmin(values) <= np.nanmax(values) <= found.range.limits[1]
    )
