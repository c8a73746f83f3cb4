"""drift, the summary that it rests on, and the range warning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    LINEAR,
    SAMPLES,
    SAVED_MODELS,
    editing_metadata,
    frame,
    make_data,
    metadata_of,
    predictions,
    refusal,
    result,
    run,
    train,
    write,
    write_csv,
    write_table,
)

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


def fahrenheit(celsius):
    return 1.8 * celsius + 32


@pytest.mark.parametrize("kind", ["csv", "libsvm"])
@pytest.mark.parametrize(("usual", "other"), [(np.asarray, fahrenheit), (fahrenheit, np.asarray)])
def test_a_temperature_on_another_scale_is_warned_of(usual, other, kind):
    def saved(temperatures):
        lines = (f"{row % 2}{',' if kind == 'csv' else ' 1:'}{value}\n" for row, value in enumerate(temperatures))
        return write(f"data.{kind}", "label,t\n" * (kind == "csv") + "".join(lines))

    train(saved(usual(np.linspace(0, 41, 1000))))
    spring = np.linspace(8, 24, 200)
    assert "range" not in run("predict", "model", saved(usual(spring))).stderr
    assert "range" not in run("predict", "model", saved(usual(np.full(200, 41.001)))).stderr
    assert "range" not in run("predict", "model", saved(other(spring)[:5])).stderr
    assert "outside the training range: 100% of" in run("predict", "model", saved(other(spring))).stderr


@pytest.mark.parametrize("kind", ["multiclass", "linear"])
def test_the_parts_of_a_vector_are_watched(kind):
    x, y = make_data(kind, 1000)

    def libsvm(x):
        lines = (
            f"{label} {' '.join(f'{at}:{v}' for at, v in enumerate(row, 1))}\n" for label, row in zip(y, x, strict=True)
        )
        return write("data.libsvm", "".join(lines))

    flags = LINEAR if kind == "linear" else ()
    train(libsvm(x), *flags)
    run("drift", "model", "data.libsvm", "--max", "psi=0")
    train(write_csv(x, y), *flags, model="of_table")
    found = result("drift", "model", libsvm(x * [1, 1, 1000, 1, 1]))
    assert (found["columns"][0]["column"], found["columns"][1]["psi"]) == ("features[3]", 0)
    assert found["score"]["psi"] > 0.25
    assert "'features[3]'" in run("predict", "model", "data.libsvm").stderr
    assert result("drift", "of_table", "data.libsvm")["columns"][0] == found["columns"][0] | {"column": "x2"}


def drift_of(table, *flags, **settings):
    return result("drift", "model", write_table(table, "new.csv"), *flags, **settings)


def train_on(table, *flags):
    """With labels that are noise."""
    table.assign(label=np.arange(len(table)) % 2).to_csv("train.csv", index=False)
    return train("train.csv", "--reg-param", 0.01, *flags)


@pytest.mark.parametrize(("usual", "share"), [(0, 0.08), (0, 0.03), (1e6, 0.08), (150, 0.08)])
def test_a_column_of_mostly_one_value_has_bins_for_the_others(usual, share):
    def refunds(seed, factor=1):
        rng = np.random.default_rng(seed)
        return pd.DataFrame({"refund": np.where(rng.random(8000) < share, factor * rng.lognormal(5, 0.8, 8000), usual)})

    train_on(refunds(0))
    assert by_column(drift_of(refunds(1)))["refund"] < 0.01
    assert by_column(drift_of(refunds(1, 10)))["refund"] > 4 * share


@pytest.mark.parametrize("terms", [("band", "levels(band)"), ("spline(band)", "levels(band):town")])
def test_new_levels_are_seen_beside_a_line(terms):
    table = pd.DataFrame({"band": np.arange(1000) % 5 * 10, "town": np.resize(["a", "b", "c"], 1000)})
    train_on(table, *(f"--term={term}" for term in terms))
    found = drift_of(table.replace({"band": {0: np.nan, 20: 21, 40: 50}}))["columns"]
    band = next(column for column in found if column["column"] == "band")
    assert (band["missingShare"], band["unseenShare"], band["outOfRangeShare"]) == (0.2, 0.4, 0.2)


@pytest.mark.parametrize("term", ["hash(user)", "hash(user, 4)", "hash(user:town)"])
def test_new_hashed_values_are_unseen(term):
    def visits(seed, prefix="u"):
        users = pd.Series(np.random.default_rng(seed).integers(0, 3000, 4000)).astype(str)
        return pd.DataFrame({"user": (prefix + users).mask(users.index % 10 == 0), "town": users.index % 3})

    train_on(old := visits(0), "--term", term, "--feature-cols", "town")
    assert by_column(drift_of(old), "unseenShare")["user"] == 0
    for new in visits(1), visits(1, "v"):
        share = (new.user.notna() & ~new.user.isin(old.user)).mean()
        assert by_column(drift_of(new), "unseenShare")["user"] == pytest.approx(share, abs=0.005)


def test_other_spellings_of_the_same_values_are_no_drift():
    def spelled(*values):
        return pd.DataFrame({"listed": np.resize(values, 900), "hashed": np.resize(values, 900)})

    flags = "--categorical-cols", "listed", "--term", "hash(hashed)", "--null-value=-9"
    train_on(spelled("café", "1.5", "True", "-9.0"), *flags)
    drift_of(spelled("cafe\u0301", "1.50", "true", "-9"), "--max", "psi=0", "--max", "unseenShare=0")


def test_values_that_hide_behind_others_are_allowed_for(cluster):
    users = pd.DataFrame({"user": np.arange(600_000) // 2, "label": np.arange(600_000) % 3 % 2})
    users.to_parquet(old := Path("old.parquet").absolute(), row_group_size=200_000)
    train(old, "--term", "hash(user, 4)", "--reg-param", 0.1, *cluster.flags)
    found = drift_of(pd.DataFrame({"user": np.arange(290_000, 310_000)}))
    assert by_column(found, "unseenShare")["user"] == pytest.approx(0.5, abs=0.01)


def test_rows_without_weight_are_left_out_as_in_training():
    table = pd.DataFrame({"a": np.random.default_rng(0).normal(size=3000), "shop": np.arange(3000) % 2})
    table = table.assign(w=(table.a < 0.5) * 2.5, town=np.where(table.a > 1, "far", "near"))
    train_on(table, "--weight-col", "w")
    limits = "--max", "psi=0", "--max", "unseenShare=0", "--max", "outOfRangeShare=0"
    found = drift_of(table, "--by", "shop", *limits)
    assert found["rows"] == sum(segment["rows"] for segment in found["segments"]) == np.count_nonzero(table.w)
    assert f"Left out {(table.w == 0).sum()} rows" in found["warnings"][0]
    everything = drift_of(table.drop(columns="w"))
    assert by_column(everything)["a"] > 0.25
    assert everything == drift_of(table, "--drop-cols", "w") == drift_of(table.assign(w=0))
    assert everything == drift_of(table.assign(w=np.nan))


def test_dropped_columns_are_neither_listed_nor_gated(model):
    job = "drift", model, loans(3000, 1, note="a much longer note than any before it"), "--by", "owns"
    whole, found = result(*job), result(*job, "--drop-cols", "NO*,town")
    assert found["columns"] == [column for column in whole["columns"] if column["column"] not in ("note", "town")]
    assert found["score"] == whole["score"]
    assert "note" not in by_column(found["segments"][0])
    run(*job, "--max", "psi=1", code=3)
    run(*job, "--max", "psi=1", "--drop-cols", "note")
    assert "no column 'nite'" in refusal(*job, "--drop-cols", "nite")


def test_a_vector_or_one_of_its_features_can_be_dropped():
    x, y = make_data(columns=3)
    pd.DataFrame({"features": list(x), "label": y}).to_parquet(data := "data.parquet")
    train(data)
    found = result("drift", "model", data, "--drop-cols", "features[1]")
    assert set(by_column(found)) == {"features[0]", "features[2]"}
    assert result("drift", "model", data, "--drop-cols", "features")["columns"] == []


def saved_profile(model="model"):
    return metadata_of(model)["mlsgd"]["profile"]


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
    saved = SAVED_MODELS / "v1"
    assert "the mlsgd that saved it kept none" in refusal("drift", saved / "binomial", saved / "rows.csv")
    run("stream", SAMPLES / "spam.libsvm", "-o", "model")
    assert "stream keeps none" in refusal("drift", "model", SAMPLES / "spam.libsvm")


def edits(value):
    """Each way to spoil one field of a saved value."""
    if isinstance(value, dict):
        for key in value:
            yield from ({**value, key: edited} for edited in edits(value[key]))
    elif isinstance(value, list) and value:
        yield from ([edited, *value[1:]] for edited in edits(value[0]))
        yield from (value[1:], value[:1] + value, value[::-1])
    yield from (None, -1, 0, 10**30, 1e308, "levels", "numbers", "\ud83d", [1.5], ["a"])


def with_profile(profile):
    with editing_metadata() as metadata:
        metadata["mlsgd"]["profile"] = profile


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
@pytest.mark.parametrize("kind", ["numbers", "levels", "hash", "vector"])
def test_no_edit_of_the_summary_is_an_internal_error(kind):
    x, y = make_data("multiclass" if kind == "levels" else "binary", 200, 2)
    words = [f"w{row % 9}" for row in range(200)]
    table = pd.DataFrame({"features": {"numbers": x[:, 0], "vector": list(x)}.get(kind, words), "label": y})
    mlsgd.train(table, reg_param=0.1, term=["hash(features, 4)"] if kind == "hash" else []).save("model")
    saved, refused = saved_profile(), 0
    for profile in edits(saved):
        with_profile(profile)
        try:
            found = mlsgd.load("model").drift(table)
        except mlsgd.DataError:
            refused += 1
        else:
            assert np.isfinite([column["psi"] for column in [*found["columns"], found["score"]]]).all()
    assert refused > 200


@pytest.mark.parametrize(
    "edit",
    [
        lambda columns: columns[0]["counts"].insert(0, 1),
        lambda columns: columns[0]["counts"].__setitem__(0, 2**62),
        lambda columns: columns[0]["range"].reverse(),
        lambda columns: columns[0].update(aspect="lengths"),
        lambda columns: columns.pop(),
    ],
)
def test_a_damaged_summary_is_refused(edit):
    train(data := write_csv(*make_data()))
    with editing_metadata() as metadata:
        edit(metadata["mlsgd"]["profile"]["columns"])
    assert "is damaged: the summary of" in refusal("drift", "model", data)


@given(st.lists(st.floats(-1e150, 1e150) | st.sampled_from([0.0, 1.0, np.nan]), min_size=1, max_size=60))
def test_any_column_is_stable_against_itself(values):
    found = Distribution.of_numbers("x", np.array(values))
    counts = np.bincount(found.bins_of(np.array(values)), minlength=len(found.counts))
    assert stability_index(np.array(found.counts), counts) == 0
    assert (
        found.range is None or found.range.limits[0] <= np.nanmin(values) <= np.nanmax(values) <= found.range.limits[1]
    )


def test_the_summary_leaves_the_hold_out_out():
    """The latest rows are held out, and they alone have large values."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": range(1000), "x": rng.random(1000), "label": rng.random(1000)})
    table.loc[800:, "x"] += 10
    table.to_csv("data.csv", index=False)
    table[:800].to_csv("early.csv", index=False)
    train("data.csv", *LINEAR, "--time-col", "day", "--validation-fraction", 0.2)
    (column,) = result("drift", "model", "early.csv")["columns"]
    assert column["psi"] == pytest.approx(0, abs=1e-3)
