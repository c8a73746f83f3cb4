"""Properties of the numerical parts, on generated input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

from mlsgd_cli.data.dataset import add_all
from mlsgd_cli.engine.merging import merge_tree
from mlsgd_cli.families.binomial import Binomial
from mlsgd_cli.families.multinomial import Multinomial
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.parts import Dense, Sparse
from mlsgd_cli.metrics.ranking import ClassScores, ThresholdCurve
from mlsgd_cli.training.folds import HELD_OUT, Folding

generators = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.parametrize(("loss", "rows"), [(Binomial(), 1), (Multinomial(), 2)])
@given(size=st.floats(1e3, 1e300))
def test_log_losses_do_not_overflow(loss, rows, size):
    margins = np.array([[0, 0], [size, size]])[-rows:]
    assert loss.value_and_slope(margins, np.array([0.0, 1.0]))[0].tolist() == [size, 0]


def as_sparse(x):
    return Sparse.of_scipy(sparse.csr_array(x))


@given(rng=generators, cut=st.integers(1, 59), full=st.booleans(), form=st.sampled_from([Dense, as_sparse]))
def test_merged_moments_equal_those_of_the_whole(rng, cut, full, form):
    x, w = rng.normal(size=(60, 40)) * (rng.random((60, 40)) < rng.random()), rng.uniform(0.1, 2, 60)
    x[:, 0] = 1e6 + rng.normal(size=60)
    merged = Matrix.of(form(x[:cut])).gram(w[:cut], full=full) + Matrix.of(form(x[cut:])).gram(w[cut:], full=full)
    expected = np.cov(x, rowvar=False, aweights=w, bias=True) * w.sum()
    assert_allclose(merged.scatter, expected if full else expected.diagonal(), atol=1e-6)


@given(rng=generators, distinct=st.integers(1, 200), weighted=st.booleans())
def test_areas_equal_scikit_learn_under_ties_and_weights(rng, distinct, weighted):
    y, scores = np.r_[0, 1, rng.integers(0, 2, 98)], rng.integers(0, distinct, 100) / distinct
    w = rng.uniform(0.1, 5, 100) if weighted else np.ones(100)
    areas = ThresholdCurve.of(*(ClassScores.of(scores[y == side], w[y == side], False) for side in (0, 1))).areas()
    assert areas["areaUnderROC"] == pytest.approx(roc_auc_score(y, scores, sample_weight=w))
    assert areas["averagePrecision"] == pytest.approx(average_precision_score(y, scores, sample_weight=w))


@given(rng=generators, folds=st.integers(2, 10), cut=st.integers(1, 299))
def test_folds_are_stratified_however_the_rows_are_cut(rng, folds, cut):
    classes = rng.choice(3, 300, p=[0.7, 0.2, 0.1])
    sizes, nothing = np.bincount(classes), np.zeros(3, int)
    folding = Folding(sizes, 0.25, folds, 7)
    whole = folding.assign(classes, nothing)
    head, tail = classes[:cut], classes[cut:]
    assert (whole == np.r_[folding.assign(head, nothing), folding.assign(tail, np.bincount(head, minlength=3))]).all()
    assert np.abs(np.bincount(classes[whole == HELD_OUT]) - sizes / 4).max() <= 0.5
    for number in range(3):
        assert np.ptp(np.bincount(whole[(classes == number) & (whole != HELD_OUT)], minlength=folds)) <= 1


@given(count=st.integers(1, 300), depth=st.integers(2, 6))
def test_a_merge_tree_keeps_every_part_in_order_within_its_depth(count, depth):
    assert merge_tree(([number] for number in range(count)), count, depth, add_all) == list(range(count))
    assert merge_tree([0] * count, count, depth, lambda levels: max(levels) + 1) <= depth
