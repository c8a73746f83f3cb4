"""mlsgd export"""

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Section, terminal
from mlsgd_cli.flags.flag import Flags


@options.command(options.model_argument())
def export(flags: Flags) -> None:
    """Write a SQL query or a Spark pipeline that scores as predict does.

    In Spark: PipelineModel.load(DIR).transform(table). The label, as it was spelled, is in predictedLabel.

    \b
    Example:
      mlsgd export model -o pipeline
      mlsgd export model --dialect postgres --table applications -o score.sql
    """
    with terminal(flags) as user:
        from mlsgd_cli.workflows.export import run_export

        fields = run_export(flags, user)
        rows = [("output", fields["output"]), ("input columns", len(fields["inputCols"]))]
        user.result(lambda: fields, lambda: [Section("Query" if fields["format"] == "sql" else "Pipeline", rows)])
