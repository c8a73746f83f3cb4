"""`inspect`: load a model, to show its settings and coefficients."""

from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.model import Model
from mlsgd_cli.saving.folders import load_model


def run_inspect(flags: Flags, reporter: Reporter) -> Model:
    model = load_model(flags["model"])
    warn_of_idle_flags("inspect", flags, model, reporter)
    if model.weights.spreads is None and not (flags["json"] or flags["as_config"]):
        reporter.warn("This model does not hold its features' spreads, so coefficients are ranked by their raw size.")
    return model
