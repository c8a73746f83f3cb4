"""`evaluate`: metrics of a model on labelled data, or of a table of scores."""

from dataclasses import replace

from mlsgd_cli.core import Reporter, SettingError, flag
from mlsgd_cli.diagnostics.idle_flags import warn_of_idle_flags
from mlsgd_cli.metrics.directions import BINARY, INTERVAL_METRICS
from mlsgd_cli.metrics.gates import check_metric_names, judge
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_to_apply
from mlsgd_cli.scoring.champion import load_champion
from mlsgd_cli.scoring.curve_files import curves_output, write_curves
from mlsgd_cli.scoring.evaluation import Evaluation, MetricOptions, evaluate_model, warn_of_one_class
from mlsgd_cli.scoring.measuring import intervals_of
from mlsgd_cli.scoring.score_table import evaluate_scores
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import GateOptions
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import EvaluateOptions


def run_evaluate(settings: Settings, reporter: Reporter) -> Evaluation:
    outputs = settings.group(OutputOptions)
    evaluating = settings.group(EvaluateOptions)
    report = report_output(outputs, evaluating.curves, settings.model)
    _check_usage(settings, evaluating)
    curves = curves_output(evaluating.curves, outputs.overwrite) if evaluating.curves else None
    model = model_to_apply(settings) if settings.model else None
    gating = settings.group(GateOptions)
    intervals = intervals_of(model, settings.value("interval"), reporter) if model else None
    options = MetricOptions(gating.by, evaluating.deciles or report is not None, evaluating.num_bins, intervals)
    compared = model.metric_names if model else BINARY
    for gate in gating.gates:
        check_metric_names([gate.metric], [*compared, *(INTERVAL_METRICS if intervals and gate.on != "gain" else ())])
    if model and model.classes != 2 and (curves or options.bins):
        raise SettingError(f"{flag('curves')} and {flag('num-bins')} need a model of two classes.")
    champion = load_champion(gating.champion, model.family) if model and gating.champion else None
    with started(settings, reporter) as runtime:
        if model:
            result = evaluate_model(runtime, settings, model, champion, options)
        else:
            result = evaluate_scores(runtime, settings, options)
    warn_of_one_class(result, reporter)
    if curves and result.assessment.curve:
        write_curves(result.assessment.curve, curves)
    segments = [(str(segment), assessment.metrics) for segment, assessment in result.segments]
    gains = result.comparison.values if result.comparison else None
    verdicts = judge(gating.gates, result.assessment.metrics, gains, segments)
    is_weighted = bool(settings.group(ColumnOptions).weight_col or settings.group(FitParams).class_weights)
    result = replace(result, weighted=is_weighted, verdicts=verdicts, shows_deciles=evaluating.deciles)
    warn_of_idle_flags(settings, model, reporter)
    if report:
        from mlsgd_cli.report.page import write_evaluation_page

        write_evaluation_page(report, result, settings.data or evaluating.scores, reporter.warnings)
    return result


def _check_usage(settings: Settings, evaluating: EvaluateOptions) -> None:
    if bool(evaluating.scores) == bool(settings.model) or bool(settings.model) != bool(settings.data):
        raise SettingError(f"Give MODEL and DATA, or {flag('scores')} FILE.")
    if settings.model and (evaluating.score_col or settings.value("positive_label")):
        raise SettingError(
            f"{flag('score-col')} and {flag('positive-label')} apply to {flag('scores')}. A model knows its positive "
            "class."
        )
    if evaluating.scores and any(
        map(settings.value, ("thresholds", "drop_cols", "champion", "class_weights", "interval"))
    ):
        raise SettingError(
            f"{flag('thresholds')}, {flag('drop-cols')}, {flag('class-weights')}, {flag('interval')} and "
            f"{flag('champion')} apply to a model, not to {flag('scores')}."
        )
