"""mlsgd evaluate"""

from typing import TYPE_CHECKING, Any

import click

from mlsgd_cli.cli import options, results, running
from mlsgd_cli.cli.options import Flags, flag
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.settings.columns import ColumnOptions

if TYPE_CHECKING:
    from mlsgd_cli.workflows.evaluate import Evaluation


@options.command(
    [click.Argument(["model"], type=options.PATH, required=False), click.Argument(["data"], nargs=-1)],
    {
        "Output": [
            flag("--curves", type=options.PATH, metavar="DIR", help="Write roc.csv, pr.csv and thresholds.csv."),
            flag(
                "--num-bins",
                type=click.IntRange(0),
                metavar="N",
                help="Bin the curves as Spark does.  [default: exact]",
            ),
            options.REPORT,
            options.OVERWRITE,
        ],
        "Deciding": [*options.GATES, *options.THRESHOLDS],
        "Scores made elsewhere": [
            flag(
                "--scores", multiple=True, metavar="FILE", help="A table of binary scores, in place of MODEL and DATA."
            ),
            flag("--score-col", metavar="NAME", help="Its column of scores.  [default: probability]"),
            options.POSITIVE_LABEL,
        ],
        "Columns": [options.LABEL_COL, options.WEIGHT_COL, options.DROP_COLS],
        "Reading": options.READING,
        "Running": options.ENGINE,
    },
)
def evaluate(flags: Flags) -> None:
    """Measure a model on labelled data, or measure a table of scores.

    \b
    Example:
      mlsgd evaluate model holdout.parquet --min areaUnderROC=0.8 --json
      mlsgd evaluate --scores scores.csv --label-col Churn
    """
    _check_usage(flags)
    with terminal(flags) as user:
        from mlsgd_cli.metrics.assessment import metric_names
        from mlsgd_cli.metrics.gates import check_metric_names, judge
        from mlsgd_cli.workflows import evaluate as workflow

        curves = flags["curves"] and workflow.curves_output(flags["curves"], flags["overwrite"])
        report = running.report_output(flags, flags["curves"], flags["model"])
        model = running.model_to_apply(flags["model"], flags) if flags["model"] else None
        gates, columns, bins = options.gates(flags), options.filled(ColumnOptions, flags), flags["num_bins"] or 0
        check_metric_names((gate.metric for gate in gates), model.metric_names if model else metric_names(2))
        if model and model.classes != 2 and (curves or bins):
            raise UsageError("--curves and --num-bins need a model of two classes.")
        with running.runtime(flags, user) as runtime:
            if model:
                found = workflow.evaluate_model(runtime, model, flags["data"], columns, bins, report is not None)
            else:
                score_col = flags["score_col"] or "probability"
                found = workflow.evaluate_scores(runtime, flags["scores"], score_col, columns, flags["threshold"], bins)
        assessment = found.assessment
        verdicts = judge(gates, assessment.metrics)
        if assessment.curve and assessment.metrics["areaUnderROC"] is None:
            user.warn("Every row has the same label, so the areas under the curves are undefined.")
        if curves and assessment.curve:
            workflow.write_curves(assessment.curve, curves)
        if report:
            from mlsgd_cli.report.page import evaluation_page, write_page

            write_page(evaluation_page(found, model, verdicts, flags["data"] or flags["scores"], user.warnings), report)
        user.result(
            lambda: _fields(found, columns) | {"gates": results.gate_fields(verdicts)},
            lambda: [
                results.metrics_section({"weighted" if columns.weight_col else "value": assessment}),
                *results.class_sections(assessment),
                *results.gate_sections(verdicts),
            ],
        )
        running.fail_gates([str(verdict) for verdict in verdicts if not verdict.passed])


def _check_usage(flags: Flags) -> None:
    if bool(flags["scores"]) == bool(flags["model"]) or bool(flags["model"]) != bool(flags["data"]):
        raise UsageError("Give MODEL and DATA, or --scores FILE.")
    if flags["model"] and (flags["score_col"] or flags["positive_label"]):
        raise UsageError("--score-col and --positive-label apply to --scores. A model knows its positive class.")
    if flags["scores"] and (flags["thresholds"] or flags["drop_cols"]):
        raise UsageError("--thresholds and --drop-cols apply to a model, not to --scores.")


def _fields(found: "Evaluation", columns: ColumnOptions) -> dict[str, Any]:
    assessment = found.assessment
    fields = {"rows": assessment.rows, "weighted": columns.weight_col is not None, "metrics": assessment.metrics}
    if found.labels is None:
        return fields
    return fields | {
        "classes": found.labels.names,
        "threshold": found.threshold,
        "confusionMatrix": None if assessment.confusion is None else assessment.confusion.tolist(),
        "byLabel": assessment.by_label,
    }
