"""Cells that the first reading got wrong for --auto's purposes, so that the input must be read again."""

from collections.abc import Sequence

import numpy as np

from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.date_clues import are_no_dates
from mlsgd_cli.terms import Findings

_LEAST_INEXACT = 2.0**53
_MOST_STRAYS = 10
_LEAST_DATES = 0.9  # Of a column's cells.


def long_ids(sample: SearchSample, names: Sequence[str]) -> list[str]:
    """Find the columns of repeated integers that are too long for a double to tell apart."""
    found = []
    for name in filter(sample.frame.positions.__contains__, names):
        sizes = np.abs(sample.frame.numbers(name))
        long = sizes[(sizes >= _LEAST_INEXACT) & (sizes < 2.0**64)]
        if 2 * len(long) > len(sizes) and 2 * len(np.unique(long)) < len(long):
            found.append(name)
    return found


def stray_cells(sample: SearchSample, findings: Findings, labels: Sequence[str]) -> dict[str, list[str]]:
    """Find, by column, the few values among dates that are none, such as `pending`. No other column may hold them."""
    texts, found = sample.frame.cells.texts, {}
    for name in sorted(findings.undecided & texts.keys()):
        if findings.census.share(Finding.DATE, name) >= _LEAST_DATES:
            coded = texts[name]
            is_stray = are_no_dates(coded.trimmed, findings.read.date_format)
            strays = coded.trimmed.filter(is_stray).to_pylist()
            are_rare = coded.counts()[is_stray].sum() <= (1 - _LEAST_DATES) * len(coded.codes)
            if 0 < len(strays) <= _MOST_STRAYS and are_rare:
                found[name] = strays
    others = [coded.trimmed for name, coded in texts.items() if name not in found]

    def is_used(value: str) -> bool:
        return value in labels or any(values.index(value).as_py() >= 0 for values in others)

    return {name: strays for name, strays in found.items() if not any(map(is_used, strays))}
