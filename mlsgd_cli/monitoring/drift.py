"""How far some rows have moved from those that a model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.matching import Leniency, Vocabulary
from mlsgd_cli.columns.numerals import as_digits, read_numbers
from mlsgd_cli.core.array_types import Bools, Ints
from mlsgd_cli.core.batch import Batch, Schema
from mlsgd_cli.core.errors import InputError, counted, flag, quoted
from mlsgd_cli.core.names import folded, matching_names
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.metrics.gates import Metrics, Verdict, worst_verdict
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, stability_index
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import (
    Observed,
    hash_keys,
    hashes_of,
    observed_scores,
    observed_slots,
    observed_text,
    scores_of,
)
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.scoring.segments import BySegment, Segment, segment_columns
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import Gate, GateOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.levels import Levels

MEASURES = ("psi", "missingShare", "unseenShare", "outOfRangeShare")
_NOTABLE_CHANCE = 0.05
Counts: TypeAlias = tuple[Ints, BySegment[Ints]]


@dataclass(frozen=True)
class _BinCounter:
    """Counts rows into one vector, where each bin has four places: unseen or not, and out of range or not."""

    reader: ModelReader
    watched: tuple[Distribution, ...]  # The columns, then the parts of vectors, then the score.
    by: tuple[str, ...]
    weight_col: str | None

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(4 * len(found.counts) for found in self.watched)])

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return {term.column: term for term in self.reader.design.everything if isinstance(term, Levels)}

    def by_distribution(self, counts: Ints) -> list[Ints]:
        """Splits the counts into an array for each distribution, indexed by bin, unseen and out of range."""
        return [own.reshape(-1, 2, 2) for own in np.split(counts, self._starts[1:-1])]

    def count(self, batch: Batch) -> tuple[Counts, Counts | None, Census]:
        """Counts all the rows, and apart from that those whose weight is not 0, if there are weights and such rows."""
        x, cells = self.reader.read(batch)
        frame = Frame(cells)
        places = np.empty((len(self.watched), batch.rows), np.int32)
        for at, (found, values) in enumerate(zip(self.watched, self._observed(x, frame), strict=True)):
            is_column = found.slot is None and found is not self.watched[-1]
            is_unseen = self._are_unseen(found, frame) if is_column else False
            places[at] = self._starts[at] + 4 * _bins(found, values) + 2 * is_unseen + _are_outside(found, values)
        kept = self.reader.kept_cells(batch)
        of_all = self._counted(places, {name: kept[name] for name in self.by})
        of_weighted = None
        if self.weight_col:
            weights = kept[self.weight_col]
            has_weight = (read_numbers(as_digits(weights.trimmed), batch.style).values != 0)[weights.codes]
            by = {name: Coded(kept[name].values, kept[name].codes[has_weight]) for name in self.by}
            of_weighted = self._counted(places[:, has_weight], by) if has_weight.any() else None
        census = Census()
        census.counts.update({key: count for key, count in cells.census.counts.items() if not key[1]})
        return of_all, of_weighted, census

    def _counted(self, places: Ints, by: dict[str, Coded]) -> Counts:
        def counted_in(rows: Ints | slice) -> Ints:
            return np.bincount(places[:, rows].ravel(), minlength=self._starts[-1])

        return counted_in(slice(None)), BySegment.of(by, counted_in)

    def _observed(self, x: Matrix, frame: Frame) -> Iterator[Observed]:
        """Yields the rows' values for each distribution that is watched, in order."""
        model, columns = self.reader.model, self.watched[:-1]
        for found in (found for found in columns if found.slot is None):
            if found.name not in frame.cells.texts and found.name not in frame.positions:  # libsvm stands for a table.
                yield from observed_slots(model, x, [model.design.starts[model.design.columns.index(found.name)]])
            elif found.aspect is Aspect.NUMBERS:
                yield frame.numbers(found.name)
            else:
                yield observed_text(frame.coded(found.name), found.aspect)
        if slots := [found.slot for found in columns if found.slot is not None]:
            yield from observed_slots(model, x, slots)
        yield observed_scores(model, scores_of(model, x))

    def _are_unseen(self, found: Distribution, frame: Frame) -> Bools | bool:
        """Marks the cells whose level the model's terms lack, whichever levels its profile counts."""
        if term := self._levels.get(found.name):
            coded = frame.coded(found.name)
            is_unseen = coded.is_filled & (term.vocabulary.numbers(coded.trimmed) == len(term.levels))
            return np.asarray(is_unseen[coded.codes])
        if found.seen:
            hashes, is_filled = hashes_of(hash_keys(self.reader.design)[found.name], frame)
            return is_filled & found.seen.lacks(hashes)
        return False


def _bins(found: Distribution, values: Observed) -> Ints:
    if not isinstance(values, Coded):
        return found.bins_of(values)
    numbers = Vocabulary(found.levels, Leniency.FULL).numbers(values.trimmed)
    is_gap = ~values.is_filled & (numbers == len(found.levels))  # In format version 2, NaN could be a level.
    return np.asarray(np.where(is_gap, len(found.levels) + 1, numbers)[values.codes])


def _are_outside(found: Distribution, values: Observed) -> Bools | bool:
    if found.range is None or isinstance(values, Coded):
        return False
    return (values < found.range.lowest) | (values > found.range.highest)


class Shift(NamedTuple):
    """How one column, or the score, compares with its distribution in training."""

    before: Distribution
    counts: Ints  # In the same bins.
    metrics: dict[str, float]


class Shifts(NamedTuple):
    rows: int
    columns: list[Shift]  # Worst first.
    score: Shift

    def places(self, within: str = "") -> list[tuple[str, Metrics]]:
        """Lists the metrics of each column and of the score, under the names that a failed gate gives them."""
        named = [(repr(shift.before.name), shift.metrics) for shift in self.columns]
        return [(name + within, metrics) for name, metrics in [*named, ("the score", self.score.metrics)]]


class Drift(NamedTuple):
    model: Model
    whole: Shifts
    segments: list[tuple[Segment, Shifts]]
    verdicts: list[Verdict]


def measure_drift(runtime: Runtime, settings: Settings, model: Model, profile: Profile) -> Drift:
    """Counts the rows into the bins of the model's profile, and compares their shares with those in training."""
    reporter, columns, gating = runtime.reporter, settings.group(ColumnOptions), settings.group(GateOptions)
    source = open_for(runtime, model, settings.data, ExtraColumns(label_col=columns.label_col, kept=gating.by))
    by = segment_columns(gating.by, source.schemas[0])
    watched, dropped = _watched(columns.drop_cols, profile, model, source.schemas[0])
    weight = model.weight_col if model.weight_col and _can_weigh(model.weight_col, dropped, source.schemas) else None
    kept = tuple(dict.fromkeys([*by, weight] if weight else by))
    extra = ExtraColumns(label_col=columns.label_col, kept=kept, drop_cols=dropped, with_offset=False)
    counter = _BinCounter(ModelReader.of(model, source, extra, reporter), watched, by, weight)
    found = runtime.engine.scan(source.splits(counter.reader.roles), counter.count)
    if found is None or not found[2].counts[Finding.ROW, ""]:
        raise source.empty_error()
    of_all, of_weighted, census = found
    census.announce(reporter, ())
    counts, by_segment = of_weighted or of_all
    whole = _shifts(counter, counts)
    if skipped := census.counts[Finding.ROW, ""] - whole.rows:
        reporter.warn(
            f"Left out {counted(skipped, 'row')} whose weight in {quoted(weight)} is 0, as training did. "
            f"{flag('drop-cols')} with that column keeps them."
        )
    segments = [(segment, _shifts(counter, own, segment.column)) for segment, own in by_segment.in_order()]
    _warn_of_chance(whole, reporter)
    return Drift(model, whole, segments, [_verdict(gate, whole, segments) for gate in gating.gates])


def profile_of(model: Model) -> Profile:
    if model.profile:
        return model.profile
    reason = "the mlsgd that saved it kept none" if model.training else "Spark saves none"
    if "batches" in model.training:
        reason = "stream keeps none"
    raise InputError(f"drift needs a summary of the model's training rows, and {reason}. train and tune save one.")


def _watched(
    names: Sequence[str], profile: Profile, model: Model, schema: Schema
) -> tuple[tuple[Distribution, ...], tuple[str, ...]]:
    """Applies --drop-cols. Returns what is left to watch, with the score last, and the file's columns that it names."""
    assert profile.score is not None
    watched = [found.name for found in profile.columns]
    in_file: list[str] = []
    dropped = {own for name in names for own in matching_names(name, watched)}
    for name in names:  # A vector's features are not columns of the file.
        if matching_names(name, (column.name for column in schema.columns)) or not matching_names(name, watched):
            in_file += [column.name for column in schema.matching(name, f"Check {flag('drop-cols')}.")]
    vectors = set(map(folded, in_file))

    def is_kept(found: Distribution) -> bool:
        if found.name in dropped or found.slot is None:
            return found.name not in dropped
        return folded(model.design.terms[model.design.owners(np.array([found.slot]))[0]].columns[0]) not in vectors

    columns = sorted(filter(is_kept, profile.columns), key=lambda found: -1 if found.slot is None else found.slot)
    return (*columns, profile.score), tuple(in_file)


def _can_weigh(column: str, dropped: Sequence[str], schemas: Sequence[Schema]) -> bool:
    return folded(column) not in map(folded, dropped) and all(schema.find(column) is not None for schema in schemas)


def _verdict(gate: Gate, whole: Shifts, segments: Sequence[tuple[Segment, Shifts]]) -> Verdict:
    if gate.on != "segments":
        return worst_verdict(gate, whole.places())
    return worst_verdict(gate, [place for segment, shifts in segments for place in shifts.places(f" in {segment}")])


def _warn_of_chance(shifts: Shifts, reporter: Reporter) -> None:
    """Warns if the rows are so few that sampling alone gives a notable PSI."""
    # Between two samples of one population, PSI is near a chi-squared variable times the sum of 1 / rows.
    before = max((shift.before for shift in [*shifts.columns, shifts.score]), key=lambda d: np.count_nonzero(d.counts))
    trained = sum(before.counts)
    chance = (np.count_nonzero(before.counts) - 1) * (1 / shifts.rows + 1 / trained)
    if chance > _NOTABLE_CHANCE:
        reporter.warn(
            f"With {counted(shifts.rows, 'row')} here and {trained:,} in the model's summary, chance alone gives a PSI "
            f"of about {chance:.2f}."
        )


def _shifts(counter: _BinCounter, counts: Ints, left_out: str | None = None) -> Shifts:
    """Compares the counts with training's. A segment leaves out its own column, which differs by construction."""
    *columns, score = map(_shift, counter.watched, counter.by_distribution(counts))
    columns = [shift for shift in columns if left_out is None or folded(shift.before.name) != folded(left_out)]
    return Shifts(int(score.counts.sum()), sorted(columns, key=lambda shift: -shift.metrics["psi"]), score)


def _shift(before: Distribution, counts: Ints) -> Shift:
    by_bin = counts.sum(axis=(1, 2))
    missing, unseen, outside = np.array([by_bin[-1], counts[:, 1].sum(), counts[:, :, 1].sum()]) / by_bin.sum()
    if before.seen:  # Some new values hide behind the bits of old ones.
        unseen = min(unseen / before.seen.empty_share, 1 - missing)
    psi = stability_index(np.array(before.counts), by_bin)
    return Shift(before, by_bin, dict(zip(MEASURES, map(float, [psi, missing, unseen, outside]), strict=True)))
