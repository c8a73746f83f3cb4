"""The standard errors of a fit, with its dispersion, deviances and AIC."""

from dataclasses import dataclass
from typing import NamedTuple


class Uncertainty(NamedTuple):
    error: float
    p_value: float


@dataclass(frozen=True)
class Inference:
    kind: str  # model or robust
    features: dict[int, Uncertainty]  # By position. Those that are fixed at zero, or separated, are absent.
    intercept: Uncertainty | None
    freedom: int | None  # Of the t tests. None for z tests.
    critical: float  # A 95% interval reaches this many errors to each side.
    dispersion: float
    deviance: float
    null_deviance: float
    aic: float | None
    references: tuple[str, ...] = ()  # These three hold the names of features.
    aliased: tuple[str, ...] = ()
    separated: tuple[str, ...] = ()
