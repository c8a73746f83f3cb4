"""`drift`: how far some rows have moved from those that a model was trained on."""

from mlsgd_cli.core import Reporter, SettingError
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.monitoring.drift import Drift, measure_drift, profile_of
from mlsgd_cli.monitoring.limits import drift_gates
from mlsgd_cli.monitoring.reference import profile_against
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.settings.deciding import GateOptions
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import DriftOptions


def run_drift(settings: Settings, reporter: Reporter) -> Drift:
    report = report_output(settings.group(OutputOptions), settings.model)
    gates, against = drift_gates(settings.group(GateOptions).gates), settings.group(DriftOptions).against
    if "-" in settings.data and "-" in against:
        raise SettingError("Standard input (-) can be read only once.")
    model = model_to_apply(settings)
    saved = None if against else profile_of(model)
    with started(settings, reporter) as runtime:
        drift = measure_drift(runtime, settings, model, saved or profile_against(runtime, settings, model), gates)
    warn_of_idle_flags(settings, model, reporter)
    if report:
        from mlsgd_cli.report.drift_page import write_drift_page

        write_drift_page(report, drift, settings.data, reporter.warnings)
    return drift
