"""Columns, labels, hold-outs and gates. The first five tests are wrong answers that other tools give with exit 0."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from support import (
    CHURN,
    HOLDOUT,
    SAMPLES,
    TIGHT,
    contents,
    fit,
    notices,
    peak_megabytes,
    predictions,
    refusal,
    result,
    run,
    train,
    write,
    write_table,
)

LABELLED = *CHURN[1:], "--reg-param", 0.01


def raw(name="churn.csv"):
    return pd.read_csv(SAMPLES / name, dtype=str, keep_default_na=False)


def test_swapped_columns_score_the_same(churn_model):
    swapped = write_table(raw("churn_holdout.csv").iloc[:, ::-1].rename(columns=str.upper))
    assert result("evaluate", churn_model, swapped) == result("evaluate", churn_model, HOLDOUT)


@pytest.mark.parametrize("top", ["Yes", "No"])
def test_the_first_row_does_not_choose_the_positive_class(top, churn_model):
    train(write_table(raw().sort_values("Churn", ascending=top == "No")), *LABELLED)
    assert_allclose(predictions(HOLDOUT).probability, predictions(HOLDOUT, model=churn_model).probability, atol=1e-6)


def test_case_and_padding_make_no_new_class():
    table = raw()
    table.loc[table.index[table.Churn == "Yes"][:2], "Churn"] = ["yes", " YES "]
    assert train(write_table(table), *LABELLED)["classes"] == ["No", "Yes"]


def test_identifiers_come_back_as_written(churn_model):
    table = raw("churn_tomorrow.csv")[:3].assign(customerID=["0000001", "1e5", "1.50"])
    assert predictions(write_table(table), model=churn_model).customerID.tolist() == ["0000001", "1e5", "1.50"]


def test_a_hold_out_of_one_class_fails_an_auc_gate():
    loyal = write_table(raw("churn_holdout.csv").query("Churn == 'No'"))
    report = train(*CHURN, "--validation", loyal, "--min", "areaUnderROC=0", code=3)
    assert report["validation"]["areaUnderROC"] is None
    assert not Path("model").exists()


def test_a_raw_table_scores_as_if_prepared_by_hand():
    train(*CHURN, "--reg-param", 0.01, *TIGHT)
    table = pd.read_csv(SAMPLES / "churn.csv", keep_default_na=False, na_values=[""]).drop(columns="customerID")
    y = table.pop("Churn")
    x = pd.get_dummies(table).astype(float)
    x = x.fillna(x.mean())
    x = (x - x.mean()) / x.std()
    peer = LogisticRegression(C=1 / (0.01 * len(y)), solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert_allclose(predictions(CHURN[0]).probability, peer.predict_proba(x)[:, 1], atol=1e-6)


def test_parquet_types_give_the_model_of_the_csv():
    table = pd.read_csv(SAMPLES / "churn.csv", keep_default_na=False, na_values=[""], dtype={"Region": "category"})
    table.to_parquet("churn.parquet")
    assert_allclose(fit("churn.parquet", *LABELLED), fit(CHURN[0], *LABELLED), rtol=1e-8)


def test_identifiers_and_dates_are_left_out_with_a_notice():
    table = raw().assign(customerID=lambda t: "C" + t.customerID, Joined=["2024-01-31", "2023-05-02"] * 1000)
    report = train(write_table(table), "--label-col", "Churn")
    names = " ".join(result("inspect", "model")["featureNames"])
    for column in "customerID", "Joined":
        assert column in notices(report)
        assert column not in names


def test_an_unseen_level_scores_as_zeros_or_is_refused(churn_model):
    data = write_table(raw("churn_tomorrow.csv")[:1].loc[[0, 0]].assign(Region=["North", "Atlantis"]))
    model = result("inspect", churn_model)
    known, unseen = predictions(data, "--raw", model=churn_model).margin
    assert known - unseen == pytest.approx(model["coefficients"][0][model["featureNames"].index("Region=North")])
    assert "'Region': 1" in run("predict", churn_model, data).stderr
    assert "line 3, column 'Region': 'Atlantis'" in refusal("predict", churn_model, data, "--unseen", "error")


def test_levels_are_capped_by_frequency_and_na_is_a_country():
    countries = ["NA"] * 40 + [""] * 30 + ["DE"] * 20 + ["FR"] * 10
    train(write_table(pd.DataFrame({"country": countries, "label": [0, 1] * 50})), "--max-categories", 3)
    assert sorted(result("inspect", "model")["featureNames"]) == ["country=(missing)", "country=DE", "country=NA"]


def test_missing_cells_are_counted_or_refused():
    table = raw()
    table.loc[5:7, "Churn"] = ""
    report = train(write_table(table), *LABELLED)
    assert report["rows"] == 1997
    assert len(predictions("data.csv")) == 2000
    assert "line 2, column 'TotalCharges'" in refusal("train", *CHURN, "-o", "other", "--missing", "error")


def test_a_missing_column_and_an_unknown_label_are_refused(churn_model):
    table = raw("churn_holdout.csv")
    assert "'Tenure'" in refusal("predict", churn_model, write_table(table.drop(columns="Tenure")))
    table.loc[8, "Churn"] = "Maybe"
    assert "line 10, column 'Churn': 'Maybe'" in refusal("evaluate", churn_model, write_table(table))


@pytest.mark.parametrize(
    ("labels", "flags", "classes"),
    [
        (["10", "9"], (), ["9", "10"]),
        (["yes", "No"], (), ["No", "yes"]),
        (["ham", "spam"], ("--positive-label", "ham"), ["spam", "ham"]),
        (["pear", "apple", "fig"], (), ["apple", "fig", "pear"]),
    ],
)
def test_classes_are_ordered_by_rule_and_predicted_as_spelled(labels, flags, classes):
    data = write_table(pd.DataFrame({"x": list("abc"[: len(labels)]) * 20, "label": labels * 20}))
    assert train(data, "--reg-param", 0.01, *flags)["classes"] == classes
    assert predictions(data).prediction.astype(str).tolist() == labels * 20


def test_a_failed_gate_prints_the_report_and_keeps_yesterdays_model():
    train(*CHURN)
    yesterday = contents("model")
    report = train(*CHURN, "--reg-param", 1, "--validation-fraction", 0.2, "--max", "logLoss=0.1", code=3)
    assert (report["rows"], report["validationRows"], report["saved"]) == (1600, 400, False)
    assert contents("model") == yesterday


def test_a_validation_file_is_measured_and_not_learned(churn_model):
    report = train(CHURN[0], *LABELLED, "--validation", HOLDOUT)
    assert contents("model/data") == contents(churn_model / "data")
    assert report["validation"] == result("evaluate", churn_model, HOLDOUT)["metrics"]


def test_means_and_levels_come_from_the_training_part_alone():
    table = pd.DataFrame({"x": 2.0 ** np.arange(20), "row": [f"r{n}" for n in range(20)], "label": [0, 1] * 10})
    train(write_table(table), "--validation-fraction", 0.3, "--reg-param", 1, "--categorical-cols", "row")
    trained_on = [int(name.removeprefix("row=r")) for name in result("inspect", "model")["featureNames"][1:]]
    assert len(trained_on) == 14
    gap, mean = predictions(write("new.csv", f"x,row\nNA,r0\n{table.x[trained_on].mean()},r0\n"), "--raw").margin
    assert gap == pytest.approx(mean, rel=1e-12)


@pytest.mark.parametrize("goal", ["f1", "precision=0.75", "recall=0.9"])
def test_the_chosen_threshold_is_the_best_for_its_goal_and_is_saved(goal):
    train(*CHURN, "--validation", HOLDOUT, "--choose-threshold", goal)
    precision, recall, _ = precision_recall_curve(
        raw("churn_holdout.csv").Churn == "Yes", predictions(HOLDOUT).probability
    )
    metric, best = {
        "f1": ("f1", (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()),
        "precision=0.75": ("recall", recall[precision >= 0.75].max()),
        "recall=0.9": ("precision", precision[recall >= 0.9].max()),
    }[goal]
    assert result("evaluate", "model", HOLDOUT)["metrics"][metric] == pytest.approx(best)


def test_inspect_ranks_by_standardised_size(churn_model):
    lines = [line.split("\t") for line in run("inspect", churn_model).stdout.splitlines()]
    sizes = {
        line[1]: (float(line[2]), float(line[3]))
        for line in lines
        if line[0] == "Coefficients" and line[1] != "feature"
    }
    assert (np.diff([abs(size) for _, size in sizes.values()]) <= 0).all()
    coefficient, size = sizes["Tenure"]
    assert size == pytest.approx(coefficient * raw().Tenure.astype(float).std())


def test_a_million_rows_of_text_columns_train_in_bounded_memory():
    rng = np.random.default_rng(0)
    levels, codes = [f"v{number}" for number in range(1000)], rng.integers(0, 1000, (20, 1_000_000))
    table = pd.DataFrame({f"c{at}": pd.Categorical.from_codes(row, levels) for at, row in enumerate(codes)})
    table.assign(label=rng.normal(codes[0], 500) > 500).to_parquet("text.parquet")
    assert peak_megabytes("train", "text.parquet", "-o", "model", "--reg-param", 0.01) < 1500
    assert result("inspect", "model")["features"] == 20_000
