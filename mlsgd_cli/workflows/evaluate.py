"""`evaluate`: metrics of a model on labelled data, or of a table of scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.roles import DEFAULT_LABEL, Roles
from mlsgd_cli.columns.targets import targets
from mlsgd_cli.core.batch import Batch, Column, Kind
from mlsgd_cli.core.errors import DataError, UsageError, listing
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.reading import Data
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, gates
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.metrics.assessment import Assessment, metric_names
from mlsgd_cli.metrics.gates import Verdict, check_metric_names, judge
from mlsgd_cli.metrics.ranking import Curve
from mlsgd_cli.metrics.scored import Scored
from mlsgd_cli.model import Model
from mlsgd_cli.workflows.shared.measuring import Tally, assess, tally
from mlsgd_cli.workflows.shared.models import model_to_apply
from mlsgd_cli.workflows.shared.runtime import Runtime, started
from mlsgd_cli.workflows.shared.scoring import ModelReader, Wanted, open_for
from mlsgd_cli.workflows.shared.survey import read_all, settle_labels

_CURVE_FILES = ("roc.csv", "pr.csv", "thresholds.csv")


@dataclass(frozen=True)
class Evaluation:
    assessment: Assessment
    labels: Labels | None
    threshold: float | None
    model: Model | None = None  # None for a table of scores.
    weighted: bool = False
    verdicts: Sequence[Verdict] = ()

    @property
    def failures(self) -> list[str]:
        return [str(verdict) for verdict in self.verdicts if not verdict.passed]


def evaluate(flags: Flags, reporter: Reporter) -> Evaluation:
    _check_usage(flags)
    curves = flags["curves"] and _curves_output(flags["curves"], flags["overwrite"])
    model = model_to_apply(flags) if flags["model"] else None
    limits, columns, bins = gates(flags), filled(ColumnOptions, flags), flags["num_bins"] or 0
    check_metric_names((gate.metric for gate in limits), model.metric_names if model else metric_names(2))
    if model and model.classes != 2 and (curves or bins):
        raise UsageError("--curves and --num-bins need a model of two classes.")
    with started(flags, reporter) as runtime:
        if model:
            found = _evaluate_model(runtime, model, flags["data"], columns, bins, flags["report"] is not None)
        else:
            score_col = flags["score_col"] or "probability"
            found = _evaluate_scores(runtime, flags["scores"], score_col, columns, flags["threshold"], bins)
    assessment = found.assessment
    if assessment.curve and assessment.metrics["areaUnderROC"] is None:
        reporter.warn("Every row has the same label, so the areas under the curves are undefined.")
    if curves and assessment.curve:
        _write_curves(assessment.curve, curves)
    return replace(found, weighted=columns.weight_col is not None, verdicts=judge(limits, assessment.metrics))


def _check_usage(flags: Flags) -> None:
    if bool(flags["scores"]) == bool(flags["model"]) or bool(flags["model"]) != bool(flags["data"]):
        raise UsageError("Give MODEL and DATA, or --scores FILE.")
    if flags["model"] and (flags["score_col"] or flags["positive_label"]):
        raise UsageError("--score-col and --positive-label apply to --scores. A model knows its positive class.")
    if flags["scores"] and (flags["thresholds"] or flags["drop_cols"]):
        raise UsageError("--thresholds and --drop-cols apply to a model, not to --scores.")


def _evaluate_model(
    runtime: Runtime, model: Model, data: Sequence[Data], columns: ColumnOptions, bins: int, sampled: bool
) -> Evaluation:
    wanted = Wanted(True, columns.label_col, columns.weight_col, drop_cols=columns.drop_cols)
    source = open_for(runtime, model, data, wanted)
    reader = ModelReader.of(model, source, wanted, runtime.reporter)
    found = runtime.engine.scan(source.splits(reader.roles), partial(_measure, reader, sampled))
    if found is None or not found[1].counts[Seen.ROW, ""]:
        raise source.empty_error()
    reader.announce(found[1], runtime.reporter)
    assessment = assess(found[0], model, source.schemas[0].source, bins)
    return Evaluation(assessment, model.labels, model.threshold if model.classes == 2 else None, model)


def _measure(reader: ModelReader, sampled: bool, batch: Batch) -> tuple[Tally | None, Census]:
    block, census = reader.block(batch)
    return tally(block, reader.model, sampled=sampled), census


def _evaluate_scores(
    runtime: Runtime, data: Sequence[Data], score_col: str, columns: ColumnOptions, threshold: float | None, bins: int
) -> Evaluation:
    label, reporter = columns.label_col or DEFAULT_LABEL, runtime.reporter
    source = runtime.open(data, [label, score_col])
    source.schemas[0].require(score_col, "Name the column of scores with --score-col.")
    complete = frozenset([score_col, label] if runtime.read.missing == "error" else [score_col])
    roles = Roles((Column(score_col, Kind.NUMBER),), label, True, columns.weight_col, complete=complete)
    cells, census, label_counts = read_all(runtime, source, roles)
    census.refuse_faults([score_col])
    labels = settle_labels(roles, census, label_counts, columns.positive_label, False, reporter)
    if len(labels.names) != 2:
        raise DataError(
            f"--scores needs two classes, and the labels make {len(labels.names)}: {listing(labels.names, 6)}."
        )
    unlabelled, outside_unit_range = cells.aggregate(_count_oddities, labels)
    census.note(Seen.UNLABELLED, "", unlabelled)
    census.announce(reporter, ())
    are_probabilities = not outside_unit_range
    if threshold is None:
        threshold = 0.5 if are_probabilities else 0.0
        if not are_probabilities:
            reporter.warn("Some scores lie outside [0, 1], so they are taken as margins and cut at 0. See --threshold.")
    total = cells.aggregate(_tally_scores, labels, threshold, are_probabilities)
    return Evaluation(total.assess(labels.names, bins), labels, threshold)


def _count_oddities(cells: Cells, labels: Labels) -> tuple[int, int]:
    """Rows without a label, and scores outside [0, 1]."""
    y = targets(cells, labels)
    scores = cells.numbers[y >= 0, 0]
    return int(np.isnan(y).sum()), int(((scores < 0) | (scores > 1)).sum())


def _tally_scores(cells: Cells, labels: Labels, threshold: float, are_probabilities: bool) -> Tally:
    y = targets(cells, labels)
    usable = y >= 0
    scores, truth = cells.numbers[usable, 0], y[usable]
    probabilities = np.array([1 - scores, scores]) if are_probabilities else None
    return Tally.of(Scored(truth, cells.weight[usable], (scores > threshold).astype(np.intp), 2, probabilities, scores))


def _curves_output(path: Path, overwrite: bool) -> Output:
    return Output(path, overwrite, lambda folder: all(entry.name in _CURVE_FILES for entry in folder.iterdir()))


def _write_curves(curve: Curve, output: Output) -> None:
    tables = (
        pa.table(list(curve.roc()), ["fpr", "tpr"]),
        pa.table(list(curve.pr()), ["recall", "precision"]),
        pa.table(
            [curve.thresholds, curve.precision, curve.recall, curve.f_measure],
            ["threshold", "precision", "recall", "fMeasure"],
        ),
    )
    writer = TableWriter()
    with output.staged() as folder:
        folder.mkdir()
        for name, table in zip(_CURVE_FILES, tables, strict=True):
            with (folder / name).open("wb") as file:
                writer.write((writer.render(pa.table(part)) for part in table.to_batches(1 << 17)), file)
