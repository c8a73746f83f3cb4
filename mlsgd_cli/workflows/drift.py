"""`drift`: how far some rows have moved from those that a model was trained on."""

from mlsgd_cli.core import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.monitoring.drift import MEASURES, Drift, measure_drift, profile_of
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.settings.deciding import GateOptions
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings


def run_drift(settings: Settings, reporter: Reporter) -> Drift:
    report = report_output(settings.group(OutputOptions), settings.model)
    check_metric_names((gate.metric for gate in settings.group(GateOptions).gates), MEASURES)
    model = model_to_apply(settings)
    profile = profile_of(model)
    with started(settings, reporter) as runtime:
        drift = measure_drift(runtime, settings, model, profile)
    warn_of_idle_flags(settings, model, reporter)
    if report:
        from mlsgd_cli.report.drift_page import write_drift_page

        write_drift_page(report, drift, settings.data, reporter.warnings)
    return drift
