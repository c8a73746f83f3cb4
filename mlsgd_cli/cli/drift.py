"""mlsgd drift"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.settings.run import Settings


@options.command(options.MODEL, options.DATA)
def drift(settings: Settings, user: Terminal) -> None:
    """Compare data with the rows that a model was trained on.

    No labels are needed. A PSI under 0.1 is commonly read as no change, and one over 0.25 as a large one.

    \b
    Example:
      mlsgd drift model today.csv --max psi=0.25 && mlsgd predict model today.csv -o scores.csv
    """
    from mlsgd_cli.cli.results import drift_sections
    from mlsgd_cli.metrics.gates import failures
    from mlsgd_cli.report.fields import drift_fields
    from mlsgd_cli.workflows.drift import run_drift

    found = run_drift(settings, user)
    user.result(lambda: drift_fields(found), lambda: drift_sections(found))
    fail_gates(failures(found.verdicts))
