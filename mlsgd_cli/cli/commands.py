"""The commands. Each imports its workflow when it runs, so that `--help` and the other commands do not pay for it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlsgd_cli.cli.options import command
from mlsgd_cli.cli.signals import on_first_signal
from mlsgd_cli.cli.stream_view import StreamView
from mlsgd_cli.cli.terminal import Section, Terminal, scores_sink
from mlsgd_cli.core import SettingError, fail_gates
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import InspectOptions
from mlsgd_cli.settings.values import SAVED_MODEL

if TYPE_CHECKING:
    from mlsgd_cli.fitting.final_fit import TrainResult

_DATA = click.Argument(["data"], nargs=-1, required=True)
_MODEL = click.Argument(["model"], type=SAVED_MODEL.parse)


@command(_DATA)
def train(settings: Settings, user: Terminal) -> None:
    """Fit a model and save it in Spark's format.

    DATA is files, globs, folders, or - for standard input.

    \b
    Example:
      mlsgd train churn.csv -o model --label-col Churn --validation-fraction 0.2
    """
    from mlsgd_cli.workflows.train import run_train

    _show_trained(run_train(settings, user), settings, user)


def _show_trained(result: "TrainResult", settings: Settings, user: Terminal) -> None:
    from mlsgd_cli.cli.results import trained_sections
    from mlsgd_cli.report.fields import trained_fields

    user.result(lambda: trained_fields(result), lambda: trained_sections(result))
    fail_gates(result.failures, f" {settings.value('output')} was not written.")


@command(_MODEL, _DATA)
def predict(settings: Settings, user: Terminal) -> None:
    """Score data: one output row for each input row, in order.

    Columns are matched by name, and no label is needed.

    \b
    Example:
      zcat tomorrow.csv.gz | mlsgd predict model - > scores.csv
    """
    from mlsgd_cli.workflows.predict import run_predict

    path = settings.group(OutputOptions).output
    if path == Path("-"):
        path = None
    if path is None and (user.as_json or settings.value("engine") == "dask"):
        raise SettingError("With --json or --engine dask, the predictions need a place of their own: add -o.")
    if path is None and sys.stdout.isatty():
        user.draws_progress = False
    rows = run_predict(settings.updated(output=path), user, scores_sink)
    user.result(lambda: {"rows": rows, "output": str(path)}, list)


@command(click.Argument(["model"], type=SAVED_MODEL.parse, required=False), click.Argument(["data"], nargs=-1))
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

    result = run_evaluate(settings, user)
    user.result(lambda: evaluation_fields(result), lambda: evaluation_sections(result))
    fail_gates(result.failures)


@command(_MODEL, _DATA)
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

    result = run_drift(settings, user)
    user.result(lambda: drift_fields(result), lambda: drift_sections(result))
    fail_gates(failures(result.verdicts))


@command(_MODEL, click.Argument(["data"], nargs=-1))
def effects(settings: Settings, user: Terminal) -> None:
    """Write the model as a table that a person can read and a spreadsheet can score.

    With DATA, each row also gets the rows that fall there, and their mean label and score.

    \b
    Example:
      mlsgd effects model
      mlsgd effects model loans.csv --points 600,50,20 -o scorecard.csv
    """
    from mlsgd_cli.cli.table_view import table_sections
    from mlsgd_cli.report.fields import effects_fields
    from mlsgd_cli.workflows.effects import run_effects

    path = settings.group(OutputOptions).output
    is_drawn = path is None and sys.stdout.isatty() and not settings.value("output_format")
    path = None if path == Path("-") else path
    table = run_effects(settings.updated(output=path), user, None if is_drawn or user.as_json else scores_sink)
    user.result(lambda: effects_fields(table, path), lambda: table_sections(table) if is_drawn else [])


@command(_MODEL)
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


@command(_MODEL)
def export(settings: Settings, user: Terminal) -> None:
    """Write a SQL query or a Spark pipeline that scores as predict does.

    In Spark: PipelineModel.load(DIR).transform(table). The label, as it was spelled, is in predictedLabel.

    \b
    Example:
      mlsgd export model -o pipeline
      mlsgd export model --dialect postgres --table applications -o score.sql
    """
    from mlsgd_cli.workflows.export import run_export

    fields = run_export(settings, user)
    rows = [("output", fields["output"]), ("input columns", len(fields["inputCols"]))]
    user.result(lambda: fields, lambda: [Section("Query" if fields["format"] == "sql" else "Pipeline", rows)])


@command(_DATA)
def tune(settings: Settings, user: Terminal) -> None:
    """Choose the penalty by cross-validation, and save the best model.

    Every pair of --reg-param and --elastic-net-param is scored on each fold. The best is refitted on all the
    training rows.

    \b
    Example:
      mlsgd tune churn.csv -o model --label-col Churn --elastic-net-param 0,0.5,1
    """
    from mlsgd_cli.workflows.tune import run_tune

    _show_trained(run_tune(settings, user), settings, user)


@command(click.Argument(["data"], nargs=-1, required=True, metavar="SOURCE..."), terminal=StreamView)
def stream(settings: Settings, view: StreamView) -> None:
    """Keep a model learning as batches arrive.

    SOURCE is files, folders or - for standard input. Each batch is scored, then learned from, and then MODEL is
    saved. An existing MODEL is resumed with its own settings, and the files that it has learned are skipped.

    \b
    Example:
      mlsgd stream landing/ -o model --label-col Churn --half-life 100000 --watch
    """
    from mlsgd_cli.workflows.stream import run_stream

    run_stream(settings, view, view.show, on_first_signal)
