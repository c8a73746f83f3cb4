"""How far some rows have moved from those that a model was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, Reporter, counted, flag, folded, matching_names, quoted
from mlsgd_cli.data import Ints, Schema
from mlsgd_cli.metrics.gates import Metrics, Verdict
from mlsgd_cli.metrics.profile import Distribution, Profile, stability_index
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.bin_counts import BinCounter, usable_weight
from mlsgd_cli.monitoring.limits import MEASURES, check_columns, judge_drift
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.scoring.segments import Segment, segment_columns
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import Gate, GateOptions
from mlsgd_cli.settings.run import Settings

_NOTABLE_CHANCE = 0.05


class Shift(NamedTuple):
    """How one column, or the score, compares with its distribution in training."""

    before: Distribution
    counts: Ints  # In the same bins.
    metrics: dict[str, float]


class Shifts(NamedTuple):
    rows: int
    columns: list[Shift]  # Worst first.
    score: Shift

    def places(self, within: str = "") -> list[tuple[str | None, str, Metrics]]:
        """List each column and the score, with the name that a failed gate gives it and its metrics."""
        columns = [(shift.before.name, repr(shift.before.name) + within, shift.metrics) for shift in self.columns]
        return [*columns, (None, f"the score{within}", self.score.metrics)]


class Drift(NamedTuple):
    whole: Shifts
    segments: list[tuple[Segment, Shifts]]
    verdicts: list[Verdict]
    is_against_training: bool


def measure_drift(runtime: Runtime, settings: Settings, model: Model, profile: Profile, gates: Sequence[Gate]) -> Drift:
    """Count the rows into the bins of a profile, and compare their shares with its own."""
    reporter, columns, gating = runtime.reporter, settings.group(ColumnOptions), settings.group(GateOptions)
    check_columns(gates, [column.name for column in profile.columns])
    source = open_for(runtime, model, settings.data, ExtraColumns(label_col=columns.label_col, kept=gating.by))
    by = segment_columns(gating.by, source.schemas[0])
    watched, dropped = _watched(columns.drop_cols, profile, model, source.schemas[0])
    weight = usable_weight(model, dropped, source.schemas)
    kept = tuple(dict.fromkeys([*by, weight] if weight else by))
    extra = ExtraColumns(label_col=columns.label_col, kept=kept, drop_cols=dropped, with_offset=False)
    counter = BinCounter(ModelReader.of(model, source, extra, reporter), watched, by, weight)
    sums = runtime.engine.scan(source.splits(counter.reader.roles), counter.count)
    if sums is None or not sums[2].rows:
        raise source.empty_error()
    of_all, of_weighted, census = sums
    census.announce(reporter, ())
    counts, by_segment = of_weighted or of_all
    whole = _shifts(counter, counts)
    if skipped := census.rows - whole.rows:
        reporter.warn(
            f"Left out {counted(skipped, 'row')} whose weight in {quoted(weight)} is 0, as training did. "
            f"{flag('drop-cols')} with that column keeps them."
        )
    segments = [(segment, _shifts(counter, part, segment.column)) for segment, part in by_segment.in_order()]
    is_against_training = profile is model.profile
    _warn_of_chance(
        whole, "the model's summary" if is_against_training else f"the summary of {flag('against')}", reporter
    )
    in_segments = [place for segment, shifts in segments for place in shifts.places(f" in {segment}")]
    verdicts = judge_drift([gate for gate in gates if gate.on == "all"], whole.places())
    verdicts += judge_drift([gate for gate in gates if gate.on == "segments"], in_segments)
    return Drift(whole, segments, verdicts, is_against_training)


def profile_of(model: Model) -> Profile:
    if "batches" in model.training:  # Any profile is that of --initial-model, whose rows and scores were others.
        reason = "stream keeps none"
    elif model.profile:
        return model.profile
    else:
        reason = "the mlsgd that saved it kept none" if model.training else "Spark saves none"
    raise InputError(
        f"drift needs a summary of the model's training rows, and {reason}. train and tune save one, and "
        f"{flag('against')} compares with other rows."
    )


def _watched(
    names: Sequence[str], profile: Profile, model: Model, schema: Schema
) -> tuple[tuple[Distribution, ...], tuple[str, ...]]:
    """Apply --drop-cols. Return what is left to watch, with the score last, and the file's columns that it names."""
    assert profile.score is not None
    watched = [column.name for column in profile.columns]
    in_file: list[str] = []
    dropped = {match for name in names for match in matching_names(name, watched)}
    for name in names:  # A vector's features are not columns of the file.
        if matching_names(name, (column.name for column in schema.columns)) or not matching_names(name, watched):
            in_file += [column.name for column in schema.matching(name, f"Check {flag('drop-cols')}.")]
    vectors = set(map(folded, in_file))

    def is_kept(column: Distribution) -> bool:
        if column.slot is None:
            return column.name not in dropped
        term = model.design.terms[model.design.owners(np.array([column.slot]))[0]]
        return column.name not in dropped and folded(term.columns[0]) not in vectors

    columns = sorted(filter(is_kept, profile.columns), key=lambda column: -1 if column.slot is None else column.slot)
    return (*columns, profile.score), tuple(in_file)


def _warn_of_chance(shifts: Shifts, reference: str, reporter: Reporter) -> None:
    # Between two samples of one population, PSI is near a chi-squared variable times the sum of 1 / rows.
    before = max((shift.before for shift in [*shifts.columns, shifts.score]), key=lambda d: np.count_nonzero(d.counts))
    trained = sum(before.counts)
    chance = max(int(np.count_nonzero(before.counts)) - 1, 1) * (1 / shifts.rows + 1 / trained)
    if chance > _NOTABLE_CHANCE:
        reporter.warn(
            f"With {counted(shifts.rows, 'row')} here and {trained:,} in {reference}, chance alone gives a PSI "
            f"of about {chance:.2f}."
        )


def _shifts(counter: BinCounter, counts: Ints, left_out: str | None = None) -> Shifts:
    """Compare the counts with training's. A segment leaves out its own column, which differs by construction."""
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
