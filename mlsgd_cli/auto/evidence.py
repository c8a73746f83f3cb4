"""The Bayesian evidence for a term, and the ridge strength that maximises it.

A term's coordinates are taken as independent draws from one normal distribution, whose variance is chosen to make the
residuals most likely (MacKay, "Bayesian interpolation", 1992). A wider prior costs evidence, so noise earns none.
"""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, Ints

_STRENGTHS = np.geomspace(1e-9, 1e2, 45)[:, None]  # The grid that is searched, in units of the largest curvature.
_MOST_EXACT = 300


class Evidence(NamedTuple):
    log_evidence: float  # The logarithm of how much likelier the residuals are with the term.
    strength: float


def sums_by(cells: Ints, values: Floats) -> Floats:
    """Sum each row of `values` within each cell."""
    return np.array([np.bincount(cells, row) for row in values], np.float64)


def evidence_for(scores: Floats, curvatures: Floats, noise: float, least_strength: float = 0.0) -> Evidence:
    """The evidence for orthogonal features, from the loss's derivatives along each at a coefficient of zero.

    `noise` is the variance of a score, for each unit of its curvature.
    """
    squares, curvatures, largest = scores.ravel() ** 2, curvatures.ravel(), curvatures.max(initial=0)
    if not (largest > 0 and noise > 0):
        return Evidence(0.0, 1.0)
    counts: Floats = np.ones(len(curvatures))
    if len(curvatures) > _MOST_EXACT:  # For speed, features of about the same curvature are pooled.
        pools = (3 * np.log2(np.maximum(curvatures / largest, 1e-12)) + 120).astype(np.intp)
        pooled = sums_by(pools, np.array([counts, curvatures, squares]))
        counts, curvatures, squares = pooled[:, pooled[0] > 0]
        curvatures = curvatures / counts
    strengths = np.maximum(largest * _STRENGTHS, least_strength)
    log_evidence = (1 / (curvatures + strengths)) @ squares / noise - np.log1p(curvatures / strengths) @ counts
    best = log_evidence.argmax()
    return Evidence(float(log_evidence[best]) / 2, float(strengths[best, 0]))
