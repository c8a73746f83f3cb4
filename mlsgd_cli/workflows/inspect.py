"""`inspect`: load a model, to show its settings and coefficients."""

from mlsgd_cli.core import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.model import Model
from mlsgd_cli.saving.folders import load_model
from mlsgd_cli.settings.output import CommonOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import InspectOptions


def run_inspect(settings: Settings, reporter: Reporter) -> Model:
    model = load_model(settings.model)
    warn_of_idle_flags(settings, model, reporter)
    shows_tables = not (settings.group(CommonOptions).json or settings.group(InspectOptions).as_config)
    if model.weights.spreads is None and shows_tables:
        reporter.warn("This model does not hold its features' spreads, so coefficients are ranked by their raw size.")
    return model
