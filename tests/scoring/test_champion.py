"""--champion and --min-gain."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    CHURN,
    LINEAR,
    SAMPLES,
    SAVED_MODELS,
    contents,
    frame,
    make_data,
    predictions,
    refusal,
    result,
    run,
    train,
    write_csv,
)

from mlsgd_cli.metrics import comparison
from mlsgd_cli.metrics.gates import Verdict
from mlsgd_cli.settings.deciding import Gate

Z = stats.norm.ppf(0.975)
WEAK = "--drop-cols", "x0"


def delong_error(y, first, second):
    """From the whole table of pairs, as in the paper."""
    wins = [np.sign(scores[y == 1, None] - scores[None, y == 0]) / 2 for scores in (first, second)]
    gaps = wins[0] - wins[1]
    return np.hypot(stats.sem(gaps.mean(axis=1)), stats.sem(gaps.mean(axis=0)))


def interval(gain):
    return [gain["value"], gain["low"], gain["high"]]


def paired(differences):
    return pytest.approx(differences.mean() + Z * stats.sem(differences) * np.array([0, -1, 1]))


def test_binary_gains_have_paired_intervals(monkeypatch):
    x, y = make_data(rows=1500)
    train(data := write_csv(x, y), "--term", "bins(x2, 4)", "--feature-cols", "x2", model="old")
    train(data)
    ours, theirs = (predictions(data, model=name).probability.to_numpy() for name in ("model", "old"))
    found = result("evaluate", "model", data, "--champion", "old")
    gain = found["champion"]["gain"]
    assert found["champion"]["metrics"] == pytest.approx(result("evaluate", "old", data)["metrics"])
    value = found["metrics"]["areaUnderROC"] - found["champion"]["metrics"]["areaUnderROC"]
    assert interval(gain["areaUnderROC"]) == pytest.approx(
        value + Z * delong_error(y, ours, theirs) * np.array([0, -1, 1])
    )
    assert interval(gain["logLoss"]) == paired(np.log(np.abs(1 - y - ours) / np.abs(1 - y - theirs)))
    assert interval(gain["accuracy"]) == paired(1.0 * ((ours > 0.5) == y) - ((theirs > 0.5) == y))
    assert gain["f1"]["low"] is None
    monkeypatch.setattr(comparison, "_MOST_PAIRS", 300)
    sampled = result("evaluate", "model", data, "--champion", "old")["champion"]["gain"]["areaUnderROC"]
    assert 0 < abs((sampled["high"] - value) / (gain["areaUnderROC"]["high"] - value) - 1) < 0.15


def test_weighted_regression_gains_agree_with_a_bootstrap():
    x, y = make_data("linear", 2000)
    rng = np.random.default_rng(0)
    w = rng.uniform(0, 3, len(y))
    flags = write_csv(x, y, w=w), *LINEAR, "--weight-col", "w"
    train(*flags, "--reg-param", 0.1, model="old")
    train(*flags)
    errors = [(predictions(flags[0], model=name).prediction.to_numpy() - y) ** 2 for name in ("old", "model")]
    draws = rng.poisson(1, (2000, len(y))) * w
    old, new = (draws @ squares / draws.sum(axis=1) for squares in errors)
    gain = result("evaluate", "model", flags[0], *flags[3:], "--champion", "old")["champion"]["gain"]
    for metric, gains in ("mse", old - new), ("rmse", old**0.5 - new**0.5):
        assert gain[metric]["value"] == pytest.approx(gains.mean(), rel=0.02)
        assert gain[metric]["high"] - gain[metric]["value"] == pytest.approx(Z * gains.std(), rel=0.1)


@pytest.mark.parametrize("command", [["train"], ["tune", "--folds", 2, "--reg-param", 0.001]], ids=lambda c: c[0])
def test_only_a_better_model_replaces_the_champion(command):
    data = write_csv(*make_data())
    job = *command, data, "-o", "model", "--overwrite", "--validation-fraction", 0.3, "--champion", "./model"
    job += "--min-gain", "areaUnderROC=0", "--min-gain", "logLoss=0"
    first = result(*job, *WEAK)
    assert first["champion"] is None
    assert "no champion" in first["warnings"][0]
    second = result(*job)
    assert second["champion"]["metrics"] == pytest.approx(first["validation"])
    again = result(*job)
    assert {tuple(interval(gain)) for gain in again["champion"]["gain"].values()} == {(0, 0, 0), (0, None, None)}
    before = contents("model")
    assert "the gain in areaUnderROC is -" in refusal(*job, *WEAK, code=3)
    assert contents("model") == before


def test_a_gain_of_exactly_the_limit_passes():
    assert Verdict(Gate("accuracy", "min", 0.1, "gain"), 0.3 - 0.2).passed
    assert not Verdict(Gate("accuracy", "min", 0.1, "gain"), 0.0999999).passed


@pytest.mark.parametrize("split", [("--validation-fraction", 0.3), ("--validation-fraction", 0.3, "--group-col", "g")])
def test_the_champion_reads_a_pipe_in_its_own_way(split):
    table = frame(*make_data(), code=np.arange(400) % 4, g=np.arange(400) // 5).astype({"label": "Int64"})
    table.loc[::9, "x0"], table.loc[::11, "label"] = -999, None
    table.to_csv("data.csv", index=False)
    old = train("data.csv", *split, "--null-value", -999, "--categorical-cols", "code", model="old")
    plain = train("data.csv", *split)
    new = train("-", *split, "--champion", "old", stdin=Path("data.csv").read_bytes())
    assert new["champion"]["metrics"] == pytest.approx(old["validation"])
    assert new["validation"] == pytest.approx(plain["validation"])
    for model, other in ("old", "model"), ("model", "old"):
        found = result("evaluate", model, "data.csv", "--champion", other)
        assert found["metrics"] == pytest.approx(result("evaluate", model, "data.csv")["metrics"])
        assert found["champion"]["metrics"] == pytest.approx(result("evaluate", other, "data.csv")["metrics"])


def moods(rows=1500):
    """-1 is a telling number, `none` a telling level, and the dates could be read in either order."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mood": rng.integers(-1, 3, rows), "plan": rng.choice(["none", "some", "full"], rows)})
    month = rng.integers(1, 13, rows)
    table["day"] = [f"{d:02}/{m:02}/2024" for d, m in zip(rng.integers(1, 13, rows), month, strict=True)]
    table["label"] = 1 * (rng.logistic(size=rows) < 1.5 * table.mood + (table.plan == "none") + month / 3 - 3)
    return table


MOODS = "--term", "month(day)", "--reg-param", 0.001
DAY_FIRST = "--date-format", "%d/%m/%Y"


@pytest.mark.parametrize("data", ["data.csv", "data.parquet"])
@pytest.mark.parametrize(
    "flags",
    [("--null-value=-1", *DAY_FIRST), ("--null-value=none", *DAY_FIRST), ("--date-format", "%m/%d/%Y")],
    ids=["number", "level", "date"],
)
def test_the_challengers_flags_do_not_reach_the_champion(flags, data):
    moods().to_csv("data.csv", index=False)
    moods().to_parquet("data.parquet")
    split = "--validation-fraction", 0.3
    held_out = train(data, *MOODS, *DAY_FIRST, *split, model="old")["validation"]
    whole = pytest.approx(result("evaluate", "old", data)["metrics"])
    job = data, *MOODS, *flags, "--champion", "old"
    assert train(*job, *split)["champion"]["metrics"] == pytest.approx(held_out)
    found = train(*job, "--validation", data)
    assert found["champion"]["metrics"] == whole
    assert found["validation"] == pytest.approx(result("evaluate", "model", data)["metrics"])
    assert result("evaluate", "model", data, "--champion", "old")["champion"]["metrics"] == whole


def test_the_champion_fills_gaps_that_the_challenger_would_refuse():
    table = moods().drop(columns="day")
    table.to_csv("old.csv", index=False)
    train("old.csv", model="old")
    table = table.assign(plan=table.plan.mask(table.index % 7 == 0, "new"), mood=table.mood.mask(table.index % 5 == 0))
    table.to_csv("gaps.csv", index=False)
    table.to_csv("words.csv", index=False, na_rep="withheld")
    strict = "--missing", "error", "--unseen", "error", "--null-value", "withheld", "--drop-cols", "mood"
    found = train("words.csv", *strict, "--validation", "words.csv", "--champion", "old")
    assert found["champion"]["metrics"] == pytest.approx(result("evaluate", "old", "gaps.csv")["metrics"])


def test_the_champion_keeps_its_first_libsvm_index():
    data = SAMPLES / "spam.libsvm"
    expected = train(data, "--reg-param", 0.1, model="old")["metrics"]
    found = train(data, "--reg-param", 0.1, "--index-base", 0, "--champion", "old")
    assert found["champion"]["metrics"] == pytest.approx(expected)


def test_flags_of_evaluate_serve_both_models():
    moods().to_csv("data.csv", index=False)
    train("data.csv", *MOODS, *DAY_FIRST)
    found = result("evaluate", "model", "data.csv", "--champion", "model", "--null-value=-1")
    assert found["champion"]["metrics"] == found["metrics"] != result("evaluate", "model", "data.csv")["metrics"]


def test_a_validation_file_sparse_input_and_a_cluster(cluster):
    data = SAMPLES / "spam.libsvm"
    train(data, "--reg-param", 1, model="old")
    expected = pytest.approx(result("evaluate", "old", data)["metrics"])
    assert train(data, "--reg-param", 0.1, "--validation", data, "--champion", "old")["champion"]["metrics"] == expected
    job = data, "--reg-param", 0.1, "--validation-fraction", 0.3, "--champion", "old"
    assert train(*job, *cluster.flags)["champion"] == train(*job)["champion"]
    job = "evaluate", "model", data, "--champion", "old", "--deciles", "--by", "label"
    assert result(*job, *cluster.flags) == result(*job)


@pytest.mark.parametrize("algorithm", ["logistic", "svm"])
def test_classes_are_matched_by_name(algorithm):
    job = *CHURN, "--reg-param", 0.01, "--algorithm", algorithm
    train(*job, "--positive-label", "No", model="old")
    found = train(*job, "--champion", "old")
    assert found["champion"]["metrics"] == pytest.approx(found["metrics"], abs=2e-3)
    assert "no hold-out" in found["warnings"][0]


def test_a_champion_that_lacks_a_class_never_predicts_it():
    table = frame(*make_data("multiclass")).replace({"label": dict(enumerate("dcba"))})
    table.to_csv("all.csv", index=False)
    table[table.label != "b"].to_csv("some.csv", index=False)
    train("some.csv", model="old")
    found = train("all.csv", "--validation", "all.csv", "--champion", "old")["champion"]["metrics"]
    assert found["accuracy"] == pytest.approx((predictions("all.csv", model="old").prediction == table.label).mean())
    assert "are not all among" in refusal("evaluate", "old", "some.csv", "--champion", "model")


def test_a_released_model_can_be_the_champion():
    saved = SAVED_MODELS / "v1"
    found = result("evaluate", saved / "binomial", saved / "rows.csv", "--champion", saved / "pipeline")
    assert found["champion"]["gain"]["areaUnderROC"]["value"] == 0


def test_what_cannot_be_compared_is_refused():
    train(data := write_csv(*make_data()), model="old")
    job = "train", data, "-o", "model"
    assert "needs a hold-out" in refusal(*job, "--champion", "old", "--min-gain", "f1=0", code=2)
    assert "needs a --champion" in refusal(*job, "--validation", data, "--min-gain", "f1=0", code=2)
    assert "another job" in refusal(*job, "--champion", "old", *LINEAR, code=2)
    assert "does not exist" in refusal(*job, "--champion", "olf", "--validation", data, "--min-gain", "f1=0")
    gate = "--champion", "old", "--validation", data, "--min-gain", "logLoss=-9"
    assert "is undefined" in refusal(*job, "--algorithm", "svm", *gate, code=3)
    pd.read_csv(data).drop(columns="x1").to_csv(data, index=False)
    assert "The champion cannot score these rows" in run(*job, "--champion", "old", code=1).stderr
