"""Finding strings among many. Arrow's `index_in` would hash all of those again for every block."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.data import Ints, to_bools
from mlsgd_cli.kernels.dictionary import Dictionary, Spans
from mlsgd_cli.kernels.library import is_available
from mlsgd_cli.kernels.murmur import hash_texts

_FEW_KEYS = 8192
_SLOTS_PER_KEY = 4


class StringIndex:
    """Distinct keys, among which texts are looked up. A null matches nothing."""

    def __init__(self, keys: pa.Array) -> None:
        self._keys = keys

    @cached_property
    def _dictionary(self) -> Dictionary | None:
        return Dictionary.of(Spans.of(self._keys.drop_null()))

    @cached_property
    def _place_of_code(self) -> Ints:
        """The place of each of the dictionary's keys, and last the number of keys, which the code -1 picks."""
        return np.flatnonzero(np.append(to_bools(self._keys.is_valid()), True)).astype(np.int32)

    @cached_property
    def _twin(self) -> "_ArrayIndex":
        return _ArrayIndex(self._keys)

    def places(self, texts: pa.Array) -> Ints:
        """Return each text's place among the keys, or the number of keys if it has none."""
        # A worker that is sent the dictionary may have no library to read it with.
        if not (is_available() and self._dictionary) or self._dictionary.size < len(self._place_of_code) - 1:
            return self._twin.places(texts)
        places = self._place_of_code[self._dictionary.find(Spans.of(texts))]
        if texts.null_count:
            places[to_bools(texts.is_null())] = len(self._keys)
        return places


class _ArrayIndex:
    """A hash table with one key to a slot. The keys that find theirs taken go to a smaller index of their own."""

    def __init__(self, keys: pa.Array, depth: int = 0) -> None:
        self._keys, self._depth = keys, depth

    def _slots(self, texts: pa.Array) -> Ints:
        mask = (1 << (_SLOTS_PER_KEY * len(self._keys)).bit_length()) - 1
        return hash_texts(texts.fill_null(""), self._depth).astype(np.intp) & mask

    @cached_property
    def _table(self) -> tuple[Ints, Ints, "_ArrayIndex"] | None:
        """Each slot's key; the places of the other keys, then the number of keys; and those others' index."""
        slots, places = self._slots(self._keys), np.arange(len(self._keys), dtype=np.int32)
        table = np.zeros(1 << (_SLOTS_PER_KEY * len(places)).bit_length(), np.int32)
        table[slots] = places
        others = places[table[slots] != places]
        if 2 * len(others) > len(places):  # The hash cannot tell them apart.
            return None
        return table, np.append(others, len(places)), _ArrayIndex(self._keys.take(others), self._depth + 1)

    def places(self, texts: pa.Array) -> Ints:
        if len(self._keys) <= max(_FEW_KEYS, 2 * len(texts)) or self._table is None:
            return np.array(pc.index_in(texts, self._keys, skip_nulls=True).fill_null(len(self._keys)), np.int32)
        table, others, rest = self._table
        places = table.take(self._slots(texts))
        is_elsewhere = ~to_bools(pc.equal(self._keys.take(places), texts).fill_null(False))
        places[is_elsewhere] = others[rest.places(texts.filter(is_elsewhere))]
        return places
