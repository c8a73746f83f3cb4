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
    curvatures: Floats
    noise: float  # The variance of a sum of slopes, for each unit of its curvature.


@dataclass(frozen=True)
class Evidence:
    log_evidence: float  # The logarithm of how much likelier the residuals are with the term.
    strength: float


def sums_by(cells: Ints, values: Floats) -> Floats:
    """For each row of `values`, its sum in each cell. Values past the end of `cells` are left out."""
    return np.array([np.bincount(cells, row[: len(cells)]) for row in values], np.float64)


def evidence_for(gradients: Floats, curvatures: Floats, noise: float) -> Evidence:
    """`gradients` are the sums of slopes along each feature, as they would be without the term."""
    is_used = curvatures > 0
    used, squares = curvatures[is_used], gradients[is_used] ** 2
    if not (len(used) and noise > 0):
        return Evidence(0.0, np.inf)
    counts: Floats = np.ones(len(used))
    typical = float(used @ used / used.sum())
    if len(used) > _MOST_EXACT:  # Features of about the same curvature count as one.
        groups = (3 * np.log2(np.maximum(used / used.max(), 1e-12)) + 120).astype(np.intp)
        counts, used, squares = sums_by(groups, np.array([counts, used, squares]))
        used = used / np.maximum(counts, 1)
    strengths = typical * _STRENGTHS[:, None]
    log_evidence = (squares / (noise * (used + strengths)) - counts * np.log1p(used / strengths)).sum(axis=1) / 2
    return Evidence(float(log_evidence.max()), float(strengths[log_evidence.argmax(), 0]))
