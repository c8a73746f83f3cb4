"""mlsgd stream"""

import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from mlsgd_cli.cli import options, running, values
from mlsgd_cli.cli.options import Flags, filled, flag, names_flag, switch
from mlsgd_cli.cli.predict import SCORE_COLUMNS, table_writer
from mlsgd_cli.cli.stream_view import StreamView
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.settings.jobs import StreamJob
from mlsgd_cli.core.settings.reading import ReadOptions

if TYPE_CHECKING:
    from mlsgd_cli.workflows.stream import Scoring


@options.command(
    [click.Argument(["data"], nargs=-1, required=True, metavar="SOURCE...")],
    {
        "Output": [options.MODEL_OUTPUT, switch("--overwrite", help="Start afresh, rather than resume MODEL.")],
        "Batches": [
            switch("--watch", help="Wait for more files, until stopped."),
            flag(
                "--settle-seconds",
                type=values.NON_NEGATIVE,
                default=StreamJob.settle_seconds,
                help="Take a file once it has been unchanged for this long.",
            ),
            flag(
                "--batch-rows", type=click.IntRange(1), metavar="N", help="Cut a pipe every N lines.  [default: 1000]"
            ),
            flag("--batch-seconds", type=values.POSITIVE, help="Cut a pipe when a row has waited this long."),
            flag(
                "--on-error",
                type=click.Choice(["stop", "skip"]),
                default=StreamJob.on_error,
                help="What a bad or diverging batch does.",
            ),
        ],
        "Learning": [
            options.ALGORITHM,
            flag("--solver", type=click.Choice(["sgd"]), default="sgd", help="A stream has no other."),
            flag(
                "--half-life",
                type=values.POSITIVE,
                metavar="ROWS",
                help="A row counts half after this many newer ones.  [default: never]",
            ),
            names_flag("--classes", "The two labels, in case the first batch lacks one."),
            *options.PENALTY,
            *options.FITTING,
            *options.THRESHOLDS,
        ],
        "Scoring": [
            flag(
                "--predict",
                type=click.Path(exists=True, file_okay=False, path_type=Path),
                metavar="DIR",
                help="Score the files that arrive here with the latest weights.",
            ),
            flag(
                "--predict-to",
                type=click.Path(file_okay=False, path_type=Path),
                metavar="DIR",
                help="Where their scores go, under the same names.",
            ),
            *SCORE_COLUMNS,
        ],
        "Columns": options.COLUMNS,
        "Reading": options.READING,
        "Running": options.MACHINE,
    },
)
def stream(flags: Flags) -> None:
    """Keep a model learning as batches arrive.

    SOURCE is files, folders or - for standard input. Each batch is scored, then learned from, and then MODEL is
    saved. An existing MODEL is resumed with its own settings, and the files that it has learned are skipped.

    \b
    Example:
      mlsgd stream landing/ -o model --label-col Churn --half-life 100000 --watch
    """
    from mlsgd_cli.io.atomic import sole_writer
    from mlsgd_cli.workflows import stream as workflow
    from mlsgd_cli.workflows.shared.models import model_output

    output, scoring = model_output(flags["output"], overwrite=True), _scoring(flags)
    _check_apart(flags)
    with sole_writer(output.path), closing(StreamView(flags["quiet"], flags["as_json"])) as view:
        start = workflow.find_start(output.path, flags["overwrite"], flags["initial_model"])
        origin = click.get_current_context().get_parameter_source
        flags |= {name: value for name, value in start.settings.items() if origin(name) is ParameterSource.DEFAULT}
        job = filled(StreamJob, flags | {"train": options.train_job(flags | {"solver": "sgd"})})
        workflow.check_start(start, job, view)
        running_stream = workflow.Stream(job, start, output, partial(running.runtime, flags, view), view)
        _on_first_signal(running_stream.stop)
        for outcome in running_stream.run(filled(ReadOptions, flags), scoring):
            view.show(outcome)


def _scoring(flags: Flags) -> "Scoring | None":
    from mlsgd_cli.workflows.stream import Scoring

    if bool(flags["predict"]) != bool(flags["predict_to"]):
        raise UsageError("--predict and --predict-to go together.")
    if flags["predict"]:
        writer = table_writer(flags, None)
        return Scoring(flags["predict"], flags["predict_to"], writer, flags["keep_cols"], flags["raw"])
    if given := [option.opts[0] for option in SCORE_COLUMNS if flags[str(option.name)]]:
        raise UsageError(f"{given[0]} applies to --predict.")
    return None


def _check_apart(flags: Flags) -> None:
    """What lies inside a folder that is read would be taken for data, and what lies inside MODEL would be lost."""
    read = [Path(name) for name in flags["data"]]
    others = [path for path in (flags["output"], flags["predict"], flags["predict_to"]) if path]
    for number, path in enumerate(others):
        for other in [*read, *others[:number]]:
            if path.resolve().is_relative_to(other.resolve()) or other.resolve().is_relative_to(path.resolve()):
                raise UsageError(f"{path} and {other} must not lie one inside the other.")


def _on_first_signal(stop: Callable[[], None]) -> None:
    """A second signal ends the run at once, as it does for every command."""

    def handle(number: int, _: FrameType | None) -> None:
        signal.signal(number, usual[number])
        stop()

    numbers = [n for n in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(n) is not signal.SIG_IGN]
    usual = {int(number): signal.getsignal(number) for number in numbers}
    for number in numbers:
        signal.signal(number, handle)
