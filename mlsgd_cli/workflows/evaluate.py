"""`evaluate`: metrics of a model on labelled data, or of a table of scores."""

from dataclasses import replace

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.flags.jobs import filled, gates
from mlsgd_cli.metrics.directions import BINARY
from mlsgd_cli.metrics.gates import check_metric_names, judge
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.scoring.champion import load_champion
from mlsgd_cli.scoring.curves import curves_output, write_curves
from mlsgd_cli.scoring.evaluation import Evaluation, MetricOptions, evaluate_model, warn_of_one_class
from mlsgd_cli.settings.columns import ColumnOptions


def run_evaluate(flags: Flags, reporter: Reporter) -> Evaluation:
    report = report_output(flags, flags["curves"], flags["model"])
    _check_usage(flags)
    curves = curves_output(flags["curves"], flags["overwrite"]) if flags["curves"] else None
    model = model_to_apply(flags) if flags["model"] else None
    limits, columns = gates(flags), filled(ColumnOptions, flags)
    options = MetricOptions(flags["by"], in_detail=flags["deciles"] or report is not None, bins=flags["num_bins"] or 0)
    check_metric_names((gate.metric for gate in limits), model.metric_names if model else BINARY)
    if model and model.classes != 2 and (curves or options.bins):
        raise UsageError("--curves and --num-bins need a model of two classes.")
    champion = load_champion(flags["champion"], model.family) if model and flags["champion"] else None
    with started(flags, reporter) as runtime:
        if model:
            found = evaluate_model(runtime, model, champion, flags["data"], columns, flags["class_weights"], options)
        else:
            from mlsgd_cli.scoring.score_table import evaluate_scores

            score_col = flags["score_col"] or "probability"
            found = evaluate_scores(runtime, flags["scores"], score_col, columns, flags["threshold"], options)
    warn_of_one_class(found, reporter)
    if curves and found.assessment.curve:
        write_curves(found.assessment.curve, curves)
    segments = [(str(segment), own.metrics) for segment, own in found.segments]
    verdicts = judge(limits, found.assessment.metrics, found.comparison.values if found.comparison else None, segments)
    is_weighted = bool(columns.weight_col or flags["class_weights"])
    found = replace(found, weighted=is_weighted, verdicts=verdicts, shows_deciles=flags["deciles"])
    warn_of_idle_flags("evaluate", flags, model, reporter)
    if report:
        from mlsgd_cli.report.page import evaluation_page, write_page

        write_page(lambda: evaluation_page(found, flags["data"] or flags["scores"], reporter.warnings), report)
    return found


def _check_usage(flags: Flags) -> None:
    if bool(flags["scores"]) == bool(flags["model"]) or bool(flags["model"]) != bool(flags["data"]):
        raise UsageError("Give MODEL and DATA, or --scores FILE.")
    if flags["model"] and (flags["score_col"] or flags["positive_label"]):
        raise UsageError("--score-col and --positive-label apply to --scores. A model knows its positive class.")
    if flags["scores"] and (flags["thresholds"] or flags["drop_cols"] or flags["champion"] or flags["class_weights"]):
        raise UsageError("--thresholds, --drop-cols, --class-weights and --champion apply to a model, not to --scores.")
