"""The standard errors of a fit, with its dispersion, deviances and AIC."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Uncertainty(NamedTuple):
    error: float
    p_value: float


class TermTest(NamedTuple):
    """The Wald test that all of a term's coefficients are 0. It is undefined if none of them has an error."""

    term: str
    chi_square: float | None
    freedom: int
    p_value: float | None

    def fields(self) -> dict[str, Any]:
        return dict(zip(("term", "chiSquare", "degreesOfFreedom", "pValue"), self, strict=True))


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
    tests: tuple[TermTest, ...] = ()  # Format version 2 saved none.
