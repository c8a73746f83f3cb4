"""Mean loss plus penalty over a dataset, as the solvers see it."""

from functools import partial

import numpy as np

from mlsgd_cli.core.block import Block, Floats, column_sums, margins
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.moments import Moments, moments_of
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.solvers.preconditioners import Blocks, Centred, Diagonal
from mlsgd_cli.solvers.problem import Curvature, Preconditioner, l1_term
from mlsgd_cli.training.scaling import Penalty, Scaling
from mlsgd_cli.training.summary import Summary

_SMALL_JOB = 2_000_000  # Multiplications in a pass, below which extra passes go unnoticed.


class Objective:
    def __init__(
        self, data: Summable[Block], summary: Summary, scaling: Scaling, loss: Family, bends: Floats, params: FitParams
    ) -> None:
        """`bends` is the loss's second derivative, for each class, where all coefficients are zero."""
        self.loss, self.rows = loss, len(bends)
        self.penalty = Penalty.of(params, scaling, self.rows)
        self._data, self._summary, self._scaling, self._params = data, summary, scaling, params
        self._bends = bends
        self._full = summary.features.scatter.ndim == 2
        self._hessian: Floats | None = None
        self._measured_at = np.zeros_like(self.penalty.l2)

    @property
    def l1(self) -> Floats | None:
        return self.penalty.l1

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        return self._mean(x, *self._data.aggregate(_loss_sums, self.loss, *self._scaling.to_model(x)))

    def sampled(self, x: Floats, draw: int) -> tuple[float, Floats] | None:
        fraction = self._params.mini_batch_fraction
        if fraction == 1:
            return self.smooth(x)
        sample = fraction, self._params.seed, draw
        sums = self._data.aggregate(_sampled_sums, sample, self.loss, *self._scaling.to_model(x))
        return self._mean(x, *sums) if sums[0] else None

    def _mean(self, x: Floats, weight: float, loss: float, sums: Floats, totals: Floats) -> tuple[float, Floats]:
        shrinkage = self.penalty.l2 * x
        return loss / weight + float(shrinkage @ x) / 2, self._scaling.gradient(sums, totals) / weight + shrinkage

    def set_hinge_width(self, width: float) -> None:
        assert isinstance(self.loss, Kinked)
        self.loss = self.loss.rounded(width)

    def hinge_and_gap(self, x: Floats) -> tuple[float, float]:
        hinge, gap = self._data.aggregate(_hinge_sums, self.loss, *self._scaling.to_model(x))
        penalty = float(self.penalty.l2 @ x**2) / 2 + l1_term(self.l1, x)
        return hinge / self._summary.weight + penalty, gap / self._summary.weight

    @property
    def curvature_cost(self) -> int:
        if self._summary.entries * self.rows < _SMALL_JOB:
            return 0
        if self._full and self.rows == 1:
            return min(3 + self._summary.entries // self._summary.rows // 25, 20)
        return 20

    def known_curvature(self) -> Curvature:
        return self._penalised(self.loss_hessian(None), self._measured_at)

    def curvature(self, x: Floats) -> Curvature:
        self._measured_at = x
        return self._penalised(self.loss_hessian(x), x)

    def loss_hessian(self, x: Floats | None) -> Floats:
        """For each class a square block of the mean loss's Hessian, or its diagonal. None asks for the last one."""
        if x is not None and not self.loss.is_quadratic:
            self._hessian = self._scaled(
                self._data.aggregate(_bends, self.loss, self._full, *self._scaling.to_model(x))
            )
        elif self._hessian is None:
            self._hessian = self._scaled(tuple(self._summary.features.times(bend) for bend in self._bends))
        return self._hessian

    def _scaled(self, by_class: tuple[Moments, ...]) -> Floats:
        return np.array([self._scaling.second_moments(moments) for moments in by_class]) / self._summary.weight

    def _penalised(self, hessian: Floats, x: Floats) -> Curvature:
        # The floor keeps steps finite along fixed coordinates, and where every row is classified with certainty.
        ridge = self.penalty.l2.reshape(self.rows, -1) + 1e-14
        preconditioner: Preconditioner
        if self._full:
            hessian = hessian + ridge[:, :, None] * np.eye(ridge.shape[1])
            preconditioner = Blocks(hessian, 1e-11 if self.l1 is None else 1e-5)
        else:
            preconditioner = Diagonal(hessian + ridge)
        if self.rows > 1 and self.l1 is None:
            preconditioner = Centred(preconditioner, self.rows)
        if self._full and self.rows == 1:
            return Curvature(preconditioner, hessian[0].dot, in_memory=True)
        return Curvature(preconditioner, partial(self._hessian_times, x), in_memory=False)

    def _hessian_times(self, x: Floats, vector: Floats) -> Floats:
        sums = self._data.aggregate(_bent_sums, self.loss, self._scaling.to_model(x), self._scaling.to_model(vector))
        return self._scaling.gradient(*sums) / self._summary.weight + (self.penalty.l2 + 1e-14) * vector


def _loss_sums(block: Block, loss: Family, weights: Floats, offsets: Floats) -> tuple[float, float, Floats, Floats]:
    with np.errstate(over="ignore", invalid="ignore"):  # A step that is too long is the solver's to notice.
        values, slopes = loss.value_and_slope(margins(block.x, weights, offsets), block.y)
        slopes *= block.weight
        return float(block.weight.sum()), float(values @ block.weight), column_sums(block.x, slopes), slopes.sum(axis=1)


def _sampled_sums(
    block: Block, sample: tuple[float, int, int], loss: Family, weights: Floats, offsets: Floats
) -> tuple[float, float, Floats, Floats]:
    fraction, seed, draw = sample
    chosen = np.random.default_rng([seed, draw, block.number]).random(len(block.y)) < fraction
    return _loss_sums(block.take(np.flatnonzero(chosen)), loss, weights, offsets)


def _hinge_sums(block: Block, loss: Kinked, weights: Floats, offsets: Floats) -> tuple[float, float]:
    hinge, gap = loss.true_value_and_gap(margins(block.x, weights, offsets), block.y)
    return float(hinge @ block.weight), float(gap @ block.weight)


def _bends(block: Block, loss: Family, full: bool, weights: Floats, offsets: Floats) -> tuple[Moments, ...]:
    bends = loss.bend(margins(block.x, weights, offsets), block.y) * block.weight
    return tuple(moments_of(block.x, bend, full) for bend in bends)


def _bent_sums(
    block: Block, loss: Family, at: tuple[Floats, Floats], along: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    bent = loss.bend_times(margins(block.x, *at), block.y, margins(block.x, *along)) * block.weight
    return column_sums(block.x, bent), bent.sum(axis=1)
