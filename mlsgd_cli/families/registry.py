"""The families by their --algorithm names."""

from importlib import import_module
from typing import TYPE_CHECKING

from mlsgd_cli.core.settings.fitting import FitParams

if TYPE_CHECKING:
    from mlsgd_cli.families.family import Family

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


def family_of(params: FitParams, classes: int = 0) -> "Family":
    """`classes` is 0 until the labels have been read."""
    module, name = ALGORITHMS[params.algorithm].split(".")
    kind: type[Family] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind.of(params, classes)
