"""From batches of input to the rows that are written for them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.core.batch import Batch
from mlsgd_cli.core.block import Floats
from mlsgd_cli.core.errors import DataError, UsageError, listing
from mlsgd_cli.core.settings.reading import Data
from mlsgd_cli.core.settings.scoring import ScoreOptions
from mlsgd_cli.engine.local import LocalEngine
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.writers import Rendered, TableWriter
from mlsgd_cli.model import Model
from mlsgd_cli.workflows.shared.runtime import Input, Runtime
from mlsgd_cli.workflows.shared.scoring import ModelReader, Wanted, open_for


@dataclass(frozen=True)
class Predictor:
    reader: ModelReader
    writer: TableWriter
    options: ScoreOptions

    def convert(self, batch: Batch) -> tuple[Rendered, Census]:
        x, cells = self.reader.read(batch)
        kept = [batch.verbatim[name] for name in self.reader.roles.kept]
        return self._rendered(kept, self.reader.model.margins(x, cells.offset)), Census(cells.census.counts)

    def write(self, converted: Iterable[tuple[Rendered, Census]], file: BinaryIO) -> Census:
        total = Census()

        def parts() -> Iterator[Rendered]:
            nonlocal total
            for rendered, census in converted:
                total += census
                yield rendered
            if not total.counts:
                yield self.no_rows()

        self.writer.write(parts(), file)
        return total

    def no_rows(self) -> Rendered:
        kept = [pa.array([], pa.string())] * len(self.reader.roles.kept)
        return self._rendered(kept, np.empty((len(self.reader.model.weights.intercepts), 0)))

    def _rendered(self, kept: list[pa.Array], margins: Floats) -> Rendered:
        scores = self._scores(margins)
        names = [*self.reader.roles.kept, *scores]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(
                f"The output would have two columns named {listing(twice)}. Leave it out of the kept columns."
            )
        return self.writer.render(pa.table([*kept, *scores.values()], names))

    def _scores(self, margins: Floats) -> dict[str, pa.Array | Floats]:
        model = self.reader.model
        if model.labels is None:
            return {"prediction": model.family.mean(margins)} | ({"margin": margins[0]} if self.options.raw else {})
        probabilities = model.family.probabilities(margins)
        names = pa.array(model.labels.names if self.writer.format == "csv" else model.labels.typed)
        scores = {"prediction": names.take(model.decide(margins, probabilities))}
        suffixes = [f"_{name}" for name in model.labels.names] if model.multinomial else [""]
        if probabilities is not None:
            scores |= {
                f"probability{suffix}": row
                for suffix, row in zip(suffixes, probabilities[-len(suffixes) :], strict=True)
            }
        if self.options.raw or probabilities is None:
            scores |= {f"margin{suffix}": row for suffix, row in zip(suffixes, margins, strict=True)}
        return scores


def open_predictor(
    runtime: Runtime, model: Model, data: Sequence[Data | Source], options: ScoreOptions, writer: TableWriter
) -> tuple[Input, Predictor]:
    kept = options.kept(model.id_cols)
    wanted = Wanted(False, options.label_col, kept=kept, drop_cols=options.drop_cols, with_offset=not options.no_offset)
    source = open_for(replace(runtime, read=replace(runtime.read, predicts=True)), model, data, wanted)
    predictor = Predictor(ModelReader.of(model, source, wanted, runtime.reporter), writer, options)
    predictor.no_rows()  # Refuses clashing names before any row is read.
    return source, predictor


def predict_to_file(
    runtime: Runtime, source: Input, predictor: Predictor, sink: AbstractContextManager[BinaryIO]
) -> int:
    """Returns the number of rows."""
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
        raise DataError(f"The inputs disagree on the type of a kept column: {error}") from error


def announce_rows(runtime: Runtime, source: Input, predictor: Predictor, census: Census) -> int:
    predictor.reader.announce(census, runtime.reporter)
    if not census.counts[Seen.ROW, ""]:
        runtime.reporter.warn(str(source.empty_error()))
    return census.counts[Seen.ROW, ""]
