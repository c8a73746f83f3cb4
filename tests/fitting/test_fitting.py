"""The optimum that train reaches, against scikit-learn, exact solutions and the KKT conditions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.svm import SVC
from support import (
    LINEAR,
    SAMPLES,
    TIGHT,
    contents,
    fit,
    make_data,
    notices,
    predictions,
    refusal,
    result,
    train,
    write,
    write_csv,
)
from truth import kkt_residual, objective, spreads


def penalty(reg, l1_share):
    return "--reg-param", reg, "--elastic-net-param", l1_share


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize("l1_share", [0, 0.5])
def test_logistic_regression_equals_scikit_learn(kind, l1_share):
    x, y = make_data(kind)
    fitted = fit(write_csv(x, y), *penalty(0.02, l1_share), *TIGHT)
    peer = LogisticRegression(C=1 / (0.02 * len(y)), l1_ratio=l1_share, solver="saga", tol=1e-11, max_iter=50_000)
    peer.fit((x - x.mean(axis=0)) / spreads(x), y)
    assert_allclose(fitted[:, :-1] * spreads(x), peer.coef_, atol=1e-5)
    assert ((fitted[:, :-1] == 0) == (peer.coef_ == 0)).all()


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize("l1_share", [0, 1])
@pytest.mark.parametrize(("intercept", "standardise"), [(True, False), (False, True), (False, False)])
def test_weighted_fits_meet_the_kkt_conditions(kind, l1_share, intercept, standardise):
    x, y = make_data(kind, seed=1)
    w = np.random.default_rng(1).uniform(0, 3, len(y)).round(2)
    flags = [
        "--fit-intercept" if intercept else "--no-fit-intercept",
        "--standardization" if standardise else "--no-standardization",
    ]
    fitted = fit(write_csv(x, y, w=w), "--weight-col", "w", *penalty(0.03, l1_share), *flags, *TIGHT)
    scale = spreads(x, w) if standardise else 1.0
    assert kkt_residual("logistic", x, y, fitted, 0.03, l1_share, scale, w, intercept) < 1e-6
    assert intercept or not fitted[:, -1].any()


@pytest.mark.parametrize("reg", [1e-4, 1e-2])
@pytest.mark.parametrize("l1_share", [0, 0.5, 1])
@pytest.mark.parametrize("shape", ["one-hot", "wide"])
def test_defaults_come_within_1e_5_of_the_optimum(shape, reg, l1_share):
    if shape == "wide":
        path, flags, scale = SAMPLES / "spam.libsvm", ["--no-standardization"], 1.0
        x, y = load_svmlight_file(path)
        x = sparse.csr_array(x)
    else:
        table = pd.read_csv(SAMPLES / "churn.csv", keep_default_na=False).drop(columns=["customerID", "TotalCharges"])
        y = (table.pop("Churn") == "Yes").to_numpy(int)
        x = pd.get_dummies(table).to_numpy(float)
        path, flags, scale = write_csv(x, y), [], spreads(x)
    best = fit(path, *penalty(reg, l1_share), *flags, *TIGHT)
    assert kkt_residual("logistic", x, y, best, reg, l1_share, scale) < 1e-6
    report = train(path, *penalty(reg, l1_share), *flags)
    assert report["converged"]
    assert report["objective"] == pytest.approx(objective("logistic", x, y, best, reg, l1_share, scale), rel=1e-5)


def test_unpenalised_multinomial_coefficients_are_centred():
    fitted = fit(write_csv(*make_data("multiclass")))
    assert_allclose(fitted.sum(axis=0), 0, atol=1e-10)


def test_the_history_starts_from_the_class_shares_and_falls():
    x, y = make_data()
    report, share = train(write_csv(x, y)), y.mean()
    history = report["objectiveHistory"]
    assert history[0] == pytest.approx(-share * np.log(share) - (1 - share) * np.log(1 - share))
    assert (np.diff(history) < 0).all()
    assert (len(history), history[-1]) == (report["iterations"] + 1, report["objective"])


@pytest.mark.parametrize("flags", [(), ("--mini-batch-fraction", 0.1), ("--solver", "l-bfgs")])
def test_linear_regression_reaches_least_squares_on_raw_columns(flags):
    x, y = make_data("linear", rows=2000, columns=12)
    design = np.column_stack([x, np.ones(len(y))])
    exact = np.sqrt(np.mean((design @ np.linalg.lstsq(design, y)[0] - y) ** 2))
    assert train(write_csv(x, y), *LINEAR, *flags)["metrics"]["rmse"] == pytest.approx(exact, rel=1e-4)


def test_linear_elastic_net_equals_scikit_learn():
    x, y = make_data("linear")
    fitted = fit(write_csv(x, y), *LINEAR, *penalty(0.3, 0.7), *TIGHT)
    peer = ElasticNet(alpha=0.3, l1_ratio=0.7, tol=1e-13, max_iter=100_000).fit(x / spreads(x), y)
    assert_allclose(fitted[0], [*peer.coef_ / spreads(x), peer.intercept_], rtol=1e-5)


def test_ridge_hinge_is_within_a_percent_of_libsvm():
    x, y = make_data()
    fitted = fit(write_csv(x, y), "--algorithm", "svm", "--reg-param", 0.01)
    peer = SVC(kernel="linear", C=1 / (0.01 * len(y)), tol=1e-8).fit(x / spreads(x), y)
    best = np.column_stack([peer.coef_ / spreads(x), peer.intercept_])
    ours, theirs = (objective("svm", x, y, point, 0.01, 0, spreads(x)) for point in (fitted, best))
    assert ours == pytest.approx(theirs, rel=0.01)


def test_plain_hinge_is_within_a_percent_of_a_linear_programme():
    x, y = make_data(rows=200)
    signed = np.column_stack([x, np.ones(200)]) * (2 * y - 1)[:, None]
    costs, bounds = np.r_[np.zeros(6), np.ones(200) / 200], [(None, None)] * 6 + [(0, None)] * 200
    best = linprog(costs, -np.hstack([signed, np.eye(200)]), -np.ones(200), bounds=bounds).fun
    assert objective("svm", x, y, fit(write_csv(x, y), "--algorithm", "svm")) == pytest.approx(best, rel=0.01)


def test_a_diverging_step_size_saves_nothing(tmp_path):
    data = write_csv(*make_data("linear"))
    message = refusal("train", data, "-o", "model", *LINEAR, "--step-size", 1, "--no-standardization")
    assert "--step-size" in message
    assert not (tmp_path / "model").exists()


def test_mini_batches_follow_the_seed():
    flags = write_csv(*make_data()), "--solver", "sgd", "--step-size", 1, "--mini-batch-fraction", 0.2, "--tol", 0
    first, again, other = (fit(*flags, "--seed", seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_threads_do_not_change_the_model():
    data = write_csv(*make_data(rows=60_000, columns=20))
    for threads in 1, 3:
        train(data, *penalty(0.001, 0.5), "--threads", threads, model=f"model{threads}")
    assert contents("model1") == contents("model3")


def test_a_constant_column_gets_zero_and_a_huge_mean_loses_nothing():
    x, y = make_data()
    x[:, 0] = x[:, 0].round()
    plain = fit(write_csv(x, y), *TIGHT)
    x[:, 0] += 1e9
    shifted = fit(write_csv(x, y, constant=0.1), *TIGHT)
    assert shifted[0, 5] == 0
    assert_allclose(shifted[0, :5], plain[0, :5], rtol=1e-4)


@pytest.mark.parametrize("label", [0, 1])
def test_a_constant_label_is_predicted_with_certainty(label):
    data = write_csv(make_data()[0], label)
    assert "same label" in train(data)["warnings"][0]
    assert (predictions(data)[["prediction", "probability"]] == label).all(axis=None)


def test_separable_classes_and_an_early_stop_are_warnings():
    x, y = make_data()
    assert "separable" in notices(train(write_csv(x, (x[:, 0] > np.median(x[:, 0])) * 1)))
    report = train(write_csv(x, y), "--max-iter", 1)
    assert (report["converged"], report["stopReason"]) == (False, "maxIter")
    assert "--max-iter" in report["warnings"][0]


def test_an_absent_class_has_probability_zero():
    x, y = make_data("multiclass")
    train(data := write_csv(x, np.where(y == 2, 0, y)))
    assert not predictions(data)["probability_2"].any()


@pytest.mark.parametrize("index", [2**31 - 2, 2**31 - 1])
def test_memory_follows_the_features_in_use(index):
    data = write("huge.libsvm", f"1 1:1 {index}:2\n0 1:2\n1 {index}:1\n0 1:1 {index}:0.1\n")
    assert train(data, "--reg-param", 0.1, "--memory-limit", "300MB")["features"] == index
    assert predictions(data)["prediction"].tolist() == [1, 0, 1, 0]
    assert result("inspect", "model")["featureIndices"] == [0, index - 1]


def test_sparse_and_dense_input_give_one_model():
    x, y = make_data("multiclass")
    x *= np.random.default_rng(0).random(x.shape) < 0.5
    dump_svmlight_file(x, y, "data.libsvm", zero_based=False)
    assert_allclose(fit("data.libsvm", *TIGHT), fit(write_csv(x, y), *TIGHT), rtol=1e-5, atol=1e-8)


def test_an_initial_model_is_aligned_by_name():
    table = pd.read_csv(SAMPLES / "churn.csv", dtype=str, keep_default_na=False).drop(columns="customerID")
    table[table.Region != "East"].to_csv("before.csv", index=False)
    table[table.Region != "West"].iloc[:, ::-1].to_csv("after.csv", index=False)
    named = []
    for flags in ("before.csv", "--reg-param", 0.01), ("after.csv", "--initial-model", "model", "--max-iter", 0):
        train(*flags, "--label-col", "Churn")
        saved = result("inspect", "model")
        named.append(dict(zip(saved["featureNames"], saved["coefficients"][0], strict=True)))
    del named[0]["Region=West"]
    assert named[1] == pytest.approx(named[0] | {"Region=East": 0})
