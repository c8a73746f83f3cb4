"""`evaluate`: metrics of a model on labelled data, or of a table of scores."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import weighted_classes
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core.batch import Batch
from mlsgd_cli.core.block import Block
from mlsgd_cli.core.errors import UsageError, counted, listing, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.fitting import ClassWeights
from mlsgd_cli.core.settings.reading import Data
from mlsgd_cli.core.sums import add_all
from mlsgd_cli.diagnostics.baseline import losses, warn_if_worse
from mlsgd_cli.families.checks import check_class_weights
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, gates
from mlsgd_cli.metrics.assessment import metric_names
from mlsgd_cli.metrics.gates import check_metric_names, judge
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Runtime, started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.scoring.champion import Champion, load_champion, with_champion
from mlsgd_cli.scoring.curves import curves_output, write_curves
from mlsgd_cli.scoring.evaluation import Asked
from mlsgd_cli.scoring.evaluation import Evaluation as Evaluation
from mlsgd_cli.scoring.measuring import assess, scored
from mlsgd_cli.scoring.reader import ModelReader, Wanted, open_for
from mlsgd_cli.scoring.segments import segment_columns


def evaluate(flags: Flags, reporter: Reporter) -> Evaluation:
    _check_usage(flags)
    curves = flags["curves"] and curves_output(flags["curves"], flags["overwrite"])
    model = model_to_apply(flags) if flags["model"] else None
    limits, columns = gates(flags), filled(ColumnOptions, flags)
    asked = Asked(flags["by"], flags["deciles"] or flags["report"] is not None, flags["num_bins"] or 0)
    check_metric_names((gate.metric for gate in limits), model.metric_names if model else metric_names(2))
    if model and model.classes != 2 and (curves or asked.bins):
        raise UsageError("--curves and --num-bins need a model of two classes.")
    champion = load_champion(flags["champion"], model.family) if model and flags["champion"] else None
    with started(flags, reporter) as runtime:
        if model:
            found = _evaluate_model(runtime, model, champion, flags["data"], columns, flags["class_weights"], asked)
        else:
            from mlsgd_cli.workflows.evaluate_scores import evaluate_scores

            score_col = flags["score_col"] or "probability"
            found = evaluate_scores(runtime, flags["scores"], score_col, columns, flags["threshold"], asked)
    _warn_of_one_class(found, reporter)
    if curves and found.assessment.curve:
        write_curves(found.assessment.curve, curves)
    segments = [(str(segment), own.metrics) for segment, own in found.segments]
    verdicts = judge(limits, found.assessment.metrics, found.comparison.values if found.comparison else None, segments)
    is_weighted = bool(columns.weight_col or flags["class_weights"])
    return replace(found, weighted=is_weighted, verdicts=verdicts, shows_deciles=flags["deciles"])


def _check_usage(flags: Flags) -> None:
    if bool(flags["scores"]) == bool(flags["model"]) or bool(flags["model"]) != bool(flags["data"]):
        raise UsageError("Give MODEL and DATA, or --scores FILE.")
    if flags["model"] and (flags["score_col"] or flags["positive_label"]):
        raise UsageError("--score-col and --positive-label apply to --scores. A model knows its positive class.")
    if flags["scores"] and (flags["thresholds"] or flags["drop_cols"] or flags["champion"] or flags["class_weights"]):
        raise UsageError("--thresholds, --drop-cols, --class-weights and --champion apply to a model, not to --scores.")


def _evaluate_model(
    runtime: Runtime,
    model: Model,
    rival: Model | None,
    data: Sequence[Data],
    columns: ColumnOptions,
    class_weights: ClassWeights,
    asked: Asked,
) -> Evaluation:
    reporter, classes = runtime.reporter, model.labels.names if model.labels else ()
    check_class_weights(class_weights, model.family)
    if model.labels:
        weighted_classes(class_weights, model.labels)
    wanted = Wanted(
        True, columns.label_col, columns.weight_col, asked.by, columns.drop_cols, class_weights=class_weights
    )
    source = open_for(runtime, model, data, replace(wanted, kept=(*asked.by, *(rival.input_columns if rival else ()))))
    wanted = replace(wanted, kept=segment_columns(asked.by, source.schemas[0]))
    reader = ModelReader.of(model, source, wanted, reporter)
    champion = Champion.facing(model, rival, reporter) if rival else None
    source = with_champion(source, rival, replace(wanted, label_col=reader.roles.label), reporter, runtime.read)
    found = runtime.engine.scan(source.splits(reader.roles), partial(_measure, reader, champion, asked))
    if found is None or not found[-1].counts[Finding.ROW, ""]:
        raise source.empty_error()
    (total, by_segment, pairs, loss_sums), census = found
    reader.announce(census, reporter)
    if model.weight_col and not columns.weight_col:
        reporter.warn(
            f"The model was trained with the weights in {quoted(model.weight_col)}, and here all rows count equally. "
            "--weight-col weighs them."
        )
    elif model.class_weights and not class_weights:
        reporter.warn("The model was trained with --class-weights, and here the classes count as they occur.")
    else:
        warn_if_worse(loss_sums, model, "these rows", reporter)
    segments = asked.assess_segments(by_segment, classes)
    theirs = pairs.assess_champion(classes, asked.bins) if pairs and total.rows else None
    ours = assess(total, model, source.schemas[0].source, asked.bins)
    threshold = model.threshold if model.classes == 2 else None
    return Evaluation(ours, model.labels, threshold, model, segments, pairs and pairs.compare(ours, theirs))


def _measure(reader: ModelReader, champion: Champion | None, asked: Asked, batch: Batch) -> tuple[Any, Census]:
    by = {name: Coded.of(batch.verbatim[name], batch.style.null_values) for name in reader.roles.kept}
    block, census = reader.block(replace(batch, beside={**batch.beside, **{("by", n): c.codes for n, c in by.items()}}))
    model = reader.model

    def measure(part: Block) -> tuple[Any, ...]:
        margins = model.margins(part.x, part.offset)
        own = {name: Coded(cells.values, part.beside["by", name]) for name, cells in by.items()}
        pairs = champion and champion.pairs(model, margins, part, None, asked.in_detail)
        return *asked.tallies(scored(model, margins, part), own), pairs, losses(model, margins, part)

    return add_all(map(measure, block.parts(len(model.weights.intercepts)))), census


def _warn_of_one_class(found: Evaluation, reporter: Reporter) -> None:
    if found.assessment.curve is None:
        return
    if found.assessment.metrics["areaUnderROC"] is None:
        reporter.warn("Every row has the same label, so the areas under the curves are undefined.")
    elif lacking := [segment for segment, own in found.segments if own.metrics["areaUnderROC"] is None]:
        reporter.warn(
            f"In {counted(len(lacking), 'segment')} every row has the same label, so the areas under the curves are "
            f"undefined: {listing((f'{segment.column}={segment.shown}' for segment in lacking), 6)}."
        )
