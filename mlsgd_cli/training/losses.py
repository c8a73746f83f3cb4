"""Losses as functions of K x n margins. K is 1 except for the softmax."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats


class Loss:
    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its K x n derivative. `margins` may be overwritten."""
        raise NotImplementedError

    def bend(self, margins: Floats, y: Floats) -> Floats:
        """The K x n diagonal of each row's second derivative."""
        raise NotImplementedError

    def bend_times(self, margins: Floats, y: Floats, change: Floats) -> Floats:
        return self.bend(margins, y) * change


class Squared(Loss):
    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        margins -= y
        return margins[0] ** 2 / 2, margins

    def bend(self, margins: Floats, y: Floats) -> Floats:
        return np.ones_like(margins)


def _softplus_and_slope(z: Floats) -> tuple[Floats, Floats]:
    small = np.exp(-np.abs(z))
    return np.log1p(small) + np.maximum(z, 0), np.maximum(small, z > 0) / (1 + small)


def _softplus_bend(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    bend: Floats = small / (1 + small) ** 2
    return bend


class Logistic(Loss):
    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        against = 1 - 2 * y
        value, slope = _softplus_and_slope(against * margins)
        return value[0], against * slope

    def bend(self, margins: Floats, y: Floats) -> Floats:
        return _softplus_bend(margins)


@dataclass(frozen=True)
class Hinge(Loss):
    """The hinge, or with a `width` a softplus that rounds its corner over that distance."""

    width: float = 0.0

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        against = 1 - 2 * y
        shortfall = 1 + against * margins
        if not self.width:
            return np.maximum(shortfall[0], 0), against * (shortfall > 0)
        value, slope = _softplus_and_slope(shortfall / self.width)
        return self.width * value[0], against * slope

    def bend(self, margins: Floats, y: Floats) -> Floats:
        width = self.width or 1.0
        return _softplus_bend((1 + (1 - 2 * y) * margins) / width) / width

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The plain hinge, and each row's share of the duality gap that remains at the smooth optimum."""
        shortfall = 1 + (1 - 2 * y) * margins[0]
        hinge = np.maximum(shortfall, 0)
        return hinge, hinge - shortfall * _softplus_and_slope(shortfall / self.width)[1]


class Softmax(Loss):
    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        true_class = y.astype(np.intp) * len(y) + np.arange(len(y))
        margins -= margins.max(axis=0)
        true_margins = margins.take(true_class)
        shares = np.exp(margins, out=margins)
        totals = shares.sum(axis=0)
        shares *= 1 / totals
        shares.put(true_class, shares.take(true_class) - 1)
        return np.log(totals) - true_margins, shares

    def bend(self, margins: Floats, y: Floats) -> Floats:
        shares = _softmax(margins)
        return shares * (1 - shares)

    def bend_times(self, margins: Floats, y: Floats, change: Floats) -> Floats:
        shares = _softmax(margins)
        product: Floats = shares * (change - (shares * change).sum(axis=0))
        return product


def _softmax(margins: Floats) -> Floats:
    shares: Floats = np.exp(margins - margins.max(axis=0))
    shares /= shares.sum(axis=0)
    return shares
