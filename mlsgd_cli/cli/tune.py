"""mlsgd tune"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.cli.train import publish
from mlsgd_cli.flags.flag import Flags


@options.command(options.DATA)
def tune(flags: Flags) -> None:
    """Choose the penalty by cross-validation, and save the best model.

    Every pair of --reg-param and --elastic-net-param is scored on each fold. The best is refitted on all the
    training rows.

    \b
    Example:
      mlsgd tune churn.csv -o model --label-col Churn --elastic-net-param 0,0.5,1
    """
    with terminal(flags) as user:
        from mlsgd_cli.cli.results import search_section, trained_sections
        from mlsgd_cli.report.fields import tuned_fields
        from mlsgd_cli.report.runs import run_tune
        from mlsgd_cli.saving.folders import model_output

        output = model_output(flags["output"], flags["overwrite"])
        tuned = run_tune(flags, user)
        publish(
            tuned.trained,
            output,
            user,
            lambda: tuned_fields(tuned),
            lambda: [search_section(tuned), *trained_sections(tuned.trained)],
        )
