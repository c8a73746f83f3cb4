"""Which values a hashed column held in training, in a bounded space: a Bloom filter with one hash."""

import math
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Bools, Ints

BITS = 1 << 20
_FULLEST = 0.99
_NEVER_RECUR = 0.95  # Distinct values for each cell.


@dataclass(frozen=True)
class SeenValues:
    bitmap: bytes  # A value sets the bit that the end of its hash names.

    @classmethod
    def of(cls, hashes: Ints) -> "SeenValues":
        is_set = np.zeros(BITS, bool)
        is_set[hashes & (BITS - 1)] = True
        return cls(np.packbits(is_set, bitorder="little").tobytes())

    def __add__(self, other: "SeenValues") -> "SeenValues":
        return SeenValues((self._bytes | other._bytes).tobytes())

    @property
    def _bytes(self) -> Ints:
        return np.frombuffer(self.bitmap, np.uint8)

    @property
    def empty_share(self) -> float:
        """The share of the bits that are not set, which is the chance that a new value shows as new."""
        return 1 - int.from_bytes(self.bitmap).bit_count() / BITS

    def can_tell(self, cells: int) -> bool:
        """Whether a new value is news. It is not if the filter is full, or the values of its `cells` never recur."""
        empty = self.empty_share
        return empty > 1 - _FULLEST and -BITS * math.log(empty) < _NEVER_RECUR * cells

    def lacks(self, hashes: Ints) -> Bools:
        places = hashes & (BITS - 1)
        return np.asarray((self._bytes[places >> 3] >> (places & 7)) & 1 == 0)
