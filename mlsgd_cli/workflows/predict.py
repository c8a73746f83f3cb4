"""`predict`: one output row for each input row, in order and in constant memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO

import pyarrow as pa

from mlsgd_cli.core import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.scoring.part_files import holds_only_parts, predict_in_parts
from mlsgd_cli.scoring.predictor import open_predictor, predict_to_file, predict_to_table, table_writer
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import ScoreOptions


def run_predict(
    settings: Settings, reporter: Reporter, stdout: Callable[[TableWriter], AbstractContextManager[BinaryIO]]
) -> int:
    """Run the command, and return the number of rows. Without an output they go to `stdout`."""
    outputs = settings.group(OutputOptions)
    options = settings.group(ScoreOptions)
    path = outputs.output
    in_parts = settings.value("engine") == "dask"
    writer = table_writer(options, path)
    output = Output(path, outputs.overwrite, holds_only_parts if in_parts else None) if path else None
    model = model_to_apply(settings)
    with started(settings, reporter) as runtime:
        source, predictor = open_predictor(runtime, model, settings.data, options, writer)
        warn_of_idle_flags(settings, model, reporter)
        if output and in_parts:
            return predict_in_parts(runtime, source, predictor, output)
        return predict_to_file(runtime, source, predictor, output.open() if output else stdout(writer))


def predictions(settings: Settings, reporter: Reporter) -> pa.Table:
    """Return the table that `predict` would write as Parquet."""
    model = model_to_apply(settings)
    options = settings.group(ScoreOptions)
    writer = TableWriter("parquet", options.escape_formulas)
    with started(settings, reporter) as runtime:
        source, predictor = open_predictor(runtime, model, settings.data, options, writer)
        warn_of_idle_flags(settings, model, reporter)
        return predict_to_table(runtime, source, predictor)
