"""Other names for what is in `settings`."""

from mlsgd_cli.settings.fitting import Bounds, ClassWeights, FitParams
from mlsgd_cli.settings.fitting import TuneOptions as Search

__all__ = ["Bounds", "ClassWeights", "FitParams", "Search"]
