"""Which level a cell stands for, when tools spell one value in several ways."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import as_digits
from mlsgd_cli.columns.string_index import StringIndex
from mlsgd_cli.core.block import Ints

WHOLE_WITH_FRACTION = r"^(-?[0-9]+)\.0+$"
# As Python, Arrow and Java print a double. A bare 12E3 is more likely a code.
_SCIENTIFIC = r"^-?[0-9]((\.[0-9]+)?[eE][+-]|\.[0-9]+E)[0-9]{1,3}$"
_WHOLE_SECOND = r"^([0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2})\.0+$"
_PADDED = r"^(\+|-?0)[0-9]+(\.[0-9]+)?$|^-?[0-9]+\.[0-9]+0$"


class Leniency(IntEnum):
    """How many of the respellings below are tried, in their order, on a cell that matches no level."""

    WHOLE_NUMBERS = 3  # Format version 1.
    SAME_VALUE = 4  # Spark's indexer.
    FULL = 5


def _rewritten(values: pa.Array, chosen: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    chosen = chosen.fill_null(False)
    return pc.replace_with_mask(values, chosen, change(values.filter(chosen))) if chosen.true_count else values


def _without_zero_fraction(values: pa.Array) -> pa.Array:
    """3.0 is how a code is written once its column has a gap."""
    chosen = pc.or_(pc.ends_with(values, ".0"), pc.ends_with(values, "00"))
    return _rewritten(values, chosen, lambda some: pc.replace_substring_regex(some, WHOLE_WITH_FRACTION, r"\1"))


def _written_out(scientific: pa.Array) -> pa.Array:
    numbers = scientific.cast(pa.float64())
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**63))
    whole = pc.if_else(is_whole, numbers, 0.0).cast(pa.int64(), safe=False)
    return pc.if_else(is_whole, whole.cast(pa.string()), numbers.cast(pa.string()))


def by_value(trimmed: pa.Array) -> pa.Array:
    """Without the marks that a number picks up by passing through a column of doubles."""
    text = np.frombuffer(trimmed.buffers()[2] or b"", np.uint8)
    if not ((text == ord(".")) | (text == ord("+")) | (text == ord("-"))).any():
        return trimmed
    values = _without_zero_fraction(trimmed)
    if (text == ord(":")).any():  # A typed time is printed with as many decimals as its unit has.
        values = pc.replace_substring_regex(values, _WHOLE_SECOND, r"\1")
    return _rewritten(values, pc.match_substring_regex(values, _SCIENTIFIC), _written_out)


def _unpadded(values: pa.Array) -> pa.Array:
    def unpad(some: pa.Array) -> pa.Array:
        some = pc.replace_substring_regex(some, r"^\+?(-?)0*([0-9])", r"\1\2")
        return pc.replace_substring_regex(some, r"(\.[0-9]*[1-9])0+$", r"\1")

    return as_digits(_rewritten(values, pc.match_substring_regex(values, _PADDED), unpad))


_RESPELLINGS: tuple[Callable[[pa.Array], pa.Array], ...] = (
    lambda values: values,
    pc.utf8_trim_whitespace,
    _without_zero_fraction,
    by_value,
    _unpadded,
)


class Vocabulary:
    def __init__(self, levels: Sequence[str], leniency: Leniency) -> None:
        self._leniency, self._count = leniency, len(levels)
        self._respelled = {-1: pa.array(levels, pa.string())}
        self._keys = {0: self._respelled[-1]}
        self._indexes: dict[int, StringIndex] = {}

    def _keys_at(self, step: int) -> pa.Array:
        """The levels after that many respellings, with a null for each that can no longer be told from another."""
        if step not in self._keys:
            keys = self._respelled[step] = _RESPELLINGS[step](self._respelled.get(step - 1, self._respelled[-1]))
            codes = keys.dictionary_encode().indices.to_numpy()
            is_shared = np.bincount(codes)[codes] > 1
            if step < Leniency.WHOLE_NUMBERS:  # These apply to all levels or none, as they did for saved models.
                is_shared[:] = is_shared.any()
            self._keys[step] = pc.if_else(is_shared, None, keys)
        return self._keys[step]

    def numbers(self, values: pa.Array) -> Ints:
        """Each value's place among the levels, or the number of levels if it has none."""
        numbers, unmatched = np.full(len(values), self._count, np.int32), np.arange(len(values))
        tried = None
        for step, respell in enumerate(_RESPELLINGS[: self._leniency]):
            values, keys = respell(values), self._keys_at(step)
            if tried and values.equals(tried[0]) and keys.equals(tried[1]):
                continue
            if step not in self._indexes:
                self._indexes[step] = StringIndex(keys)
            numbers[unmatched] = places = self._indexes[step].places(values)
            if not (is_left := places == self._count).any():
                break
            values, unmatched = values.filter(is_left), unmatched[is_left]
            tried = values, keys
        return numbers
