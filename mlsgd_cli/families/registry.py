"""The families by their --algorithm names, and the settings that belong to one of them."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from mlsgd_cli.settings.setting import setting
from mlsgd_cli.settings.values import PROPER_FRACTION, choice, number

if TYPE_CHECKING:
    from mlsgd_cli.families.family import Family
    from mlsgd_cli.settings.fitting import FitParams

# Classes are named, not imported, so that --help can list the choices without loading numpy.
ALGORITHMS = {
    "logistic": "binomial.Binomial",
    "linear": "gaussian.Gaussian",
    "svm": "hinge.Hinge",
    "poisson": "tweedie.Poisson",
    "gamma": "tweedie.Gamma",
    "tweedie": "tweedie.Tweedie",
    "quantile": "quantile.Quantile",
}


@dataclass(frozen=True)
class AlgorithmParams:
    """The part of `FitParams` that chooses the loss. A family names the fields that it takes in `own_settings`."""

    algorithm: str = setting(
        "logistic", choice(*ALGORITHMS), "The loss: for classes, numbers, counts, amounts or quantiles."
    )
    variance_power: float = setting(
        1.5,
        number("between 1 and 2", lambda value: 1 < value < 2),
        "Of tweedie: near 1 it is like poisson, and near 2 like gamma.",
    )
    quantile: float = setting(
        0.5, PROPER_FRACTION, "Of quantile: the share of the labels that should lie below the prediction."
    )


def family_of(params: "FitParams", classes: int = 0) -> "Family":
    """The family that these settings name. `classes` is 0 until the labels have been read."""
    module, name = ALGORITHMS[params.algorithm].split(".")
    kind: type[Family] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind.of(params, classes)
