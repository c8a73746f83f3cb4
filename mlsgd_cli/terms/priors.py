"""Smoothness priors: the covariance of a curve's heights at its knots, and the basis that makes it a ridge penalty.

They are random walks over the knots' numbers, as in P-splines (Eilers and Marx, 1996). Knots lie close where rows do,
so a curve may change quickly there.
"""

import numpy as np

from mlsgd_cli.data import Floats

# Variances, where that of the bends is 1. The first two are so large that the penalty hardly touches them.
CONSTANT_VARIANCE = 1e3
_LINE_VARIANCE = 100.0
_RANK_VARIANCE = 3.0  # Of a line in the knots' numbers, which is what the logarithm of a long-tailed column looks like.
_LEAST_VARIANCE = 1e-13  # Of the largest.


def random_walk(knots: int) -> Floats:
    """The prior under which each step is independent, so that the penalty falls on the slopes."""
    places = np.arange(knots, dtype=np.float64)
    return _of_unit_variance(centred(np.minimum.outer(places, places), np.full(knots, 1 / knots)))


def bending_line(line: Floats) -> Floats:
    """The prior under which each change of slope is independent. `line` is the straight line that it tends to."""
    knots, line = len(line), line - line.mean()
    covariance = _LINE_VARIANCE * _of_unit_variance(np.outer(line, line))
    if knots < 3:
        return covariance
    bends = np.linalg.pinv(np.diff(np.eye(knots), 2, axis=0))
    ranks = np.linspace(-1, 1, knots)
    return covariance + _of_unit_variance(bends @ bends.T) + _RANK_VARIANCE * _of_unit_variance(np.outer(ranks, ranks))


def _of_unit_variance(covariance: Floats) -> Floats:
    return covariance / (covariance.diagonal().mean() or 1.0)


def centred(covariance: Floats, shares: Floats) -> Floats:
    """The covariance of heights less their mean over the rows, of which each slot has these shares."""
    with_mean = covariance @ shares
    return np.asarray(covariance - with_mean - with_mean[:, None] + shares @ with_mean)


def basis_of(covariance: Floats, shares: Floats) -> Floats:
    """Return B with B B' = covariance. Its columns are about orthogonal over the rows, and vary most there first."""
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(variances * (variances > _LEAST_VARIANCE * variances[-1]))
    weights = shares + 1e-3 / len(shares)  # So that slots without rows still have an order.
    basis: Floats = root @ np.linalg.eigh(root.T * weights @ root)[1][:, ::-1]
    # A stream keeps coordinates from run to run, so their signs must not be left to rounding.
    return basis * np.where(np.sqrt(np.arange(len(basis)) + 0.5) @ basis < 0, -1, 1)
