"""Which classes are taken for which, however many classes there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Ints
from mlsgd_cli.metrics.scored import ScoredRows

_MOST_LISTED = 10


class Confusion(NamedTuple):
    actual: str
    predicted: str
    rows: int


@dataclass(frozen=True)
class Mistakes:
    pairs: Ints  # The true class and the predicted one, as the two digits of a number.
    rows: Ints

    @classmethod
    def of(cls, scored: ScoredRows) -> "Mistakes":
        is_wrong = (scored.predicted != scored.y) & (scored.weights > 0)
        return cls(*np.unique((scored.truth * scored.classes + scored.predicted)[is_wrong], return_counts=True))

    def __add__(self, other: "Mistakes") -> "Mistakes":
        pairs, places = np.unique(np.append(self.pairs, other.pairs), return_inverse=True)
        return Mistakes(pairs, np.bincount(places, np.append(self.rows, other.rows)).astype(np.int64))

    def commonest(self, names: Sequence[str]) -> list[Confusion]:
        first = np.argsort(-self.rows, kind="stable")[:_MOST_LISTED]
        pairs = (divmod(pair, len(names)) for pair in self.pairs[first].tolist())
        return [
            Confusion(names[a], names[b], rows) for (a, b), rows in zip(pairs, self.rows[first].tolist(), strict=True)
        ]
