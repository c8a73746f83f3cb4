"""mlsgd train"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Section, Terminal, terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.flags.flag import Flags

if TYPE_CHECKING:
    from mlsgd_cli.io.atomic import Output
    from mlsgd_cli.workflows.train import Trained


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
        from mlsgd_cli.report.runs import run_train
        from mlsgd_cli.saving.folders import model_output

        output = model_output(flags["output"], flags["overwrite"])
        trained = run_train(flags, user)
        publish(trained, output, user, lambda: trained_fields(trained), lambda: trained_sections(trained))


def publish(
    trained: "Trained",
    output: "Output",
    user: Terminal,
    fields: Callable[[], dict[str, Any]],
    sections: Callable[[], list[Section]],
) -> None:
    """Save the model unless a gate has failed. The result is printed either way."""
    from mlsgd_cli.saving.folders import save_model

    if not trained.failures:
        save_model(trained.model, output)
    user.finished("saving")
    user.result(fields, sections)
    fail_gates(trained.failures, f" {output.path} was not written.")
