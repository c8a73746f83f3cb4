"""predict's --reasons, --contributions and --top-k."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support import (
    CHURN,
    HOLDOUT,
    LINEAR,
    PROMPTLY,
    SAMPLES,
    SAVED_MODELS,
    coefficients,
    fit,
    make_data,
    predictions,
    refusal,
    run,
    terms,
    train,
    write_csv,
)

import mlsgd


def contributions(scores):
    return scores.filter(like="contribution_").rename(columns=lambda name: name.removeprefix("contribution_"))


def assert_reasons_are_the_largest(scores, parts, count):
    order = np.argsort(-parts.to_numpy(), axis=1, kind="stable")[:, :count]
    for number, places in enumerate(order.T, 1):
        effects = parts.to_numpy()[np.arange(len(parts)), places]
        assert_allclose(scores[f"reason_{number}_effect"], np.where(effects > 1e-12, effects, np.nan))
        assert list(scores[f"reason_{number}"].fillna("")) == list(np.where(effects > 1e-12, parts.columns[places], ""))


def test_a_columns_terms_add_up_and_a_cross_stands_apart():
    own = terms("spline(Tenure)", "Tenure", "missing(TotalCharges)", "hash(Payment, 6)")
    train(*CHURN, "--reg-param", 0.01, *own, "--term", "bins(SupportCalls, 3):Internet")
    scores, table = predictions(CHURN[0], "--raw", "--contributions", "--reasons", 12), pd.read_csv(CHURN[0])
    parts = contributions(scores)
    assert_allclose(parts.sum(axis=1), scores.margin, atol=1e-12)
    assert set(parts) == {*table.columns[1:-1], "SupportCalls:Internet", "base"}
    assert_allclose(parts.drop(columns="base").mean(), 0, atol=1e-12)
    centred = table.MonthlyCharges - table.MonthlyCharges.mean()
    assert_allclose(parts.MonthlyCharges, coefficients()["MonthlyCharges"] * centred, atol=1e-12)
    assert_reasons_are_the_largest(scores, parts.drop(columns="base"), 10)
    assert scores.reason_12.isna().all()


def test_many_classes_explain_the_predicted_one_and_rank_the_others():
    x, y = make_data("multiclass")
    fitted = fit(write_csv(x, y), "--reg-param", 0.01)
    scores = predictions("data.csv", "--contributions", "--reasons", 2, "--top-k", 3)
    parts = contributions(scores).drop(columns="base")
    assert_allclose(parts, fitted[scores.prediction, :-1] * (x - x.mean(axis=0)), atol=1e-10)
    assert_reasons_are_the_largest(scores, parts, 2)
    shares = scores[[f"probability_{label}" for label in range(4)]].to_numpy()
    assert (scores[["class_1", "class_2", "class_3"]] == np.argsort(-shares)[:, :3]).all(axis=None)
    assert_allclose(scores.class_2_probability, np.sort(shares)[:, -2])
    assert "4 classes" in refusal("predict", "model", "data.csv", "--top-k", 5, code=2)


def test_an_absent_word_of_a_wide_vector_can_be_a_reason():
    rng = np.random.default_rng(0)
    x = sparse.random_array((300, 1500), density=0.01, rng=rng).toarray()
    x[:, 7] = rng.random(300) < 0.6
    dump_svmlight_file(sparse.csr_array(x), (x[:, 7] < rng.random(300)) * 1, "data.libsvm", zero_based=False)
    fitted = fit("data.libsvm", "--reg-param", 0.01, "--no-standardization", "--num-features", 1500)[0, :-1]
    parts = pd.DataFrame(fitted * (x - x.mean(axis=0)), columns=[f"features[{n + 1}]" for n in range(1500)])
    scores = predictions("data.libsvm", "--reasons", 3)
    assert_reasons_are_the_largest(scores, parts, 3)
    assert (scores.reason_1[x[:, 7] == 0] == "features[8]").all()
    assert "--reasons takes any" in refusal("predict", "model", "data.libsvm", "--contributions", code=2)


def test_an_exposure_contributes_and_weights_set_the_mean():
    table = pd.read_csv(SAMPLES / "policies.csv")
    columns = {"label_col": "claims", "feature_cols": ["age", "area"], "exposure_col": "years", "weight_col": "power"}
    model = mlsgd.train(table, algorithm="poisson", standard_errors=True, **columns)
    for keywords, names in ({}, ["age", "area", "years"]), ({"no_offset": True}, ["age", "area"]):
        parts = contributions(scores := model.predict(table, contributions=True, **keywords))
        assert list(parts) == [*names, "base"]
        assert_allclose(np.exp(parts.sum(axis=1)), scores.prediction)
        assert_allclose(np.average(parts[names], axis=0, weights=table.power), 0, atol=1e-12)
    assert list(model.predict(table[:1], reasons=1)) == ["prediction", "reason_1", "reason_1_effect"]


def test_a_stream_measures_from_the_mean_of_all_its_rows():
    x, y = make_data()
    for rows in slice(100), slice(100, None):
        run("stream", write_csv(x[rows], y[rows]), "-o", "model", *PROMPTLY)
    parts = contributions(predictions(write_csv(x, y), "--contributions"))
    assert_allclose(parts.drop(columns="base").mean(), 0, atol=1e-10)


def test_a_released_model_gets_what_its_saved_data_allow():
    saved = SAVED_MODELS / "v1"
    scores = predictions(saved / "rows.csv", "--contributions", model=saved / "stream")
    assert_allclose(contributions(scores).sum(axis=1), scores.prediction)
    assert "kept none" in refusal("predict", saved / "binomial", saved / "rows.csv", "--reasons", 1)
    assert predictions(saved / "rows.csv", "--top-k", 2, model=saved / "binomial").class_1_probability.min() >= 0.5


@pytest.mark.parametrize(
    ("name", "flag", "said"), [("base", "--contributions", "two columns"), ("x", "--top-k=1", "linear")]
)
def test_what_cannot_be_written_is_refused(name, flag, said):
    pd.DataFrame({name: [1, 2, 4], "label": [1, 3, 2]}).to_csv("data.csv", index=False)
    train("data.csv", *LINEAR)
    assert said in refusal("predict", "model", "data.csv", flag, code=2)


def test_no_source_is_a_reason_twice_in_a_sparse_row():
    """A feature whose mean lowers the score is a candidate in every row, those that fill it included."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 300)) * (rng.random((200, 300)) < 0.03)
    dump_svmlight_file(sparse.csr_array(x), x.sum(axis=1), "data.libsvm", zero_based=False)
    fitted = fit("data.libsvm", *LINEAR, "--reg-param", 0.1, "--num-features", 300)[0, :-1]
    parts = pd.DataFrame(fitted * (x - x.mean(axis=0)), columns=[f"features[{n + 1}]" for n in range(300)])
    assert_reasons_are_the_largest(predictions("data.libsvm", "--reasons", 3), parts, 3)


def test_reasons_by_feature_name_the_level_or_bin_and_keep_their_sizes():
    train(
        *CHURN,
        *terms("bins(Tenure, [6, 24])", "Contract:Internet"),
        "--offset-col",
        "SupportCalls",
        "--reg-param",
        0.01,
    )
    rows = pd.read_csv(HOLDOUT, keep_default_na=False)
    by_column = predictions(HOLDOUT, "--reasons", 3, "--contributions")
    by_feature = predictions(HOLDOUT, "--reasons", 3, "--contributions", "--reasons-by", "feature")
    pd.testing.assert_frame_equal(by_feature.select_dtypes("number"), by_column.select_dtypes("number"))
    names = {name: f"{name}=" + rows[name] for name in ("Region", "Contract", "Internet", "Payment")}
    names["Paperless"] = "Paperless=" + rows.Paperless.astype(str).str.lower()
    names["Contract:Internet"] = names["Contract"] + " and " + names["Internet"]
    names["Tenure"] = np.array(["Tenure < 6", "Tenure in [6, 24)", "Tenure >= 24"])[np.digitize(rows.Tenure, [6, 24])]
    for reason in "reason_1", "reason_2", "reason_3":
        wanted = [names[name][row] if name in names else name for row, name in enumerate(by_column[reason].fillna(""))]
        assert by_feature[reason].fillna("").tolist() == wanted


def test_a_word_is_a_reason_only_in_a_text_that_has_it():
    train(tickets := SAMPLES / "tickets.csv", "--label-col", "team", *terms("text(message)"), "--reg-param", 0.01)
    found = predictions(tickets, "--reasons", 12, "--reasons-by", "feature", "--keep-cols", "message")
    for _, row in found[:100].iterrows():
        reasons = row.filter(regex=r"reason_\d+$").dropna()
        assert {f"message={word}" for word in row.message.lower().split()} >= set(reasons) != set()
