"""A row with no exposure is scored as zero, and adds nothing to a metric."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import SAMPLES, predictions, refusal, result, train

POISSON = "--algorithm", "poisson", "--label-col", "claims", "--exposure-col", "years", "--feature-cols", "age,area"


@pytest.fixture
def policies():
    """Some policies without a claim never began."""
    train(SAMPLES / "policies.csv", *POISSON)
    table = pd.read_csv(SAMPLES / "policies.csv")
    table["is_idle"] = (table.claims == 0) & (table.index % 7 == 0)
    table.assign(years=table.years.mask(table.is_idle, 0)).to_csv("idle.csv", index=False)
    return table


def test_it_predicts_zero_and_leaves_the_other_rows_and_reasons_alone(policies):
    flags = "--reasons", 1, "--contributions", "--raw"
    got, usual = predictions("idle.csv", *flags), predictions(SAMPLES / "policies.csv", *flags)
    assert_allclose(got.prediction, usual.prediction.mask(policies.is_idle, 0))
    assert_allclose(got.contribution_age, usual.contribution_age)
    assert np.isneginf(got[policies.is_idle][["margin", "contribution_years"]]).all(axis=None)


def test_its_metrics_are_those_of_the_other_rows(policies):
    policies[~policies.is_idle].to_csv("active.csv", index=False)
    got, want = (result("evaluate", "model", file)["metrics"] for file in ("idle.csv", "active.csv"))
    assert got == pytest.approx(want)
    assert result("drift", "model", "idle.csv")["rows"] == len(policies)


def test_it_is_refused_with_a_claim_and_in_training(policies):
    policies.assign(years=0).to_csv("impossible.csv", index=False)
    assert "label is above 0" in refusal("evaluate", "model", "impossible.csv")
    assert "is not an exposure" in refusal("train", "idle.csv", *POISSON, "-o", "other")
