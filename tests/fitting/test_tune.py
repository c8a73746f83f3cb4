"""Cross-validation, against scikit-learn on the same folds."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from support import CHURN, contents, make_data, notices, refusal, result, train, write_csv
from truth import spreads

from mlsgd_cli.training.folds import Folding


def tune(*args, **settings):
    return result("tune", *args, "-o", "tuned", "--overwrite", **settings)


def peer_score(kind, reg, l1_share, x, y, w, held):
    fitting = ~held
    z = (x - x[fitting].mean(axis=0)) / spreads(x[fitting], w[fitting])
    if kind == "linear":
        peer = ElasticNet(alpha=reg, l1_ratio=l1_share, tol=1e-10).fit(z[fitting], y[fitting], w[fitting])
        return root_mean_squared_error(y[held], peer.predict(z[held]), sample_weight=w[held])
    peer = LogisticRegression(
        C=1 / (reg * w[fitting].sum()), l1_ratio=l1_share, solver="saga", tol=1e-9, max_iter=10**5
    )
    shares = peer.fit(z[fitting], y[fitting], w[fitting]).predict_proba(z[held])
    if kind == "binary":
        return roc_auc_score(y[held], shares[:, 1], sample_weight=w[held])
    return log_loss(y[held], shares, sample_weight=w[held])


@pytest.mark.parametrize("kind", ["binary", "multiclass", "linear"])
def test_fold_scores_equal_independent_fits(kind):
    x, y = make_data(kind)
    w = np.random.default_rng(0).uniform(0.5, 2, len(y))
    grid = "--reg-param", "0.1,0.01", "--elastic-net-param", "0.2,1", "--folds", 3, "--tol", 1e-12
    report = tune(
        write_csv(x, y, w=w), "--weight-col", "w", "--algorithm", "linear" if kind == "linear" else "logistic", *grid
    )
    strata = np.zeros(len(y), int) if kind == "linear" else y
    folds = Folding(np.bincount(strata), 0, 3, 42).assign(strata, np.zeros(strata.max() + 1, int))
    assert len(report["results"]) == 4
    for trial in report["results"]:
        scores = [peer_score(kind, trial["regParam"], trial["elasticNetParam"], x, y, w, folds == n) for n in range(3)]
        assert trial["scores"] == pytest.approx(scores, rel=1e-5)
        assert [trial["mean"], trial["std"]] == pytest.approx([np.mean(scores), np.std(scores)], abs=1e-5)
    assert report["best"]["mean"] == (max if kind == "binary" else min)(trial["mean"] for trial in report["results"])


def test_the_path_starts_at_the_least_penalty_that_zeroes_everything_and_the_best_is_refitted():
    report = tune(*CHURN, "--elastic-net-param", 1)
    assert len(report["results"]) == 30
    top, lasso = report["results"][0]["regParam"], (*CHURN, "--elastic-net-param", 1, "--reg-param")
    assert [train(*lasso, top * factor)["nonZero"] for factor in (1, 0.999)] == [0, 1]
    train(*lasso, report["best"]["regParam"])
    assert contents("tuned") == contents("model")


def test_one_standard_error_picks_the_sparsest_model_that_is_as_good():
    report = tune(*CHURN, "--elastic-net-param", 1, "--metric", "logLoss", "--one-standard-error")
    best = min(report["results"], key=lambda trial: trial["mean"])
    bound = best["mean"] + np.std(best["scores"], ddof=1) / np.sqrt(5)
    assert report["best"]["nonZero"] == min(t["nonZero"] for t in report["results"] if t["mean"] <= bound)
    assert report["best"]["nonZero"] < best["nonZero"]


def test_an_end_of_the_path_is_a_warning_and_gates_apply():
    flags = "--reg-param", "10,5", "--metric", "logLoss", "--validation-fraction", 0.2, "--min", "areaUnderROC=0.99"
    report = tune(*CHURN, *flags, code=3)
    assert "end of the path" in notices(report)
    assert not report["saved"]
    assert "rmse" in refusal("tune", *CHURN, "-o", "tuned", "--metric", "rmse", code=2)
