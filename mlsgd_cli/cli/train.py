"""mlsgd train"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.settings.run import Settings


@options.command(options.DATA)
def train(settings: Settings, user: Terminal) -> None:
    """Fit a model and save it in Spark's format.

    DATA is files, globs, folders, or - for standard input.

    \b
    Example:
      mlsgd train churn.csv -o model --label-col Churn --validation-fraction 0.2
    """
    from mlsgd_cli.cli.results import trained_sections
    from mlsgd_cli.report.fields import trained_fields
    from mlsgd_cli.workflows.train import run_train

    result = run_train(settings, user)
    user.result(lambda: trained_fields(result), lambda: trained_sections(result))
    fail_gates(result.failures, f" {settings.value('output')} was not written.")
