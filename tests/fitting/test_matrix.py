"""Every operation on a matrix gives what it would on the dense array that the matrix stands for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from support import TIGHT, peak_megabytes, predictions, result, run, train, weights

from mlsgd_cli.matrix.basis import InBasis
from mlsgd_cli.matrix.combine import multiplied, packed, side_by_side, stacked
from mlsgd_cli.matrix.cumulative import Cumulative
from mlsgd_cli.matrix.grid import Grid
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.parts import Indexed, Part, Slotted, Sparse


def filled(slots, values, width):
    dense = np.zeros((len(slots), width))
    np.add.at(dense, (np.arange(len(slots))[:, None], slots), values)
    return dense


def numbers(rng, rows):
    """The second column has a huge mean, the third is constant, and the last is empty."""
    values = np.asfortranarray(rng.normal(size=(rows, 4)) * [1, 1, 0, 0] + [0, 1e6, 0.1, 0])
    return Matrix.dense(values), values


def levels(rng, rows, width=60):
    slots = rng.integers(width, size=rows)
    return Matrix.one_hot(slots, width), np.eye(width)[slots]


def one_level(rng, rows):
    return levels(rng, rows, 1)


def levels_with_gaps(rng, rows):
    slots, is_known = rng.integers(90, size=(rows, 1)), 1.0 * (rng.random((rows, 1)) < 0.8)
    return Matrix.of(Indexed(slots, 90, is_known)), filled(slots, is_known, 90)


def spline(rng, rows):
    slots, shares = rng.integers(29, size=(rows, 1)) + np.arange(2), rng.choice([0, 0.25, 0.7, 1], rows)
    values = np.array([1 - shares, shares]).T
    return Matrix.of(Indexed(slots, 30, values)), filled(slots, values, 30)


def repeated_slots(rng, rows):
    slots, values = rng.integers(3, size=(rows, 4)) * 20, rng.normal(size=(rows, 4))
    return Matrix.of(Indexed(slots, 70, values)).without_repeats(), filled(slots, values, 70)


def sparse(rng, rows):
    """Beside rare values, one column is full and has a huge mean."""
    values = rng.normal(size=(rows, 50)) * (rng.random((rows, 50)) < 0.03)
    values[:, 7] = rng.normal(1e6, 1, rows)
    return Matrix.of(Sparse.of_scipy(csr_array(values))), values


def monotone(rng, rows):
    """Every row has passed the first rises, and none has reached the last."""
    slots, shares = rng.integers(3, 37, size=rows), rng.choice([0, 0.3, 1], rows)
    passed = np.arange(40) < slots[:, None]
    return Matrix.of(Cumulative(slots, shares, 40)), passed + np.eye(40)[slots] * shares[:, None]


def grid(rng, rows):
    """A curve with gaps, crossed with levels and with another curve. Some rows have no level."""
    x, dense = None, np.ones((rows, 1))
    for size, is_curve in (5, True), (3, False), (4, True):
        slots, shares = rng.integers(size, size=rows), rng.choice([0, 0.3, 1], rows)
        shares *= is_curve & (slots < size - 1)
        factors = np.ones(rows) if is_curve else 1.0 * (rng.random(rows) < 0.8)
        axis = Grid((size,), slots.astype(np.int32), (shares if is_curve else None,), None if is_curve else factors)
        hats = filled(np.array([slots, slots + 1]).T, np.array([1 - shares, shares]).T * factors[:, None], size + 1)
        x, dense = (
            x.crossed(axis) if x else axis,
            (dense[:, :, None] * hats[:, None, :-1]).reshape(rows, len(dense.T) * size),
        )
    return Matrix.of(x), dense


def zeros(rng, rows):
    return Matrix(rows, 3), np.zeros((rows, 3))


def no_columns(rng, rows):
    return Matrix.of(Indexed(np.zeros((rows, 1), int), 0, np.zeros((rows, 1)))), np.zeros((rows, 0))


KINDS = [
    numbers,
    levels,
    one_level,
    levels_with_gaps,
    spline,
    repeated_slots,
    sparse,
    monotone,
    grid,
    zeros,
    no_columns,
]
MIXES = [
    *([kind] for kind in KINDS),
    [levels, one_level, levels],
    [levels, numbers, one_level, numbers, levels_with_gaps],
    [monotone, spline, monotone, levels],
    KINDS,
]


def on_every_mix(test):
    """Call a test with a generator, a matrix and its dense array: as it was joined, and as a block would hold it."""

    @pytest.mark.parametrize("kinds", MIXES, ids=lambda kinds: "+".join(kind.__name__ for kind in kinds))
    @settings(max_examples=2)
    @given(seed=st.integers(0, 2**32))
    def run_all(kinds, seed):
        rng = np.random.default_rng(seed)
        for rows in 0, 1, 40:
            matrices, arrays = zip(*(kind(rng, rows) for kind in kinds), strict=True)
            for x in side_by_side(matrices), packed(side_by_side(matrices)).compacted():
                test(rng, x, np.hstack(arrays))

    return run_all


def assert_stands_for(x, dense):
    """Each way of reading a matrix agrees with the array."""
    assert (x.rows, x.width) == dense.shape
    assert_allclose(x.to_dense(), dense, atol=1e-9)
    assert_allclose(x.to_scipy().toarray(), dense, atol=1e-9)
    assert_allclose(x.matvec(np.eye(x.width)), dense.T, atol=1e-9)
    assert_allclose(x.rmatvec(np.eye(x.rows)), dense, atol=1e-9)


def test_every_kind_of_part_has_an_example():
    kinds = {type(part) for kind in KINDS for part, _ in kind(np.random.default_rng(0), 5)[0].parts}
    assert kinds == {*Part.__subclasses__(), *Slotted.__subclasses__()} - {Slotted, InBasis}


@on_every_mix
def test_products(rng, x, dense):
    assert_stands_for(x, dense)
    for classes in (), (1,), (3,):
        coefficients, factors = rng.normal(size=(*classes, x.width)), rng.normal(size=(*classes, x.rows))
        assert_allclose(x.matvec(coefficients), coefficients @ dense.T, atol=1e-9, strict=True)
        assert_allclose(x.rmatvec(factors), factors @ dense, atol=1e-9, strict=True)


@on_every_mix
def test_selections(rng, x, dense):
    for rows in rng.permutation(x.rows)[:9], slice(5, 9), np.arange(0):
        assert_stands_for(pickle.loads(pickle.dumps(x.take_rows(rows))), dense[rows])
        for share in 0, 0.1, 0.5, 1:
            columns = np.flatnonzero(rng.random(x.width) < share)
            assert_stands_for(x.take_rows(rows).take_columns(columns), dense[rows][:, columns])
    first, second = rng.permutation(x.rows), rng.permutation(x.rows)
    assert_stands_for(x.row_differences(first, second), dense[first] - dense[second])


@on_every_mix
def test_moments(rng, x, dense):
    uneven = rng.uniform(0.1, 2, x.rows) * (np.arange(x.rows) % 7 > 0)
    for w in uneven, np.ones(x.rows):
        mean = w @ dense / (w.sum() or 1)
        expected = (dense - mean).T * w @ (dense - mean)
        for full in True, False:
            found = x.gram(w, full=full)
            assert found.weight == w.sum()
            assert_allclose(found.mean, mean, atol=1e-12)
            assert_allclose(found.scatter, expected if full else expected.diagonal(), atol=1e-6)
            assert not found.squares[(dense[w > 0] == dense[w > 0][:1]).all(axis=0)].any()


@on_every_mix
def test_functions_of_the_cells(rng, x, dense):
    for function in np.square, lambda values: values != 0, lambda values: values < 0:
        assert_allclose(x.mapped(function).to_dense(), function(dense))
        assert_allclose(x.mapped(function).rmatvec(np.ones(x.rows)), function(dense).sum(axis=0))
    assert_array_equal(x.nonzero_weights(np.arange(x.rows) * 1.0), np.arange(x.rows) @ (dense != 0))
    highs = rng.choice([0.5, np.inf], x.width)
    assert_array_equal(x.count_outside(-highs, highs), (np.abs(dense) > highs).sum(axis=0))


@on_every_mix
def test_listings(rng, x, dense):
    rows, columns, values = x.nonzeros()
    assert_array_equal(rows, dense.nonzero()[0])
    assert_allclose(values, dense[rows, columns])
    is_used = dense.any(axis=0)
    for place in (place for part, place in x.parts if isinstance(part, Grid)):
        is_used[place] = True
    assert_array_equal(x.used_columns(), np.flatnonzero(is_used))
    assert_allclose(np.reshape(list(x.columns()), dense.T.shape), dense.T)
    exact = Matrix.of_entries((rows, columns, values), x.rows, x.width)
    assert_array_equal(exact.row_lengths(), np.count_nonzero(dense, axis=1))
    for column in range(min(x.width, 5)):
        assert exact.first_row_with(column) == next(iter(dense[:, column].nonzero()[0]), None)


@on_every_mix
def test_rearrangements(rng, x, dense):
    moved = np.where(rng.random(x.width) < 0.8, rng.integers(7, size=x.width), -1)
    assert_stands_for(x.renumbered(moved.take, 7).without_repeats(), dense @ (moved[:, None] == np.arange(7)))
    assert_stands_for(stacked([x, x.take_columns(np.arange(x.width // 2))]).take_rows(slice(x.rows)), dense)
    coefficients, groups = rng.normal(size=x.width), rng.integers(-1, 4, size=x.width)
    for curve in (place for part, place in x.parts if isinstance(part, Cumulative | Grid)):
        groups[curve] = 2
    assert_stands_for(
        x.sums_by_group(coefficients, groups, 4), dense * coefficients @ (groups[:, None] == np.arange(4))
    )


@on_every_mix
def test_products_row_by_row(rng, x, dense):
    for kind in levels_with_gaps, one_level, numbers:
        other, others = kind(rng, x.rows)
        found = multiplied([x, other], lambda left, right, width: left * width + right)
        assert_allclose(found.to_dense(), (dense[:, :, None] * others[:, None]).reshape(x.rows, found.width))


@pytest.mark.parametrize("kind", [levels, levels_with_gaps])
def test_a_level_takes_four_bytes_and_numbers_are_not_copied(kind):
    rng, rows = np.random.default_rng(0), 10_000
    values = numbers(rng, rows)[1]
    terms = [x for column in values.T for x in (kind(rng, rows)[0], Matrix.dense(column))]
    buffers = []
    pickle.dumps(packed(side_by_side(terms), values).compacted(), 5, buffer_callback=buffers.append)
    others = [np.asarray(buffer) for buffer in buffers if not np.shares_memory(buffer, values)]
    assert len(others) == len(buffers) - 1
    assert sum(array.nbytes for array in others) <= 4.3 * 4 * rows


def test_a_grid_in_a_basis_stands_for_its_product_with_the_kronecker_product():
    rng = np.random.default_rng(0)
    (cross, hats), (others, columns) = grid(rng, 300), numbers(rng, 300)
    bases = tuple(rng.normal(size=(size, size)) for size in cross.sole_part.sizes)
    x = side_by_side([others, Matrix.of(InBasis(cross.sole_part, bases))])
    dense, w = np.hstack([columns, hats @ np.kron(np.kron(*bases[:2]), bases[2])]), rng.random(300)
    assert_stands_for(x, dense)
    assert_stands_for(x.take_rows(slice(9)).take_columns(np.arange(2, 40, 3)), dense[:9, 2:40:3])
    expected = np.cov(dense.T, aweights=w, ddof=0) * w.sum()
    assert_allclose(x.gram(w).scatter, expected, atol=1e-6)
    assert_allclose(x.gram(w, full=False).scatter, expected.diagonal(), atol=1e-6)


def test_a_monotone_curve_never_falls_by_rounding():
    rng = np.random.default_rng(0)
    places = np.sort(rng.uniform(0, 20, 5000))
    x = Matrix.of(Cumulative(places.astype(int), places % 1, 20))
    assert (np.diff(x.matvec(rng.random(20) * (np.arange(20) % 2))) >= 0).all()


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


def test_monotone_splines_are_trained_and_scored_within_the_memory_limit():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((100_000, 4)).round(3)).add_prefix("x")
    table.assign(label=np.sqrt(table).sum(axis=1).round(1)).to_csv("data.csv", index=False)
    curves = "--algorithm", "linear", "--term", "spline(x*, 100)", "--increasing", "x*", "--max-iter", 2
    for arguments in (
        ("train", "data.csv", "-o", "model", *curves),
        ("predict", "model", "data.csv", "-o", "scores.csv", "--reasons", 1),
        ("evaluate", "model", "data.csv"),
    ):
        assert peak_megabytes(*arguments, "--memory-limit", "250MB") < 250
