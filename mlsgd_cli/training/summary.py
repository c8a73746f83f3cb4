"""The first pass over the training rows: what scaling, starting values and the first curvature need."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlsgd_cli.core import InputError
from mlsgd_cli.data import Bools, Floats, Summable, View
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Block, Matrix, Moments
from mlsgd_cli.training.tails import PairDifferences, Tails, find_tails

_MOST_GRAM_ENTRIES = 1 << 20


def has_gram(width: int, classes: int) -> bool:
    """Whether the columns are few enough to keep a square matrix of them for each class."""
    return width * width * (classes if classes > 2 else 1) <= _MOST_GRAM_ENTRIES


@dataclass(frozen=True)
class Summary:
    rows: int  # Those with a weight above zero.
    entries: int
    squared_weight: float
    features: Moments
    label: Moments
    label_sums: Floats  # The family's own.
    differences: PairDifferences
    label_differences: PairDifferences
    offset_blocks: int
    offset_sum: float

    @property
    def weight(self) -> float:
        return self.label.weight

    @property
    def has_gram(self) -> bool:
        return self.features.scatter.ndim == 2

    def deviation(self, moments: Moments) -> Floats:
        """Return Spark's weighted, unbiased standard deviations."""
        freedom = self.weight - self.squared_weight / self.weight
        return np.sqrt(moments.squares / freedom) if freedom > 0 else np.zeros_like(moments.mean)

    def tails(self, data: Summable[Block], exempt: Bools | bool = False) -> Tails:
        return find_tails(data, self.differences, np.where(exempt, 0, self.deviation(self.features)), self.rows)

    def label_tail(self, data: Summable[Block]) -> Tails:
        labels = View(data, _label_as_column)
        return find_tails(labels, self.label_differences, self.deviation(self.label), self.rows)


def _label_as_column(block: Block) -> Block:
    return replace(block, x=Matrix.dense(block.y))


def summarise(data: Summable[Block], width: int, family: Family, classes: int, *, gram: bool = True) -> Summary:
    """Make the first pass, and refuse data that cannot be fitted. `classes` is 0 for regression."""
    summary = Summary(*data.aggregate(_sums, family, classes, gram and has_gram(width, classes)))
    if not summary.weight:
        raise InputError("No training row has both a label and a weight above zero.")
    if not all(np.isfinite(moments.scatter).all() for moments in (summary.features, summary.label)):
        raise InputError("Some values are so large that their squares overflow. Rescale them to below 1e150.")
    return summary


def _sums(block: Block, family: Family, classes: int, full: bool) -> tuple[Any, ...]:
    with np.errstate(over="ignore", invalid="ignore"):
        return (
            int(np.count_nonzero(block.weight)),
            block.x.size,
            float(block.weight @ block.weight),
            block.x.gram(block.weight, full=full),
            Moments.of(block.y[:, None], block.weight),
            family.label_sums(block, classes),
            PairDifferences.of(block.x, block.weight),
            PairDifferences.of(Matrix.dense(block.y), block.weight),
            int(block.offset is not None),
            0.0 if block.offset is None else float(np.mean(block.offset @ block.weight)),
        )
