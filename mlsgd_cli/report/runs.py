"""The workflows that can end in a page, run from their flags. The command line and Python both start here.

Each imports only its own workflow, since loading the others would slow its start.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.extras import require_extra
from mlsgd_cli.core.locations import lies_within
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import train_job, tune_job
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.runtime import started

if TYPE_CHECKING:
    from mlsgd_cli.workflows.drift import Drift
    from mlsgd_cli.workflows.evaluate import Evaluation
    from mlsgd_cli.workflows.train import Trained
    from mlsgd_cli.workflows.tune import Tuned


def run_train(flags: Flags, reporter: Reporter) -> Trained:
    from mlsgd_cli.workflows.train import train

    job, report = train_job(flags), _report_output(flags, flags["output"])
    with started(flags, reporter) as runtime:
        trained = train(runtime, job, report is not None)
    warn_of_idle_flags("train", flags, trained.model, reporter)
    if report:
        from mlsgd_cli.report.page import training_page, write_page

        write_page(lambda: training_page(trained, job.data, reporter.warnings), report)
    return trained


def run_tune(flags: Flags, reporter: Reporter) -> Tuned:
    from mlsgd_cli.workflows.tune import tune

    (job, search), report = tune_job(flags), _report_output(flags, flags["output"])
    with started(flags, reporter) as runtime:
        tuned = tune(runtime, job, search, report is not None)
    warn_of_idle_flags("tune", flags, tuned.trained.model, reporter)
    if report:
        from mlsgd_cli.report.page import tuning_page, write_page

        write_page(lambda: tuning_page(tuned, job.data, reporter.warnings), report)
    return tuned


def run_evaluate(flags: Flags, reporter: Reporter) -> Evaluation:
    from mlsgd_cli.workflows.evaluate import evaluate

    report = _report_output(flags, flags["curves"], flags["model"])
    found = evaluate(flags, reporter)
    warn_of_idle_flags("evaluate", flags, found.model, reporter)
    if report:
        from mlsgd_cli.report.page import evaluation_page, write_page

        write_page(lambda: evaluation_page(found, flags["data"] or flags["scores"], reporter.warnings), report)
    return found


def run_drift(flags: Flags, reporter: Reporter) -> Drift:
    from mlsgd_cli.workflows.drift import drift

    report = _report_output(flags, flags["model"])
    found = drift(flags, reporter)
    warn_of_idle_flags("drift", flags, found.model, reporter)
    if report:
        from mlsgd_cli.report.drift import drift_page
        from mlsgd_cli.report.page import write_page

        write_page(lambda: drift_page(found, flags["data"], reporter.warnings), report)
    return found


def _report_output(flags: Flags, *folders: object) -> Output | None:
    """`folders` are the command's other outputs. Each is replaced whole, so a report inside one would be lost."""
    if flags["report"] is None:
        return None
    require_extra("report", "--report", "jinja2", "matplotlib")
    if any(lies_within(flags["report"], path) for path in folders):
        raise UsageError("--report must lie outside the command's other outputs.")
    return Output(flags["report"], flags["overwrite"])
