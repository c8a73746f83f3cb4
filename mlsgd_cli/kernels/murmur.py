"""MurmurHash3 (Appleby's x86 32-bit form) of whole arrays."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlsgd_cli.kernels.dictionary import Spans
from mlsgd_cli.kernels.library import call, is_available

Hashes: TypeAlias = NDArray[np.uint32]
SEED = 42  # Spark's, so that its HashingTF finds the same slots.
LONGEST_KEY = 1024  # Bytes. What follows them is ignored.


def _rotated(words: Hashes, by: int) -> Hashes:
    return (words << np.uint32(by)) | (words >> np.uint32(32 - by))


def _scrambled(words: Hashes) -> Hashes:
    return _rotated(words * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)


def _absorbed(state: Hashes, words: Hashes) -> Hashes:
    return _rotated(state ^ _scrambled(words), 13) * np.uint32(5) + np.uint32(0xE6546B64)


def _finished(state: Hashes, lengths: Hashes | np.uint32) -> Hashes:
    state = state ^ lengths
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        state = (state ^ (state >> np.uint32(shift))) * np.uint32(factor)
    return state ^ (state >> np.uint32(16))


def hash_texts(texts: pa.Array, seed: int = SEED) -> Hashes:
    """Hash the UTF-8 bytes of strings that are not null."""
    strings = Spans.of(texts)
    np.minimum(strings.places[:, 1], LONGEST_KEY, out=strings.places[:, 1])
    if not is_available():
        return _hashed_by_numpy(strings, seed)
    hashes = np.empty(len(texts), np.uint32)
    call("hash_cells", *strings.arguments, seed, hashes)
    return hashes


def _hashed_by_numpy(strings: Spans, seed: int) -> Hashes:
    """Loop over a key's length, and never over the keys."""
    starts, lengths = strings.places.T
    padded = strings.text.tobytes() + bytes(4)
    word_at = np.ndarray(len(padded) - 3, "<u4", padded, strides=1)
    state, active = np.full(len(starts), seed, np.uint32), np.arange(len(starts))
    for done in range(0, int(lengths.max(initial=0)) - 3, 4):
        active = active[lengths[active] >= done + 4]
        state[active] = _absorbed(state[active], word_at[starts[active] + done])
    left = (lengths & 3).astype(np.uint32)
    tails = word_at[starts + (lengths & ~3)] & ((np.uint32(1) << (left * np.uint32(8))) - np.uint32(1))
    return _finished(state ^ _scrambled(tails), lengths.astype(np.uint32))


def hash_pairs(first: Hashes, second: Hashes) -> Hashes:
    """Hash the eight bytes of each pair of little-endian words."""
    return _finished(_absorbed(_absorbed(np.array([SEED], np.uint32), first), second), np.uint32(8))
