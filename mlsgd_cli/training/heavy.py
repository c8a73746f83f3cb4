"""The heavy columns of a wide fit: those whose correlations the solver is told, beside the Hessian's diagonal."""

import math
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.training.scaling import Scaling
from mlsgd_cli.training.summary import Summary

_MOST_HEAVY = 500
_MOST_CORRELATIONS = 1 << 20  # Of all classes together.
_MOST_SPARSE_CLASSES = 16  # Each class has few rows of its own, so among many the first correlations soon mislead.
_SAMPLE_ROWS = 1 << 16
_DENSE_SAMPLE_ROWS = 1 << 12  # A smooth term's coordinates fill every row.
_DENSE_OVERLAP = 4.0
_LEAST_RIDGE = 1e-9  # Of a column's curvature. It orders the columns that have L1 alone.


class HeavyColumns(NamedTuple):
    columns: Ints
    fraction: float  # Of the rows, on which their correlations are measured.
    trust: Floats  # What each column's correlations are multiplied by, so that none is 1 by the luck of a sample.
    overlap: float = 1.0  # As in `OffDiagonal`.

    @classmethod
    def none(cls) -> "HeavyColumns":
        return cls(np.arange(0), 1.0, np.empty(0))

    @classmethod
    def of(
        cls, summary: Summary, scaling: Scaling, penalty: Penalty, excluded: Ints, is_dense: Bools
    ) -> "HeavyColumns":
        """Choose the columns that have the most curvature for their penalty, and that vary in many rows.

        Those without a penalty are left out. Their optimum may not be unique, and plain steps find Spark's.
        """
        width, differences = len(scaling.factor), summary.differences
        curvature = summary.features.squares * scaling.factor**2 / summary.weight
        is_candidate = (curvature > 0) & ~penalty.exempt[:width]
        is_candidate[excluded] = False
        candidates = np.flatnonzero(is_candidate)
        share = (differences.counts[candidates] + 0.5) / (differences.pairs + 1)
        share[is_dense[candidates]] = 1
        merit = share / (penalty.l2[candidates] / curvature[candidates] + _LEAST_RIDGE)
        classes = len(penalty.l2) // (width + 1)
        if classes > _MOST_SPARSE_CLASSES and not is_dense.any():
            return cls.none()
        count = min(_MOST_HEAVY, math.isqrt(_MOST_CORRELATIONS // classes), len(merit))
        chosen = np.sort(np.argpartition(-merit, count - 1)[:count]) if count else candidates
        rows, overlap = (
            (_DENSE_SAMPLE_ROWS, _DENSE_OVERLAP) if is_dense[candidates[chosen]].any() else (_SAMPLE_ROWS, 1.0)
        )
        if summary.rows <= rows:
            return cls(candidates[chosen], 1.0, np.ones(len(chosen)), overlap)
        sampled_rows = rows * share[chosen] / 2  # Two rows differ where either has the level.
        return cls(candidates[chosen], rows / summary.rows, np.sqrt(sampled_rows / (sampled_rows + 1)), overlap)

    def sample(self, block: Block) -> Block:
        if self.fraction == 1:
            return block
        is_drawn = np.random.default_rng(block.number).random(len(block.y)) < self.fraction
        return block.take(np.flatnonzero(is_drawn))

    def correlations(self, sampled: Moments) -> Floats:
        spreads = np.sqrt(sampled.squares)
        factors = np.divide(self.trust, spreads, out=np.zeros_like(spreads), where=spreads > 0)
        correlations: Floats = np.clip(sampled.scatter * np.outer(factors, factors), -1, 1)
        np.fill_diagonal(correlations, 1)
        return correlations
