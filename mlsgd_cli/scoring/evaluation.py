"""Measuring a model on labelled input: overall, by segment, and against a champion."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.labels import Labels, weighted_classes
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core import Reporter, counted, flag, listing, quoted
from mlsgd_cli.data import Batch, Floats
from mlsgd_cli.families.checks import check_class_weights
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.comparison import Comparison
from mlsgd_cli.metrics.directions import INTERVAL_METRICS
from mlsgd_cli.metrics.gates import Verdict, failures, headline_metrics
from mlsgd_cli.metrics.intervals import Intervals
from mlsgd_cli.metrics.mistakes import Confusion, Mistakes
from mlsgd_cli.metrics.scored import ScoredRows
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.champion import Champion, with_champion
from mlsgd_cli.scoring.measuring import assess, losses_beside_baseline, scored, sum_over_parts, warn_if_worse
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.scoring.segments import BySegment, Segment, segment_columns
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import Gate
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.run import Settings


class MetricOptions(NamedTuple):
    """What is measured beside the overall metrics."""

    by: tuple[str, ...]  # The columns whose values are segments.
    in_detail: bool  # With deciles, and what a report draws.
    bins: int  # Of the curves, or 0 for every threshold.
    intervals: Intervals | None = None

    def tallies(self, rows: ScoredRows, by: Mapping[str, Coded]) -> tuple[Tally, BySegment[Tally]]:
        """Tally the rows as a whole and by segment. A row without weight puts no segment on the list."""
        if self.intervals:
            lower, upper = self.intervals.around(np.asarray(rows.predicted, np.float64))
            by_row = ((lower <= rows.y) & (rows.y <= upper)).astype(np.float64), upper - lower
            rows = replace(rows, family_means={**rows.family_means, **dict(zip(INTERVAL_METRICS, by_row, strict=True))})
        counted = np.flatnonzero(rows.weights)
        columns = {name: Coded(cells.values, cells.codes[counted]) for name, cells in by.items()}
        segments = BySegment.of(columns, lambda members: Tally.of(rows.take(counted[members]), with_confusion=False))
        return Tally.of(rows, in_detail=self.in_detail), segments

    def assess_segments(self, tallies: BySegment[Tally], classes: Sequence[str]) -> list[tuple[Segment, Assessment]]:
        """Assess each segment. To save memory, each one's curve is let go before the next is made."""
        return [
            (segment, replace(tally.assess(classes, self.bins), curve=None, by_label={}))
            for segment, tally in tallies.in_order()
        ]


@dataclass(frozen=True)
class Evaluation:
    assessment: Assessment
    labels: Labels | None
    threshold: float | None
    model: Model | None = None  # None for a table of scores.
    segments: Sequence[tuple[Segment, Assessment]] = ()
    comparison: Comparison | None = None
    confusions: Sequence[Confusion] = ()
    weighted: bool = False
    verdicts: Sequence[Verdict] = ()
    shows_deciles: bool = False

    @property
    def failures(self) -> list[str]:
        return failures(self.verdicts)

    @property
    def headline_metrics(self) -> list[str]:
        """The few metrics that a table of segments has room for, and those that each segment is held to."""
        return headline_metrics(self.assessment.metrics, self.verdicts)

    def fails(self, metric: str, segment: Assessment) -> bool:
        gates = (gate for gate in self._segment_gates() if gate.metric == metric)
        return not all(Verdict(gate, segment.metrics[metric]).passed for gate in gates)

    def _segment_gates(self) -> list[Gate]:
        return [verdict.gate for verdict in self.verdicts if verdict.gate.on == "segments"]


def evaluate_model(
    runtime: Runtime, settings: Settings, model: Model, champion: Model | None, options: MetricOptions
) -> Evaluation:
    reporter, columns = runtime.reporter, settings.group(ColumnOptions)
    class_weights = settings.group(FitParams).class_weights
    classes = model.labels.names if model.labels else ()
    check_class_weights(class_weights, model.family)
    if model.labels:
        weighted_classes(class_weights, model.labels)
    extra = ExtraColumns(
        labelled=True,
        label_col=columns.label_col,
        weight_col=columns.weight_col,
        drop_cols=columns.drop_cols,
        class_weights=class_weights,
    )
    expected = (*options.by, *(champion.input_columns if champion else ()))
    source = open_for(runtime, model, settings.data, replace(extra, kept=expected))
    extra = replace(extra, kept=segment_columns(options.by, source.schemas[0]))
    reader = ModelReader.of(model, source, extra, reporter)
    matched = Champion.of(champion, model, reporter) if champion else None
    source = with_champion(source, champion, replace(extra, label_col=reader.roles.label), reporter, runtime.read)
    sums = runtime.engine.scan(source.splits(reader.roles), partial(_measure, reader, matched, options))
    if sums is None or not sums[-1].rows:
        raise source.empty_error()
    (total, by_segment, pairs, loss_sums, mistakes), census = sums
    reader.announce(census, reporter)
    if model.weight_col and not columns.weight_col:
        reporter.warn(
            f"The model was trained with the weights in {quoted(model.weight_col)}, and here all rows count equally. "
            f"{flag('weight-col')} weighs them."
        )
    elif model.class_weights and not class_weights:
        reporter.warn(f"The model was trained with {flag('class-weights')}, and here the classes count as they occur.")
    else:
        warn_if_worse(loss_sums, model, "these rows", reporter)
    segments = options.assess_segments(by_segment, classes)
    theirs = pairs.assess_champion(classes, options.bins) if pairs and total.rows else None
    ours = assess(total, model, source.schemas[0].source, options.bins)
    threshold = model.threshold if model.classes == 2 else None
    comparison = pairs.compare(ours, theirs) if pairs else None
    if matched and comparison:
        matched.warn_if_favoured(comparison, reporter)
    return Evaluation(
        ours, model.labels, threshold, model, segments, comparison, mistakes.commonest(classes) if mistakes else ()
    )


def _measure(
    reader: ModelReader, champion: Champion | None, options: MetricOptions, batch: Batch
) -> tuple[Any, Census]:
    by = reader.kept_cells(batch)
    # The codes travel beside the rows, and so follow those that the block keeps.
    codes: dict[Hashable, Any] = {("by", name): cells.codes for name, cells in by.items()}
    block, census = reader.block(replace(batch, beside={**batch.beside, **codes}))

    def measure(model: Model, margins: Floats, part: Block) -> tuple[Any, ...]:
        segments = {name: Coded(cells.values, part.beside["by", name]) for name, cells in by.items()}
        pairs = champion.pairs(model, margins, part, None, options.in_detail) if champion else None
        rows = scored(model, margins, part)
        mistakes = Mistakes.of(rows) if model.classes > 2 else None
        return *options.tallies(rows, segments), pairs, losses_beside_baseline(model, margins, part), mistakes

    return sum_over_parts(block, reader.model, measure), census


def warn_of_one_class(result: Evaluation, reporter: Reporter) -> None:
    if result.assessment.curve is None:
        return
    if result.assessment.metrics["areaUnderROC"] is None:
        reporter.warn("Every row has the same label, so the areas under the curves are undefined.")
    elif lacking := [segment for segment, part in result.segments if part.metrics["areaUnderROC"] is None]:
        reporter.warn(
            f"In {counted(len(lacking), 'segment')} every row has the same label, so the areas under the curves are "
            f"undefined: {listing((f'{segment.column}={segment.shown}' for segment in lacking), 6)}."
        )
