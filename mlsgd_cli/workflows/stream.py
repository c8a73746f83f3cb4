"""`stream`: take batches as they arrive, and commit the model after each."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlsgd_cli.columns.labels import declared_labels
from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core.errors import DataError, UsageError, counted, listing
from mlsgd_cli.core.locations import Location
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.families.checks import check_offset, check_stream
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.opening import EmptyInputError
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.streams.landing import DIGEST_BYTES, Arrival, LandingZone
from mlsgd_cli.io.streams.pipes import PipeBatch, PipeCutter
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.warm_start import check_same_kind
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.folders import load_model, read_model_files
from mlsgd_cli.scoring.predictor import open_predictor, predict_to_file
from mlsgd_cli.scoring.reader import as_trained
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.streaming.state import StreamState, read_state, state_files
from mlsgd_cli.streaming.step import learn
from mlsgd_cli.terms.request import named_columns


@dataclass(frozen=True)
class Outcome:
    source: str
    model: Model | None
    before: Assessment | None = None
    error: str | None = None  # Why the batch was passed over.


@dataclass(frozen=True)
class Scoring:
    """Unlabelled files to score as they arrive."""

    inbox: Path
    outbox: Path
    writer: TableWriter
    options: ScoreOptions


@dataclass(frozen=True)
class Start:
    state: StreamState | None
    ledger: dict[bytes, None]
    settings: Mapping[str, Any]  # What flags that are left out default to, by field name.
    resumes: bool = False


def find_start(path: Path, afresh: bool, initial: Location | None) -> Start:
    if not afresh and path.is_dir() and any(path.iterdir()):
        files = read_model_files(path)
        if any(name.startswith("stages/") for name in files):
            raise UsageError(f"{path} is a pipeline. Give it as --initial-model, and choose another -o.")
        state, ledger = read_state(files, str(path))
        model = state.model
        saved = FitParams.from_spark_names(model.params) if model.training else {}
        return Start(state, ledger, saved | _loss_of(model) | {"half_life": model.params.get("halfLife")}, resumes=True)
    if initial:
        model = load_model(initial)
        return Start(StreamState(model), {}, _loss_of(model))
    return Start(None, {}, {})


def _loss_of(model: Model) -> dict[str, Any]:
    if model.algorithm not in ALGORITHMS:
        raise DataError("mlsgd scores this Spark model but cannot fit its family and link, so a stream cannot move it.")
    saved = FitParams.from_spark_names(model.params)
    own = {name: saved[name] for name in model.family.own_settings if name in saved and not model.family.classifies}
    return {"algorithm": model.algorithm, **own}


def check_start(start: Start, job: StreamJob, reporter: Reporter) -> None:
    check_stream(job)
    named_columns(job.train.columns, ReadOptions())
    if start.state is None:
        return
    model, params, columns = start.state.model, job.train.params, job.train.columns
    check_offset(columns.offset or model.offset, family_of(params))
    if start.state.learner is None:
        check_same_kind(model, family_of(params))
        if any([columns.feature_cols, columns.drop_cols, columns.categorical_cols, columns.num_features, columns.term]):
            reporter.warn("The model that the stream starts from fixes the features, whatever the column flags say.")
    else:
        for name in "algorithm", *model.family.own_settings, "fit_intercept", "standardization", "step_size":
            then, now = start.settings[name], getattr(params, name)
            if then != now and not (name == "step_size" and then and now):
                raise _changed(f"--{name.replace('_', '-')}")
        if columns.offset and columns.offset.flag != (model.offset and model.offset.flag):
            raise _changed(columns.offset.flag)
    if model.labels and (job.classes or columns.positive_label) and start.state.only_label is None:
        declared = declared_labels(job.classes or model.labels.names, columns.positive_label, reporter)
        if not model.labels.are_the_same_as(declared):
            raise UsageError(
                f"The model's classes are {listing(model.labels.names)}, the last being positive. "
                "--classes and --positive-label cannot change that."
            )


def _changed(flag: str) -> UsageError:
    return UsageError(
        f"{flag} differs from what this stream began with. "
        "To start again, add --overwrite; --initial-model keeps the weights."
    )


class Stream:
    def __init__(
        self,
        job: StreamJob,
        start: Start,
        output: Output,
        runtime: Callable[[], AbstractContextManager[Runtime]],
        reporter: Reporter,
    ) -> None:
        """Each batch gets a `runtime` of its own, so that nothing of a failed one is left behind."""
        self._job, self._output, self._runtime, self._reporter = job, output, runtime, reporter
        self._state, self._ledger = start.state, start.ledger
        self._stopped = False
        self._known_files = 0

    def stop(self) -> None:
        """End after the batch in hand. A signal handler may call this."""
        self._stopped = True

    def run(self, read: ReadOptions, scoring: Scoring | None) -> Iterator[Outcome]:
        inbox = scoring and LandingZone(
            [str(scoring.inbox)], self._job.settle_seconds, lambda: self._stopped, self._reporter
        )
        for batch in self._pipe_batches(read) if self._job.reads_pipe else self._arrivals(read):
            if batch is not None:
                yield from self._take(batch)
            elif scoring and inbox and self._state:
                for arrival in inbox.look():
                    self._score(arrival, scoring, self._state.model)
        if self._known_files:
            self._reporter.warn(f"Skipped {counted(self._known_files, 'file')} that the model has already taken.")
        if self._stopped:
            self._reporter.warn("Stopped on request. The model holds every batch that was reported.")
        if self._state is None:
            self._reporter.warn(f"There was nothing to learn from, so {self._output.path} was not written.")

    def _arrivals(self, read: ReadOptions) -> Iterator[Arrival | None]:
        """None marks a pause."""
        names = [*map(str, self._job.train.data)]
        landing = LandingZone(
            names, self._job.settle_seconds, lambda: self._stopped, self._reporter, read.delta_version
        )
        while True:
            yield from landing.look()
            yield None
            if self._stopped or not self._job.watch:
                break
            time.sleep(landing.pause)
        if landing.unfinished:
            self._reporter.warn(f"Left for the next run, since they are still growing: {listing(landing.unfinished)}.")

    def _pipe_batches(self, read: ReadOptions) -> Iterator[PipeBatch | None]:
        job = self._job
        cutter = PipeCutter(
            Source(str(job.train.data[0]), read.encoding), self._read(read), self._names(), self._reporter
        )
        yield from cutter.batches(job.rows_per_batch, job.batch_seconds, lambda: self._stopped)
        yield None

    def _read(self, read: ReadOptions) -> ReadOptions:
        return as_trained(read, self._state.model) if self._state else read

    def _names(self) -> list[str]:
        """Columns that tell a header from a title."""
        columns, model = self._job.train.columns, self._state and self._state.model
        label = columns.label_col or (model.label_col if model else DEFAULT_LABEL)
        return [label, *columns.id_cols, *(model.design.columns if model else [])]

    def _take(self, batch: Arrival | PipeBatch) -> Iterator[Outcome]:
        is_file, skips = isinstance(batch, Arrival), self._job.on_error == "skip"
        name = batch.file.name if isinstance(batch, Arrival) else batch.name
        if isinstance(batch, Arrival) and batch.stamp is None:
            raise DataError(f"{name}: no such file.")
        digest = batch.digest() if isinstance(batch, Arrival) else b""
        # A batch that was passed over stays so, or a rerun could learn it out of turn. --on-error stop tries it again.
        passed_over = hashlib.sha256(digest).digest()[:DIGEST_BYTES]
        if is_file and (digest in self._ledger or (skips and passed_over in self._ledger)):
            self._known_files += 1
            return
        marks = batch.table_marks(self._ledger) if isinstance(batch, Arrival) else {}
        step, failure = None, None
        try:
            with self._runtime() as runtime:
                runtime = replace(runtime, read=self._read(runtime.read))
                step = learn(runtime, self._opened(runtime, batch), self._job, self._state)
        except DataError as error:
            failure = error
        if isinstance(batch, Arrival) and batch.has_changed:
            self._reporter.warn(f"{name} changed while it was being read, so it is left for later.")
        elif step:
            self._ledger |= marks | {digest: None} if is_file else {}
            self._output.write_folder(state_files(step.state, self._ledger))
            self._state = step.state
            yield Outcome(name, step.state.model, step.before)
        elif isinstance(failure, EmptyInputError):
            self._reporter.warn(f"Skipped {name}, which has no labelled rows.")
        elif failure:
            message = str(failure) if name in str(failure) else f"{name}: {failure}"
            if not skips:
                raise DataError(f"{message} The model is as it was before this batch.") from failure
            self._ledger |= {passed_over: None} if is_file else {}
            self._reporter.warn(f"Passed over a batch. {message}")
            yield Outcome(name, self._state.model if self._state else None, error=message)

    def _opened(self, runtime: Runtime, batch: Arrival | PipeBatch) -> Input:
        if isinstance(batch, PipeBatch):
            return Input([batch.table], runtime.read, rereadable=True)
        return runtime.open([batch.file.source(runtime.read.encoding)], self._names())

    def _score(self, arrival: Arrival, scoring: Scoring, model: Model) -> None:
        suffix = scoring.writer.suffix
        path = scoring.outbox / (arrival.file.within.removesuffix(suffix) + suffix)
        arrived = Path(arrival.file.name)
        if arrival.has_changed or (path.exists() and path.stat().st_mtime_ns >= arrived.stat().st_ctime_ns):
            return
        try:
            with self._runtime() as runtime:
                data = [arrival.file.source(runtime.read.encoding)]
                source, predictor = open_predictor(runtime, model, data, scoring.options, scoring.writer)
                path.parent.mkdir(parents=True, exist_ok=True)
                rows = predict_to_file(runtime, source, predictor, Output(path, overwrite=True).open())
        except DataError as error:
            if self._job.on_error == "stop" and not isinstance(error, EmptyInputError):
                raise
            self._reporter.warn(f"Not scored. {error}")
        else:
            self._reporter.warn(f"Scored {counted(rows, 'row')} into {path}.")
