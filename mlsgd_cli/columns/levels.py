"""Text columns as codes into their distinct values, so that string work is done once for each value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core.arrays import flags, to_numpy
from mlsgd_cli.core.block import Flags, Floats, Ints

WHOLE_WITH_FRACTION = r"^(-?[0-9]+)\.0+$"
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Coded:
    values: pa.Array  # Strings as written; null for a null or a --null-value.
    codes: Ints

    @classmethod
    def of(cls, column: pa.Array, null_values: Sequence[str]) -> "Coded":
        encoded = column.dictionary_encode(null_encoding="encode")
        values = encoded.dictionary.cast(pa.string())
        if null_values:
            is_null = pc.is_in(pc.utf8_trim_whitespace(values), pa.array(null_values, pa.string()))
            values = pc.if_else(is_null, None, values)
        return cls(values, encoded.indices.fill_null(0).to_numpy().astype(np.min_scalar_type(len(values))))

    @property
    def trimmed(self) -> pa.Array:
        return pc.utf8_trim_whitespace(self.values).fill_null("")

    @property
    def is_filled(self) -> Flags:
        return flags(pc.not_equal(self.trimmed, ""))

    def counts(self, rows: Flags | None = None) -> Ints:
        return np.bincount(self.codes if rows is None else self.codes[rows], minlength=len(self.values))


@dataclass(frozen=True)
class LevelCounts:
    """Rows for each distinct value. Past a bound the rarest are dropped, so that identifiers cannot fill memory."""

    values: pa.Array
    counts: Floats
    wanted: int
    dropped: int = 0

    @classmethod
    def of(cls, coded: Coded, rows: Flags | None, wanted: int) -> "LevelCounts":
        counts = coded.counts(rows)
        return _grouped(coded.trimmed.filter(counts > 0), counts[counts > 0], wanted, 0)

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        values, counts = pa.concat_arrays([self.values, other.values]), np.append(self.counts, other.counts)
        return _grouped(values, counts, self.wanted, self.dropped + other.dropped)

    @property
    def distinct(self) -> int:
        return len(self.values) + self.dropped

    def most_frequent(self) -> dict[str, int]:
        """The wanted number of values. Ties go by spelling, so that row order plays no part."""
        table = pa.table({"count": self.counts, "value": self.values})
        order = pc.sort_indices(table, [("count", "descending"), ("value", "ascending")])[: self.wanted]
        return dict(zip(self.values.take(order).to_pylist(), map(int, self.counts[order.to_numpy()]), strict=True))


def _grouped(values: pa.Array, counts: Floats | Ints, wanted: int, dropped: int) -> LevelCounts:
    encoded = values.dictionary_encode()
    values, totals = encoded.dictionary, np.bincount(encoded.indices.to_numpy(), counts).astype(np.float64)
    bound = max(_MOST_COUNTED, 4 * wanted)
    if len(values) <= bound:
        return LevelCounts(values, totals, wanted, dropped)
    kept = np.argsort(-totals, kind="stable")[: bound // 2]
    return LevelCounts(values.take(kept), totals[kept], wanted, dropped + len(values) - len(kept))


def _loosened(values: pa.Array, looseness: int) -> pa.Array:
    values = pc.utf8_trim_whitespace(values) if looseness else values
    return pc.replace_substring_regex(values, WHOLE_WITH_FRACTION, r"\1") if looseness == 2 else values


@lru_cache(maxsize=1024)
def level_keys(levels: tuple[str, ...]) -> tuple[int, pa.Array]:
    """The loosest matching that still tells the levels apart, and their keys under it.

    0 is exact and 1 ignores padding. 2 also takes 3.0 for 3, which is how codes are written once they have a gap.
    """
    candidates = ((looseness, _loosened(pa.array(levels, pa.string()), looseness)) for looseness in (2, 1, 0))
    return next(pair for pair in candidates if len(pair[1].unique()) == len(levels) or not pair[0])


def level_numbers(values: pa.Array, levels: tuple[str, ...]) -> Ints:
    """Each value's place among the levels, or the number of levels if it has none."""
    looseness, keys = level_keys(levels)
    return to_numpy(pc.index_in(_loosened(values, looseness), keys).fill_null(len(levels))).astype(np.int32)
