"""`effects`: the model as a table, with what any data holds in each of its rows."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO

from mlsgd_cli.core import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.effects.table import EffectTable
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.scoring.observing import with_observations
from mlsgd_cli.scoring.predictor import table_writer
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import EffectOptions, ScoreOptions


def run_effects(
    settings: Settings,
    reporter: Reporter,
    stdout: Callable[[TableWriter], AbstractContextManager[BinaryIO]] | None = None,
) -> EffectTable:
    """Run the command. Without an output, the table goes to `stdout` if that is given."""
    outputs, scale = settings.group(OutputOptions), settings.group(EffectOptions).scale
    writer = table_writer(settings.group(ScoreOptions), outputs.output)
    output = Output(outputs.output, outputs.overwrite) if outputs.output else None
    report = report_output(outputs, outputs.output, settings.model)
    model = model_to_apply(settings)
    table = EffectTable.of(model, scale, reporter)
    if settings.data:
        with started(settings, reporter) as runtime:
            table = with_observations(table, runtime, settings)
    warn_of_idle_flags(settings, model, reporter)
    if report:
        from mlsgd_cli.report.effects_page import write_effects_page

        write_effects_page(report, table, settings.data, reporter.warnings)
    if sink := output.open() if output else stdout(writer) if stdout else None:
        with sink as file:
            writer.write([writer.render(table.as_arrow())], file)
    return table
