"""The drift report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mlsgd_cli.metrics.profile import Aspect
from mlsgd_cli.monitoring.drift import Drift, Shift
from mlsgd_cli.report.page import sources_named
from mlsgd_cli.settings.values import Data

_MOST_HISTOGRAMS = 11
_NOTES = {Aspect.LENGTHS: "Free text, by its length in characters.", Aspect.GAPS: "Of dates, only gaps are compared."}


@dataclass(frozen=True)
class Histogram:
    title: str
    psi: float
    bins: list[tuple[str, float, float]]  # A name, and its share of the training rows and of these.
    note: str

    @property
    def largest(self) -> float:
        return max(max(shares) for _, *shares in self.bins)


@dataclass(frozen=True)
class DriftPage:
    template: ClassVar[str] = "drift.html"
    title: ClassVar[str] = "Drift"

    data: str
    found: Drift
    histograms: list[Histogram]
    notices: Sequence[str]


def drift_page(found: Drift, data: Sequence[Data], notices: Sequence[str]) -> DriftPage:
    worst = [_histogram(shift.before.name, shift) for shift in found.whole.columns[:_MOST_HISTOGRAMS]]
    return DriftPage(sources_named(data), found, [_histogram("The model's score", found.whole.score), *worst], notices)


def _histogram(title: str, shift: Shift) -> Histogram:
    before, now = (np.divide(counts, sum(counts)).tolist() for counts in (shift.before.counts, shift.counts))
    bins = [found for found in zip(shift.before.bin_names, before, now, strict=True) if any(found[1:])]
    return Histogram(title, shift.metrics["psi"], bins, _NOTES.get(shift.before.aspect, ""))
