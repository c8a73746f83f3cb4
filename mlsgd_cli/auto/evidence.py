"""The Bayesian evidence for adding a term to a fit, and the ridge strength that maximises it.

A term's coefficients are taken as independent draws from one normal distribution, whose variance is chosen to make the
residuals most likely (MacKay, "Bayesian interpolation", 1992). A wider prior costs evidence, so noise earns none.
"""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, Ints

_STRENGTHS = np.geomspace(1e-4, 1e3, 29)  # The grid that is searched, in units of a feature's typical curvature.
_MOST_EXACT = 300


class Residuals(NamedTuple):
    """Each row's loss (n) and its first two derivatives (K x n) under one fit, all times the row's weight."""

    losses: Floats
    slopes: Floats
    curvatures: Floats
    noise: float  # The variance of a sum of slopes, for each unit of its curvature.


class Evidence(NamedTuple):
    log_evidence: float  # The logarithm of how much likelier the residuals are with the term.
    strength: float


def sums_by(cells: Ints, values: Floats) -> Floats:
    """Sum each row of `values` within each cell. Values past the end of `cells` are left out."""
    return np.array([np.bincount(cells, row[: len(cells)]) for row in values], np.float64)


def evidence_for(gradients: Floats, curvatures: Floats, noise: float) -> Evidence:
    """The evidence for orthogonal features, from the loss's derivatives along each at a coefficient of zero."""
    squares = gradients[curvatures > 0] ** 2
    curvatures = curvatures[curvatures > 0]
    if not (len(curvatures) and noise > 0):
        return Evidence(0.0, np.inf)
    counts: Floats = np.ones(len(curvatures))
    strengths = float(curvatures @ curvatures / curvatures.sum()) * _STRENGTHS[:, None]
    if len(curvatures) > _MOST_EXACT:  # For speed, features of about the same curvature are pooled.
        pools = (3 * np.log2(np.maximum(curvatures / curvatures.max(), 1e-12)) + 120).astype(np.intp)
        counts, curvatures, squares = sums_by(pools, np.array([counts, curvatures, squares]))
        curvatures = curvatures / np.maximum(counts, 1)
    by_feature = squares / (noise * (curvatures + strengths)) - counts * np.log1p(curvatures / strengths)
    log_evidence = by_feature.sum(axis=1) / 2
    return Evidence(float(log_evidence.max()), float(strengths[log_evidence.argmax(), 0]))
