"""`tune`: choose the penalty by cross-validation, and then go on as `train` does."""

from dataclasses import replace

from mlsgd_cli.core import Reporter
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.fitting.cross_validation import cross_validate, fit_each
from mlsgd_cli.fitting.final_fit import TrainResult, fit_and_judge, refitted
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.prepare.build import build_training_set
from mlsgd_cli.report.coefficients import CoefficientPath
from mlsgd_cli.report.output import report_output
from mlsgd_cli.runtime import started
from mlsgd_cli.saving.folders import model_output
from mlsgd_cli.settings.fitting import TuneOptions
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.workflows.train import write_outputs


def run_tune(settings: Settings, reporter: Reporter) -> TrainResult:
    """Run the command. Without an output, as in Python, the model is only returned."""
    outputs = settings.group(OutputOptions)
    output = model_output(outputs.output, outputs.overwrite) if outputs.output else None
    job = settings.updated(reg_param=None, elastic_net_param=None, folds=None).train_job()
    search = settings.group(TuneOptions)
    report = report_output(outputs, outputs.output)
    with started(settings, reporter) as runtime:
        if search.metric:
            check_metric_names([search.metric], family_of(job.params).metrics(0))
        data = build_training_set(runtime, job, search.folds)
        trainer = data.trainer(reporter)
        grid = cross_validate(data, trainer, search, reporter)
        # A regression's intervals need errors out of sample. Without a hold-out, the folds give them.
        folds = 1 if data.hold_out or data.unfitted.labels else search.folds
        result = fit_and_judge(data, trainer, grid.best.params, folds, reporter, in_detail=report is not None)
        path = None
        if report:
            penalties = [point.params for point in grid.path(grid.best.params.elastic_net_param)]
            path = CoefficientPath.of(result.model, penalties, fit_each(data, trainer, penalties))
        result = refitted(runtime, data, grid.best.params, result)
    return write_outputs(replace(result, grid=grid), settings, reporter, output, report, path)
