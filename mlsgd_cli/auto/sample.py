"""The rows that the search looks at: a bounded number of the training rows, some of them kept for checking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix import Block, Grid
from mlsgd_cli.terms import Frame, Smooth, Term
from mlsgd_cli.terms.cross import encoded_once
from mlsgd_cli.terms.learn import fit_terms

Result = TypeVar("Result")
_MOST_ROWS, _LEAST_ROWS = 60_000, 20_000
_CELLS = 1_200_000


@dataclass(frozen=True)
class SearchSample:
    frame: Frame  # The checking rows have no weight in it, so terms do not learn from them.
    rows: Block  # Without features. The learning rows come first, and their weights sum to 1, as do the others'.
    learning_rows: int
    stands_for: Floats  # How many training rows each row represents. They add up to `training_rows`.
    training_rows: int
    is_random: bool  # False if the checking rows are later ones, or of other groups.
    copies: float = 1.0  # How often the mean row is repeated. The copies add nothing to what is known.

    @cached_property
    def learning_weights(self) -> Floats:
        return self.frame.cells.weight

    def noise_ratio(self, residuals: Floats) -> float:
        """The noise in a mean of all the training rows' residuals, over that in the learning rows'."""
        squares = (residuals**2).sum(axis=0)
        learning_share = self.stands_for[: self.learning_rows].sum() / self.training_rows
        each = np.maximum(self.stands_for / self.copies, 1)
        return float(learning_share * (squares @ (1 / each) / squares.sum() if squares.any() else 1.0))

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        """Let terms learn from the sample as from a dataset of one frame."""
        return function(self.frame, *args)

    def fitted(self, terms: Sequence[Term]) -> list[Term]:
        """Learn terms from the learning rows, once each. Those that would be of no use are left out."""
        found = (self.frame.once(term, lambda term=term: fit_terms([term], self, Reporter())[0]) for term in terms)  # type: ignore[misc]
        return [term for term in found if isinstance(term, Term)]

    def axis(self, factor: Term) -> Grid:
        part = encoded_once(factor, self.frame).sole_part
        assert part is not None
        return self.frame.once(("axis", factor.spelling), lambda: Grid.of_axis(part))

    def codes(self, factor: Term) -> Ints:
        """Each row's slot in a one-hot term. A level that the learning rows lack gets the one after the last."""
        grid = self.axis(factor)
        return grid.cells if grid.factors is None else np.where(grid.factors, grid.cells, factor.size)

    def shares(self, factor: Term) -> tuple[float, ...]:
        """The share of the learning rows in each of a factor's slots."""

        def measure() -> tuple[float, ...]:
            rows = self.axis(factor).rmatvec(self.frame.is_counted.astype(np.float64))
            return tuple((rows / rows.sum()).tolist())

        return factor.shares if isinstance(factor, Smooth) else self.frame.once(("shares", factor.spelling), measure)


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
