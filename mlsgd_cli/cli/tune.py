"""mlsgd tune"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.settings.run import Settings


@options.command(options.DATA)
def tune(settings: Settings, user: Terminal) -> None:
    """Choose the penalty by cross-validation, and save the best model.

    Every pair of --reg-param and --elastic-net-param is scored on each fold. The best is refitted on all the
    training rows.

    \b
    Example:
      mlsgd tune churn.csv -o model --label-col Churn --elastic-net-param 0,0.5,1
    """
    from mlsgd_cli.cli.results import search_section, trained_sections
    from mlsgd_cli.report.fields import tuned_fields
    from mlsgd_cli.workflows.tune import run_tune

    result, grid = run_tune(settings, user)
    user.result(lambda: tuned_fields(result, grid), lambda: [search_section(grid), *trained_sections(result)])
    fail_gates(result.failures, f" {settings.value('output')} was not written.")
