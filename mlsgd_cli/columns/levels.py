"""Text columns as codes into their distinct values, so that string work is done once for each value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.canonical import canonical, is_nan, rewritten
from mlsgd_cli.data import Bools, Floats, Ints, to_bools
from mlsgd_cli.kernels.dictionary import encode_strings

_MOST_COUNTED = 100_000
_LEAST_WORTH_GROUPING = 4096
_MOST_GROUPED_AT_ONCE = 400_000


@dataclass(frozen=True)
class Coded:
    values: pa.Array  # Strings as written; null for a null or a --null-value.
    codes: Ints
    null_values: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: pa.Array, null_values: Sequence[str], *, all_occur: bool = False) -> "Coded":
        """Code a column. `all_occur` says that if it has a dictionary, that was made for these rows alone."""
        if not pa.types.is_dictionary(column.type):
            values, codes = encode_strings(column)
        elif all_occur:
            values, codes = column.dictionary, column.indices.to_numpy()
        else:
            values, codes = _occurring(column)
        values = values.cast(pa.string())
        if null_values:
            is_null = pc.is_in(pc.utf8_trim_whitespace(values), pa.array(null_values, pa.string()))
            values = pc.if_else(is_null, None, values)
        return cls(values, codes.astype(np.min_scalar_type(len(values))), tuple(null_values))

    @cached_property
    def trimmed(self) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(self.values).fill_null("")
        return self.values if trimmed.equals(self.values) else trimmed

    @cached_property
    def spelled(self) -> pa.Array:
        """The trimmed values, with the empty text for each gap, such as NaN, or -9.0 under --null-value -9."""
        is_gap = is_nan(self.trimmed)
        if self.null_values:
            is_gap = pc.or_(is_gap, pc.is_in(canonical(self.trimmed), canonical(pa.array(self.null_values))))
        return rewritten(self.trimmed, is_gap, lambda gaps: pa.repeat("", len(gaps)))

    @cached_property
    def canonical(self) -> pa.Array:
        """Each value in the one form that all of its spellings share. A gap is the empty text."""
        return canonical(self.spelled)

    @property
    def is_filled(self) -> Bools:
        return to_bools(pc.not_equal(self.spelled, ""))

    def at(self, row: int) -> str:
        return str(self.trimmed[int(self.codes[row])].as_py())

    def counts(self, rows: Bools | None = None) -> Ints:
        return np.bincount(self.codes if rows is None or rows.all() else self.codes[rows], minlength=len(self.values))


def _occurring(column: pa.DictionaryArray) -> tuple[pa.Array, Ints]:
    """Return the values that occur in a dictionary array, and their codes. Its dictionary may serve other rows."""
    values, codes = column.dictionary, column.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    codes, occurs = codes.to_numpy(), np.zeros(len(values), bool)
    occurs[codes] = True
    return (values, codes) if occurs.all() else (values.filter(occurs), (np.cumsum(occurs) - 1).take(codes))


@dataclass(frozen=True)
class LevelCounts:
    """Rows for each distinct value. Past a bound the rarest are dropped, so that identifiers cannot fill memory."""

    chunks: tuple[tuple[pa.Array, Floats], ...]  # Grouped now and then, since that costs as much as all they hold.
    wanted: int
    dropped: int = 0

    @classmethod
    def of(cls, coded: Coded, rows: Bools | None, wanted: int) -> "LevelCounts":
        return cls.counted(coded.trimmed, coded.counts(rows), wanted)

    @classmethod
    def counted(cls, values: pa.Array, counts: Floats | Ints, wanted: int) -> "LevelCounts":
        """Keep the values that occur. They are copied, since a view would pin the pages of a spilled block."""
        return cls(((values.filter(counts > 0), counts[counts > 0].astype(np.float64)),), wanted)

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        both = LevelCounts(self.chunks + other.chunks, self.wanted, self.dropped + other.dropped)
        if sum(len(counts) for _, counts in both.chunks) < 3 * len(both.chunks[0][1]) + _LEAST_WORTH_GROUPING:
            return both
        values, counts = both._grouped
        bound = max(_MOST_COUNTED, 10 * self.wanted)
        if len(values) <= bound:
            return LevelCounts(((values, counts),), self.wanted, both.dropped)
        kept = np.argsort(-counts, kind="stable")[: bound // 2]
        return LevelCounts(((values.take(kept), counts[kept]),), self.wanted, both.dropped + len(values) - len(kept))

    @cached_property
    def _grouped(self) -> tuple[pa.Array, Floats]:
        """The distinct values and their rows. Arrow's hash table is large, so many go a few lengths at a time."""
        values = pa.chunked_array([values for values, _ in self.chunks])
        counts = np.concatenate([counts for _, counts in self.chunks])
        if len(counts) <= _MOST_GROUPED_AT_ONCE:
            return _added_up(values, counts)
        kinds = pc.binary_length(values).to_numpy() % 8
        groups, sums = zip(*(_added_up(values.filter(kinds == n), counts[kinds == n]) for n in range(8)), strict=True)
        return pa.concat_arrays(groups), np.concatenate(sums)

    @property
    def values(self) -> pa.Array:
        return self._grouped[0]

    @property
    def distinct(self) -> int:
        return len(self.values) + self.dropped

    def most_frequent(self) -> dict[str, int]:
        """Return the wanted number of values, with their rows. Ties go by spelling, so row order plays no part."""
        values, counts = self._most_frequent()
        return dict(zip(values.to_pylist(), counts.astype(int).tolist(), strict=True))

    def levels(self) -> pa.Array:
        """Return the values of `most_frequent`, sorted by their spelling."""
        values = self._most_frequent()[0] if len(self.values) > self.wanted else self.values
        return values.take(pc.sort_indices(values))

    def _most_frequent(self) -> tuple[pa.Array, Floats]:
        values, counts = self._grouped
        if len(counts) > self.wanted:  # Sorting text is slow, so those that cannot be wanted go first.
            may_be_wanted = counts >= np.partition(counts, -self.wanted)[-self.wanted]
            values, counts = values.filter(may_be_wanted), counts[may_be_wanted]
        table = pa.table({"count": counts, "value": values})
        order = pc.sort_indices(table, [("count", "descending"), ("value", "ascending")])[: self.wanted]
        return values.take(order), counts[order.to_numpy()]

    def by_value(self) -> tuple["LevelCounts", list[str]]:
        """Count each value under the first of its spellings in sorted order. Also return the other spellings."""
        values, counts = self._grouped
        keys = canonical(values)
        if keys.equals(values) or len(keys.unique()) == len(keys):
            return self, []
        names = first_spellings(values, keys)
        merged = values.filter(pc.not_equal(names, values)).to_pylist()
        return LevelCounts(((names, counts),), self.wanted, self.dropped), sorted(merged)


def first_spellings(values: pa.Array, keys: pa.Array) -> pa.Array:
    """Replace each value by the least of those that share its key."""
    order = pc.sort_indices(values).to_numpy()
    codes = keys.dictionary_encode().indices.to_numpy()
    return values.take(order[np.unique(codes[order], return_index=True)[1]][codes])


def _added_up(values: pa.ChunkedArray, counts: Floats) -> tuple[pa.Array, Floats]:
    distinct, codes = encode_strings(values.combine_chunks())
    return distinct, np.bincount(codes, counts).astype(np.float64)
