"""Spark's GeneralizedLinearRegressionModel. A pairing of family and link that mlsgd cannot fit is still scored."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mlsgd_cli.core import InputError, Record
from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import SPARK_GLM, Family
from mlsgd_cli.families.gaussian import Gaussian
from mlsgd_cli.families.links import Link
from mlsgd_cli.families.tweedie import Gamma, Poisson, Tweedie

_EPSILON = 1e-16
_DEFAULT_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "inverse"}
_VARIANCE_POWERS = {"gaussian": 0.0, "binomial": None, "poisson": 1.0, "gamma": 2.0}
_LINKS = {"inverse": Link("power", -1.0), "sqrt": Link("power", 0.5)} | {
    str(link.name): link for link in (Link(), Link("log"), Link("logit"), Link("probit"), Link("cloglog"))
}


@dataclass(frozen=True)
class SparkGlm(Family):
    """A family that can score but not be fitted. It keeps the link and the parameters that Spark saved."""

    link: Link = field(default_factory=Link)
    saved_params: tuple[tuple[str, Any], ...] = ()

    algorithm = "glm"
    spark_class = SPARK_GLM
    kind = "Spark GLM"

    @property
    def spark_params(self) -> dict[str, Any]:
        return dict(self.saved_params)

    def mean(self, margins: Floats) -> Floats:
        means = super().mean(margins)
        if np.isnan(means).any():
            raise InputError("Some rows have a negative margin, for which this model's power link has no mean.")
        return means


def glm_family(params: Mapping[str, Any]) -> Family:
    """The family of a Spark GLM with these parameters: one of ours if there is one, and otherwise a `SparkGlm`."""
    saved = Record(params)
    name = (saved.optional("family", str) or "gaussian").lower()
    if name == "tweedie":
        power: float | None = saved.optional("variancePower", float) or 0.0
        link_power = saved.one("linkPower", float) if "linkPower" in params else 1 - (power or 0.0)
        link = {0.0: Link("log"), 1.0: Link()}.get(link_power, Link("power", link_power))
    else:
        power = _VARIANCE_POWERS[name]
        link = _LINKS[(saved.optional("link", str) or _DEFAULT_LINKS[name]).lower()]
    if link.name == "log" and power is not None and 1 <= power <= 2:
        return {1.0: Poisson(), 2.0: Gamma()}.get(power, Tweedie(power))
    if link.name == "identity" and power == 0:
        return Gaussian()
    # Spark keeps a prediction inside the family's range.
    most = 1 - _EPSILON if power is None else sys.float_info.max
    kept = tuple((key, params[key]) for key in ("family", "link", "variancePower", "linkPower") if key in params)
    return SparkGlm(replace(link, least=-most if power == 0 else _EPSILON, most=most), kept)
