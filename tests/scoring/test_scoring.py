"""The output of predict and the metrics of evaluate."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics
from support import (
    LINEAR,
    SAMPLES,
    fit,
    make_data,
    predictions,
    refusal,
    result,
    run,
    train,
    write,
    write_csv,
    write_table,
)
from truth import normalised_gini

TOMORROW = SAMPLES / "churn_tomorrow.csv"


def weighted_data(kind):
    x, y = make_data(kind)
    w = np.random.default_rng(0).uniform(0.1, 3, len(y))
    return write_csv(x, y, w=w), y, {"sample_weight": w}


def test_probabilities_follow_from_the_coefficients_row_by_row():
    x, y = make_data(rows=100_000, columns=10)
    fitted = fit(data := write_csv(x, y))[0]
    scored = predictions(data, "--raw", "--threshold", 0.3)
    assert list(scored) == ["prediction", "probability", "margin"]
    assert_allclose(scored.margin, x @ fitted[:-1] + fitted[-1], atol=1e-12)
    assert_allclose(scored.probability, expit(scored.margin), rtol=1e-14)
    assert (scored.prediction == (scored.probability > 0.3)).all()


def test_thresholds_divide_the_probabilities():
    train(data := write_csv(*make_data("multiclass")), "--thresholds", "1,1,0.2,3")
    scored = predictions(data)
    assert (scored.pop("prediction") == (scored.to_numpy() / [1, 1, 0.2, 3]).argmax(axis=1)).all()


def test_every_output_format_holds_the_same_numbers(churn_model):
    expected = predictions(TOMORROW, "--keep-cols", "Payment", model=churn_model)
    assert list(expected) == ["customerID", "Payment", "prediction", "probability"]
    for name in "out.parquet", "out.jsonl", "out.csv.gz":
        assert result("predict", churn_model, TOMORROW, "--keep-cols", "Payment", "-o", name)["rows"] == 100
    assert pd.read_parquet("out.parquet").to_dict("records") == expected.to_dict("records")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == expected.to_dict("records")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == expected.to_csv(index=False)


def test_formulas_are_made_inert_on_request(churn_model):
    table = pd.read_csv(TOMORROW)[:3].assign(customerID=["=1+1", "@cmd", "-5"])
    data = write("odd.csv", table.to_csv(index=False))
    assert predictions(data, model=churn_model).customerID.tolist() == ["=1+1", "@cmd", "-5"]
    assert predictions(data, "--escape-formulas", model=churn_model).customerID.tolist() == ["'=1+1", "'@cmd", "-5"]


def test_a_file_without_rows_scores_to_a_header(churn_model):
    done = run("predict", churn_model, write("none.csv", TOMORROW.read_text().splitlines()[0]))
    assert done.stdout == "customerID,prediction,probability\n"
    assert "no rows" in done.stderr


def test_binary_metrics_and_curves_equal_scikit_learn():
    data, y, weighted = weighted_data("binary")
    train(data, "--drop-cols", "w")
    predicted, p = predictions(data).to_numpy().T
    report = result("evaluate", "model", data, "--weight-col", "w", "--curves", "curves")
    precision, recall, _ = (part[-2::-1] for part in metrics.precision_recall_curve(y, p, **weighted))
    assert report["metrics"] == pytest.approx(
        {
            "areaUnderROC": metrics.roc_auc_score(y, p, **weighted),
            "areaUnderPR": np.trapezoid(np.r_[precision[0], precision], np.r_[0, recall]),
            "averagePrecision": metrics.average_precision_score(y, p, **weighted),
            "logLoss": metrics.log_loss(y, p, **weighted),
            "accuracy": metrics.accuracy_score(y, predicted, **weighted),
            "precision": metrics.precision_score(y, predicted, **weighted),
            "recall": metrics.recall_score(y, predicted, **weighted),
            "f1": metrics.f1_score(y, predicted, **weighted),
            "ks": np.abs(np.subtract(*metrics.roc_curve(y, p, **weighted)[:2])).max(),
            "gini": 2 * metrics.roc_auc_score(y, p, **weighted) - 1,
            "brier": metrics.brier_score_loss(y, p, **weighted),
            "predictedOverActual": weighted["sample_weight"] @ p / (weighted["sample_weight"] @ y),
        }
    )
    fpr, tpr, _ = metrics.roc_curve(y, p, drop_intermediate=False, **weighted)
    assert_allclose(pd.read_csv("curves/roc.csv")[["fpr", "tpr"]][:-1], np.c_[fpr, tpr])
    assert_allclose(pd.read_csv("curves/pr.csv")[["recall", "precision"]][1:], np.c_[recall, precision])
    assert_allclose(pd.read_csv("curves/thresholds.csv").threshold, np.sort(p)[::-1])


def test_multiclass_metrics_equal_scikit_learn():
    data, y, weighted = weighted_data("multiclass")
    train(data, "--drop-cols", "w")
    scored = predictions(data)
    predicted = scored.pop("prediction")
    report = result("evaluate", "model", data, "--weight-col", "w")
    averages = metrics.precision_recall_fscore_support(y, predicted, average="weighted", **weighted)[:3]
    expected = dict(zip(["weightedPrecision", "weightedRecall", "weightedFMeasure"], averages, strict=True))
    expected |= {"accuracy": averages[1], "logLoss": metrics.log_loss(y, scored, **weighted)}
    expected["macroF1"] = metrics.f1_score(y, predicted, average="macro", **weighted)
    assert report["metrics"] == pytest.approx(expected)
    assert_allclose(report["confusionMatrix"], metrics.confusion_matrix(y, predicted, **weighted))


def test_regression_metrics_equal_scikit_learn():
    data, y, weighted = weighted_data("linear")
    train(data, "--drop-cols", "w", *LINEAR)
    predicted, w = predictions(data).prediction, weighted["sample_weight"]
    assert result("evaluate", "model", data, "--weight-col", "w")["metrics"] == pytest.approx(
        {
            "gini": normalised_gini(y, predicted, weights=w),
            "rmse": metrics.root_mean_squared_error(y, predicted, **weighted),
            "mse": metrics.mean_squared_error(y, predicted, **weighted),
            "mae": metrics.mean_absolute_error(y, predicted, **weighted),
            "r2": metrics.r2_score(y, predicted, **weighted),
            "explainedVariance": np.average((predicted - np.average(y, weights=w)) ** 2, weights=w),
            "predictedOverActual": w @ predicted / (w @ y),
        }
    )


def test_scores_made_elsewhere_and_gates():
    scores = "--scores", write("scores.csv", "s,label\n3,1\n2,0\n1,1\n-1,0\n"), "--score-col", "s"
    found = result("evaluate", *scores, "--min", "areaUnderROC=0.75")["metrics"]
    assert (found["areaUnderROC"], found["logLoss"]) == (0.75, None)
    assert "areaUnderROC" in refusal("evaluate", *scores, "--min", "areaUnderROC=0.76", code=3)
    assert "logLoss" in refusal("evaluate", *scores, "--max", "logLoss=100", code=3)


def test_the_commonest_mistakes_are_counted_in_rows():
    data, y, _ = weighted_data("multiclass")
    train(data, "--drop-cols", "w")
    table = pd.read_csv(data).assign(predicted=predictions(data).prediction)
    counts = table[(table.predicted != y) & (table.w > 0)].groupby(["label", "predicted"]).size()
    found = result("evaluate", "model", data, "--weight-col", "w")["confusions"]
    assert [one["rows"] for one in found] == sorted(counts)[::-1][:10]
    assert all(one["rows"] == counts[int(one["actual"]), int(one["predicted"])] for one in found)


@pytest.mark.parametrize("rows", [2000, 300_000])
def test_the_gini_of_counts_ranks_rates_and_pools_ties(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows).round(0 if rows < 10_000 else 6)
    years = rng.uniform(0.1, 2, rows)
    table = pd.DataFrame({"x": x, "years": years, "label": rng.poisson(years * np.exp(x / 2))})
    found = train(write_table(table, "rows.parquet"), "--algorithm", "poisson", "--exposure-col", "years")
    assert found["metrics"]["gini"] == pytest.approx(normalised_gini(table.label, x * years, years), abs=1e-6)
    assert train(write_table(table[:9].assign(label=2)), *LINEAR)["metrics"]["gini"] is None
