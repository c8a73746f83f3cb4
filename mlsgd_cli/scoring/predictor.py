"""From batches of input to the rows that are written for them, in a file or a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.census import Census
from mlsgd_cli.core import InputError, Location, SettingError, flag, listing
from mlsgd_cli.data import Batch, Floats, Ints
from mlsgd_cli.engine.local import LocalEngine
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.writers import COMPRESSION_BY_SUFFIX, FORMAT_BY_SUFFIX, RenderedRows, TableWriter
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.metrics.intervals import Intervals
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.scoring.measuring import intervals_of
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.settings.values import Data
from mlsgd_cli.terms import Frame

if TYPE_CHECKING:
    from mlsgd_cli.scoring.reasons import Explainer


class Predictor(NamedTuple):
    """Scores batches, and renders each one's rows in the output's format."""

    reader: ModelReader
    writer: TableWriter
    options: ScoreOptions
    explainers: "Sequence[Explainer]"
    intervals: Intervals | None

    def convert(self, batch: Batch) -> tuple[RenderedRows, Census]:
        x, cells = self.reader.read(batch)
        kept = [batch.verbatim[name] for name in self.reader.roles.kept]
        return self._rendered(kept, x, cells.offset, Frame(cells)), Census(cells.census.counts)

    def write(self, converted: Iterable[tuple[RenderedRows, Census]], file: BinaryIO) -> Census:
        total = Census()

        def parts() -> Iterator[RenderedRows]:
            nonlocal total
            for rendered, census in converted:
                total += census
                yield rendered
            if not total.counts:
                yield self.no_rows()

        self.writer.write(parts(), file)
        return total

    def no_rows(self) -> RenderedRows:
        kept = [pa.array([], pa.string())] * len(self.reader.roles.kept)
        x = Matrix.dense(np.empty((0, len(self.reader.model.weights.columns))))
        return self._rendered(kept, x, np.empty(0) if self.reader.roles.offset else None)

    def _rendered(
        self, kept: list[pa.Array], x: Matrix, offset: Floats | None, frame: Frame | None = None
    ) -> RenderedRows:
        model = self.reader.model
        margins = model.margins(x, offset)
        probabilities = model.family.probabilities(margins)
        decided = model.decide(margins, probabilities) if model.labels else np.zeros(x.rows, np.intp)
        columns = [*zip(self.reader.roles.kept, kept, strict=True), *self._scores(margins, probabilities, decided)]
        explained = decided if model.multinomial else np.zeros_like(decided)
        for explainer in self.explainers:
            columns += explainer.columns(x, offset, explained, frame, self.reader.design)
        names = [name for name, _ in columns]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise SettingError(
                f"The output would have two columns named {listing(twice)}. Leave it out of the kept columns."
            )
        return self.writer.render(pa.table([values for _, values in columns], names))

    def _scores(self, margins: Floats, probabilities: Floats | None, decided: Ints) -> Iterator[tuple[str, Any]]:
        model, options = self.reader.model, self.options
        if model.labels is None:
            predictions = model.family.mean(margins)
            yield "prediction", predictions
            if self.intervals:
                yield from zip(("lower", "upper"), self.intervals.around(predictions), strict=True)
            if options.raw:
                yield "margin", margins[0]
            return
        names = pa.array(model.labels.names if self.writer.format == "csv" else model.labels.typed)
        yield "prediction", names.take(decided)
        suffixes = [f"_{name}" for name in model.labels.names] if model.multinomial else [""]
        if probabilities is not None:
            yield from zip((f"probability{end}" for end in suffixes), probabilities[-len(suffixes) :], strict=True)
        if options.raw or probabilities is None:
            yield from zip((f"margin{end}" for end in suffixes), margins, strict=True)
        if options.top_k and probabilities is not None:
            for number, classes in enumerate(np.argsort(-probabilities, axis=0, kind="stable")[: options.top_k], 1):
                yield f"class_{number}", names.take(classes)
                yield f"class_{number}_probability", probabilities[classes, np.arange(len(classes))]


def _check_top_k(model: Model, options: ScoreOptions) -> None:
    if options.top_k and not model.family.has_probabilities:
        raise SettingError(f"{flag('top-k')} ranks classes by probability, which {model.algorithm} does not give.")
    if options.top_k > model.classes:
        raise SettingError(f"{flag('top-k', options.top_k)} is more than the model's {model.classes} classes.")


def table_writer(options: ScoreOptions, path: Location | None) -> TableWriter:
    name = Path(path.name.lower() if path else "stdout")
    compression = COMPRESSION_BY_SUFFIX.get(name.suffix)
    suffix = name.with_suffix("").suffix if compression else name.suffix
    output_format = options.output_format or FORMAT_BY_SUFFIX.get(suffix, "csv")
    if compression and output_format == "parquet":
        raise SettingError(f"Parquet is compressed inside. Drop {name.suffix} from the output's name.")
    return TableWriter(output_format, options.escape_formulas, compression)


def open_predictor(
    runtime: Runtime, model: Model, data: Sequence[Data | Source], options: ScoreOptions, writer: TableWriter
) -> tuple[Input, Predictor]:
    _check_top_k(model, options)
    intervals = intervals_of(model, options.interval, runtime.reporter)
    kept = options.kept(model.id_cols)
    extra = ExtraColumns(
        label_col=options.label_col, kept=kept, drop_cols=options.drop_cols, with_offset=not options.no_offset
    )
    needs_a_cell = (model.id_cols and not options.no_ids) or (model.offset and not options.no_offset)
    read = replace(runtime.read, predicts=True, scores_empty_rows=not needs_a_cell)
    source = open_for(replace(runtime, read=read), model, data, extra)
    explaining = []
    if options.reasons or options.contributions:
        from mlsgd_cli.scoring.reasons import explainers

        explaining = explainers(model, options, has_columns=source.schemas[0].format != "libsvm")
    predictor = Predictor(
        ModelReader.of(model, source, extra, runtime.reporter), writer, options, explaining, intervals
    )
    predictor.no_rows()  # Refuses clashing names before any row is read.
    return source, predictor


def predict_to_file(
    runtime: Runtime, source: Input, predictor: Predictor, sink: AbstractContextManager[BinaryIO]
) -> int:
    assert isinstance(runtime.engine, LocalEngine)
    splits = source.splits(predictor.reader.roles)
    with sink as file:
        total = predictor.write(runtime.engine.stream(splits, predictor.convert), file)
    return announce_rows(runtime, source, predictor, total)


def predict_to_table(runtime: Runtime, source: Input, predictor: Predictor) -> pa.Table:
    assert isinstance(runtime.engine, LocalEngine)
    converted = list(runtime.engine.stream(source.splits(predictor.reader.roles), predictor.convert))
    announce_rows(runtime, source, predictor, sum((census for _, census in converted), Census()))
    tables = [rendered.body for rendered, _ in converted] or [predictor.no_rows().body]
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"The inputs disagree on the type of a kept column: {error}") from error


def announce_rows(runtime: Runtime, source: Input, predictor: Predictor, census: Census) -> int:
    predictor.reader.announce(census, runtime.reporter)
    if not census.rows:
        runtime.reporter.warn(str(source.empty_error()))
    return census.rows
