"""All that is added up over the blocks to assess a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.dataset import add
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.classification import ClassTally
from mlsgd_cli.metrics.deciles import ScoreBands
from mlsgd_cli.metrics.regression import ErrorTally
from mlsgd_cli.metrics.reservoir import Reservoir
from mlsgd_cli.metrics.scored import ScoredRows

_ROWS_DRAWN = 2000


@dataclass(frozen=True)
class Tally:
    sums: ClassTally | ErrorTally
    bands: ScoreBands | None = None
    sample: Reservoir | None = None

    @classmethod
    def of(cls, scored: ScoredRows, *, in_detail: bool = False, with_confusion: bool = True) -> "Tally":
        """Tally one block. `in_detail` adds the deciles, and some rows of a regression for a report to draw."""
        sums = ClassTally.of(scored, with_confusion=with_confusion) if scored.classes else ErrorTally.of(scored)
        if not in_detail:
            return cls(sums)
        sample = None if scored.classes else Reservoir.of(np.column_stack([scored.y, scored.predicted]), _ROWS_DRAWN)
        return cls(sums, ScoreBands.of(*scored.score_and_outcome(), scored.weights, scored.exposure), sample)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(add(self.sums, other.sums), add(self.bands, other.bands), add(self.sample, other.sample))

    @property
    def rows(self) -> int:
        return self.sums.rows

    def assess(self, names: Sequence[str], bins: int = 0) -> Assessment:
        """Work out the metrics, given the `names` of any classes. Some row must have weight."""
        deciles = self.bands.deciles() if self.bands else ()
        return replace(self.sums.assess(names, bins), sample=self.sample.rows if self.sample else None, deciles=deciles)
