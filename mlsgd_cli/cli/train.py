"""mlsgd train"""

from mlsgd_cli.cli import options, running
from mlsgd_cli.cli.options import Flags
from mlsgd_cli.cli.terminal import terminal


@options.command(
    [options.DATA],
    {
        "Output": [options.MODEL_OUTPUT, options.OVERWRITE, options.REPORT],
        "Fitting": [options.ALGORITHM, *options.SOLVER, *options.PENALTY, *options.FITTING],
        "Deciding": options.HOLD_OUT,
        "Columns": options.COLUMNS,
        "Reading": options.READING,
        "Running": options.ENGINE,
    },
)
def train(flags: Flags) -> None:
    """Fit a model and save it in Spark's format.

    DATA is files, globs, folders of part files, or - for standard input. If a --min or --max gate fails on the
    hold-out, the exit code is 3 and MODEL stays as it was.

    \b
    Example:
      mlsgd train churn.csv -o model --label-col Churn --id-cols customerID \\
          --reg-param 0.01 --validation-fraction 0.2 --min areaUnderROC=0.8
    """
    with terminal(flags) as user:
        from mlsgd_cli.workflows import train as workflow
        from mlsgd_cli.workflows.shared.models import model_output

        job, output = options.train_job(flags), model_output(flags["output"], flags["overwrite"])
        report = running.report_output(flags, flags["output"])
        with running.runtime(flags, user) as runtime:
            trained = workflow.train(runtime, job, sampled=report is not None)
        if report:
            from mlsgd_cli.report.page import training_page, write_page

            write_page(training_page(trained, job.data, user.warnings), report)
        running.publish(trained, output, user)
