"""A uniform random sample of rows, of a bounded size, that merges across blocks."""

import zlib
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats


@dataclass(frozen=True)
class Reservoir:
    """Each row draws a random rank, and the lowest ranks are kept."""

    rows: Floats
    ranks: Floats
    most: int
    seen: int  # The rows that it stands for.

    @classmethod
    def of(cls, rows: Floats, most: int) -> "Reservoir":
        """Sample one block. The draw is seeded by its rows, so that it repeats under any number of threads."""
        ranks = np.random.default_rng(zlib.crc32(rows.tobytes())).random(len(rows))
        return _lowest(rows, ranks, most, len(rows))

    def __add__(self, other: "Reservoir") -> "Reservoir":
        rows, ranks = np.concatenate([self.rows, other.rows]), np.append(self.ranks, other.ranks)
        return _lowest(rows, ranks, self.most, self.seen + other.seen)


def _lowest(rows: Floats, ranks: Floats, most: int, seen: int) -> Reservoir:
    kept = np.argpartition(ranks, most)[:most] if len(ranks) > most else slice(None)
    return Reservoir(rows[kept], ranks[kept], most, seen)
