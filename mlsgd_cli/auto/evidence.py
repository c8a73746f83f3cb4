"""How much the residuals speak for a term, and the ridge strength that suits it.

A term's coefficients are taken as independent draws from one normal distribution, whose width is chosen to make the
residuals most likely (MacKay, "Bayesian interpolation", 1992). Width is paid for, so noise has no evidence.
"""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints

_STRENGTHS = np.geomspace(1e-4, 1e3, 29)  # Times the typical curvature of a feature.
_MOST_EXACT = 300


@dataclass(frozen=True)
class Residuals:
    """Of one fit. Arrays are K x n, and hold the rows' weights."""

    losses: Floats
    slopes: Floats
    bends: Floats
    noise: float  # The variance of a sum of slopes, for each unit of its curvature.


@dataclass(frozen=True)
class Evidence:
    nats: float  # The logarithm of how much likelier the residuals are with the term.
    strength: float


def sums_by(cells: Ints, values: Floats) -> Floats:
    """For each row of `values`, its sum in each cell. Values past the end of `cells` are left out."""
    return np.array([np.bincount(cells, row[: len(cells)]) for row in values], np.float64)


def evidence_for(pulls: Floats, curvatures: Floats, noise: float) -> Evidence:
    """`pulls` are the sums of slopes along each feature, as they would be without the term."""
    is_used = curvatures > 0
    bends, squares = curvatures[is_used], pulls[is_used] ** 2
    if not (len(bends) and noise > 0):
        return Evidence(0.0, np.inf)
    counts: Floats = np.ones(len(bends))
    typical = float(bends @ bends / bends.sum())
    if len(bends) > _MOST_EXACT:  # Features of about the same curvature count as one.
        groups = (3 * np.log2(np.maximum(bends / bends.max(), 1e-12)) + 120).astype(np.intp)
        counts, bends, squares = sums_by(groups, np.array([counts, bends, squares]))
        bends = bends / np.maximum(counts, 1)
    strengths = typical * _STRENGTHS[:, None]
    nats = (squares / (noise * (bends + strengths)) - counts * np.log1p(bends / strengths)).sum(axis=1) / 2
    return Evidence(float(nats.max()), float(strengths[nats.argmax(), 0]))
