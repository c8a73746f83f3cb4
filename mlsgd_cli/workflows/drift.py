"""`drift`: how far some rows have moved from those that a model was trained on."""

from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, gates
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.monitoring.drift import MEASURES, Drift, measure_drift, profile_of
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.settings.columns import ColumnOptions


def run_drift(flags: Flags, reporter: Reporter) -> Drift:
    report = report_output(flags, flags["model"])
    limits = gates(flags)
    check_metric_names((gate.metric for gate in limits), MEASURES)
    model = model_to_apply(flags)
    profile = profile_of(model)
    with started(flags, reporter) as runtime:
        drift = measure_drift(runtime, model, profile, flags["data"], filled(ColumnOptions, flags), flags["by"], limits)
    warn_of_idle_flags("drift", flags, model, reporter)
    if report:
        from mlsgd_cli.report.drift import drift_page
        from mlsgd_cli.report.page import write_page

        write_page(lambda: drift_page(drift, flags["data"], reporter.warnings), report)
    return drift
