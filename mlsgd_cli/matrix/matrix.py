"""The matrix of features, whose callers need not know how each column is stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.products import scipy_view
from mlsgd_cli.matrix.basis import InBasis
from mlsgd_cli.matrix.cumulative import Cumulative
from mlsgd_cli.matrix.gram import gram
from mlsgd_cli.matrix.grid import Grid
from mlsgd_cli.matrix.indexing import Entries, Place, columns_at, distinct, positions_in
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.matrix.parts import ColumnMap, Dense, Indexed, Part, Slotted, Sparse, ValueMap

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Matrix:
    """An immutable n x d matrix that is made of parts.

    A part's range of columns may have holes that other parts fill, but no column has entries in two parts. Nor may a
    row have two entries in one column, except on the way to `without_repeats`. Coefficients are K x d and margins
    K x n, so that a softmax runs along contiguous memory. The products also take single vectors.
    """

    rows: int
    width: int
    parts: tuple[tuple[Part, Place], ...] = ()  # With none, the matrix is zero.

    @classmethod
    def of(cls, part: Part) -> "Matrix":
        rows, width = part.shape
        return cls(rows, width, ((part, slice(0, width)),) if width else ())

    @classmethod
    def dense(cls, values: Floats) -> "Matrix":
        """Wrap a column-major array, or a vector as one column."""
        return cls.of(Dense(values[:, None] if values.ndim == 1 else values))

    @classmethod
    def one_hot(cls, slots: Ints, width: int) -> "Matrix":
        return cls.of(Indexed(slots[:, None], width))

    @classmethod
    def sparse(cls, values: Floats, columns: Ints, row_starts: Ints, width: int) -> "Matrix":
        starts = row_starts.astype(np.int32, copy=False)
        return cls.of(Sparse(columns.astype(np.int32, copy=False), width, values, starts=starts))

    @classmethod
    def of_entries(cls, entries: Entries, rows: int, width: int) -> "Matrix":
        owners, columns, values = entries
        starts = np.searchsorted(owners, np.arange(rows + 1, dtype=owners.dtype)).astype(np.int32)
        return cls.of(Sparse(columns, width, values, starts=starts))

    @property
    def size(self) -> int:
        """The number of entries that a product visits."""
        return sum(part.size for part, _ in self.parts)

    @property
    def sole_part(self) -> Part | None:
        """The part that is the whole matrix, if there is one."""
        if len(self.parts) == 1 and self.parts[0][0].shape[1] == self.width:
            return self.parts[0][0]
        return None

    def matvec(self, coefficients: Floats) -> Floats:
        """Return X times each row of the coefficients."""
        if part := self.sole_part:
            return part.matvec(coefficients)
        products = np.zeros((*coefficients.shape[:-1], self.rows))
        for part, place in self.parts:
            part.add_matvec(coefficients[..., place], products)
        return products

    def rmatvec(self, factors: Floats) -> Floats:
        """Return X' times each row of the factors: the sums of the columns, with a factor for each row."""
        if part := self.sole_part:
            return part.rmatvec(factors)
        by_row = cache(lambda: np.asfortranarray(factors))  # Grids read all the factors of one row together.
        return self._column_sums(
            lambda part: part.rmatvec(by_row() if isinstance(part, Grid | InBasis) else factors), factors
        )

    def squares(self, weights: Floats) -> Floats:
        """Return each column's weighted sum of squares."""
        return self._column_sums(lambda part: part.squares(weights), weights)

    def _column_sums(self, sums_of: Callable[[Part], Floats], factors: Floats) -> Floats:
        sums = np.zeros((*factors.shape[:-1], self.width))
        for part, place in self.parts:
            sums[..., place] += sums_of(part)
        return sums

    def gram(self, weights: Floats, *, full: bool = True) -> Moments:
        """Return X'WX about the columns' weighted means, with those means. Unless `full`, it is only the diagonal."""
        return gram(self, weights, full=full)

    def take_rows(self, rows: Ints | slice) -> "Matrix":
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        return self._with_each(lambda part: part.take_rows(rows), count)

    def take_columns(self, columns: Ints) -> "Matrix":
        """Return the matrix of some columns, which must ascend."""
        if len(columns) == self.width:
            return self
        parts: list[tuple[Part, Place]] = []
        for part, place in self.parts:
            new_place: Place
            if isinstance(place, slice):
                new_place = slice(*np.searchsorted(columns, [place.start, place.stop]).tolist())
                own = columns[new_place] - place.start if place.start else columns[new_place]
            else:
                positions, is_taken = positions_in(columns, place)
                new_place, own = positions[is_taken], np.flatnonzero(is_taken)
            if len(own):
                parts.append((part if len(own) == part.shape[1] else part.take_columns(own), new_place))
        return Matrix(self.rows, len(columns), tuple(parts))

    def mapped(self, function: ValueMap) -> "Matrix":
        """Apply a function to every cell. It must leave zero as it is, and may return booleans."""
        return self._with_each(lambda part: part.mapped(function), self.rows)

    def nonzero_weights(self, weights: Floats) -> Floats:
        """Return each column's sum of weights over the rows in which it is not zero."""
        return self._column_sums(lambda part: part.nonzero_weights(weights), weights)

    def row_differences(self, first: Ints, second: Ints) -> "Matrix":
        """Return the rows `first` less the rows `second`."""
        return self._with_each(lambda part: part.row_differences(first, second), len(first))

    def compacted(self) -> "Matrix":
        """Return the same matrix without its stored zeros, where that saves time or memory."""
        return self._with_each(lambda part: part.compacted(), self.rows)

    def _with_each(self, change: Callable[[Part], Part], rows: int) -> "Matrix":
        return Matrix(rows, self.width, tuple((change(part), place) for part, place in self.parts))

    def renumbered(self, function: ColumnMap, width: int) -> "Matrix":
        """Move each entry to the column that `function` gives for its own. A negative one drops it."""
        part = self.sole_part
        if not isinstance(part, Slotted):
            return Matrix.of_entries(self.entries(), self.rows, self.width or 1).renumbered(function, width)
        return Matrix.of(part.renumbered(function, width))

    def without_repeats(self) -> "Matrix":
        """Add up the entries that a row has in one column."""
        if self.size <= self.rows and isinstance(self.sole_part, Indexed):
            return self
        is_sparse = isinstance(self.sole_part, Sparse)
        x = (self if is_sparse else Matrix.of_entries(self.entries(), self.rows, self.width)).to_scipy()
        if not x.has_canonical_format:
            x = x.copy()
            x.sum_duplicates()
        return Matrix.of(Sparse.of_scipy(x))

    def sums_by_group(self, coefficients: Floats, groups: Ints, count: int) -> "Matrix":
        """Return `matvec(coefficients)` split among groups of columns, as n x `count`.

        `groups` numbers each column's, with -1 for none. The columns of a monotone curve or a grid must be in one.
        """
        coefficients, is_used = coefficients.copy(), groups >= 0
        parts = []
        for part, place in self.parts:
            if isinstance(part, Cumulative | Grid):  # One entry a row holds the curve's whole effect.
                part = Indexed(
                    np.zeros((self.rows, 1), np.int32), part.shape[1], part.matvec(coefficients[place])[:, None]
                )
                coefficients[place] = 1
            parts.append((part, place))
        x = Matrix(self.rows, self.width, tuple(parts))
        by_group = scipy_view(coefficients[is_used], groups[is_used], np.append(0, is_used.cumsum()), count)
        if isinstance(x.sole_part, Dense):
            return Matrix.dense(x.to_dense() @ by_group)
        return Matrix.of(Sparse.of_scipy(x.to_scipy() @ by_group))

    def entries(self) -> Entries:
        """Return the entries row by row. They include zeros only where sparse input spelled them out."""
        found = ((*part.entries(), place) for part, place in self.parts)
        placed = [(rows, columns_at(place, columns), values) for rows, columns, values, place in found]
        if len(placed) == 1:
            return placed[0]
        nothing = np.arange(0), np.arange(0), np.empty(0)
        rows, columns, values = map(np.concatenate, zip(nothing, *placed, strict=True))
        order = np.argsort(rows, kind="stable")
        return rows[order], columns[order], values[order]

    def nonzeros(self) -> Entries:
        rows, columns, values = entries = self.entries()
        is_kept = values != 0
        return entries if is_kept.all() else (rows[is_kept], columns[is_kept], values[is_kept])

    def used_columns(self) -> Ints:
        used = [columns_at(place, part.used_columns()) for part, place in self.parts]
        return used[0] if len(used) == 1 else distinct(np.concatenate([np.arange(0), *used]))

    def row_lengths(self) -> Ints:
        return np.full(self.rows, self.width) if isinstance(self.sole_part, Dense) else np.diff(self.to_scipy().indptr)

    def first_row_with(self, column: int) -> int | None:
        """Find the first row of a sparse matrix that has an entry in a column."""
        part = self.sole_part
        assert isinstance(part, Sparse)
        found = np.flatnonzero(part.slots == column)
        return int(np.searchsorted(part.starts, found[0], "right")) - 1 if len(found) else None

    def count_outside(self, lows: Floats, highs: Floats) -> Ints:
        """Count each column's values beyond its two limits. Zeros count only where they are stored as values."""
        counts = np.zeros(self.width, np.intp)
        if isinstance(self.sole_part, Dense):
            x = self.to_dense()
            lowest, highest = (extreme.reduce(x, axis=0, initial=np.nan) for extreme in (np.fmin, np.fmax))
            for at in np.flatnonzero((lowest < lows) | (highest > highs)):
                counts[at] = np.count_nonzero((x[:, at] < lows[at]) | (x[:, at] > highs[at]))
            return counts
        limited = np.flatnonzero(np.isfinite(lows) | np.isfinite(highs))
        _, columns, values = self.take_columns(limited).entries()
        is_outside = (values < lows[limited][columns]) | (values > highs[limited][columns])
        counts[limited] = np.bincount(columns[is_outside], minlength=len(limited))
        return counts

    def columns(self) -> Iterator[Floats]:
        if isinstance(self.sole_part, Dense):
            yield from self.to_dense().T
        else:
            by_column = self.to_scipy().tocsc()
            yield from (by_column[:, [at]].toarray().ravel() for at in range(self.width))

    def codes(self) -> Ints:
        """Return each row's column in a one-hot matrix. A row of zeros gets 0."""
        part = self.sole_part
        assert isinstance(part, Indexed)
        return part.slots[:, 0]

    def to_dense(self) -> Floats:
        """Return every cell in one array, which may be the matrix's own."""
        if part := self.sole_part:
            return part.to_dense()
        x = np.zeros((self.rows, self.width), order="F")
        for part, place in self.parts:
            part.write(x, place)
        return x

    def to_scipy(self) -> "csr_array":
        """Return a CSR array, which may share the matrix's own arrays."""
        parts = self.parts or ((Dense(np.empty((self.rows, 0))), slice(0, 0)),)
        own = ((part.to_scipy(), place) for part, place in parts)
        return reduce(add, (scipy_view(x.data, columns_at(place, x.indices), x.indptr, self.width) for x, place in own))
