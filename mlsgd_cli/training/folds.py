"""Seeded, stratified hold-outs and folds.

A row's fold follows from its rank within its class, through a keyed permutation. So each block works out its own
folds, class shares are exact, and the way the input is cut into files or chunks plays no part.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlsgd_cli.data import Ints

HELD_OUT = -1
_ROUNDS = 6


class Folding(NamedTuple):
    sizes: Ints  # Rows in each class.
    fraction: float
    folds: int
    seed: int

    @property
    def held_out(self) -> Ints:
        """How many rows of each class are held out. A class of two or more is on both sides."""
        least = (self.sizes > 1) & (self.fraction > 0)
        return np.clip(np.round(self.fraction * self.sizes).astype(np.int64), least, np.maximum(self.sizes - 1, 0))

    def assign(self, classes: Ints, rows_before: Ints) -> Ints:
        """The folds of some consecutive rows, given how many rows of each class come before them."""
        order = np.argsort(classes, kind="stable")
        counts = np.bincount(classes, minlength=len(self.sizes))
        ranks = np.empty(len(classes), np.int64)
        ranks[order] = np.arange(len(classes)) + np.repeat(rows_before - (np.cumsum(counts) - counts), counts)
        keys = _mixed(classes.astype(np.uint64) + _mixed(np.array([self.seed], np.uint64)))
        places = _permuted(ranks.astype(np.uint64), self.sizes[classes].astype(np.uint64), keys).astype(np.int64)
        held = self.held_out
        training_before = np.cumsum(self.sizes - held) - (self.sizes - held)  # Evens out the folds' sizes.
        folds = (places + (training_before - held)[classes]) % self.folds
        return np.where(places < held[classes], HELD_OUT, folds).astype(np.int8)


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A hash of each number, after the finaliser of SplitMix64."""
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        numbers = (numbers ^ (numbers >> np.uint64(29))) * np.uint64(multiplier) + np.uint64(1)
    return numbers ^ (numbers >> np.uint64(32))


def _permuted(ranks: NDArray[np.uint64], sizes: NDArray[np.uint64], keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Permute ranks by a Feistel network on the next power of four. Results past the size go through it again."""
    places, pending = ranks.copy(), np.arange(len(ranks))
    half_bits = np.maximum(np.ceil(np.log2(sizes) / 2), 1).astype(np.uint64)
    while len(pending):
        bits, key = half_bits[pending], keys[pending]
        mask = (np.uint64(1) << bits) - np.uint64(1)
        left, right = places[pending] >> bits, places[pending] & mask
        for round_number in range(_ROUNDS):
            left, right = right, left ^ (_mixed(right + key + np.uint64(round_number << 40)) & mask)
        places[pending] = (left << bits) | right
        pending = pending[places[pending] >= sizes[pending]]
    return places
