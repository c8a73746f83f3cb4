"""Wide fits on columns that fix each other, as an ad does its campaign and a campaign its advertiser."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from support import fit, result, train, weights, write_table

from mlsgd_cli.engine.local import LocalDataset
from mlsgd_cli.io.formats import csv
from mlsgd_cli.training import heavy

ROWS, RIDGE = 12_000, 1e-4
FLAGS = "--reg-param", RIDGE, "--no-standardization", "--max-categories", 9999, "--weight-col", "w"


def ad_log(classes=2):
    rng = np.random.default_rng(0)
    ad = (3000 ** rng.random(ROWS)).astype(int)
    codes = {"ad": ad, "campaign": ad // 4, "advertiser": ad // 20, "trade": ad // 100, "site": rng.zipf(2, ROWS) % 50}
    margins = sum(rng.normal(0, 0.5, (3000, classes))[code] for code in codes.values())
    table = pd.DataFrame({name: np.char.add(name, code.astype(str)) for name, code in codes.items()})
    return table.assign(w=rng.integers(1, 4, ROWS), label=(margins + rng.gumbel(size=margins.shape)).argmax(axis=1))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_optimum_is_scikit_learns(classes):
    table = ad_log(classes)
    assert train(write_table(table), *FLAGS, "--tol", 1e-12, "--max-iter", 300)["converged"]
    names = result("inspect", "model")["featureNames"]
    x = csr_array(pd.get_dummies(table.drop(columns=["w", "label"]), prefix_sep="=")[names].to_numpy())
    truth = LogisticRegression(C=1 / (RIDGE * table.w.sum()), solver="newton-cg", tol=1e-10)
    assert_allclose(weights()[:, :-1], truth.fit(x, table.label, table.w).coef_, atol=1e-3)


@pytest.mark.parametrize("l1_share", [0, 0.5])
def test_the_heavy_columns_save_passes(l1_share, monkeypatch):
    flags = write_table(ad_log()), *FLAGS, "--elastic-net-param", l1_share

    def objective_and_passes():
        with patch.object(LocalDataset, "aggregate", autospec=True, side_effect=LocalDataset.aggregate) as passes:
            return train(*flags)["objective"], passes.call_count

    objective, passes = objective_and_passes()
    monkeypatch.setattr(heavy, "_MOST_HEAVY", 1)
    plain_objective, plain_passes = objective_and_passes()
    assert objective == pytest.approx(plain_objective, rel=2e-5)
    assert passes < 0.8 * plain_passes


def test_a_sample_of_rows_gives_the_same_model_on_any_threads(monkeypatch):
    monkeypatch.setattr(heavy, "_SAMPLE_ROWS", 3000)
    monkeypatch.setattr(csv, "CHUNK_BYTES", 100_000)
    flags = write_table(ad_log()), *FLAGS
    assert_array_equal(fit(*flags, "--threads", 1), fit(*flags, "--threads", 3))


def test_dask_gives_the_local_model(cluster):
    flags = write_table(ad_log()), *FLAGS
    assert_allclose(fit(*flags, *cluster.flags), fit(*flags), atol=1e-9)
