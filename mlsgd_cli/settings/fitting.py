"""The settings of a fit, and of the search for its penalty. Those of one loss alone are in `families/registry.py`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

from mlsgd_cli.core.limits import MAX_FOLDS
from mlsgd_cli.families.registry import AlgorithmParams
from mlsgd_cli.settings import values
from mlsgd_cli.settings.setting import repeatable, setting, switch

ClassWeights: TypeAlias = tuple[tuple[str, float], ...]
Bounds: TypeAlias = tuple[tuple[str, tuple[float | None, float | None]], ...]  # Features, and their coefficients' ends.

# The saved format requires these. Any other setting is saved only where it is not at its default.
_ALWAYS_SAVED = (
    *("algorithm", "solver", "family", "reg_param", "elastic_net_param", "max_iter", "tol"),
    *("fit_intercept", "standardization", "step_size", "mini_batch_fraction", "seed"),
)


def _parse_range(text: str) -> tuple[float | None, float | None]:
    if text.count(":") != 1 or text.strip() == ":":
        raise ValueError(f"{text!r} is not LO:HI, LO: or :HI.")
    low, high = (values.NUMBER.parse(end) if end.strip() else None for end in text.split(":"))
    if low is not None and high is not None and low > high:
        raise ValueError(f"no number is at least {low:g} and at most {high:g}.")
    return low, high


def _spell_range(ends: tuple[float | None, float | None]) -> str:
    return ":".join("" if end is None else repr(end) for end in ends)


@dataclass(frozen=True)
class FitParams(AlgorithmParams):
    """What is fitted, and how. `families.checks` refuses what a loss cannot honour, and fills in its default solver."""

    solver: str | None = setting(
        None,
        values.choice("lbfgs", "l-bfgs", "sgd"),
        "lbfgs for logistic and the log links by default, else sgd. As in Spark, linear with lbfgs divides the L2 "
        "term by the label's standard deviation, so ridge strengths differ between the two.",
    )
    family: str = setting(
        "auto", values.choice("auto", "binomial", "multinomial"), "auto is multinomial above two classes."
    )
    reg_param: float = setting(0.0, values.NON_NEGATIVE, "The strength of the penalty.")
    elastic_net_param: float = setting(0.0, values.SHARE, "0 is L2, 1 is L1.")
    max_iter: int = setting(100, values.integer(0, 2**31 - 1), "The most iterations.")
    tol: float = setting(1e-6, values.NON_NEGATIVE, "The tolerance of the stopping test.")
    fit_intercept: bool = switch("The intercept is never penalised.", default=True)
    standardization: bool = switch("Penalise coefficients of standardised features.", default=True)
    class_weights: ClassWeights = repeatable(
        replace(values.pair("LABEL=W,...", values.POSITIVE), split=values.NAMES.split),
        "Multiply the weights of some classes' rows.",
    )
    bound: Bounds = repeatable(
        values.pair("FEATURE=LO:HI", values.ValueKind("LO:HI", _parse_range, spell=_spell_range)),
        "Hold a coefficient in this range; either end may be left out. Repeatable.",
    )
    step_size: float | None = setting(
        None, values.POSITIVE, "Run MLlib's gradient descent. Without it, sgd works out its own steps."
    )
    mini_batch_fraction: float = setting(
        1.0, values.number("above 0 and at most 1", lambda value: 0 < value <= 1), "The share of rows in each sgd step."
    )
    seed: int = setting(42, values.integer(0), "For samples and folds.")

    def __post_init__(self) -> None:
        if self.solver:
            object.__setattr__(self, "solver", self.solver.replace("-", ""))

    def by_spark_name(self, own_settings: Collection[str] = ()) -> dict[str, Any]:
        """Return the settings as a model saves them. `own_settings` are its family's, which are always saved."""
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return {_spark_name(name): getattr(self, name) for name in (*_ALWAYS_SAVED, *changed, *own_settings)}

    @classmethod
    def from_spark_names(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        keys = {field.name: _spark_name(field.name) for field in fields(cls)}
        return {name: _frozen(saved[key]) for name, key in keys.items() if key in saved}


def _frozen(saved: Any) -> Any:
    return tuple(map(_frozen, saved)) if isinstance(saved, list) else saved


def _spark_name(field: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), field)


@dataclass(frozen=True)
class TuneOptions:
    reg_param: tuple[float, ...] = setting(
        (), values.NON_NEGATIVE.listed(), "Strengths of the penalty.  [default: 30, worked out from the data]"
    )
    elastic_net_param: tuple[float, ...] = setting(
        (0.0,), values.SHARE.listed(), "0 is L2, 1 is L1.  [default: 0]", shows_default=False
    )
    folds: int = setting(5, values.integer(2, MAX_FOLDS), "Stratified.")
    metric: str | None = setting(
        None, values.NAME, "What to choose by.  [default: areaUnderROC, logLoss, rmse or the family's own loss]"
    )
    one_standard_error: bool = switch("Choose the simplest model within one standard error of the best.")
