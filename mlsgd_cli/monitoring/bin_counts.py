"""Counting new rows into the bins of a model's profile."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.matching import Leniency, Vocabulary
from mlsgd_cli.columns.numerals import as_digits, read_numbers
from mlsgd_cli.core import folded
from mlsgd_cli.data import Batch, Bools, Floats, Ints, Schema
from mlsgd_cli.matrix import Matrix, positions_in
from mlsgd_cli.metrics.profile import Aspect, Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import Observed, hash_keys, observed_scores, observed_text, scores_of
from mlsgd_cli.scoring.reader import ModelReader
from mlsgd_cli.scoring.segments import BySegment
from mlsgd_cli.terms import Frame, Levels

Counts: TypeAlias = tuple[Ints, BySegment[Ints]]


@dataclass(frozen=True)
class BinCounter:
    """Counts rows into one vector, where each bin has four places: unseen or not, and out of range or not."""

    reader: ModelReader
    watched: tuple[Distribution, ...]  # The columns, then the parts of vectors, then the score.
    by: tuple[str, ...]
    weight_col: str | None

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(4 * len(column.counts) for column in self.watched)])

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return {term.column: term for term in self.reader.design.everything if isinstance(term, Levels)}

    def by_distribution(self, counts: Ints) -> list[Ints]:
        """Split the counts into an array for each distribution, indexed by bin, unseen and out of range."""
        return [part.reshape(-1, 2, 2) for part in np.split(counts, self._starts[1:-1])]

    def count(self, batch: Batch) -> tuple[Counts, Counts | None, Census]:
        """Count all the rows, and apart from that those whose weight is not 0, if there are weights and such rows."""
        x, cells = self.reader.read(batch)
        frame = Frame(cells)
        places = np.empty((len(self.watched), batch.rows), np.int32)
        for k, (column, values) in enumerate(zip(self.watched, self._observed(x, frame), strict=True)):
            is_read = column.slot is None and column is not self.watched[-1]  # Neither a vector's part nor the score.
            is_unseen = self._are_unseen(column, frame) if is_read else False
            places[k] = self._starts[k] + 4 * _bins(column, values) + 2 * is_unseen + _are_outside(column, values)
        kept = self.reader.kept_cells(batch)
        of_all = self._counted(places, {name: kept[name] for name in self.by})
        of_weighted = None
        if self.weight_col:
            has_weight = have_weight(kept[self.weight_col], batch)
            by = {name: Coded(kept[name].values, kept[name].codes[has_weight]) for name in self.by}
            of_weighted = self._counted(places[:, has_weight], by) if has_weight.any() else None
        return of_all, of_weighted, row_notes(cells.census)

    def _counted(self, places: Ints, by: dict[str, Coded]) -> Counts:
        def counted_in(rows: Ints | slice) -> Ints:
            return np.bincount(places[:, rows].ravel(), minlength=self._starts[-1])

        return counted_in(slice(None)), BySegment.of(by, counted_in)

    def _observed(self, x: Matrix, frame: Frame) -> Iterator[Observed]:
        """Yield the rows' values for each distribution that is watched, in order."""
        model, columns = self.reader.model, self.watched[:-1]
        for column in (column for column in columns if column.slot is None):
            # libsvm may stand for a table, and then has the column as a feature only.
            if column.name not in frame.cells.texts and column.name not in frame.positions:
                yield from _observed_slots(model, x, [model.design.starts[model.design.columns.index(column.name)]])
            elif column.aspect is Aspect.NUMBERS:
                yield frame.numbers(column.name)
            else:
                yield observed_text(frame.coded(column.name), column.aspect)
        if slots := [column.slot for column in columns if column.slot is not None]:
            yield from _observed_slots(model, x, slots)
        yield observed_scores(model, scores_of(model, x))

    def _are_unseen(self, column: Distribution, frame: Frame) -> Bools | bool:
        """Mark the cells whose level the model's terms lack, whichever levels its profile counts."""
        if term := self._levels.get(column.name):
            coded = frame.coded(column.name)
            is_unseen = coded.is_filled & (term.vocabulary.numbers(coded.trimmed) == len(term.levels))
            return np.asarray(is_unseen[coded.codes])
        if column.seen:
            coded, key = frame.coded(column.name), hash_keys(self.reader.design)[column.name]
            return np.asarray((coded.is_filled & column.seen.lacks(key.hashes(coded)))[coded.codes])
        return False


def usable_weight(model: Model, dropped: Sequence[str], schemas: Sequence[Schema]) -> str | None:
    """Return the model's column of weights, if the files have it and it has not been dropped."""
    name = model.weight_col
    if name is None or folded(name) in map(folded, dropped):
        return None
    return name if all(schema.find(name) is not None for schema in schemas) else None


def have_weight(weights: Coded, batch: Batch) -> Bools:
    return np.asarray((read_numbers(as_digits(weights.trimmed), batch.style).values != 0)[weights.codes])


def row_notes(census: Census) -> Census:
    """Keep what was found of whole rows and of formulas. Gaps and unseen levels are what drift itself reports."""
    counts = census.counts
    return Census(Counter({key: counts[key] for key in counts if not key[1] or key[0] is Finding.UNDEFINED}))


def _bins(column: Distribution, values: Observed) -> Ints:
    if not isinstance(values, Coded):
        return column.bins_of(values)
    numbers = Vocabulary(column.levels, Leniency.FULL).numbers(values.trimmed)
    is_gap = ~values.is_filled & (numbers == len(column.levels))  # In format version 2, NaN could be a level.
    return np.asarray(np.where(is_gap, len(column.levels) + 1, numbers)[values.codes])


def _are_outside(column: Distribution, values: Observed) -> Bools | bool:
    if column.range is None or isinstance(values, Coded):
        return False
    return (values < column.range.lowest) | (values > column.range.highest)


def _observed_slots(model: Model, x: Matrix, slots: Sequence[int]) -> Iterator[Floats]:
    """Yield the values of the features at `slots`, which ascend. `x` holds the columns of the model's weights."""
    return x.take_columns(positions_in(model.weights.columns, np.array(slots, np.int64))[0]).columns()
