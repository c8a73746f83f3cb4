"""mlsgd export"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Section, Terminal
from mlsgd_cli.settings.run import Settings


@options.command(options.MODEL)
def export(settings: Settings, user: Terminal) -> None:
    """Write a SQL query or a Spark pipeline that scores as predict does.

    In Spark: PipelineModel.load(DIR).transform(table). The label, as it was spelled, is in predictedLabel.

    \b
    Example:
      mlsgd export model -o pipeline
      mlsgd export model --dialect postgres --table applications -o score.sql
    """
    from mlsgd_cli.workflows.export import run_export

    fields = run_export(settings, user)
    rows = [("output", fields["output"]), ("input columns", len(fields["inputCols"]))]
    user.result(lambda: fields, lambda: [Section("Query" if fields["format"] == "sql" else "Pipeline", rows)])
