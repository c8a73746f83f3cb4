"""The loop of a stream: take each batch as it arrives, learn from it, and save the model."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core import InputError, Reporter, counted, listing
from mlsgd_cli.data.formula import NO_COMPUTED_COLUMNS
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.opening import EmptyInputError
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.streams.landing import DIGEST_BYTES, Arrival, LandingZone
from mlsgd_cli.io.streams.pipes import PipeBatch, PipeCutter
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input, Runtime, columns_read, started
from mlsgd_cli.scoring.predictor import open_predictor, predict_to_file
from mlsgd_cli.scoring.reader import as_trained
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.streaming.start import StreamStart
from mlsgd_cli.streaming.state import Ledger, state_files
from mlsgd_cli.streaming.step import learn_batch


class Inbox(NamedTuple):
    """The folder of files that --predict scores, and where and how their predictions are written."""

    folder: Path
    outbox: Path
    writer: TableWriter
    options: ScoreOptions


class BatchOutcome(NamedTuple):
    source: str
    model: Model | None
    before: Assessment | None = None  # Of the model as it was when the batch arrived.
    error: str | None = None  # Why the batch was passed over.


class Stream:
    """A running stream. Each batch gets a runtime of its own, so that nothing of a failed one is left behind."""

    def __init__(
        self, settings: Settings, job: StreamJob, start: StreamStart, output: Output, reporter: Reporter
    ) -> None:
        self._settings, self._job, self._output, self._reporter = settings, job, output, reporter
        self._state, self._ledger = start.state, start.ledger
        self._stopped = False
        self._known_files = 0

    def stop(self) -> None:
        """End the stream after the batch in hand. A signal handler may call this."""
        self._stopped = True

    def run(self, inbox: Inbox | None) -> Iterator[BatchOutcome]:
        """Learn from each batch, and score the files of the inbox whenever no batch is waiting."""
        read = self._settings.group(ReadOptions)
        unscored = self._landing_zone([str(inbox.folder)]) if inbox else None
        for batch in self._pipe_batches(read) if self._job.reads_pipe else self._arrivals(read):
            if batch is not None:
                yield from self._take(batch)
            elif inbox and unscored and self._state:
                for arrival in unscored.look():
                    self._score(arrival, inbox, self._state.model)
        if self._known_files:
            self._reporter.warn(f"Skipped {counted(self._known_files, 'file')} that the model has already taken.")
        if self._stopped:
            self._reporter.warn("Stopped on request. The model holds every batch that was reported.")
        if self._state is None:
            self._reporter.warn(f"There was nothing to learn from, so {self._output.path} was not written.")

    def _landing_zone(self, names: list[str], delta_version: int | None = None) -> LandingZone:
        return LandingZone(names, self._job.settle_seconds, lambda: self._stopped, self._reporter, delta_version)

    def _arrivals(self, read: ReadOptions) -> Iterator[Arrival | None]:
        """Yield each file once it has settled, and None at each pause."""
        landing = self._landing_zone([str(name) for name in self._job.train.data], read.delta_version)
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
        pipe = Source(str(job.train.data[0]), read.encoding)
        cutter = PipeCutter(pipe, self._as_trained(read), self._header_names(), self._reporter)
        yield from cutter.batches(job.rows_per_batch, job.batch_seconds, lambda: self._stopped)
        yield None

    def _as_trained(self, read: ReadOptions) -> ReadOptions:
        return as_trained(read, self._state.model) if self._state else read

    def _header_names(self) -> list[str]:
        """List the columns by which a header is told from a title."""
        columns, model = self._job.train.columns, self._state.model if self._state else None
        label = columns.label_col or (model.label_col if model else DEFAULT_LABEL)
        return [label, *columns.id_cols, *(model.input_columns if model else []), *columns_read(self._job.train.rows)]

    def _take(self, batch: Arrival | PipeBatch) -> Iterator[BatchOutcome]:
        """Learn from a batch and save the model, unless the ledger shows that the file has been dealt with."""
        skips = self._job.on_error == "skip"
        if_learned: Ledger = {}
        if_passed_over: Ledger = {}
        if isinstance(batch, PipeBatch):
            name = batch.name
        else:
            name = batch.file.name
            if batch.stamp is None:
                raise InputError(f"{name}: no such file.")
            digest = batch.digest()
            # A file that was passed over stays so, or a rerun could learn it out of turn. --on-error stop retries it.
            passed_over = hashlib.sha256(digest).digest()[:DIGEST_BYTES]
            if digest in self._ledger or (skips and passed_over in self._ledger):
                self._known_files += 1
                return
            if_learned = batch.table_marks(self._ledger) | {digest: None}
            if_passed_over = {passed_over: None}
        step, failure = None, None
        try:
            with started(self._settings, self._reporter) as runtime:
                runtime = replace(runtime, read=self._as_trained(runtime.read))
                step = learn_batch(runtime, self._opened(runtime, batch), self._job, self._state)
        except InputError as error:
            failure = error
        if isinstance(batch, Arrival) and batch.has_changed:
            self._reporter.warn(f"{name} changed while it was being read, so it is left for later.")
        elif step:
            state, before = step
            self._ledger |= if_learned
            self._output.write_folder(state_files(state, self._ledger))
            self._state = state
            yield BatchOutcome(name, state.model, before)
        elif isinstance(failure, EmptyInputError):
            self._reporter.warn(f"Skipped {name}, which has no labelled rows.")
        elif failure:
            message = str(failure) if name in str(failure) else f"{name}: {failure}"
            if not skips:
                raise InputError(f"{message} The model is as it was before this batch.") from failure
            self._ledger |= if_passed_over
            self._reporter.warn(f"Passed over a batch. {message}")
            yield BatchOutcome(name, self._state.model if self._state else None, error=message)

    def _opened(self, runtime: Runtime, batch: Arrival | PipeBatch) -> Input:
        saved = self._state.model.computed if self._state else NO_COMPUTED_COLUMNS
        if isinstance(batch, PipeBatch):
            return runtime.with_formulas(Input([batch.table], runtime.read, rereadable=True), saved)
        return runtime.open([batch.file.source(runtime.read.encoding)], self._header_names(), saved)

    def _score(self, arrival: Arrival, inbox: Inbox, model: Model) -> None:
        """Write a file's predictions, unless it is still changing or has been scored since it last changed."""
        suffix = inbox.writer.suffix
        path = inbox.outbox / (arrival.file.within.removesuffix(suffix) + suffix)
        arrived = Path(arrival.file.name)
        if arrival.has_changed or (path.exists() and path.stat().st_mtime_ns >= arrived.stat().st_ctime_ns):
            return
        try:
            with started(
                self._settings.updated(where=None), self._reporter
            ) as runtime:  # That chooses what is learned.
                data = [arrival.file.source(runtime.read.encoding)]
                source, predictor = open_predictor(runtime, model, data, inbox.options, inbox.writer)
                path.parent.mkdir(parents=True, exist_ok=True)
                rows = predict_to_file(runtime, source, predictor, Output(path, overwrite=True).open())
        except InputError as error:
            if self._job.on_error == "stop" and not isinstance(error, EmptyInputError):
                raise
            self._reporter.warn(f"Not scored. {error}")
        else:
            self._reporter.warn(f"Scored {counted(rows, 'row')} into {path}.")
