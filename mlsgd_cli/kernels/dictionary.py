"""Numbering distinct strings, and finding them again, with the compiled hash table. Arrow's functions are its twin."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlsgd_cli.data import Ints
from mlsgd_cli.kernels.library import call, is_available, struct


class Spans(NamedTuple):
    """Strings as places in one text."""

    text: np.ndarray  # Its bytes.
    places: Ints  # For each string, its start and its length.

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        """View an Arrow array of strings. A null stands as whatever bytes it has, which are usually none."""
        strings = strings.cast(pa.string())
        _, offsets, data = strings.buffers()
        text = np.frombuffer(data or b"", np.uint8)
        bounds = np.frombuffer(offsets or bytes(4), np.int32)[strings.offset :][: len(strings) + 1]
        places = np.column_stack([bounds[:-1], np.diff(bounds)])
        if len(places) and (places.min() < 0 or bounds[-1] > len(text)):
            raise IndexError("a string lies outside its array's text")
        return cls(text, places)

    @property
    def arguments(self) -> tuple[np.ndarray, int, Ints, int]:
        return self.text, len(self.text), self.places, len(self.places)


@dataclass(frozen=True)
class Dictionary:
    """The distinct strings of some rows, numbered in the order in which they first occur."""

    codes: Ints  # Of those rows.
    size: int
    _fields: tuple[Ints, int, np.ndarray, Ints, np.ndarray]  # As struct Dictionary in strings.c.

    @classmethod
    def of(cls, strings: Spans) -> Self | None:
        """Return None if there is no library, or if the strings were made to collide."""
        if not is_available():
            return None
        rows = len(strings.places)
        bits = rows.bit_length() + 1
        table, heads, offsets = np.zeros(1 << bits, np.int32), np.empty(rows, np.uint64), np.empty(rows + 1, np.int32)
        fields = table, bits, heads, offsets, np.empty(strings.places[:, 1].sum(), np.uint8)
        codes = np.empty(rows, np.int32)
        size = call("encode_cells", *strings.arguments, struct(*fields), codes)
        return None if size < 0 else cls(codes, size, fields)

    def values(self) -> pa.Array:
        offsets, letters = self._fields[-2:]
        used = offsets[: self.size + 1].copy(), letters[: offsets[self.size]].copy()
        return pa.Array.from_buffers(pa.string(), self.size, [None, *map(pa.py_buffer, used)])

    def find(self, strings: Spans) -> Ints:
        """Return each string's code, or -1 if it has none."""
        codes = np.empty(len(strings.places), np.int32)
        call("find_cells", *strings.arguments, struct(*self._fields), codes)
        return codes


def encode_strings(strings: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct strings in order of first occurrence, and each row's code. A null is one of them."""
    is_plain = strings.type == pa.string() and not strings.null_count
    if is_plain and (dictionary := Dictionary.of(Spans.of(strings))):
        return dictionary.values(), dictionary.codes
    encoded = strings.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.fill_null(0).to_numpy()
