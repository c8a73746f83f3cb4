"""mlsgd tune"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.core.errors import fail_gates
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
        from mlsgd_cli.workflows.tune import run_tune

        result, grid = run_tune(flags, user)
        user.result(lambda: tuned_fields(result, grid), lambda: [search_section(grid), *trained_sections(result)])
        fail_gates(result.failures, f" {flags['output']} was not written.")
