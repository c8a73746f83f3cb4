"""The estimators keep scikit-learn's contract, and give its answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_estimator,
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
)
from support import CHURN, make_data

import mlsgd
from mlsgd.sklearn import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::mlsgd.Notice")
EXACT = {"reg_param": 0.1, "standardization": False, "tol": 1e-14, "max_iter": 1000}


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_check_estimator(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    assert len(results) > 50
    failed = {r["check_name"]: str(r["exception"])[:300] for r in results if r["status"] == "failed"}
    for check in check_sample_weight_equivalence_on_dense_data, check_sample_weight_equivalence_on_sparse_data:
        failed.pop(check.__name__, None)  # docs/python.md says why they need these settings.
        check(kind.__name__, kind(**EXACT))
    assert failed == {}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_the_classifier_equals_logistic_regression(kind, form):
    x, y = make_data(kind)
    x, y, weights = StandardScaler().fit_transform(x), np.array(["NA", "1.0", "1", "b"])[y], np.arange(400) % 3
    ours = Classifier(**EXACT).fit(form(x), y, weights)
    theirs = LogisticRegression(C=10 / weights.sum(), tol=1e-12, max_iter=10_000).fit(x, y, weights)
    assert_array_equal(ours.predict(x), theirs.predict(x))
    for name in "predict_proba", "decision_function":
        assert_allclose(getattr(ours, name)(x), getattr(theirs, name)(x), atol=1e-5)
    assert_allclose(np.c_[ours.coef_, ours.intercept_], np.c_[theirs.coef_, theirs.intercept_], atol=1e-5)


def test_the_regressor_equals_ridge_in_a_pipeline():
    x, y = make_data("linear")
    ours, theirs = (make_pipeline(StandardScaler(), last).fit(x, y) for last in (Regressor(**EXACT), Ridge(40)))
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(x), theirs.predict(x), rtol=1e-7)


def test_a_raw_table_goes_through_a_search_and_out_as_a_model():
    x = pd.read_csv(CHURN[0], keep_default_na=False)
    y, estimator = x.pop("Churn"), Classifier(drop_cols=["customerID"])
    search = GridSearchCV(clone(estimator), {"reg_param": [100, 0.01]}, scoring="neg_log_loss", cv=2).fit(x, y)
    assert search.best_params_ == {"reg_param": 0.01}
    search.best_estimator_.model_.save("model")
    scored = mlsgd.load("model").predict(CHURN[0])
    assert_array_equal(scored.prediction, search.predict(x))
    assert_allclose(scored.probability, search.predict_proba(x)[:, 1])


def test_an_svm_has_no_probabilities_and_a_regression_is_no_classifier():
    x, y = make_data()
    assert not hasattr(Classifier(algorithm="svm").fit(x, y), "predict_proba")
    with pytest.raises(mlsgd.UsageError, match="is for a Regressor"):
        Classifier(algorithm="linear").fit(x, y)


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
@pytest.mark.parametrize("kind", ["linear", "binary", "multiclass"])
@pytest.mark.parametrize("form", ["array", "table", "chosen"])
def test_coef_has_an_entry_for_a_column_that_was_left_out(kind, form):
    x, y = make_data(kind, columns=2)
    table = pd.DataFrame({"a": np.nan, "b": x[:, 0], "c": np.nan, "d": x[:, 1]})
    estimator = Regressor if kind == "linear" else Classifier
    chosen = {"feature_cols": ["d", "b"]} if form == "chosen" else {}
    ours = estimator(tol=1e-12, **chosen).fit(table.to_numpy() if form == "array" else table, y)
    margins = ours.predict if kind == "linear" else ours.decision_function
    expected = margins(table.to_numpy() if form == "array" else table)
    assert_allclose((table.fillna(0).to_numpy() @ ours.coef_.T + ours.intercept_).squeeze(), expected, atol=1e-8)
    assert not ours.coef_[..., [0, 2]].any()


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
def test_the_settings_of_a_model_make_an_estimator():
    table = pd.read_csv(CHURN[0]).drop(columns="customerID")
    model = mlsgd.train(table, label_col="Churn", positive_label="Yes", term=["spline(tenure)"], reg_param=0.01)
    x, estimator = table.drop(columns="Churn"), clone(Classifier(**model.settings))
    assert_allclose(estimator.fit(x, table.Churn.to_numpy()).predict_proba(x)[:, 1], model.predict(x).probability)
    assert estimator.model_.settings["label_col"] == "Churn"
    with pytest.raises(mlsgd.UsageError, match="X holds the label"):
        estimator.fit(table, table.Churn)
    with pytest.raises(mlsgd.UsageError, match="positive_label"):
        estimator.set_params(positive_label="No").fit(x, table.Churn)


def test_long_ids_in_an_array_stay_apart():
    level = np.arange(40) % 4
    ids = 612345678901234500 + level[:, None]
    model = Regressor(categorical_cols="x0", reg_param=1e-9).fit(ids, level**2)
    assert_allclose(model.predict(ids), level**2, atol=1e-4)
