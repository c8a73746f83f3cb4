"""Some encoded rows, with all that training and scoring need to know of each."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.matrix.indexing import row_ranges
from mlsgd_cli.matrix.matrix import Matrix


@dataclass(frozen=True)
class Block:
    x: Matrix
    y: Floats  # The target, or the class number.
    weight: Floats
    number: int = 0  # The block's place in the input, which seeds its random samples.
    fold: Ints | None = None
    offset: Floats | None = None  # Added to each row's margin. Only --auto's search has one for each class.
    beside: Mapping[Hashable, Any] = field(default_factory=dict)  # Arrays that travel along. Rows are their last axis.

    def margins(self, coefficients: Floats, intercepts: Floats) -> Floats:
        """Return the K x n margins under K x d coefficients, with any offset."""
        margins = self.x.matvec(coefficients)
        margins += intercepts[:, None]
        if self.offset is not None:
            margins += self.offset
        return margins

    @property
    def y_less_offset(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset

    def parts(self, classes: int) -> Iterator["Block"]:
        """Cut the block so that the margins for every class take little memory."""
        ranges = row_ranges(len(self.y), classes)
        return map(self.take, ranges) if len(ranges) > 1 else iter([self])

    def take(self, rows: Ints | slice) -> "Block":
        fold = None if self.fold is None else self.fold[rows]
        offset = None if self.offset is None else self.offset[..., rows]
        beside = {key: values[..., rows] for key, values in self.beside.items()}
        return Block(self.x.take_rows(rows), self.y[rows], self.weight[rows], self.number, fold, offset, beside)

    def labelled(self) -> "Block":
        """Return the block without the rows whose target is NaN or whose weight is zero."""
        usable = ~np.isnan(self.y) & (self.weight > 0)
        return self if usable.all() else self.take(np.flatnonzero(usable))

    def of_folds(self, is_kept: Callable[[Ints], Bools]) -> "Block":
        """Leave the other folds' rows out by a weight of zero, so that no fold needs its own copy of the data."""
        assert self.fold is not None
        return replace(self, weight=self.weight * is_kept(self.fold))

    def only_fold(self, fold: int) -> "Block":
        return self.take(np.flatnonzero(self.fold == fold))
