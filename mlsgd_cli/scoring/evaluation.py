"""What `evaluate` is asked to measure, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison
from mlsgd_cli.metrics.gates import Verdict, failures
from mlsgd_cli.metrics.scored import Scored
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.model import Model
from mlsgd_cli.scoring.segments import BySegment, Segment


@dataclass(frozen=True)
class Asked:
    by: tuple[str, ...]
    in_detail: bool
    bins: int

    def tallies(self, rows: Scored, by: Mapping[str, Coded]) -> tuple[Tally, BySegment[Tally]]:
        """A row without weight puts no segment on the list."""
        segments = BySegment[Tally]({})
        if by:
            counted = np.flatnonzero(rows.weights)
            columns = {name: Coded(cells.values, cells.codes[counted]) for name, cells in by.items()}
            segments = BySegment.of(columns, lambda own: Tally.of(rows.take(counted[own]), with_confusion=False))
        return Tally.of(rows, self.in_detail), segments

    def assess_segments(self, tallies: BySegment[Tally], classes: Sequence[str]) -> list[tuple[Segment, Assessment]]:
        """Each curve is let go before the next is made."""
        return [
            (at, replace(own.assess(classes, self.bins), curve=None, by_label={})) for at, own in tallies.in_order()
        ]


@dataclass(frozen=True)
class Evaluation:
    assessment: Assessment
    labels: Labels | None
    threshold: float | None
    model: Model | None = None  # None for a table of scores.
    segments: Sequence[tuple[Segment, Assessment]] = ()
    comparison: Comparison | None = None
    weighted: bool = False
    verdicts: Sequence[Verdict] = ()
    shows_deciles: bool = False

    @property
    def failures(self) -> list[str]:
        return failures(self.verdicts)
