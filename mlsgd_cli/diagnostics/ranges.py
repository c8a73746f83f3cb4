"""The warning that a column has left its training range, as when an amount arrives in another unit."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.core import Reporter, quoted
from mlsgd_cli.data import Floats
from mlsgd_cli.matrix import Matrix, positions_in
from mlsgd_cli.metrics.profile import Distribution, Range
from mlsgd_cli.model import Model

_FAR_SHARE = 0.05
_OUTSIDE_SHARE = 0.25  # Of the filled cells. Fahrenheit for Celsius is outside, but not far.
_LEAST_OUTSIDE, _LEAST_TRAINED = 10, 50  # With fewer cells, chance puts that share outside.
_WIDEST_VECTORS = 1000  # Wider ones are counts or indicators, and the check would slow their scoring.
_MOST_NAMED = 5


class _Limits(NamedTuple):
    names: Sequence[str]  # For each column of a matrix.
    ends: Floats  # 2 x columns: the lows and the highs beyond which a value is outside,
    limits: Floats  # and far outside.

    @classmethod
    def of(cls, columns: Sequence[Distribution | None]) -> "_Limits | None":
        if not any(columns):
            return None
        ranges = [column.range if column else None for column in columns]
        anything = -np.inf, np.inf
        ends = np.array([extent.ends if extent else anything for extent in ranges]).T
        limits = np.array([extent.limits if extent else anything for extent in ranges]).T
        return cls([column.name if column else "" for column in columns], ends, limits)

    def note(self, x: Matrix, census: Census) -> None:
        for finding, (lows, highs) in (Finding.OUTSIDE, self.ends), (Finding.FAR, self.limits):
            counts = x.count_outside(lows, highs)
            if not counts.any():  # The far are among the outside.
                return
            for place in np.flatnonzero(counts).tolist():
                census.note(finding, self.names[place], counts[place])


class RangeCheck(NamedTuple):
    """Counts the cells, and the features of vectors, that lie outside their training range."""

    of_cells: _Limits | None
    of_vectors: _Limits | None

    @classmethod
    def of(cls, model: Model, numbers: Sequence[str]) -> "RangeCheck":
        """Take the ranges from the model's profile. `numbers` names the columns that are read as numbers."""
        columns = model.profile.columns if model.profile else ()
        weights = model.weights.columns
        by_name = {column.name: column for column in columns if column.slot is None}
        slots = [column for column in columns if column.slot is not None and model.design.width <= _WIDEST_VECTORS]
        places = positions_in(weights, np.array([column.slot for column in slots], np.int64))[0].tolist()
        by_place = dict(zip(places, slots, strict=True))
        of_vectors = _Limits.of([by_place.get(place) for place in range(len(weights))]) if slots else None
        return cls(_Limits.of([by_name.get(name) for name in numbers]), of_vectors)

    def note(self, cells: Cells, x: Matrix) -> None:
        """Add the counts to the cells' census. `x` holds the columns of the model's weights."""
        for limits, matrix in (self.of_cells, Matrix.dense(cells.numbers)), (self.of_vectors, x):
            if limits:
                limits.note(matrix, cells.census)


def warn_of_ranges(model: Model, census: Census, reporter: Reporter, prefix: str) -> None:
    far, outside = [], []
    for column in model.profile.columns if model.profile else ():
        if column.range is None:
            continue
        count = census.counts[Finding.FAR, column.name]
        if count > _FAR_SHARE * census.rows:
            far.append((count / census.rows, column.name, column.range))
        elif _is_often_outside(column, census):
            outside.append((census.share(Finding.OUTSIDE, column.name), column.name, column.range))
    for where, columns in ("far outside", far), ("outside", outside):
        if columns:
            reporter.warn(
                f"{prefix}Values lie {where} the training range: {_described(columns)}. "
                "Check their units; drift shows what has moved."
            )


def _is_often_outside(column: Distribution, census: Census) -> bool:
    trained = sum(column.counts[:-1])
    can_tell = census.counts[Finding.OUTSIDE, column.name] >= _LEAST_OUTSIDE and trained >= _LEAST_TRAINED
    return can_tell and census.share(Finding.OUTSIDE, column.name) > _OUTSIDE_SHARE


def _described(columns: list[tuple[float, str, Range]]) -> str:
    named = [
        f"{share:.0%} of {quoted(name)} (trained on {extent.lowest:.6g} to {extent.highest:.6g})"
        for share, name, extent in sorted(columns, key=itemgetter(0), reverse=True)[:_MOST_NAMED]
    ]
    return ", ".join(named) + (f", and {len(columns) - len(named):,} more" if len(columns) > len(named) else "")
