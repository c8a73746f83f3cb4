"""log(1 + exp(z)) and its derivatives, without overflow. It is the logistic loss, and it rounds corners."""

import numpy as np

from mlsgd_cli.data import Floats


def softplus_and_slope(z: Floats) -> tuple[Floats, Floats]:
    small = np.exp(-np.abs(z))
    return np.log1p(small) + np.maximum(z, 0), np.maximum(small, z > 0) / (1 + small)


def softplus_curvature(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    curvature: Floats = small / (1 + small) ** 2
    return curvature
