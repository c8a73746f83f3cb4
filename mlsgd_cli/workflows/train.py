"""`train`: read the input, fit a model, judge it, and save it if its gates pass."""

from mlsgd_cli.core import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.fitting.final_fit import TrainResult, fit_and_judge, refitted
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.prepare.build import build_training_set
from mlsgd_cli.report.coefficients import CoefficientPath
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_output, save_model
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings


def run_train(settings: Settings, reporter: Reporter) -> TrainResult:
    """Run the command. Without an output, as in Python, the model is only returned."""
    outputs = settings.group(OutputOptions)
    output = model_output(outputs.output, outputs.overwrite) if outputs.output else None
    job = settings.train_job()
    folds = job.hold_out.folds or 1
    report = report_output(outputs, outputs.output)
    with started(settings, reporter) as runtime:
        data = build_training_set(runtime, job, folds)
        params = data.job.params
        result = fit_and_judge(data, data.trainer(reporter), params, folds, reporter, in_detail=report is not None)
        result = refitted(runtime, data, params, result)
    return write_outputs(result, settings, reporter, output, report)


def write_outputs(
    result: TrainResult,
    settings: Settings,
    reporter: Reporter,
    output: Output | None,
    report: Output | None,
    path: CoefficientPath | None = None,
) -> TrainResult:
    """End a run of `train` or `tune`: write the report, and save the model unless a gate has failed."""
    warn_of_idle_flags(settings, result.model, reporter)
    if report:
        from mlsgd_cli.report.page import write_training_page

        write_training_page(report, result, settings.data, reporter.warnings, path)
    if output and not result.failures:
        save_model(result.model, output)
    reporter.finished("saving")
    return result
