"""--folds, --horizon and --refit, against separate runs on the same rows and against scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import (
    LINEAR,
    RIDGE,
    TIGHT,
    coefficients,
    config_of,
    contents,
    notices,
    predictions,
    refusal,
    result,
    run,
    terms,
    train,
    write,
    write_table,
)

BACK_TEST = "--time-col", "when", "--folds", 3, "--horizon", "1w"


def days(count=70, seed=0):
    """Ten rows a day, with gaps, weights, a slope that drifts and a level that appears late."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(count), 10)
    x = rng.normal(day / 30, 1)
    shop = np.where(day > count - 9, "new", rng.choice(["a", "b"], len(day)))
    label = (1 + day / 50) * x + (shop == "a") + rng.normal(0, 0.5, len(day))
    table = pd.DataFrame({"when": pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D"), "x": x, "shop": shop})
    table.loc[::9, "x"] = np.nan
    return table.assign(w=rng.integers(1, 4, len(day)), label=label), day


@pytest.mark.parametrize("flags", [[], terms("spline(x, 5)", "shop:x"), ["--auto"]], ids=["plain", "terms", "auto"])
def test_each_window_is_scored_as_by_a_run_on_the_rows_before_it(flags):
    table, day = days()
    flags = [*flags, *(LINEAR if "--auto" in flags else RIDGE), "--weight-col", "w"]
    found = train(write_table(table), *flags, *BACK_TEST)["crossValidation"]
    scores = []
    for fold, start in zip(found["folds"], (49, 56, 63), strict=True):
        window = write_table(table[(day >= start) & (day < start + 7)], "window.csv")
        alone = train(write_table(table[day < start], "past.csv"), *flags, "--time-col", "when", "--validation", window)
        assert (fold["trainingRows"], fold["rows"]) == (10 * start, 70)
        assert fold["metrics"] == pytest.approx(alone["validation"], rel=1e-4)
        scores += predictions(window).prediction.tolist()
    assert (found["folds"][-1]["after"], found["folds"][-1]["until"]) == ("2025-03-04", "2025-03-11")
    late = table[day >= 49]
    assert found["metrics"]["r2"] == pytest.approx(metrics.r2_score(late.label, scores, sample_weight=late.w), rel=1e-4)


@pytest.mark.parametrize("flags", [["--reg-param", 0.01], ["--auto"]])
def test_the_saved_model_is_the_same_with_folds(flags):
    data = write_table(days()[0].drop(columns="when"))
    train(data, *LINEAR, *flags, "--validation-fraction", 0.2, model="without")
    train(data, *LINEAR, *flags, "--validation-fraction", 0.2, "--folds", 3)
    assert contents("model/data") == contents("without/data")


@pytest.mark.parametrize("split", [[], ["--group-col", "when"], ["--time-col", "when"], BACK_TEST[:2] + BACK_TEST[4:]])
def test_the_folds_are_those_of_tune(split, engine_flags):
    data = Path(write_table(days()[0].dropna())).resolve()
    flags = data, *RIDGE, *split, "--folds", 3, "--validation-fraction", 0.1, *engine_flags
    scores = [fold["metrics"]["rmse"] for fold in train(*flags)["crossValidation"]["folds"]]
    assert scores == pytest.approx(result("tune", *flags, "-o", "tuned")["best"]["scores"], rel=1e-6)


@pytest.mark.parametrize("flags", [[], ["--max-iter", 2], ["--reg-param", 1e-4, "--tol", 0.1], ["--algorithm", "svm"]])
def test_a_fold_does_not_remember_its_rows_from_the_fit_that_it_starts_at(flags):
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.normal(size=(200, 250))).add_prefix("x").assign(label=rng.integers(0, 2, 200))
    found = train(write_table(noise), *flags, "--folds", 4)
    assert found["metrics"]["areaUnderROC"] > 0.95
    assert found["crossValidation"]["metrics"]["areaUnderROC"] < 0.62


def test_a_threshold_and_the_gates_use_the_scores_out_of_fold():
    table, day = days()
    table["label"] = 1 * (table.label > 2)
    flags = write_table(table), "--reg-param", 0.01, *TIGHT, *BACK_TEST
    found = train(*flags, "--choose-threshold", "recall=0.9", "--report", "page.html")
    scores = []
    for start in 49, 56, 63:
        train(write_table(table[day < start], "past.csv"), *flags[1:7], "--time-col", "when", model="past")
        scores += predictions(write_table(table[day >= start][:70], "next.csv"), model="past").probability.tolist()
    decided, pooled = np.array(scores) > found["threshold"], found["crossValidation"]["metrics"]
    assert 0.9 <= pooled["recall"] == pytest.approx(metrics.recall_score(table.label[day >= 49], decided))
    assert pooled["f1"] == pytest.approx(metrics.f1_score(table.label[day >= 49], decided))
    assert "By fold" in Path("page.html").read_text()

    areas = [fold["metrics"]["areaUnderROC"] for fold in found["crossValidation"]["folds"]]
    limit = f"areaUnderROC={(min(areas) + pooled['areaUnderROC']) / 2}"
    assert train(*flags, "--min", limit)["saved"]
    assert f"of fold {np.argmin(areas) + 1} is" in refusal("train", *flags, "-o", "no", "--min-each", limit, code=3)
    assert not Path("no").exists()


def test_folds_that_search_many_classes_do_not_depend_on_the_threads():
    table = days()[0].assign(label=lambda rows: pd.qcut(rows.label, 3, labels=False))
    flags = write_table(table), "--reg-param", 0.01, "--folds", 3, "--auto"
    assert train(*flags, "--threads", 1)["crossValidation"] == train(*flags)["crossValidation"]


@pytest.mark.parametrize("hold_out", ["fraction", "pipe", "file"])
def test_a_refit_is_the_fit_to_all_rows_under_the_first_ones_verdict(hold_out):
    table, day = days()
    data, flags = write_table(table), [*RIDGE, *terms("spline(x, 5)", "trend(when)"), "--time-col", "when"]
    train(data, *flags, model="all")
    split = [data if hold_out == "fraction" else "-", "--validation-fraction", 0.2]
    if hold_out == "file":
        split = [
            write_table(table[day < 56], "past.csv"),
            "--validation",
            write_table(table[day >= 56], "late.parquet"),
        ]
    before, after = (train(*split, *flags, *more, stdin=Path(data).read_bytes()) for more in ([], ["--refit"]))
    assert coefficients() == pytest.approx(coefficients("all"), abs=1e-6)
    assert (after["rows"], after["refit"]["rows"], before["refit"]) == (560, 700, None)
    assert after["validation"] == before["validation"] == result("inspect", "model")["provenance"]["validation"]
    assert result("inspect", "model")["latestTime"] == "2025-03-11"


def test_tune_refits_its_choice_and_keeps_the_threshold(engine_flags):
    table = days()[0].assign(label=lambda rows: 1 * (rows.label > 2))
    data = Path(write_table(table)).resolve()
    flags = data, "--reg-param", "1,0.01", "--validation-fraction", 0.3, "--choose-threshold", "f1", *engine_flags
    before, after = result("tune", *flags, "-o", "first"), result("tune", *flags, "-o", "model", "--refit")
    train(data, "--reg-param", after["best"]["regParam"], model="all")
    assert coefficients() == pytest.approx(coefficients("all"))
    assert after["threshold"] == before["threshold"] != 0.5
    assert "refit = true" in Path(config_of()).read_text()


def test_a_champion_is_known_to_be_favoured_on_its_own_past():
    table, day = days()
    train(write_table(table[day < 60], "past.csv"), *LINEAR, "--time-col", "when", model="old")
    flags = write_table(table), *LINEAR, "--time-col", "when", "--champion", "old", "--validation-fraction"
    assert "up to 2025-03-01, and 40 of the 140 rows" in notices(train(*flags, 0.2))
    assert "champion" not in notices(train(*flags, 0.1))
    assert "600 of the 700 rows" in notices(result("evaluate", "model", "data.csv", "--champion", "old"))
    undated = write_table(table.drop(columns="when"), "undated.csv")
    assert "champion" not in notices(result("evaluate", "model", undated, "--champion", "old"))


def test_a_top_level_setting_of_tune_or_evaluate_does_not_reach_train():
    data, shared = write_table(days()[0]), 'folds = 3\nmin-each = ["r2=2"]\n'
    assert train(data, *LINEAR, "--config", write("job.toml", shared))["crossValidation"] is None
    run("train", data, "-o", "no", *LINEAR, "--config", write("job.toml", f"[train]\n{shared}"), code=3)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--folds 3 --horizon 7d", "needs --time-col"),
        ("--time-col when --horizon 7d", "add --folds"),
        ("--time-col when --folds 3 --horizon 7", "with a unit"),
        ("--time-col w --folds 2 --horizon 7d", "plain number"),
        ("--time-col when --folds 3 --horizon 4w", "no earlier rows"),
        ("--time-col when --folds 3 --horizon 2h", "number 1 has no labelled rows"),
        ("--time-col when --folds 3 --horizon 1y", "12h, 7d or 4w"),
        ("--min-each r2=0", "add --folds"),
        ("--folds 3 --refit", "needs a hold-out"),
        ("--validation - --refit", "a pipe"),
    ],
)
def test_what_cannot_be_measured_is_refused(flags, reason):
    data = write_table(days()[0])
    assert reason in refusal("train", data, "-o", "no", *LINEAR, *flags.split(), code=2, stdin=Path(data).read_bytes())
