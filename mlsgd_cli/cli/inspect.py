"""mlsgd inspect"""

import click

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import InspectOptions


@options.command(options.MODEL)
def inspect(settings: Settings, user: Terminal) -> None:
    """Show a model's settings, convergence and largest coefficients.

    Coefficients are in the data's own units, and ranked by their size on standardised features.

    \b
    Example:
      mlsgd inspect model --top 10
      mlsgd inspect model --as-config > job.toml
    """
    from mlsgd_cli.cli.model_view import inspected_sections
    from mlsgd_cli.report.fields import inspected_fields
    from mlsgd_cli.saving.settings import as_toml, explicit_settings
    from mlsgd_cli.workflows.inspect import run_inspect

    model = run_inspect(settings, user)
    shown = settings.group(InspectOptions)
    if shown.as_config:
        saved = explicit_settings(model, user)
        user.result(lambda: {"settings": saved}, list)
        if not user.as_json:
            click.echo(as_toml(saved), nl=False)
    else:
        user.result(
            lambda: inspected_fields(model),
            lambda: inspected_sections(model, shown.top, is_top_given="top" in settings.given),
        )
