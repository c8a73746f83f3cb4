"""`drift`: how far some rows have moved from those that a model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.matching import Leniency, Vocabulary
from mlsgd_cli.core.batch import Batch
from mlsgd_cli.core.block import Ints
from mlsgd_cli.core.errors import DataError, counted
from mlsgd_cli.core.names import folded
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.deciding import Gate
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import gates
from mlsgd_cli.metrics.gates import Metrics, Verdict, check_metric_names, worst_verdict
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, stability_index
from mlsgd_cli.model import Model
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.workflows.shared.models import model_to_apply
from mlsgd_cli.workflows.shared.profiling import Observed, observed_scores, observed_slots, observed_text, scores_of
from mlsgd_cli.workflows.shared.runtime import started
from mlsgd_cli.workflows.shared.scoring import ModelReader, Wanted, open_for
from mlsgd_cli.workflows.shared.segments import BySegment, Segment, segment_columns

MEASURES = ("psi", "missingShare", "unseenShare", "outOfRangeShare")
_NOTABLE_CHANCE = 0.05


@dataclass(frozen=True)
class Shift:
    before: Distribution
    counts: Ints  # In the same bins.
    metrics: dict[str, float]


@dataclass(frozen=True)
class Shifts:
    rows: int
    columns: list[Shift]  # Worst first.
    score: Shift

    def places(self, within: str = "") -> list[tuple[str, Metrics]]:
        named = [(repr(shift.before.name), shift.metrics) for shift in self.columns]
        return [(name + within, metrics) for name, metrics in [*named, ("the score", self.score.metrics)]]


@dataclass(frozen=True)
class Drift:
    model: Model
    whole: Shifts
    segments: list[tuple[Segment, Shifts]]
    verdicts: list[Verdict]


def drift(flags: Flags, reporter: Reporter) -> Drift:
    limits = gates(flags)
    check_metric_names((gate.metric for gate in limits), MEASURES)
    model = model_to_apply(flags)
    profile = _profile_of(model)
    with started(flags, reporter) as runtime:
        source = open_for(runtime, model, flags["data"], Wanted(False, flags["label_col"], kept=flags["by"]))
        by = segment_columns(flags["by"], source.schemas[0])
        wanted = Wanted(False, flags["label_col"], kept=by, drop_cols=flags["drop_cols"], with_offset=False)
        counter = _Counter.of(ModelReader.of(model, source, wanted, reporter), profile)
        found = runtime.engine.scan(source.splits(counter.reader.roles), counter.count)
    if found is None or not found[2].counts[Seen.ROW, ""]:
        raise source.empty_error()
    counts, by_segment, census = found
    census.announce(reporter, ())
    whole = counter.shifts(counts)
    segments = [(segment, counter.shifts(own, segment.column)) for segment, own in by_segment.in_order()]
    _warn_of_chance(whole, reporter)
    return Drift(model, whole, segments, [_verdict(gate, whole, segments) for gate in limits])


def _profile_of(model: Model) -> Profile:
    if model.profile:
        return model.profile
    if not model.training:
        reason = "Spark saves none"
    else:
        reason = "stream keeps none" if "batches" in model.training else "the mlsgd that saved it kept none"
    raise DataError(f"drift needs a summary of the model's training rows, and {reason}. train and tune save one.")


def _verdict(gate: Gate, whole: Shifts, segments: Sequence[tuple[Segment, Shifts]]) -> Verdict:
    if gate.on != "segments":
        return worst_verdict(gate, whole.places())
    return worst_verdict(gate, [place for segment, shifts in segments for place in shifts.places(f" in {segment}")])


def _warn_of_chance(shifts: Shifts, reporter: Reporter) -> None:
    """Between two samples of one population, PSI is near a chi-squared variable times the sum of 1 / rows."""
    before = max((shift.before for shift in [*shifts.columns, shifts.score]), key=lambda d: np.count_nonzero(d.counts))
    trained = sum(before.counts)
    chance = (np.count_nonzero(before.counts) - 1) * (1 / shifts.rows + 1 / trained)
    if chance > _NOTABLE_CHANCE:
        reporter.warn(
            f"With {counted(shifts.rows, 'row')} here and {trained:,} in the model's summary, chance alone gives a PSI "
            f"of about {chance:.2f}."
        )


@dataclass(frozen=True)
class _Counter:
    """Counts are one vector. Each bin of each distribution has three places: usual, out of range, and unseen."""

    reader: ModelReader
    watched: tuple[Distribution, ...]  # The columns, then the parts of vectors, then the score.
    starts: Ints
    known: dict[str, Levels]

    @classmethod
    def of(cls, reader: ModelReader, profile: Profile) -> "_Counter":
        assert profile.score is not None
        watched = *sorted(profile.columns, key=lambda found: -1 if found.slot is None else found.slot), profile.score
        known = {term.column: term for term in reader.design.everything if isinstance(term, Levels)}
        return cls(reader, watched, np.cumsum([0, *(3 * len(found.counts) for found in watched)]), known)

    def count(self, batch: Batch) -> tuple[Ints, BySegment[Ints], Census]:
        places, census = np.empty((len(self.watched), batch.rows), np.int32), Census()
        for at, values in enumerate(self._observed(batch, census)):
            places[at] = self.starts[at] + self._places(self.watched[at], values)
        by = {name: Coded.of(batch.verbatim[name], batch.style.null_values) for name in self.reader.roles.kept}
        counted_in = partial(_counted, places, int(self.starts[-1]))
        return counted_in(slice(None)), BySegment.of(by, counted_in), census

    def _observed(self, batch: Batch, census: Census) -> Iterator[Observed]:
        x, cells = self.reader.read(batch)
        census.counts.update({key: count for key, count in cells.census.counts.items() if not key[1]})
        frame, model, columns = Frame(cells), self.reader.model, self.watched[:-1]
        for found in (found for found in columns if found.slot is None):
            if found.name not in cells.texts and found.name not in frame.positions:  # libsvm stands in for the table.
                yield from observed_slots(model, x, [model.design.starts[model.design.columns.index(found.name)]])
            elif found.aspect is Aspect.NUMBERS:
                yield frame.numbers(found.name)
            else:
                yield observed_text(frame.coded(found.name), found.aspect)
        if slots := [found.slot for found in columns if found.slot is not None]:
            yield from observed_slots(model, x, slots)
        yield observed_scores(model, scores_of(model, x))

    def _places(self, found: Distribution, values: Observed) -> Ints:
        if not isinstance(values, Coded):
            is_outside = found.range is not None and (values < found.range.lowest) | (values > found.range.highest)
            return 3 * found.bins_of(values) + is_outside
        is_filled = values.is_filled
        bins = 3 * np.where(
            is_filled, Vocabulary(found.levels, Leniency.FULL).numbers(values.trimmed), len(found.levels) + 1
        )
        if found is not self.watched[-1] and (term := self.known.get(found.name)):
            bins += 2 * (is_filled & (term.vocabulary.numbers(values.trimmed) == len(term.levels)))
        return bins[values.codes]

    def shifts(self, counts: Ints, left_out: str | None = None) -> Shifts:
        """A segment differs from the whole in its own column by construction, so that one is left out."""
        parts = zip(self.watched, np.split(counts, self.starts[1:-1]), strict=True)
        *columns, score = (_shift(found, own.reshape(-1, 3)) for found, own in parts)
        columns = [shift for shift in columns if left_out is None or folded(shift.before.name) != folded(left_out)]
        return Shifts(int(score.counts.sum()), sorted(columns, key=lambda shift: -shift.metrics["psi"]), score)


def _counted(places: Ints, size: int, rows: Ints | slice) -> Ints:
    return np.bincount(places[:, rows].ravel(), minlength=size)


def _shift(before: Distribution, counts: Ints) -> Shift:
    by_bin, (_, outside, unseen) = counts.sum(axis=1), counts.sum(axis=0)
    shares = np.array([by_bin[-1], unseen, outside]) / by_bin.sum()
    psi = stability_index(np.array(before.counts), by_bin)
    return Shift(before, by_bin, dict(zip(MEASURES, [psi, *shares.tolist()], strict=True)))
