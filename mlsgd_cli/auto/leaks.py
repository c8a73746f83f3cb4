"""Finding leaks: columns that alone nearly determine the label."""

import numpy as np

from mlsgd_cli.auto.columns import NUMBER, VECTOR, InferredColumn
from mlsgd_cli.auto.fits import SampleFit
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Ints

_RANGES = 64
_LEAST_CHECKED = 20


def share_explained(inferred: InferredColumn, sample: SearchSample, constant: SampleFit) -> float:
    """The share of the checking rows' squared residuals that the means of the column's levels or ranges explain."""
    split, weights = sample.learning_rows, sample.rows.weight
    if inferred.is_left_out or inferred.meaning == VECTOR or sample.frame.rows - split < _LEAST_CHECKED:
        return 0.0
    cells = _cells(inferred, sample)
    residuals = (constant.learning.slopes + constant.checking.slopes) / weights
    totals = np.maximum(np.bincount(cells[:split], weights[:split], cells.max() + 1), 1e-300)
    means = np.array([np.bincount(cells, row) / totals for row in constant.learning.slopes])
    left, whole = (
        (part[:, split:] ** 2).sum(axis=0) @ weights[split:] for part in (residuals - means[:, cells], residuals)
    )
    return float(1 - left / whole) if whole else 0.0


def _cells(inferred: InferredColumn, sample: SearchSample) -> Ints:
    if inferred.meaning != NUMBER or inferred.distinct <= _RANGES:
        return sample.frame.coded(inferred.column).codes.astype(np.intp)
    numbers = sample.frame.numbers(inferred.column)
    count = min(_RANGES, sample.learning_rows // 10 + 2)
    edges = np.nanquantile(numbers, np.linspace(0, 1, count + 1)[1:-1])
    # Both sides of an edge are told apart, so that a mass of zeros has a range to itself.
    return np.where(
        np.isnan(numbers), 2 * count, np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
    )
