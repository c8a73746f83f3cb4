"""The warning that a column has left its training range, as when an amount arrives in another unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.core.block import Floats, Matrix, is_dense, positions_in
from mlsgd_cli.core.errors import quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model

_WARNED_SHARE = 0.05
_WIDEST_VECTORS = 1000  # Wider ones are counts or indicators, and the check would slow their scoring.
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Limits:
    names: Sequence[str]  # For each column of a matrix.
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, columns: Sequence[Distribution | None]) -> "_Limits | None":
        limits = [found.range.limits if found and found.range else (-np.inf, np.inf) for found in columns]
        return cls([found.name if found else "" for found in columns], *np.array(limits).T) if any(columns) else None

    def note(self, x: Matrix, census: Census) -> None:
        if is_dense(x):
            lowest, highest = (extreme.reduce(x, axis=0, initial=np.nan) for extreme in (np.fmin, np.fmax))
            for at in np.flatnonzero((lowest < self.lows) | (highest > self.highs)).tolist():
                census.note(Seen.FAR, self.names[at], ((x[:, at] < self.lows[at]) | (x[:, at] > self.highs[at])).sum())
            return
        is_far = (x.data < self.lows[x.indices]) | (x.data > self.highs[x.indices])
        for at, count in zip(*np.unique(x.indices[is_far], return_counts=True), strict=True):
            census.note(Seen.FAR, self.names[at], count)


@dataclass(frozen=True)
class RangeCheck:
    of_cells: _Limits | None
    of_vectors: _Limits | None

    @classmethod
    def of(cls, model: Model, numbers: Sequence[str]) -> "RangeCheck":
        """`numbers` name the columns that are read as such."""
        columns, weights = model.profile.columns if model.profile else (), model.weights.columns
        by_name = {found.name: found for found in columns if found.slot is None}
        slots = [found for found in columns if found.slot is not None and model.design.width <= _WIDEST_VECTORS]
        places = positions_in(weights, np.array([found.slot for found in slots], np.int64))[0].tolist()
        by_place = dict(zip(places, slots, strict=True))
        of_vectors = _Limits.of([*map(by_place.get, range(len(weights)))]) if slots else None
        return cls(_Limits.of([*map(by_name.get, numbers)]), of_vectors)

    def note(self, cells: Cells, x: Matrix) -> None:
        """`x` holds the columns of the model's weights."""
        for limits, matrix in (self.of_cells, cells.numbers), (self.of_vectors, x):
            if limits:
                limits.note(matrix, cells.census)


def warn_of_ranges(model: Model, census: Census, reporter: Reporter, prefix: str) -> None:
    rows = census.counts[Seen.ROW, ""]
    far = [
        (count / rows, found.name, found.range)
        for found in (model.profile.columns if model.profile else ())
        if found.range and (count := census.counts[Seen.FAR, found.name]) > _WARNED_SHARE * rows
    ]
    named = [
        f"{share:.0%} of {quoted(name)} (trained on {extent.lowest:.6g} to {extent.highest:.6g})"
        for share, name, extent in sorted(far, key=lambda found: -found[0])[:_MOST_NAMED]
    ]
    if named:
        more = f", and {len(far) - len(named):,} more" if len(far) > len(named) else ""
        reporter.warn(
            f"{prefix}Values lie far outside the training range: {', '.join(named)}{more}. "
            "Check their units; drift shows what has moved."
        )
