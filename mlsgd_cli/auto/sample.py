"""The rows that the search looks at: a bounded number of the training rows, some of them kept for checking."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mlsgd_cli.auto.evidence import Residuals
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix import Block
from mlsgd_cli.terms import Frame

Result = TypeVar("Result")
_MOST_ROWS, _LEAST_ROWS = 80_000, 12_000
_CELLS = 2_000_000


class SearchSample(NamedTuple):
    frame: Frame  # The checking rows have no weight in it, so terms do not learn from them.
    rows: Block  # Without features. The learning rows come first, and their weights sum to 1, as do the others'.
    learning_rows: int
    stands_for: Floats  # How many training rows each row represents.
    training_rows: int
    is_random: bool  # False if the checking rows are later ones, or of other groups.

    def noise_ratio(self, residuals: Residuals) -> float:
        """The noise in a mean of all the training rows' slopes, over that in the learning rows'."""
        squares = (residuals.slopes**2).sum(axis=0)
        return float(squares @ (1 / self.stands_for) / squares.sum()) if squares.any() else 1.0

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        """Let terms learn from the sample as from a dataset of one frame."""
        return function(self.frame, *args)


def quotas(class_sizes: Ints, columns: int) -> Ints:
    """How many rows to draw from each class. Half of the room is shared equally, so a rare class keeps its rows."""
    room = int(np.clip(_CELLS // (columns * max(len(class_sizes) - 1, 1)), _LEAST_ROWS, _MOST_ROWS))
    if class_sizes.sum() <= room:
        return class_sizes
    assured = np.minimum(class_sizes, room // (2 * len(class_sizes)))
    return np.asarray(np.maximum(assured, class_sizes * room // class_sizes.sum()))


def drawn(by_block: Sequence[Ints], wanted: Ints, seed: int) -> list[list[Ints]]:
    """For each block and class, the ranks of the rows to take. How the input is cut into blocks plays no part."""
    before = np.cumsum([np.zeros_like(wanted), *by_block], axis=0)
    generator = np.random.default_rng(seed)
    by_class = []
    for starts, count in zip(before.T, wanted, strict=True):
        ranks = np.sort(generator.choice(starts[-1], count, replace=False, shuffle=False))
        parts = np.split(ranks, np.searchsorted(ranks, starts[1:-1]))
        by_class.append([part - start for part, start in zip(parts, starts, strict=False)])
    return [list(parts) for parts in zip(*by_class, strict=True)]
