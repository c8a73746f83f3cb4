"""mlsgd stream"""

import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import click

from mlsgd_cli.cli import options
from mlsgd_cli.cli.stream_view import StreamView
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.locations import lies_within, location
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, train_job
from mlsgd_cli.settings.commands import STREAM_SCORE_COLUMNS as SCORE_COLUMNS
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.scoring import ScoreOptions

if TYPE_CHECKING:
    from mlsgd_cli.workflows.stream import Scoring


@options.command(click.Argument(["data"], nargs=-1, required=True, metavar="SOURCE..."))
def stream(flags: Flags) -> None:
    """Keep a model learning as batches arrive.

    SOURCE is files, folders or - for standard input. Each batch is scored, then learned from, and then MODEL is
    saved. An existing MODEL is resumed with its own settings, and the files that it has learned are skipped.

    \b
    Example:
      mlsgd stream landing/ -o model --label-col Churn --half-life 100000 --watch
    """
    from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
    from mlsgd_cli.io.atomic import sole_writer
    from mlsgd_cli.runtime import started
    from mlsgd_cli.saving.folders import model_output
    from mlsgd_cli.workflows import stream as workflow

    if not isinstance(folder := flags["output"], Path):
        raise UsageError(
            "A stream replaces its model after each batch, which an object store cannot do. Give a local -o."
        )
    place, scoring = model_output(folder, overwrite=True), _scoring(flags)
    _check_apart(flags)
    with sole_writer(place) as output, closing(StreamView(flags["quiet"], flags["json"])) as view:
        start = workflow.find_start(folder, flags["overwrite"], flags["initial_model"])
        flags |= {name: value for name, value in start.settings.items() if name not in flags["given"]}
        job = filled(StreamJob, flags | {"train": train_job(flags | {"solver": "sgd"})})
        flags |= {"reads_pipe": job.reads_pipe, "resumes": start.resumes}
        workflow.check_start(start, job, view)
        running_stream = workflow.Stream(job, start, output, partial(started, flags, view), view)
        _on_first_signal(running_stream.stop)
        for outcome in running_stream.run(filled(ReadOptions, flags), scoring):
            if outcome.model:
                warn_of_idle_flags("stream", flags, outcome.model, view)
            view.show(outcome)


def _scoring(flags: Flags) -> "Scoring | None":
    from mlsgd_cli.workflows.predict import table_writer
    from mlsgd_cli.workflows.stream import Scoring

    if bool(flags["predict"]) != bool(flags["predict_to"]):
        raise UsageError("--predict and --predict-to go together.")
    if flags["predict"]:
        columns = filled(ScoreOptions, {flag.key: flags[flag.key] for flag in SCORE_COLUMNS})
        return Scoring(flags["predict"], flags["predict_to"], table_writer(flags, None), columns)
    if given := [flag.name for flag in SCORE_COLUMNS if flags[flag.key]]:
        raise UsageError(f"--{given[0]} applies to --predict.")
    return None


def _check_apart(flags: Flags) -> None:
    """What lies inside a folder that is read would be taken for data, and what lies inside MODEL would be lost."""
    read = [location(name) for name in flags["data"]]
    others = [path for path in (flags["output"], flags["predict"], flags["predict_to"]) if path]
    for number, path in enumerate(others):
        for other in [*read, *others[:number]]:
            if lies_within(path, other) or lies_within(other, path):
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
