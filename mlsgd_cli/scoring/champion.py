"""--champion: the model in use, scored on the same rows as the one that would replace it.

It scores each batch as that is read, with its own columns and terms, and its margins travel beside the rows. So the
input is read once, and may be a pipe.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.core import (
    InputError,
    Location,
    Reporter,
    SettingError,
    counted,
    flag,
    folded,
    listing,
    matching_names,
    quoted,
)
from mlsgd_cli.data import Batch, Bools, Floats, Ints, Schema, Selection, Split
from mlsgd_cli.data.formula import Formula, Name, Reading, reads_itself, with_columns
from mlsgd_cli.families.family import Family
from mlsgd_cli.formulas.saved import for_scoring
from mlsgd_cli.formulas.tables import ComputedTable, Computer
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

_KEY, _EARLY = "champion", "early for the champion"  # What travels beside the rows.
_TIME = "\0"  # The name of its column of times in a batch. No column of a table has it.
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
        raws = [table.raw if isinstance(table, ComputedTable) else table for table in source.tables]
        formulas = _formulas_of(
            champion, source, [table.schema for table in raws], options, reporter, is_shared=bool(shared)
        )
        own = replace(source, options=options, computed=champion.computed._replace(formulas=formulas))
        own = replace(own, tables=[ComputedTable(table, formulas) for table in raws])
        # The challenger's columns are only stepped over, and those that it computes are not there.
        kept = tuple(name for name in extra.kept if own.schemas[0].find(name) is not None)
        dropped = tuple(name for name in extra.drop_cols if not matching_names(name, source.computed.formulas))
        reader = ModelReader.of(champion, own, replace(extra, labelled=False, kept=kept, drop_cols=dropped), reporter)
        reader = replace(reader, roles=replace(reader.roles, weight=None, kept=()))
        reading = _ChampionReader(reader, options.null_values, challenger_gaps, source.options.date_format)
        tables: list[InputTable] = [_ScoredTable(table, reading, Computer(table.schema, formulas)) for table in raws]
        if source.computed.formulas:
            tables = [ComputedTable(table, source.computed.formulas) for table in tables]
        return replace(source, tables=tables)
    except InputError as error:
        raise _champion_error(error) from error


def _formulas_of(
    champion: Model, source: Input, raw: Sequence[Schema], options: ReadOptions, reporter: Reporter, *, is_shared: bool
) -> dict[str, Formula]:
    """Return the champion's computed columns, with those that the raw table lacks and any given for both models."""
    own = for_scoring(champion.computed.formulas, raw, options, reporter)
    given = {name: formula for name, formula in source.given.items() if is_shared and formula != own.get(name)}
    supplied = {
        name: formula for name, formula in source.computed.formulas.items() if raw[0].find(name) is None
    } | given

    def supplied_or_same(reading: Name | Reading) -> Formula:
        formula = supplied.get(reading.column)
        if isinstance(formula, Name):
            return replace(reading, column=formula.column)
        return formula if formula and reading.type in (None, formula.type) else reading

    kept = (name for name in own if name not in given or reads_itself(name, own[name]))
    return supplied | {name: with_columns(own[name], supplied_or_same) for name in kept}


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
    date_format: str | None  # As it was given for these files.

    def own_selection(self, schema: Schema) -> Selection:
        """Select the champion's columns, and its column of times if the table has that."""
        latest = self.reader.model.latest
        position = schema.find(latest.column) if latest else None
        return self.reader.roles.selection(schema) | Selection(texts={} if position is None else {_TIME: position})

    def selection(self, computer: Computer) -> Selection:
        """Return what the champion needs of the raw table."""
        needed = computer.raw_selection(self.own_selection(computer.schema))
        if self.challenger_gaps and computer.schema.format == "csv":  # Its parser would make gaps of them, but in text.
            return replace(needed, texts={**needed.numbers, **needed.texts})
        return needed

    def with_margins(self, computer: Computer, champions: Selection, challengers: Selection, batch: Batch) -> Batch:
        """Return the batch as the challenger selected it, with the champion's margins beside its rows."""
        view = replace(batch, style=replace(batch.style, null_values=self.null_values))
        try:
            view = computer.computed(champions, self._without_challenger_gaps(view) if self.challenger_gaps else view)
            x, cells = self.reader.read(view)
            margins = self.reader.model.margins(x, cells.offset)
        except InputError as error:
            raise _champion_error(error) from error
        return replace(batch.narrowed(challengers), beside={_KEY: margins, _EARLY: self._are_early(view)})

    def _are_early(self, batch: Batch) -> Bools:
        """Mark the rows that are no later than the latest that the champion learned from."""
        latest = self.reader.model.latest
        if latest is None or _TIME not in batch.texts:
            return np.zeros(batch.rows, bool)
        coded = Coded.of(batch.texts[_TIME], batch.style.null_values)
        if latest.style:
            times = read_dates(
                coded.trimmed, self.date_format or latest.style.date_format, latest.style.first_year
            ).instants
        else:
            times = read_numbers(coded.trimmed, batch.style).values
        return np.asarray((times <= latest.time)[coded.codes])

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

    def __init__(self, table: InputTable, reading: _ChampionReader, computer: Computer) -> None:
        self._table, self._selection = table, reading.selection(computer)
        self._score = partial(reading.with_margins, computer, reading.own_selection(computer.schema))
        self.schema: Schema = table.schema

    def splits(self, selection: Selection) -> list[Split]:
        change = partial(self._score, selection)
        return [split.changed(change) for split in self._table.splits(self._selection | selection)]


class Champion(NamedTuple):
    """The model in use, with its classes matched to those of the challenger."""

    model: Model
    places: Ints | None  # For each of its classes, the challenger's number of it.

    @classmethod
    def of(cls, champion: Model, challenger: Model, reporter: Reporter) -> "Champion":
        if champion.training and champion.label_col != challenger.label_col:
            reporter.warn(f"The champion was trained to predict {quoted(champion.label_col)}.")
        elif champion.training and _label_of(champion) != _label_of(challenger):
            reporter.warn(
                f"The two models do not compute the label {quoted(champion.label_col)} alike. The champion is scored "
                "on a label that it was not trained to predict, which favours this model."
            )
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
        pairs = PairedTally.of(counted_rows(ours, block), counted_rows(theirs, block), directions, in_detail=in_detail)
        return replace(pairs, early_rows=int(np.count_nonzero(block.beside[_EARLY] & (block.weight > 0))))

    def warn_if_favoured(self, comparison: Comparison, reporter: Reporter) -> None:
        if self.model.latest and comparison.early_rows:
            reporter.warn(
                f"The champion learned from times up to {self.model.latest.shown()}, and {comparison.early_rows:,} of "
                f"the {counted(comparison.champion.rows, 'row')} that it is scored on are no later. That favours it."
            )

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


def _label_of(model: Model) -> Formula:
    """Return how a model gets its label, whichever way the cells were written."""
    formula = model.computed.formulas.get(model.label_col, Name(model.label_col))
    return with_columns(formula, lambda reading: Name(folded(reading.column)))


def _places(theirs: Labels, ours: Labels) -> Ints:
    numbers = ours.numbers(pa.array(theirs.names, pa.string()))
    if not (numbers >= 0).all() or len(set(numbers)) < len(numbers):
        raise InputError(
            f"The champion's classes, {listing(theirs.names, 6)}, are not all among this model's, "
            f"{listing(ours.names, 6)}, so the two cannot be compared."
        )
    return numbers.astype(np.intp)
