"""`stream`: take batches as they arrive, and save the model after each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlsgd_cli.core.errors import UsageError, flag
from mlsgd_cli.core.locations import lies_within, location
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, train_job
from mlsgd_cli.io.atomic import sole_writer
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_output
from mlsgd_cli.settings.commands import STREAM_SCORE_COLUMNS as SCORE_COLUMNS
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.streaming.inbox import Inbox
from mlsgd_cli.streaming.runner import BatchOutcome, Stream
from mlsgd_cli.streaming.start import check_start, find_start
from mlsgd_cli.workflows.predict import table_writer


def run_stream(
    flags: Flags,
    reporter: Reporter,
    show: Callable[[BatchOutcome], None],
    offer_stop: Callable[[Callable[[], None]], None],
) -> None:
    """Runs the command. `show` gets each batch's outcome, and `offer_stop` a function that ends the stream cleanly."""
    folder = flags["output"]
    if not isinstance(folder, Path):
        raise UsageError(
            "A stream replaces its model after each batch, which an object store cannot do. Give a local -o."
        )
    place = model_output(folder, overwrite=True)
    inbox = _inbox(flags)
    _check_apart(flags)
    with sole_writer(place) as output:
        start = find_start(folder, flags["initial_model"], afresh=flags["overwrite"])
        flags |= {name: value for name, value in start.settings.items() if name not in flags["given"]}
        job = filled(StreamJob, flags | {"train": train_job(flags | {"solver": "sgd"})})
        flags |= {"reads_pipe": job.reads_pipe, "resumes": start.resumes}
        check_start(start, job, reporter)
        stream = Stream(job, start, output, partial(started, flags, reporter), reporter)
        offer_stop(stream.stop)
        for outcome in stream.run(filled(ReadOptions, flags), inbox):
            if outcome.model:
                warn_of_idle_flags("stream", flags, outcome.model, reporter)
            show(outcome)


def _inbox(flags: Flags) -> Inbox | None:
    if bool(flags["predict"]) != bool(flags["predict_to"]):
        raise UsageError(f"{flag('predict')} and {flag('predict-to')} go together.")
    if flags["predict"]:
        columns = filled(ScoreOptions, {setting.key: flags[setting.key] for setting in SCORE_COLUMNS})
        return Inbox(flags["predict"], flags["predict_to"], table_writer(flags, None), columns)
    if given := [setting.name for setting in SCORE_COLUMNS if flags[setting.key]]:
        raise UsageError(f"{flag(given[0])} applies to {flag('predict')}.")
    return None


def _check_apart(flags: Flags) -> None:
    """Refuses nested paths: what lies in a folder that is read is taken for data, and what lies in MODEL is lost."""
    read = [location(name) for name in flags["data"]]
    others = [path for path in (flags["output"], flags["predict"], flags["predict_to"]) if path]
    for number, path in enumerate(others):
        for other in [*read, *others[:number]]:
            if lies_within(path, other) or lies_within(other, path):
                raise UsageError(f"{path} and {other} must not lie one inside the other.")
