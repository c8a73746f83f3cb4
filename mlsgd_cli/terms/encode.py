"""From cells to a block of the matrix, under a fixed encoding."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.labels import UNKNOWN, Labels
from mlsgd_cli.columns.levels import Coded, level_numbers
from mlsgd_cli.core.batch import Fault, Place
from mlsgd_cli.core.block import Floats, Ints, Matrix, csr, keep_entries
from mlsgd_cli.core.errors import DataError, listing, quoted
from mlsgd_cli.terms.design import Categorical, Design, Numeric, Vector

Locate: TypeAlias = Callable[[int], Place]
_SMALL_BLOCK = 1 << 19


def targets(cells: Cells, labels: Labels | None) -> Floats:
    """The label or class number of each row, NaN where there is none."""
    if isinstance(cells.label, Coded):
        assert labels is not None
        return labels.numbers(cells.label.trimmed)[cells.label.codes]
    assert cells.label is not None
    return cells.label


def refuse_unknown_labels(cells: Cells, y: Floats, labels: Labels, column: str, locate: Locate) -> None:
    if isinstance(cells.label, Coded) and (is_unknown := (y == UNKNOWN) & (cells.weight > 0)).any():
        row = int(is_unknown.argmax())
        value = cells.label.trimmed[int(cells.label.codes[row])].as_py()
        raise Fault(locate(row), column, value, f"is not one of the model's labels, {listing(labels.names)}").error()


@dataclass(frozen=True)
class Encoder:
    """Training has checked its input by now and gives no `locate`. Scoring refuses by line as it goes."""

    design: Design
    cells: Cells
    census: Census
    locate: Locate | None = None

    def matrix(self) -> Matrix:
        parts = []
        for is_vector, run in groupby(self.design.terms, lambda feature: isinstance(feature, Vector)):
            features = list(run)
            if is_vector:
                parts += [self._vectors(feature) for feature in features if isinstance(feature, Vector)]
            else:
                parts.append(self._scalars([feature for feature in features if not isinstance(feature, Vector)]))
        if len(parts) == 1:
            return parts[0]
        from scipy import sparse

        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")

    def _vectors(self, feature: Vector) -> Matrix:
        x = self.cells.vectors[feature.column]
        if feature.index_base is None:
            if x.shape[1] != feature.size and self.locate:
                raise DataError(
                    f"{self.locate(0)}, column {quoted(feature.column)}: the vectors have {x.shape[1]:,} values, "
                    f"and the model has {feature.size:,} features."
                )
            return x
        if feature.index_base and (zero := self.cells.census.faults.get((Seen.INDEX_ZERO, feature.column))):
            raise zero.error()
        indices = x.indices - feature.index_base if feature.index_base else x.indices
        if x.shape[1] - feature.index_base <= feature.size:
            return csr(x.data, indices, x.indptr, feature.size)
        known = keep_entries(x, indices < feature.size, indices, feature.size)
        self.census.note(Seen.BEYOND_MODEL, "", x.nnz - known.nnz)
        return known

    def _scalars(self, features: list[Numeric | Categorical]) -> Matrix:
        cells, rows, width = self.cells, len(self.cells.weight), sum(feature.size for feature in features)
        if self._is_ready_made(features):
            return cells.numbers
        starts = np.cumsum([0, *(feature.size for feature in features)]).tolist()
        # Zeros are cheap through BLAS, and a small table is done before scipy would have loaded.
        if width <= 2 * len(features) or (width <= 8 * len(features) and rows * width <= _SMALL_BLOCK):
            x = np.zeros((rows, width), order="F")
            for feature, start in zip(features, starts, strict=False):
                if feature.size:
                    slots, values = self._entries(feature)
                    x[np.arange(rows) if feature.size > 1 else slice(None), start + slots] = values
            return x
        indices, data = np.empty((len(features), rows), np.int32), np.empty((len(features), rows))
        for position, feature in enumerate(features):
            slots, data[position] = self._entries(feature)
            indices[position] = starts[position] + slots
        row_starts = np.arange(rows + 1) * len(features)
        x = csr(data.T.ravel(), np.minimum(indices.T.ravel(), width - 1), row_starts, width)
        x.eliminate_zeros()
        return x

    def _is_ready_made(self, features: list[Numeric | Categorical]) -> bool:
        counts = self.cells.census.counts
        return tuple(feature.column for feature in features) == self.cells.number_names and all(
            isinstance(feature, Numeric) and feature.gap_value is None and not counts[Seen.GAP, feature.column]
            for feature in features
        )

    def _entries(self, feature: Numeric | Categorical) -> tuple[Ints | int, Floats]:
        """For each row, the one slot that the feature uses and the value there."""
        if isinstance(feature, Numeric):
            values = self.cells.column(feature.column, feature.boolean)
            is_gap = np.isnan(values) if feature.gap_value is None else np.isnan(values) | (values == feature.gap_value)
            return 0, np.where(is_gap, feature.fill or 0.0, values)
        coded = self.cells.texts[feature.column]
        numbers = level_numbers(coded.values.fill_null("") if feature.null_is_level else coded.values, feature.levels)
        if (is_unseen := numbers == len(feature.levels)).any():
            if feature.strict and self.locate:
                row = int(is_unseen[coded.codes].argmax())
                reason = (
                    "is not a level of the model, and --unseen error or the Spark pipeline's handleInvalid refuses it"
                )
                raise Fault(
                    self.locate(row), feature.column, coded.trimmed[int(coded.codes[row])].as_py(), reason
                ).error()
            self.census.note(Seen.UNSEEN, feature.column, coded.counts()[is_unseen].sum())
        if feature.ordinal:
            return 0, numbers[coded.codes].astype(np.float64)
        has_slot = numbers < feature.size
        return (numbers * has_slot)[coded.codes] if feature.size > 1 else 0, has_slot.astype(float)[coded.codes]
