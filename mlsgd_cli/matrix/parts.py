"""Three ways in which a matrix stores columns: `Dense`, `Indexed` and `Sparse`.

A part is a small matrix with column numbers of its own. `Matrix` documents the operations. The kinds for monotone and
smooth curves are in `cumulative`, `grid` and `basis`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.kernels.products import Stored, StoredColumns, StoredRows, scipy_view
from mlsgd_cli.matrix.indexing import Entries, Place, columns_at, positions_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ValueMap: TypeAlias = Callable[[Floats], Any]
ColumnMap: TypeAlias = Callable[[Ints], Ints]

_MOST_ZEROS = 0.25  # With a larger share of zeros, skipping them is worth rows of unequal length.


class Part(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def size(self) -> int: ...

    def matvec(self, coefficients: Floats) -> Floats: ...

    def rmatvec(self, factors: Floats) -> Floats: ...

    def take_rows(self, rows: Ints | slice) -> "Part": ...

    def take_columns(self, columns: Ints) -> "Part": ...

    def mapped(self, function: ValueMap) -> "Part": ...

    def add_matvec(self, coefficients: Floats, products: Floats) -> None:
        products += self.matvec(coefficients)

    def squares(self, weights: Floats) -> Floats:
        """Return each column's weighted sum of squares."""
        return self.mapped(np.square).rmatvec(weights)

    def nonzero_weights(self, weights: Floats) -> Floats:
        return self.mapped(lambda values: values != 0).rmatvec(weights)

    def write(self, cells: Floats, place: Place) -> None:
        """Write the part into its columns of a column-major array, which hold zeros."""

    def to_dense(self) -> Floats:
        cells = np.zeros(self.shape, order="F")
        self.write(cells, slice(0, self.shape[1]))
        return cells

    def to_scipy(self) -> "csr_array":
        from scipy.sparse import csr_array

        return csr_array(self.to_dense())

    def entries(self) -> Entries:
        """Return the entries row by row. Only a `Sparse` part lists zeros, if it was given them."""
        x = self.to_dense()
        rows, columns = np.nonzero(x)
        return rows, columns, x[rows, columns]

    def used_columns(self) -> Ints:
        return np.flatnonzero(self.to_dense().any(axis=0))

    def row_differences(self, first: Ints, second: Ints) -> "Part":
        return Dense(self.take_rows(first).to_dense() - self.take_rows(second).to_dense())

    def compacted(self) -> "Part":
        """Return the same part without its stored zeros, if that saves time or memory."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone. What a part caches holds addresses in this process."""
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}


@dataclass(frozen=True, eq=False)
class Dense(Part):
    """A number for every row and column."""

    values: Floats  # Column-major.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.values.shape[1]

    @property
    def size(self) -> int:
        return self.values.size

    def matvec(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values.T

    def rmatvec(self, factors: Floats) -> Floats:
        # `@` holds the GIL when its result is small, however large its operands. np.dot does not.
        sums: Floats = np.dot(factors, self.values)
        return sums

    def take_rows(self, rows: Ints | slice) -> "Dense":
        return Dense(_take_rows(self.values, rows))

    def take_columns(self, columns: Ints) -> "Dense":
        return Dense(self.values[:, columns])

    def mapped(self, function: ValueMap) -> "Dense":
        return Dense(np.asarray(function(self.values), np.float64))

    def write(self, cells: Floats, place: Place) -> None:
        cells[:, place] = self.values

    def to_dense(self) -> Floats:
        return self.values


@dataclass(frozen=True, eq=False)
class Slotted(Part):
    """A part that stores the column of each entry, which is its slot. Without values, every entry is 1."""

    slots: Ints
    width: int
    values: Floats | None = None

    def to_sparse(self) -> "Sparse":
        """Return the same entries in CSR form."""
        raise NotImplementedError

    def renumbered(self, function: ColumnMap, width: int) -> "Slotted":
        raise NotImplementedError

    @property
    def size(self) -> int:
        return self.slots.size

    @property
    def explicit_values(self) -> Floats:
        return np.broadcast_to(1.0, self.slots.shape) if self.values is None else self.values

    @cached_property
    def stored(self) -> Stored:
        """The entries as the compiled loops take them."""
        raise NotImplementedError

    def matvec(self, coefficients: Floats) -> Floats:
        return self.stored.gather(coefficients)

    def rmatvec(self, factors: Floats) -> Floats:
        return self.stored.scatter(factors)

    def take_columns(self, columns: Ints) -> Part:
        # The width may be 2^31, so a table with a place for each column is not always affordable.
        if self.width <= 8 * self.size:
            table = np.full(self.width, -1, np.int32)
            table[columns] = np.arange(len(columns))
            slots = table[self.slots]
        else:
            positions, is_taken = positions_in(columns, self.slots)
            slots = np.where(is_taken, positions, -1).astype(np.int32)
        whole = self if slots.min(initial=0) >= 0 else self.to_sparse()
        return whole.renumbered(lambda old: slots.reshape(old.shape), len(columns))

    def mapped(self, function: ValueMap) -> Part:
        if self.values is None and function(np.ones(1)) == 1:
            return self
        return replace(self, values=np.asarray(function(self.explicit_values), np.float64))

    def to_scipy(self) -> "csr_array":
        x = self.to_sparse()
        return scipy_view(x.values, x.slots, x.starts, self.width)

    def row_differences(self, first: Ints, second: Ints) -> Part:
        left, right = self.take_rows(first).entries(), self.take_rows(second).entries()
        rows, slots = (np.concatenate(pair, dtype=np.int64) for pair in zip(left[:2], right[:2], strict=True))
        return Sparse.of_sums((rows, slots, np.concatenate([left[2], -right[2]])), len(first), self.width)

    def _distinct(self, slots: Ints) -> Ints:
        if self.width > 32 * len(slots):
            return np.sort(pa.array(slots).unique().to_numpy())
        is_used = np.zeros(self.width, bool)
        is_used[slots] = True
        return np.flatnonzero(is_used)


class Indexed(Slotted):
    """The same number of entries in every row: one for a level, two for a spline, four for a cross of two splines.

    Slots and values are rows x k, and multiply fastest if column-major. A value of zero is no entry, whatever its slot.
    """

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slots), self.width

    @cached_property
    def stored(self) -> StoredColumns:
        return StoredColumns(self.slots, self.values, self.width)

    @property
    def has_only_zeros_and_ones(self) -> bool:
        return self.values is None or bool(((self.values == 1) | (self.values == 0)).all())

    def to_sparse(self) -> "Sparse":
        rows, per_row = self.slots.shape
        starts = np.arange(0, (rows + 1) * per_row, per_row, dtype=np.int32)
        values = None if self.values is None else self.values.ravel()
        return Sparse(self.slots.ravel(), self.width, values, starts=starts)

    def take_rows(self, rows: Ints | slice) -> "Indexed":
        values = None if self.values is None else _take_rows(self.values, rows)
        return Indexed(_take_rows(self.slots, rows), self.width, values)

    def renumbered(self, function: ColumnMap, width: int) -> "Indexed":
        slots = function(self.slots)
        if slots.min(initial=0) >= 0:
            return Indexed(slots, width, self.values)
        return Indexed(np.maximum(slots, 0), width, np.where(slots < 0, 0.0, self.explicit_values))

    def write(self, cells: Floats, place: Place) -> None:
        _add_entries(cells, np.arange(len(self.slots))[:, None], columns_at(place, self.slots), self.values)

    def entries(self) -> Entries:
        return self._without_zeros().entries()

    def used_columns(self) -> Ints:
        if self.values is None or self.values.all():
            return self._distinct(self.slots.ravel("K"))
        return self._distinct(self.slots[self.values != 0])

    def compacted(self) -> Part:
        if self.values is None:
            return self
        zeros = self.size - np.count_nonzero(self.values)
        if self.has_only_zeros_and_ones:
            return replace(self._without_zeros() if zeros else self, values=None)
        return self._without_zeros() if zeros > _MOST_ZEROS * self.size else self

    def _without_zeros(self) -> "Sparse":
        x = self.to_sparse()
        return x if x.values is None else x.only(x.values != 0)


@dataclass(frozen=True, eq=False)
class Sparse(Slotted):
    """Any number of entries in a row, in CSR form: those of row i run from `starts[i]` to `starts[i + 1]`."""

    starts: Ints = field(kw_only=True)

    @classmethod
    def of_scipy(cls, x: "csr_array") -> "Sparse":
        return cls(x.indices, x.shape[1], x.data, starts=x.indptr)

    @classmethod
    def of_sums(cls, entries: Entries, count: int, width: int) -> "Sparse":
        """Make `count` rows of entries in any order. Those in one row and column are added up."""
        rows, slots, values = entries
        cells = rows * np.int64(width) + slots
        order = np.argsort(cells, kind="stable")
        firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        kept = order[firsts]
        starts = np.searchsorted(rows[kept], np.arange(count + 1)).astype(np.int32)
        return cls(slots[kept].astype(np.int32), width, np.add.reduceat(values[order], firsts), starts=starts)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width

    @cached_property
    def stored(self) -> StoredRows:
        return StoredRows(self.slots, self.values, self.starts, self.width)

    def to_sparse(self) -> "Sparse":
        return self

    def take_rows(self, rows: Ints | slice) -> "Sparse":
        if isinstance(rows, slice):  # These are copies, since scipy would copy a short view for each of its products.
            first, end, _ = rows.indices(self.shape[0])
            starts = self.starts[first : end + 1]
            own = slice(starts[0], starts[-1])
            values = None if self.values is None else self.values[own].copy()
            return Sparse(self.slots[own].copy(), self.width, values, starts=starts - starts[0])
        firsts = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - firsts
        starts = np.append(0, lengths.cumsum()).astype(np.int32)
        taken = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        return Sparse(self.slots[taken], self.width, None if self.values is None else self.values[taken], starts=starts)

    def only(self, is_kept: Bools) -> "Sparse":
        kept = np.flatnonzero(is_kept)
        if len(kept) == self.size:
            return self
        starts = np.searchsorted(kept, self.starts).astype(np.int32)
        return Sparse(self.slots[kept], self.width, None if self.values is None else self.values[kept], starts=starts)

    def renumbered(self, function: ColumnMap, width: int) -> "Sparse":
        moved = replace(self, slots=function(self.slots), width=width)
        return moved if moved.slots.min(initial=0) >= 0 else moved.only(moved.slots >= 0)

    def write(self, cells: Floats, place: Place) -> None:
        rows, slots, values = self.entries()
        _add_entries(cells, rows, columns_at(place, slots), values)

    def entries(self) -> Entries:
        rows = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return rows, self.slots, self.explicit_values

    def used_columns(self) -> Ints:
        return self._distinct(self.slots)


def _take_rows(array: Any, rows: Ints | slice) -> Any:
    """Return some rows of a two-dimensional array, which stays column-major if it was."""
    if isinstance(rows, slice):
        return array[rows]
    return array.take(rows, axis=0) if array.flags.c_contiguous else array.T.take(rows, axis=1).T


def _add_entries(cells: Floats, rows: Ints, columns: Ints, values: Floats | None) -> None:
    places = columns * np.intp(len(cells)) + rows
    np.add.at(cells.T.reshape(-1), places.ravel(), 1.0 if values is None else values.ravel())
