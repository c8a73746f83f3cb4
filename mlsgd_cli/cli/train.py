"""mlsgd train"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.flags.flag import Flags


@options.command(options.DATA)
def train(flags: Flags) -> None:
    """Fit a model and save it in Spark's format.

    DATA is files, globs, folders, or - for standard input.

    \b
    Example:
      mlsgd train churn.csv -o model --label-col Churn --validation-fraction 0.2
    """
    with terminal(flags) as user:
        from mlsgd_cli.cli.results import trained_sections
        from mlsgd_cli.report.fields import trained_fields
        from mlsgd_cli.workflows.train import run_train

        result = run_train(flags, user)
        user.result(lambda: trained_fields(result), lambda: trained_sections(result))
        fail_gates(result.failures, f" {flags['output']} was not written.")
