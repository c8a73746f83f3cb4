"""--scores: measuring a table of scores that were made elsewhere."""

import numpy as np

from mlsgd_cli.columns.cells import Cells, targets
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.roles import DEFAULT_LABEL, Roles
from mlsgd_cli.core import InputError, flag, listing
from mlsgd_cli.data import Column, Kind
from mlsgd_cli.loading import load_cells, settle_labels
from mlsgd_cli.metrics.scored import ScoredRows
from mlsgd_cli.metrics.tally import Tally
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.evaluation import Evaluation, MetricOptions
from mlsgd_cli.scoring.segments import BySegment, segment_columns
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import EvaluateOptions


def evaluate_scores(runtime: Runtime, settings: Settings, options: MetricOptions) -> Evaluation:
    """Measure a column of probabilities or margins against the labels beside it."""
    reporter, columns, evaluating = runtime.reporter, settings.group(ColumnOptions), settings.group(EvaluateOptions)
    label, score_col = columns.label_col or DEFAULT_LABEL, evaluating.score_col or "probability"
    source = runtime.open(evaluating.scores, [label, score_col])
    source.schemas[0].require(score_col, f"Name the column of scores with {flag('score-col')}.")
    complete = frozenset([score_col, label] if runtime.read.missing == "error" else [score_col])
    by = (Column(name, Kind.TEXT) for name in segment_columns(options.by, source.schemas[0]))
    roles = Roles((Column(score_col, Kind.NUMBER), *by), label, True, columns.weight_col, complete=complete)
    cells, census, label_counts = load_cells(runtime, source, roles)
    census.refuse_faults([score_col])
    labels = settle_labels(roles, census, label_counts, columns, reporter, many_allowed=False)
    if len(labels.names) != 2:
        raise InputError(
            f"{flag('scores')} needs two classes, and the labels make {len(labels.names)}: {listing(labels.names, 6)}."
        )
    unlabelled, outside_unit_range = cells.aggregate(_count_oddities, labels)
    census.note(Finding.UNLABELLED, "", unlabelled)
    census.announce(reporter, ())
    are_probabilities = not outside_unit_range
    threshold = settings.group(Thresholds).threshold
    if threshold is None:
        threshold = 0.5 if are_probabilities else 0.0
        if not are_probabilities:
            reporter.warn(
                f"Some scores lie outside [0, 1], so they are taken as margins and cut at 0. See {flag('threshold')}."
            )
    total, by_segment = cells.aggregate(_score_tallies, labels, threshold, are_probabilities, options)
    segments = options.assess_segments(by_segment, labels.names)
    return Evaluation(total.assess(labels.names, options.bins), labels, threshold, segments=segments)


def _count_oddities(cells: Cells, labels: Labels) -> tuple[int, int]:
    """Count the rows without a label, and the scores outside [0, 1]."""
    y = targets(cells, labels)
    scores = cells.numbers[y >= 0, 0]
    return int(np.isnan(y).sum()), int(((scores < 0) | (scores > 1)).sum())


def _score_tallies(
    cells: Cells, labels: Labels, threshold: float, are_probabilities: bool, options: MetricOptions
) -> tuple[Tally, BySegment[Tally]]:
    y = targets(cells, labels)
    usable = y >= 0
    scores = cells.numbers[usable, 0]
    probabilities = np.array([1 - scores, scores]) if are_probabilities else None
    rows = ScoredRows(y[usable], cells.weight[usable], (scores > threshold).astype(np.intp), 2, probabilities, scores)
    return options.tallies(rows, {name: Coded(by.values, by.codes[usable]) for name, by in cells.texts.items()})
