"""--champion: the model in use, scored on the same rows as the one that would replace it.

It scores each batch as that is read, with its own columns and terms, and its margins travel beside the rows. So the
input is read once, and may be a pipe.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.core import InputError, Location, Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data import Batch, Floats, Ints, Piece, Schema, Selection, Split
from mlsgd_cli.families.family import Family
from mlsgd_cli.io.table import InputTable
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison, PairedTally
from mlsgd_cli.metrics.scored import ScoredRows
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input
from mlsgd_cli.saving.folders import load_model
from mlsgd_cli.scoring.measuring import EvaluationSet, counted_rows, scored, scored_means, sum_over_parts
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader
from mlsgd_cli.settings.reading import ReadOptions

_KEY = "champion"
_ROUND_OFF = 1e-12


def load_champion(path: Location, family: Family) -> Model:
    champion = load_model(path)
    if champion.family.classifies != family.classifies:
        raise SettingError(
            f"The {flag('champion')}'s algorithm, {champion.algorithm}, does another job than {family.algorithm}."
        )
    return champion


def with_champion(
    source: Input, champion: Model | None, extra: ExtraColumns, reporter: Reporter, shared: ReadOptions | None = None
) -> Input:
    """Make the input's batches carry the champion's margins. `shared` holds options given for both models."""
    if champion is None:
        return source
    options = shared or _without_challengers_flags(source.options, champion)
    options = options.with_null_values(champion.design.null_values)
    challenger_gaps = tuple(value for value in source.options.null_values if value not in options.null_values)
    try:
        reader = ModelReader.of(champion, replace(source, options=options), replace(extra, labelled=False), reporter)
        reader = replace(reader, roles=replace(reader.roles, weight=None, kept=()))
        reading = _ChampionReader(reader, options.null_values, challenger_gaps)
        return replace(source, tables=[_ScoredTable(table, reading) for table in source.tables])
    except InputError as error:
        raise _champion_error(error) from error


def _without_challengers_flags(options: ReadOptions, champion: Model) -> ReadOptions:
    """Keep the options that say how a file is laid out, and reset those that say what its cells mean."""
    has_date_format = any(term.reads_dates and term.saved()["dateFormat"] for term in champion.design.everything)
    vector = champion.design.lone_vector
    return replace(
        options,
        null_values=(),
        missing=ReadOptions.missing,
        unseen=ReadOptions.unseen,
        date_format=None if has_date_format else options.date_format,
        index_base=vector.index_base if vector and vector.index_base is not None else options.index_base,
    )


def _champion_error(error: InputError) -> InputError:
    return InputError(f"The champion cannot score these rows, which it reads as it was trained to. {error}")


@dataclass(frozen=True)
class _ChampionReader:
    """Reads a batch as the champion was trained to, although it was parsed for the challenger."""

    reader: ModelReader
    null_values: tuple[str, ...]
    challenger_gaps: tuple[str, ...]  # The --null-values of the challenger alone.

    def selection(self, schema: Schema) -> Selection:
        needed = self.reader.roles.selection(schema)
        if self.challenger_gaps and schema.format == "csv":  # Its parser would make gaps of them, except in text.
            return replace(needed, texts={**needed.numbers, **needed.texts})
        return needed

    def with_margins(self, champions: Selection, challengers: Selection, batch: Batch) -> Batch:
        """Return the batch as the challenger selected it, with the champion's margins beside its rows."""
        style = replace(batch.style, null_values=self.null_values)
        view = replace(batch, style=style, vectors={name: batch.vectors[name] for name in champions.vectors})
        try:
            x, cells = self.reader.read(self._without_challenger_gaps(view) if self.challenger_gaps else view)
            margins = self.reader.model.margins(x, cells.offset)
        except InputError as error:
            raise _champion_error(error) from error
        vectors = {name: batch.vectors[name] for name in challengers.vectors}
        return replace(batch, vectors=vectors, beside={_KEY: margins})

    def _without_challenger_gaps(self, batch: Batch) -> Batch:
        """Blank the challenger's gap markers that are words. One such as -1 stays a number to the champion."""
        markers = pa.array(self.challenger_gaps, pa.string())
        words = markers.filter(read_numbers(markers, batch.style).is_word)

        def blanked(cells: pa.Array) -> pa.Array:
            if cells.type != pa.string():
                return cells
            return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), words), None, cells)

        return replace(batch, numbers={name: blanked(cells) for name, cells in batch.numbers.items()})


class _ScoredTable:
    """A table that also reads the champion's columns, and adds its margins to each batch."""

    def __init__(self, table: InputTable, reading: _ChampionReader) -> None:
        self._table, self._selection = table, reading.selection(table.schema)
        self._score = partial(reading.with_margins, self._selection)
        self.schema: Schema = table.schema

    def splits(self, selection: Selection) -> list[Split]:
        roles = (role.name for role in fields(Selection))
        both = Selection(**{role: {**getattr(self._selection, role), **getattr(selection, role)} for role in roles})
        change = partial(self._score, selection)
        return [replace(split, pieces=partial(_pieces, split.pieces, change)) for split in self._table.splits(both)]


def _pieces(pieces: Callable[[], Iterator[Piece]], change: Callable[[Batch], Batch]) -> Iterator[Piece]:
    return (replace(piece, batches=lambda read=piece.batches: map(change, read())) for piece in pieces())  # type: ignore[misc]


class Champion(NamedTuple):
    """The model in use, with its classes matched to those of the challenger."""

    model: Model
    places: Ints | None  # For each of its classes, the challenger's number of it.

    @classmethod
    def of(cls, champion: Model, challenger: Model, reporter: Reporter) -> "Champion":
        if champion.training and champion.label_col != challenger.label_col:
            reporter.warn(f"The champion was trained to predict {quoted(champion.label_col)}.")
        if challenger.labels is None or champion.labels is None:
            return cls(champion, None)
        return cls(champion, _places(champion.labels, challenger.labels))

    def compare(self, challenger: Model, ours: Assessment, rows: EvaluationSet, *, in_detail: bool) -> Comparison:
        """Measure the champion on the rows on which the challenger was assessed, and the gain over it."""
        pairs: PairedTally = rows.blocks.aggregate(
            sum_over_parts, challenger, self.pairs, rows.centre(challenger), in_detail
        )
        return pairs.compare(ours, pairs.assess_champion(challenger.labels.names if challenger.labels else ()))

    def pairs(
        self, challenger: Model, margins: Floats, block: Block, centre: float | None = None, in_detail: bool = False
    ) -> PairedTally:
        """Pair the challenger's `margins` with the champion's, which came with the block."""
        champions = block.beside[_KEY]
        if champions.shape == margins.shape:  # BLAS rounds a row by its place, which must not decide a tie.
            is_tie = np.isclose(champions, margins, rtol=_ROUND_OFF, atol=_ROUND_OFF if challenger.classes else 0)
            champions = np.where(is_tie, margins, champions)
        ours = scored(challenger, margins, block, centre)
        if challenger.labels:
            theirs = self._renumbered(scored(self.model, champions, block, centre), challenger.classes)
        else:  # Another family's deviance is another measure, so both are held to the challenger's.
            theirs = scored_means(challenger.family, self.model.family.mean(champions), block)
        directions = challenger.family.metrics(challenger.classes)
        return PairedTally.of(counted_rows(ours, block), counted_rows(theirs, block), directions, in_detail=in_detail)

    def _renumbered(self, rows: ScoredRows, classes: int) -> ScoredRows:
        if self.places is None or np.array_equal(self.places, np.arange(classes)):
            return rows
        probabilities = None
        scores = None if rows.scores is None else -rows.scores
        if rows.probabilities is not None:
            probabilities = np.zeros((classes, len(rows.y)))
            probabilities[self.places] = rows.probabilities
            scores = probabilities[1]
        predicted = self.places[rows.predicted.astype(np.intp)]
        scores = scores if classes == 2 else None
        return replace(rows, predicted=predicted, classes=classes, probabilities=probabilities, scores=scores)


def _places(theirs: Labels, ours: Labels) -> Ints:
    numbers = ours.numbers(pa.array(theirs.names, pa.string()))
    if not (numbers >= 0).all() or len(set(numbers)) < len(numbers):
        raise InputError(
            f"The champion's classes, {listing(theirs.names, 6)}, are not all among this model's, "
            f"{listing(ours.names, 6)}, so the two cannot be compared."
        )
    return numbers.astype(np.intp)
