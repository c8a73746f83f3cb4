"""`stream`: take batches as they arrive, and save the model after each."""

from collections.abc import Callable
from pathlib import Path

from mlsgd_cli.core import Reporter, SettingError, flag, lies_within, location
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.io.atomic import sole_writer
from mlsgd_cli.saving.folders import model_output
from mlsgd_cli.scoring.predictor import table_writer
from mlsgd_cli.settings.commands import STREAM_SCORE_COLUMNS
from mlsgd_cli.settings.jobs import StreamJob, StreamScoring
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.streaming.runner import BatchOutcome, Inbox, Stream
from mlsgd_cli.streaming.start import check_start, find_start


def run_stream(
    settings: Settings,
    reporter: Reporter,
    show: Callable[[BatchOutcome], None],
    offer_stop: Callable[[Callable[[], None]], None],
) -> None:
    """Run the command. `show` gets each batch's outcome, and `offer_stop` a function that ends the stream cleanly."""
    outputs = settings.group(OutputOptions)
    folder = outputs.output
    if not isinstance(folder, Path):
        raise SettingError(
            "A stream replaces its model after each batch, which an object store cannot do. Give a local -o."
        )
    place = model_output(folder, overwrite=True)
    inbox = _inbox(settings)
    _check_apart(settings, folder)
    with sole_writer(place) as output:
        start = find_start(folder, settings.value("initial_model"), afresh=outputs.overwrite)
        settings = settings.updated(**{**start.settings, **settings.given, "solver": "sgd"})
        job = settings.group(StreamJob, train=settings.train_job())
        check_start(start, job, reporter)
        stream = Stream(settings, job, start, output, reporter)
        offer_stop(stream.stop)
        for outcome in stream.run(inbox):
            if outcome.model:
                warn_of_idle_flags(settings, outcome.model, reporter, reads_pipe=job.reads_pipe, resumes=start.resumes)
            show(outcome)


def _inbox(settings: Settings) -> Inbox | None:
    scoring = settings.group(StreamScoring)
    if scoring.predict and scoring.predict_to:
        columns = settings.group(ScoreOptions, label_col=None, drop_cols=())
        return Inbox(scoring.predict, scoring.predict_to, table_writer(columns, None), columns)
    if given := [setting.name for setting in STREAM_SCORE_COLUMNS if settings.value(setting.field) != setting.absent]:
        raise SettingError(f"{flag(given[0])} applies to {flag('predict')}.")
    return None


def _check_apart(settings: Settings, folder: Path) -> None:
    """Refuse nested paths: what lies in a folder that is read is taken for data, and what lies in MODEL is lost."""
    read = [location(str(name)) for name in settings.data]
    scoring = settings.group(StreamScoring)
    others = [path for path in (folder, scoring.predict, scoring.predict_to) if path]
    for number, path in enumerate(others):
        for other in [*read, *others[:number]]:
            if lies_within(path, other) or lies_within(other, path):
                raise SettingError(f"{path} and {other} must not lie one inside the other.")
