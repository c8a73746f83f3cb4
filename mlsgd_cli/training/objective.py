"""The mean loss over a dataset, as the solvers see it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from mlsgd_cli.data import Floats, Ints, Result, Summable, add_all
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.families.multinomial import Multinomial
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.solvers.curvature import Curvature, OffDiagonal
from mlsgd_cli.training.heavy import HeavyColumns
from mlsgd_cli.training.prior import Quadratic
from mlsgd_cli.training.scaling import Coefficients, Scaling
from mlsgd_cli.training.summary import Summary, has_gram

_SMALL_JOB = 2_000_000  # Multiplications in a pass, below which extra passes go unnoticed.
_QUICK_HESSIAN = 2e8  # Multiplications, which in a matrix product go unnoticed.
_TOO_HIGH = 1e4  # Times the loss at a safe start.
_LEAST_CURVATURE = 1e-14


@dataclass(frozen=True)
class Objective:
    """The loss as a function of a point of `scaling`, which has one of `rows` for each fitted class."""

    data: Summable[Block]
    summary: Summary
    scaling: Scaling
    family: Family
    rows: int = 1
    prior: Quadratic | None = None
    heavy: HeavyColumns = field(default_factory=HeavyColumns.none)

    def _sum(self, function: Callable[..., Result], *args: Any) -> Result:
        total: Result = self.data.aggregate(_by_parts, self.rows, function, *args)
        return total

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        return self._mean(x, *self._sum(_loss_sums, self.family, self.scaling.to_model(x)))

    def sampled(self, x: Floats, fraction: float, seed: int, draw: int) -> tuple[float, Floats] | None:
        if fraction == 1:
            return self.smooth(x)
        sums = self.data.aggregate(_sampled_sums, (fraction, seed, draw), self.family, self.scaling.to_model(x))
        return self._mean(x, *sums) if sums[0] else None

    def _mean(self, x: Floats, weight: float, loss: float, sums: Floats, totals: Floats) -> tuple[float, Floats]:
        value, gradient = loss / weight, self.scaling.gradient(sums, totals) / weight
        if self.prior is None:
            return value, gradient
        prior = self.prior.moved(x)
        return value + prior.value, gradient + prior.gradient

    @cached_property
    def constant_loss(self) -> float:
        """The loss of intercepts alone, even if the fit may have none. It is infinite if it is no yardstick."""
        intercepts = self.family.start(self.summary.label_sums)
        if len(intercepts) != self.rows or not np.isfinite(intercepts).all():
            return np.inf
        at = np.zeros((self.rows, len(self.scaling.factor))), intercepts
        weight, loss, _, _ = self._sum(_loss_sums, self.family, at)
        return loss / weight if loss > 0 else np.inf

    def better_start(self, wanted: Floats, safe: Floats) -> Floats:
        """Return `wanted`, unless it is far up an exponential, which Newton's method descends one unit a step."""
        if not self.family.grows_exponentially or self.smooth(wanted)[0] <= _TOO_HIGH * self.smooth(safe)[0]:
            return wanted
        return safe

    def rounded(self, width: float) -> "Objective":
        assert isinstance(self.family, Kinked)
        return replace(self, family=self.family.rounded(width))

    def true_value_and_gap(self, x: Floats) -> tuple[float, float]:
        value, gap = self.data.aggregate(_kinked_sums, self.family, self.scaling.to_model(x))
        return value / self.summary.weight, gap / self.summary.weight

    @property
    def curvature_cost(self) -> int:
        if self.summary.entries * self.rows < _SMALL_JOB:
            return 0
        if self.summary.has_gram and self.rows == 1:
            return min(3 + self.summary.entries // self.summary.rows // 25, 20)
        return 20 if self.heavy.overlap == 1 else 30

    def curvature(self, x: Floats) -> Curvature:
        if self.family.is_quadratic:
            return self.even_curvature(x, np.ones(1))
        at = self.scaling.to_model(x)
        by_class = self._sum(_curvature_moments, self.family, self.summary.has_gram, at)
        return self._curvature(x, by_class, self._correlations(at))

    def even_curvature(self, x: Floats, curvatures: Floats) -> Curvature:
        """Return the curvature where all rows have one second derivative for each class. It reads a sample at most."""
        by_class = tuple(self.summary.features.times(curvature) for curvature in curvatures)
        return self._curvature(x, by_class, self._correlations(None))

    def _correlations(self, at: Coefficients | None) -> Floats:
        """Return the heavy columns' correlations for each class, weighted by the curvature `at` any point given."""
        heavy = self.heavy
        if not len(heavy.columns):
            return np.empty((self.rows, 0, 0))
        measured = np.array([*map(heavy.correlations, self.data.aggregate(_heavy_moments, heavy, self.family, at))])
        return np.broadcast_to(measured, (self.rows, *measured.shape[1:]))

    def _curvature(self, x: Floats, by_class: tuple[Moments, ...], correlations: Floats) -> Curvature:
        weight = self.summary.weight
        blocks = np.array([self.scaling.second_moments(moments) for moments in by_class]) / weight
        if self.prior:
            blocks += self.prior.hessian
        beside = None
        if not self.summary.has_gram:
            means = [self.scaling.scaled_mean(moments) * np.sqrt(moments.weight / weight) for moments in by_class]
            beside = OffDiagonal(np.pad(means, [(0, 0), (0, 1)]), self.heavy.columns, correlations, self.heavy.overlap)
        return Curvature(blocks, partial(self._hessian_times, x), _LEAST_CURVATURE, self.family.is_quadratic, beside)

    def hessian(self, x: Floats, chosen: Ints, passes: int) -> Floats | None:
        width, summary = len(self.scaling.factor), self.summary
        classes, places = np.divmod(chosen, width + 1)
        columns = np.unique(places[places < width])
        pairs = list(combinations(range(self.rows), 2)) or [(0, 0)]
        cost = len(pairs) * summary.rows * min(len(columns), summary.entries / summary.rows) ** 2
        too_long = cost > max(_QUICK_HESSIAN, passes * 2 * summary.entries * self.rows)
        if too_long or not has_gram(len(columns), len(pairs)):
            return None
        by_pair = self._sum(_pair_moments, self.family, self.scaling.to_model(x), columns, pairs)
        scaling, places = self.scaling.of_columns(columns), np.searchsorted(columns, places)
        hessian = np.zeros((len(chosen), len(chosen)))
        for (first, second), moments in zip(pairs, by_pair, strict=True):
            # A softmax has curvature only along differences between two classes.
            signs = np.select([classes == first, classes == second], [1.0, -1.0])
            hessian += np.outer(signs, signs) * scaling.second_moments(moments)[np.ix_(places, places)]
        hessian /= summary.weight
        return hessian + self.prior.hessian_of(chosen) if self.prior else hessian

    def _hessian_times(self, x: Floats, vector: Floats) -> Floats:
        sums = self._sum(_hessian_product_sums, self.family, self.scaling.to_model(x), self.scaling.to_model(vector))
        product = self.scaling.gradient(*sums) / self.summary.weight
        return product + self.prior.hessian_times(vector) if self.prior else product


def _by_parts(block: Block, classes: int, function: Callable[..., Any], *args: Any) -> Any:
    return add_all(function(part, *args) for part in block.parts(classes))


def _loss_sums(block: Block, family: Family, at: Coefficients) -> tuple[float, float, Floats, Floats]:
    with np.errstate(over="ignore", invalid="ignore"):  # A step that is too long is the solver's to notice.
        values, slopes = family.value_and_slope(block.margins(*at), block.y)
        slopes *= block.weight
        return float(block.weight.sum()), float(values @ block.weight), block.x.rmatvec(slopes), slopes.sum(axis=1)


def _sampled_sums(
    block: Block, sample: tuple[float, int, int], family: Family, at: Coefficients
) -> tuple[float, float, Floats, Floats]:
    fraction, seed, draw = sample
    chosen = np.random.default_rng([seed, draw, block.number]).random(len(block.y)) < fraction
    return _loss_sums(block.take(np.flatnonzero(chosen)), family, at)


def _kinked_sums(block: Block, family: Kinked, at: Coefficients) -> tuple[float, float]:
    values, gaps = family.true_value_and_gap(block.margins(*at), block.y)
    return float(values @ block.weight), float(gaps @ block.weight)


def _curvature_moments(block: Block, family: Family, full: bool, at: Coefficients) -> tuple[Moments, ...]:
    curvatures = family.curvature(block.margins(*at), block.y) * block.weight
    return tuple(block.x.gram(curvature, full=full) for curvature in curvatures)


def _heavy_moments(block: Block, heavy: HeavyColumns, family: Family, at: Coefficients | None) -> tuple[Moments, ...]:
    sample = heavy.sample(block)
    curvatures = [1.0] if at is None else family.curvature(sample.margins(*at), sample.y)
    x = sample.x.take_columns(heavy.columns)
    return tuple(x.gram(curvature * sample.weight) for curvature in curvatures)


def _pair_moments(
    block: Block, family: Family, at: Coefficients, columns: Ints, pairs: list[tuple[int, int]]
) -> tuple[Moments, ...]:
    x = block.x.take_columns(columns)
    if not isinstance(family, Multinomial):
        return (x.gram(family.curvature(block.margins(*at), block.y)[0] * block.weight),)
    shares = family.probabilities(block.margins(*at))
    return tuple(x.gram(shares[first] * shares[second] * block.weight) for first, second in pairs)


def _hessian_product_sums(block: Block, family: Family, at: Coefficients, along: Coefficients) -> tuple[Floats, Floats]:
    along_margins = replace(block, offset=None).margins(*along)
    product = family.curvature_times(block.margins(*at), block.y, along_margins) * block.weight
    return block.x.rmatvec(product), product.sum(axis=1)
