"""Each compiled loop gives what its twin does, and no index reaches it unchecked."""

import os
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import murmurhash3_32

from mlsgd_cli.kernels import library
from mlsgd_cli.kernels.dictionary import encode_strings
from mlsgd_cli.kernels.grids import StoredGrid
from mlsgd_cli.kernels.murmur import hash_texts
from mlsgd_cli.kernels.products import StoredColumns, StoredRows, scatter_pairs
from mlsgd_cli.kernels.string_index import StringIndex

pytestmark = pytest.mark.skipif(library.load() is None, reason="the library was not built")
seeds = st.integers(0, 2**32)
texts = st.lists(st.text("aé\0 ", max_size=11) | st.text("ab", max_size=2).map("same head".__add__), max_size=30)


def compiled_and_twin(function):
    for reader in "", "arrow":
        with patch.dict(os.environ, MLSGD_READER=reader):
            answer = function()
        yield answer


def by_columns(rng, rows):
    width, shape = rng.integers(1, 20), (rows, rng.integers(1, 10))
    return StoredColumns(rng.integers(width, size=shape), rng.normal(size=shape) if rng.random() < 0.5 else None, width)


def by_rows(rng, rows):
    width, starts = rng.integers(1, 20), np.append(0, rng.integers(5, size=rows)).cumsum()
    values = rng.normal(size=starts[-1]) if rng.random() < 0.5 else None
    return StoredRows(rng.integers(width, size=starts[-1]), values, starts, width)


@given(seed=seeds, layout=st.sampled_from([by_columns, by_rows]), classes=st.sampled_from([(), (1,), (3,)]))
def test_gather_and_scatter(seed, layout, classes):
    rng = np.random.default_rng(seed)
    x = layout(rng, rng.integers(30))
    coefficients, factors = rng.normal(size=(*classes, x.width)), rng.normal(size=(*classes, x.count))
    assert_allclose(*compiled_and_twin(lambda: x.gather(coefficients)), atol=1e-12, strict=True)
    assert_allclose(*compiled_and_twin(lambda: x.scatter(factors)), atol=1e-12, strict=True)


@given(seed=seeds, layout=st.sampled_from([by_columns, by_rows]), is_same=st.booleans())
def test_scatter_of_pairs(seed, layout, is_same):
    rng = np.random.default_rng(seed)
    left = layout(rng, rng.integers(30))
    right, weights = left if is_same else layout(rng, left.count), rng.random(left.count)

    def products():
        sums = np.zeros((left.width, right.width + 3))[:, 2:-1]
        scatter_pairs(left, right, weights, sums)
        return sums + sums.T if is_same else sums

    assert_allclose(*compiled_and_twin(products), atol=1e-12)


@given(seed=seeds, axes=st.integers(0, 3), classes=st.sampled_from([1, 3, 9]))
def test_the_loops_over_a_grid(seed, axes, classes):
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(30), rng.integers(20, 40)
    x = StoredGrid(
        rng.integers(width - 19, size=rows), rng.random((axes, rows)), rng.integers(7, size=axes).tolist(), width
    )
    heights, factors = rng.normal(size=(classes, width)), rng.normal(size=(classes, rows))

    def gathered():
        x.gather(heights, sums := factors.copy())
        return sums

    for loop in gathered, lambda: x.scatter(factors), lambda: x.squares(factors[0]):
        assert_allclose(*compiled_and_twin(loop), atol=1e-12, strict=True)


@given(keys=texts, others=texts)
def test_numbering_and_finding_strings(keys, others):
    array = pa.array(["cut off", *keys], pa.string())[1:]
    (distinct, codes), (expected, expected_codes) = compiled_and_twin(lambda: encode_strings(array))
    assert distinct == expected
    assert_array_equal(codes, expected_codes)
    asked = pa.array([*others, None, *keys], pa.string())
    assert_array_equal(*compiled_and_twin(lambda: StringIndex(distinct).places(asked)))


@given(keys=texts)
def test_hashes_are_scikit_learns(keys):
    for hashes in compiled_and_twin(lambda: hash_texts(pa.array(keys, pa.string()))):
        assert hashes.tolist() == [murmurhash3_32(key.encode(), 42, positive=True) for key in keys]


ONE = np.zeros((1, 1), int)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: StoredColumns(ONE + 3, None, 3),
        lambda: StoredColumns(ONE - 1, None, 3),
        lambda: StoredColumns(ONE + 2**32, None, 2**33),
        lambda: StoredColumns(ONE, np.ones((1, 2)), 3),
        lambda: StoredColumns(ONE, None, 3).gather(np.ones(2)),
        lambda: StoredColumns(ONE, None, 3).scatter(np.ones(2)),
        lambda: StoredRows(ONE[0], None, np.array([0, 2]), 3),
        lambda: StoredRows(ONE[0], None, np.array([0, 5, 1]), 3),
        lambda: StoredGrid(ONE[0] + 3, [], [], 3),
        lambda: StoredGrid(ONE[0], [np.ones(2)], [1], 3),
        lambda: StoredGrid(ONE[0], [np.ones(1)], [-1], 3),
        lambda: StoredGrid(ONE[0], [], [], 3).gather(np.ones((2, 3)), np.ones((1, 1))),
        lambda: scatter_pairs(StoredColumns(ONE, None, 3), StoredColumns(ONE, None, 3), np.ones(1), np.zeros((3, 2))),
    ],
)
def test_an_index_out_of_range_is_refused(misuse):
    with pytest.raises(IndexError):
        misuse()
