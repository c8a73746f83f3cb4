"""Standard errors of an unpenalised fit, as R's glm and its HC0 sandwich give them."""

from typing import Any, NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, counted
from mlsgd_cli.data import Bools, Floats, Ints, Summable
from mlsgd_cli.families.family import Family, FitTotals
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.inference import Inference, TermTest, Uncertainty
from mlsgd_cli.terms import Design
from mlsgd_cli.training.scaling import Coefficients, Scaling
from mlsgd_cli.training.summary import Summary

TOLERANCE = 1e-12  # A fit must be this close before a further step says anything of separation.
_STILL_MOVING = 0.01  # In units of margin. Along a separating direction, each Newton step is about 1.
_MOST_NULL_STEPS = 30
_LEAST_VARIANCE = 1e-11  # Of a direction, when each coefficient has the variance 1.


class Optimum(NamedTuple):
    data: Summable[Block]
    summary: Summary
    scaling: Scaling
    family: Family
    fitted: Coefficients

    def inference(self, kind: str, positions: Ints, design: Design) -> tuple[Inference, Bools]:
        """The errors of the features at `positions`, and which of those, and then the intercept, are separated."""
        scaling, family, rows = self.scaling, self.family, self.summary.rows
        is_free = np.append(scaling.factor > 0, scaling.fit_intercept)
        count = int(is_free.sum())
        is_estimated = bool(family.has_free_dispersion)
        freedom = rows - count if is_estimated else None
        if is_estimated and rows <= count:
            raise InputError(f"Standard errors need more rows than the {counted(count, 'coefficient')}.")
        information, slopes, filled, pearson, deviance = self.data.aggregate(_fit_sums, family, self.fitted)
        dispersion = pearson / (rows - count) if is_estimated else 1.0
        inverse = _inverse(scaling.second_moments(information), is_free)
        covariance = inverse * dispersion
        if kind == "robust":
            covariance = (
                inverse @ scaling.second_moments(self.data.aggregate(_score_products, family, self.fitted)) @ inverse
            )
        step = inverse @ scaling.gradient(*slopes)
        # A step moves the rows that fill a column by more than its deviation says, if those are few.
        moves = np.append(step[:-1] / np.sqrt(np.maximum(filled, 1) / rows), scaling.to_model(step)[1])
        is_separated = ~(np.abs(moves) <= _STILL_MOVING) & (not family.is_quadratic)
        errors = self._errors(covariance)
        critical, p_values = _tests(np.append(*self.fitted), errors, freedom)
        known = {
            at: Uncertainty(float(errors[at]), float(p_values[at]))
            for at in np.flatnonzero(is_free & ~is_separated & np.isfinite(errors)).tolist()
        }
        intercept = known.pop(len(positions), None)
        tested = np.array(list(known), np.int64)
        scaled, owners = self.fitted[0][0, tested] / scaling.factor[tested], design.owners(positions[tested])
        tests = [
            _wald_test(term.spelling, scaled[owners == number], covariance[np.ix_(*[tested[owners == number]] * 2)])
            for number, term in enumerate(design.terms)
        ]
        found = Inference(
            kind,
            {int(positions[at]): uncertainty for at, uncertainty in known.items()},
            intercept,
            freedom,
            critical,
            dispersion,
            deviance,
            self._null_deviance(),
            self._aic(FitTotals(deviance, self.summary.weight, rows), count + int(is_estimated)),
            tests=tuple(tests),
        )
        return found, is_separated

    def _errors(self, covariance: Floats) -> Floats:
        """The standard errors in the data's own units, the intercept's last."""
        factor = self.scaling.factor
        to_intercept = np.append(-self.scaling.centre * factor, 1)
        variances = np.append(covariance.diagonal()[:-1] * factor**2, to_intercept @ covariance @ to_intercept)
        return np.asarray(np.sqrt(np.maximum(variances, 0)))

    def _null_deviance(self) -> float:
        """The deviance of the best constant, which beside offsets may take some Newton steps to find."""
        has_intercept = self.scaling.fit_intercept
        constant = float(self.family.best_constant(self.summary.label_sums)[0]) if has_intercept else 0.0
        for _ in range(_MOST_NULL_STEPS):
            loss, slope, curvature = self.data.aggregate(_constant_sums, self.family, constant)
            if not has_intercept or slope * slope <= TOLERANCE * loss * curvature:
                break
            constant -= float(np.clip(slope / curvature, -2, 2))
        return float(2 * loss)

    def _aic(self, totals: FitTotals, parameters: int) -> float | None:
        total = self.data.aggregate(_log_likelihood, self.family, self.fitted, totals)
        return 2 * (parameters - total) if np.isfinite(total) else None


def _inverse(information: Floats, is_free: Bools) -> Floats:
    free, inverse = np.ix_(is_free, is_free), np.zeros_like(information)
    sizes = np.sqrt(np.maximum(information.diagonal()[is_free], 1e-150))
    scale = np.outer(sizes, sizes)
    inverse[free] = np.linalg.inv(information[free] / scale + 1e-14 * np.eye(len(sizes))) / scale
    return inverse


def _tests(estimates: Floats, errors: Floats, freedom: int | None) -> tuple[float, Floats]:
    """The critical value at 95%, and two-sided p-values."""
    from scipy import special

    below = -np.abs(np.divide(estimates, errors, out=np.where(estimates, np.inf, 0.0), where=errors > 0))
    if freedom is None:
        return float(special.ndtri(0.975)), 2 * special.ndtr(below)
    return float(special.stdtrit(freedom, 0.975)), 2 * special.stdtr(freedom, below)


def _wald_test(term: str, estimates: Floats, covariance: Floats) -> TermTest:
    """Test the directions in which the estimates vary. A robust covariance lacks some where levels have one row."""
    from scipy import special

    errors = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    variances, directions = np.linalg.eigh(covariance / np.outer(errors, errors))
    varies = variances > _LEAST_VARIANCE
    with np.errstate(over="ignore"):
        chi_square = float((((estimates / errors) @ directions[:, varies]) ** 2 / variances[varies]).sum())
    freedom = int(varies.sum())
    if not (freedom and np.isfinite(chi_square)):
        return TermTest(term, None, freedom, None)
    return TermTest(term, chi_square, freedom, float(special.chdtrc(freedom, chi_square)))


def _fit_sums(block: Block, family: Family, at: Coefficients) -> tuple[Any, ...]:
    """The Fisher information, the gradient, each column's filled rows, Pearson's statistic and the deviance."""
    margins, weight = block.margins(*at), block.weight
    expected = family.curvature(margins, family.mean(margins))[0]  # The curvature is linear in the label.
    losses, slopes = family.value_and_slope(margins, block.y)
    pearson = np.divide(slopes[0] ** 2, expected, out=np.zeros_like(expected), where=expected > 0)
    return (
        block.x.gram(expected * weight),
        (block.x.rmatvec(slopes * weight), slopes @ weight),
        block.x.nonzero_weights((weight > 0).astype(np.float64)),
        float(pearson @ weight),
        2 * float(losses @ weight),
    )


def _score_products(block: Block, family: Family, at: Coefficients) -> Any:
    return block.x.gram((family.value_and_slope(block.margins(*at), block.y)[1][0] * block.weight) ** 2)


def _constant_sums(block: Block, family: Family, constant: float) -> Floats:
    margins = np.full((1, len(block.y)), constant) + (0 if block.offset is None else block.offset)
    curvatures = family.curvature(margins, block.y)[0]
    losses, slopes = family.value_and_slope(margins, block.y)
    return np.array([losses, slopes[0], curvatures]) @ block.weight


def _log_likelihood(block: Block, family: Family, at: Coefficients, totals: FitTotals) -> float:
    block = block.labelled()
    with np.errstate(all="ignore"):
        found = family.log_likelihoods(family.mean(block.margins(*at)), block.y, block.weight, totals)
    return np.nan if found is None else float(found.sum())
