"""mlsgd export"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.options import Flags, flag
from mlsgd_cli.cli.terminal import Section, terminal


@options.command(
    [options.MODEL],
    {
        "Output": [
            flag(
                "-o", "--output", type=options.PATH, required=True, metavar="DIR", help="The pipeline folder to write."
            ),
            options.OVERWRITE,
        ]
    },
)
def export(flags: Flags) -> None:
    """Write a Spark PipelineModel that scores the raw table as predict does.

    In Spark: PipelineModel.load(DIR).transform(table). The label, as it was spelled, is in predictedLabel.

    \b
    Example:
      mlsgd export model -o pipeline
    """
    with terminal(flags) as user:
        from mlsgd_cli.workflows.shared.models import export_pipeline, model_output

        model = export_pipeline(flags["model"], model_output(flags["output"], flags["overwrite"]))
        columns = model.design.columns
        user.result(
            lambda: {"output": str(flags["output"]), "inputCols": columns},
            lambda: [Section("Pipeline", [("output", flags["output"]), ("input columns", len(columns))])],
        )
