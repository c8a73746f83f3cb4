"""From settings and each feature's rules to a penalty in the solver's coordinates."""

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.errors import SettingError
from mlsgd_cli.core.slots import SlotRules
from mlsgd_cli.families.checks import NO_ORDER
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.training.scaling import Coefficients, Scaling


def penalty_of(
    params: FitParams,
    scaling: Scaling,
    rules: SlotRules,
    rows: int = 1,
    l2_divisor: float = 1,
    spreads: Floats | None = None,
) -> Penalty:
    """`spreads` are the standard deviations that the penalty goes by, if not those of the scaling."""

    def for_every_row(values: Floats, intercept: float) -> Floats:
        return np.tile(np.append(values, intercept), rows)

    standard = scaling.factor > 0 if spreads is None else scaling.factor * spreads
    size = np.where(rules.is_scaled & params.standardization, standard, scaling.factor)
    l1 = params.reg_param * params.elastic_net_param
    l2 = params.reg_param * (1 - params.elastic_net_param) / l2_divisor
    bounds = None
    if rows > 1 and rules.direction.any():
        raise SettingError(NO_ORDER)
    if limits := rules.limits:
        low, high = (np.divide(end, scaling.factor, out=np.zeros_like(end), where=scaling.factor > 0) for end in limits)
        bounds = for_every_row(low, -np.inf), for_every_row(high, np.inf)
    return Penalty(
        for_every_row(l2 * rules.penalty_factor * size**2, 0),
        for_every_row(l1 * rules.penalty_factor * size, 0) if l1 else None,
        bounds,
    )


def within_limits(fitted: Coefficients, rules: SlotRules, scaling: Scaling) -> Coefficients:
    """Bounds hold to the last bit in the data's own units, and for constant columns too."""
    if (limits := rules.limits) is None:
        return fitted
    coefficients = np.clip(fitted[0], *limits)
    return coefficients, fitted[1] + (fitted[0] - coefficients) @ scaling.centre
