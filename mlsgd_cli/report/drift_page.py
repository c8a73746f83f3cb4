"""What the report of `drift` shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlsgd_cli.io.atomic import Output
from mlsgd_cli.metrics.profile import Aspect
from mlsgd_cli.monitoring.drift import Drift, Shift
from mlsgd_cli.report.rendering import write_page
from mlsgd_cli.settings.values import Data

_MOST_HISTOGRAMS = 11
_NOTES = {Aspect.LENGTHS: "Free text, by its length in characters.", Aspect.GAPS: "Of dates, only gaps are compared."}


class Histogram(NamedTuple):
    title: str
    psi: float
    bins: list[tuple[str, float, float]]  # A name, and its share of the training rows and of these.
    note: str

    @property
    def largest(self) -> float:
        return max(max(shares) for _, *shares in self.bins)


def write_drift_page(output: Output, drift: Drift, data: Sequence[Data], notices: Sequence[str]) -> None:
    worst = [_histogram(shift.before.name, shift) for shift in drift.whole.columns[:_MOST_HISTOGRAMS]]
    histograms = [_histogram("The model's score", drift.whole.score), *worst]
    write_page(output, "drift.html", data, notices, title="Drift", drift=drift, histograms=histograms)


def _histogram(title: str, shift: Shift) -> Histogram:
    before, now = (np.divide(counts, sum(counts)).tolist() for counts in (shift.before.counts, shift.counts))
    bins = [(name, old, new) for name, old, new in zip(shift.before.bin_names, before, now, strict=True) if old or new]
    return Histogram(title, shift.metrics["psi"], bins, _NOTES.get(shift.before.aspect, ""))
