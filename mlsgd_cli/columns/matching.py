"""Which level a cell stands for, when tools spell one value in several ways."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.canonical import CLOCK, canonical, characters_of, rewritten, where_matches, written_out
from mlsgd_cli.data import Ints
from mlsgd_cli.kernels.string_index import StringIndex

# What DuckDB or PostgreSQL load into a boolean column, and then print as true and false.
TRUTH_WORDS = {"true": ("yes", "y", "t", "on"), "false": ("no", "n", "f", "off")}
_WHOLE_WITH_FRACTION = r"^(-?[0-9]+)\.0+$"
_PRINTED_DOUBLE = r"^-?[0-9]((\.[0-9]+)?[eE][+-]|\.[0-9]+E)[0-9]{1,3}$"
_WHOLE_SECOND = r"^([0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2})\.0+$"
_PADDED = r"^(\+|-?0)[0-9]+(\.[0-9]*)?$"
_DECIMAL_COMMA = r"^-?[0-9]+,([0-9]{1,2}|[0-9]{4,})$"  # Before three digits it may group thousands.
_BARE_EXPONENT = r"^-?[1-9][eE][0-9]{1,2}$"
_STEPS_FOR_ALL_OR_NONE = 3


class Leniency(Enum):
    """Which respellings are tried on a cell that matches no level."""

    WHOLE_NUMBERS = auto()  # Format version 1.
    SAME_VALUE = auto()  # Spark's indexer.
    FULL = auto()


def _without_zero_fraction(values: pa.Array) -> pa.Array:
    """Respell 3.0 as 3. A code is written that way once its column has a gap."""
    chosen = pc.or_(pc.ends_with(values, ".0"), pc.ends_with(values, "00"))
    return rewritten(values, chosen, lambda some: pc.replace_substring_regex(some, _WHOLE_WITH_FRACTION, r"\1"))


def by_value(trimmed: pa.Array) -> pa.Array:
    """Drop the marks that a number picks up in a column of doubles. Format version 2 hashed this form."""
    characters = characters_of(trimmed)
    if not any(mark in characters for mark in (b".", b"+", b"-")):
        return trimmed
    values = _without_zero_fraction(trimmed)
    if b":" in characters:  # A typed time is printed with as many decimals as its unit has.
        values = pc.replace_substring_regex(values, _WHOLE_SECOND, r"\1")
    return where_matches(values, _PRINTED_DOUBLE, lambda some: written_out(some.cast(pa.float64())))


def _canonical_times(values: pa.Array) -> pa.Array:
    return where_matches(values, CLOCK, canonical)


def without_bare_exponents(values: pa.Array) -> pa.Array:
    """Respell 1e3 as 1000. The canonical form leaves it alone, since it may be a code."""

    def respelled(short: pa.Array) -> pa.Array:
        return where_matches(short, _BARE_EXPONENT, lambda some: written_out(some.cast(pa.float64())))

    return rewritten(values, pc.less_equal(pc.binary_length(values), len("-1e99")), respelled)  # A regex is slow.


def as_plain_numbers(values: pa.Array) -> pa.Array:
    """Respell 007, +7, 7e0 and 7,0 as 7, as a tool does that takes their column for numbers."""

    def plain(numerals: pa.Array) -> pa.Array:
        unpadded = pc.replace_substring_regex(numerals, r"^\+?(-?)0*([0-9])", r"\1\2")
        return canonical(pc.replace_substring(unpadded, ",", "."))

    return where_matches(without_bare_exponents(values), f"{_PADDED}|{_DECIMAL_COMMA}", plain)


_FIRST_STEPS = (lambda as_written: as_written), pc.utf8_trim_whitespace, _without_zero_fraction
_RESPELLINGS: dict[Leniency, tuple[Callable[[pa.Array], pa.Array], ...]] = {  # Each builds on those before it.
    Leniency.WHOLE_NUMBERS: (*_FIRST_STEPS, _canonical_times),
    Leniency.SAME_VALUE: (*_FIRST_STEPS, by_value, _canonical_times),
    Leniency.FULL: (*_FIRST_STEPS, by_value, canonical, as_plain_numbers),
}


def levels_by_truth(levels: Sequence[str]) -> dict[str, list[int]]:
    """List by number the levels that would become true in a boolean column, and those that would become false."""
    words = [level.strip().lower() for level in levels]
    return {
        truth: [number for number, word in enumerate(words) if word == truth or word in others]
        for truth, others in TRUTH_WORDS.items()
    }


class Vocabulary:
    """A model's levels of one column. A value that is none of them is respelled, step by step, until it is."""

    def __init__(self, levels: Sequence[str], leniency: Leniency) -> None:
        self._levels, self._respellings, self._count = levels, _RESPELLINGS[leniency], len(levels)
        self._respelled = {-1: pa.array(levels, pa.string())}
        self._keys = {0: self._respelled[-1]}
        self._indexes: dict[int, StringIndex] = {}

    def _keys_at(self, step: int) -> pa.Array:
        """Return the levels after that many respellings, with a null for each that has run together with another."""
        if step not in self._keys:
            keys = self._respelled[step] = self._respellings[step](self._respelled.get(step - 1, self._respelled[-1]))
            codes = keys.dictionary_encode().indices.to_numpy()
            is_shared = np.bincount(codes)[codes] > 1
            if step < _STEPS_FOR_ALL_OR_NONE:  # As they were for the first saved models.
                is_shared[:] = is_shared.any()
            self._keys[step] = pc.if_else(is_shared, None, keys)
        return self._keys[step]

    @cached_property
    def truth_aliases(self) -> dict[str, int]:
        """Further words for levels: true for the one level that is a yes, and any yes for true. Likewise false."""
        aliases: dict[str, int] = {}
        for truth, numbers in levels_by_truth(self._levels).items():
            if len(numbers) == 1:
                is_typed = self._levels[numbers[0]].strip().lower() == truth
                aliases |= dict.fromkeys([truth, *(TRUTH_WORDS[truth] if is_typed else ())], numbers[0])
        return aliases

    def numbers(self, values: pa.Array) -> Ints:
        """Return each value's place among the levels, or the number of levels if it has none."""
        numbers = self._by_respelling(values)
        if (is_left := numbers == self._count).any() and (aliases := self.truth_aliases):
            words = pc.ascii_lower(pc.utf8_trim_whitespace(values.filter(is_left)))
            places = pc.index_in(words, pa.array(aliases.keys()))
            numbers[is_left] = np.asarray(pa.array(aliases.values()).take(places).fill_null(self._count))
        return numbers

    def _by_respelling(self, values: pa.Array) -> Ints:
        numbers = np.full(len(values), self._count, np.int32)
        unmatched = np.arange(len(values))
        tried = None
        for step, respell in enumerate(self._respellings):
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
