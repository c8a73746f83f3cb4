"""A matrix of numbers and levels acts as the dense matrix that it stands for."""

import pickle

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from support import TIGHT, predictions, result, run, train, weights

from mlsgd_cli.core.block import column_sums, margins, squared, take_columns
from mlsgd_cli.core.mixed import Mixed
from mlsgd_cli.core.moments import moments_of
from mlsgd_cli.terms.entries import Entries, side_by_side

generators = st.integers(0, 2**32).map(np.random.default_rng)
ROWS = 40


def both_forms(rng):
    """Levels, one of them constant and one perhaps with unseen cells, about numbers of which one has a huge mean."""
    numbers = np.asfortranarray(rng.normal(size=(ROWS, 2)) + np.array([0, 1e6]))
    sizes, known = (60, 1, 90), (rng.random(ROWS) < rng.choice([0.8, 1])).astype(float)
    first, second, third = (rng.integers(size, size=ROWS) for size in sizes)
    levels = Entries.one_hot(first), Entries.one_hot(second), Entries(third[None], known[None])
    small, large = map(Entries.of_number, numbers.T)
    x = side_by_side([(levels[0], 60), (small, 1), (levels[1], 1), (large, 1), (levels[2], 90)], ROWS, numbers)
    assert isinstance(x, Mixed)
    assert x.numbers is numbers
    columns = np.eye(60)[first], numbers[:, 0], np.ones(ROWS), numbers[:, 1], np.eye(90)[third] * known[:, None]
    return x, np.column_stack(columns)


@given(rng=generators, classes=st.sampled_from([1, 3]))
def test_products_and_selections(rng, classes):
    x, dense = both_forms(rng)
    coefficients, factors = rng.normal(size=(classes, x.shape[1])), rng.normal(size=(classes, ROWS))
    assert_allclose(margins(x, coefficients, np.zeros(classes)), coefficients @ dense.T)
    assert_allclose(column_sums(x, factors), factors @ dense)
    assert_allclose(column_sums(x, factors[0]), factors[0] @ dense)
    rows, columns = rng.permutation(ROWS)[:9], np.flatnonzero(rng.random(x.shape[1]) < 0.5)
    assert (take_columns(x[rows], columns).toarray() == dense[rows][:, columns]).all()
    assert (pickle.loads(pickle.dumps(x[5:9])).toarray() == dense[5:9]).all()
    assert (squared(x).toarray() == dense**2).all()
    assert ((x != 0).toarray() == (dense != 0)).all()


@given(rng=generators, full=st.booleans())
def test_moments(rng, full):
    x, dense = both_forms(rng)
    w = rng.uniform(0.1, 2, ROWS) * (np.arange(ROWS) % 7 > 0)
    found, expected = moments_of(x, w, full), np.cov(dense, rowvar=False, aweights=w, bias=True) * w.sum()
    assert_allclose(found.mean, np.average(dense, axis=0, weights=w))
    assert_allclose(found.scatter, expected if full else expected.diagonal(), atol=1e-6)
    assert found.squares[61] == 0


def test_a_table_of_numbers_and_levels_reaches_the_optimum():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"town": rng.integers(90, size=900), "size": rng.normal(size=900), "shop": rng.integers(40, size=900)}
    )
    table = table.assign(town="t" + table.town.astype(str), shop="s" + table.shop.astype(str))
    label = (table["size"] + rng.logistic(size=900) > 0).astype(int)
    table.assign(label=label).to_csv("data.csv", index=False)
    train("data.csv", "--reg-param", 0.01, "--no-standardization", *TIGHT)
    x = pd.get_dummies(table, prefix_sep="=")[result("inspect", "model")["featureNames"]]
    truth = LogisticRegression(C=1 / 9, solver="newton-cholesky", tol=1e-12).fit(x, label)
    assert_allclose(weights()[0], [*truth.coef_[0], *truth.intercept_], atol=1e-6)


def test_such_a_table_is_searched_explained_and_streamed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": [f"t{n}" for n in rng.integers(90, size=900)], "x": rng.normal(size=900), "o": 0.5})
    table.assign(label=rng.poisson(np.exp(table.x))).to_csv("data.csv", index=False)
    flags = "data.csv", "-o", "model", "--overwrite", "--algorithm", "poisson", "--offset-col", "o"
    for verb, *own in ("train", "--auto"), ("train", "--standard-errors"), ("stream", "--settle-seconds", 0):
        run(verb, *flags, *own)
        scores = predictions("data.csv", "--contributions", "--raw")
        assert_allclose(scores.filter(like="contribution").sum(axis=1), scores.margin, atol=1e-9)
        assert np.corrcoef(scores.contribution_x, table.x)[0, 1] > 0.99
