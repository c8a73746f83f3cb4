"""Where the edges of bins lie, and which side a copy in another precision falls on."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import EXACT, editing_metadata, predictions, result, train

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.terms.bins import Bins

TENTHS = np.arange(1, 21) / 10


def saved(x, label=0.0):
    pq.write_table(pa.table({"x": x, "label": np.broadcast_to(label, len(x))}), "data.parquet")
    return "data.parquet"


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=30, unique=True))
def test_edges_part_every_value_and_touch_none_that_they_can_avoid(numbers):
    values = np.sort(numbers)
    edges = Bins("x", len(values)).cuts_for(Quantiles.of(values))
    assert_array_equal(np.digitize(values, edges), range(len(values)))
    has_room = values[1:] / 2 - values[:-1] / 2 > 8 * np.abs(np.spacing(values[1:] / 2))
    assert (edges < values[1:])[has_room].all()


def test_edges_do_not_depend_on_how_the_rows_are_split():
    values, bins = np.random.default_rng(0).normal(size=30_000), Bins("x", 50)
    first, *others = map(Quantiles.of, np.array_split(values, 7))
    edges = bins.cuts_for(Quantiles.of(values))
    assert_array_equal(bins.cuts_for(sum(others, first)), edges)
    assert not np.isin(edges, values).any()


def test_an_edge_is_a_short_number():
    train(saved([18, 19, 30, 90] * 5, [0.0, 1, 2, 3] * 5), *EXACT, "--term", "bins(x, 4)")
    assert result("inspect", "model")["featureNames"] == ["x < 18.5", "x in [18.5, 24)", "x in [24, 60)", "x >= 60"]


@pytest.mark.parametrize("flags", [(), ("--increasing", "x")], ids=["free", "monotone"])
@pytest.mark.parametrize("edges", [20, TENTHS[1:].tolist()], ids=["quantiles", "given"])
@pytest.mark.parametrize(("trained", "scored"), [(np.float64, np.float32), (np.float32, np.float64)])
def test_a_copy_in_the_other_precision_falls_in_the_same_bin(trained, scored, edges, flags):
    train(saved(trained(TENTHS), np.arange(20.0)), *EXACT, "--term", f"bins(x, {edges})", *flags)
    assert_allclose(predictions(saved(scored(TENTHS))).prediction, range(20), atol=1e-4)


def test_other_numbers_just_below_an_edge_stay_below():
    train(saved([0.0, 1.0, 2e6], [0.0, 1, 2]), *EXACT, "--term", "bins(x, [0.7, 1048576.3])")
    cells = [np.nextafter(0.7, 0), 0.69999999, float(np.float32(1048576.3))]
    assert_allclose(predictions(saved(cells)).prediction, [0, 0, 1], atol=1e-5)


def test_given_edges_of_format_2_keep_the_bins_that_they_learned_from():
    train(saved([0.0, 1.0], [0.0, 1]), *EXACT, "--term", "bins(x, [0.7])")
    with editing_metadata() as metadata:
        del metadata["mlsgd"]["terms"][0]["twins"]
        metadata["mlsgd"]["formatVersion"] = 2
    assert_allclose(predictions(saved([float(np.float32(0.7)), 0.7])).prediction, [0, 1], atol=1e-5)
