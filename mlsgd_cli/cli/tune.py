"""mlsgd tune"""

from typing import TYPE_CHECKING, Any

import click

from mlsgd_cli.cli import options, running, values
from mlsgd_cli.cli.options import Flags, flag, switch
from mlsgd_cli.cli.terminal import Section, terminal
from mlsgd_cli.core.limits import MAX_FOLDS
from mlsgd_cli.core.settings.fitting import Search

if TYPE_CHECKING:
    from mlsgd_cli.workflows.tune import Trial, Tuned


@options.command(
    [options.DATA],
    {
        "Output": [options.MODEL_OUTPUT, options.OVERWRITE, options.REPORT],
        "Searching": [
            flag(
                "--reg-param",
                type=values.NON_NEGATIVE.listed(),
                help="Strengths of the penalty.  [default: 30, worked out from the data]",
            ),
            flag("--elastic-net-param", type=values.SHARE.listed(), help="0 is L2, 1 is L1.  [default: 0]"),
            flag("--folds", type=click.IntRange(2, MAX_FOLDS), default=Search.folds, metavar="N", help="Stratified."),
            flag("--metric", metavar="NAME", help="What to choose by.  [default: areaUnderROC, logLoss or rmse]"),
            switch("--one-standard-error", help="Choose the simplest model within one standard error of the best."),
        ],
        "Fitting": [options.ALGORITHM, *options.SOLVER, *options.FITTING],
        "Deciding": options.HOLD_OUT,
        "Columns": options.COLUMNS,
        "Reading": options.READING,
        "Running": options.ENGINE,
    },
)
def tune(flags: Flags) -> None:
    """Choose the penalty by cross-validation, and save the best model.

    Every pair of --reg-param and --elastic-net-param is scored on each fold. The best is refitted on all the
    training rows.

    \b
    Example:
      mlsgd tune churn.csv -o model --label-col Churn --elastic-net-param 0,0.5,1
    """
    with terminal(flags) as user:
        from mlsgd_cli.workflows import tune as workflow
        from mlsgd_cli.workflows.shared.models import model_output

        job = options.train_job(flags | {"reg_param": None, "elastic_net_param": None})
        output = model_output(flags["output"], flags["overwrite"])
        report = running.report_output(flags, flags["output"])
        with running.runtime(flags, user) as runtime:
            tuned = workflow.tune(runtime, job, options.filled(Search, flags), report is not None)
        if report:
            from mlsgd_cli.report.page import tuning_page, write_page

            write_page(tuning_page(tuned, job.data, user.warnings), report)
        running.publish(tuned.trained, output, user, lambda: _fields(tuned), lambda: [_section(tuned)])


def _trial_fields(trial: "Trial") -> dict[str, Any]:
    return {
        "regParam": trial.params.reg_param,
        "elasticNetParam": trial.params.elastic_net_param,
        "mean": trial.mean,
        "std": trial.std,
        "nonZero": trial.non_zero,
        "scores": trial.scores,
    }


def _fields(tuned: "Tuned") -> dict[str, Any]:
    return {"metric": tuned.metric, "best": _trial_fields(tuned.best), "results": [*map(_trial_fields, tuned.trials)]}


def _section(tuned: "Tuned") -> Section:
    keys = "regParam", "elasticNetParam", "mean", "std", "nonZero"
    rows = [(*map(_trial_fields(trial).get, keys), "chosen" if trial is tuned.best else "") for trial in tuned.trials]
    return Section("Search", rows, (*keys[:2], f"mean {tuned.metric}", *keys[3:], ""))
