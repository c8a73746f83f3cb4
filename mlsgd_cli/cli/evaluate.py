"""mlsgd evaluate"""

import click

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.settings.run import Settings


@options.command(click.Argument(["model"], type=options.MODEL.type, required=False), click.Argument(["data"], nargs=-1))
def evaluate(settings: Settings, user: Terminal) -> None:
    """Measure a model on labelled data, or measure a table of scores.

    \b
    Example:
      mlsgd evaluate model holdout.parquet --min areaUnderROC=0.8 --json
      mlsgd evaluate model holdout.parquet --by region --deciles --champion old-model
      mlsgd evaluate --scores scores.csv --label-col Churn
    """
    from mlsgd_cli.cli.results import evaluation_sections
    from mlsgd_cli.report.fields import evaluation_fields
    from mlsgd_cli.workflows.evaluate import run_evaluate

    found = run_evaluate(settings, user)
    user.result(lambda: evaluation_fields(found), lambda: evaluation_sections(found))
    fail_gates(found.failures)
