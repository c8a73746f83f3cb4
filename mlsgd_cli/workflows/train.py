"""`train`: read the input, fit a model, judge it, and save it if its gates pass."""

from dataclasses import replace

from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.families.checks import settled
from mlsgd_cli.fitting.final_fit import TrainResult, fit_and_judge
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import train_job
from mlsgd_cli.prepare.build import build_training_set
from mlsgd_cli.prepare.inputs import open_training_files
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_output, save_model


def run_train(flags: Flags, reporter: Reporter) -> TrainResult:
    """Runs the command. Without an output, as in Python, the model is only returned."""
    output = model_output(flags["output"], flags["overwrite"]) if flags["output"] else None
    job = train_job(flags)
    report = report_output(flags, flags["output"])
    with started(flags, reporter) as runtime:
        job = settled(job)
        files = open_training_files(runtime, job)
        auto = None
        if job.auto:
            from mlsgd_cli.fitting.auto_search import choose_terms

            job, auto = choose_terms(runtime, files.training, job)
        data = build_training_set(runtime, files, job)
        result = fit_and_judge(data, data.trainer(reporter), job.params, reporter, in_detail=report is not None)
    warn_of_idle_flags("train", flags, result.model, reporter)
    if report:
        from mlsgd_cli.report.page import training_page, write_page

        write_page(lambda: training_page(result, job.data, reporter.warnings), report)
    if output and not result.failures:
        save_model(result.model, output)
    reporter.finished("saving")
    return replace(result, auto=auto)
