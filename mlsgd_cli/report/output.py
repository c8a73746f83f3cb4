"""Where --report is written. This is checked before any work, and without loading the libraries that draw."""

from mlsgd_cli.core import SettingError, flag, lies_within, require_extra
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.settings.output import OutputOptions


def report_output(outputs: OutputOptions, *folders: object) -> Output | None:
    """Check --report against the command's other `folders`. Each is replaced whole, and would lose a report in it."""
    if outputs.report is None:
        return None
    require_extra("report", flag("report"), "jinja2", "matplotlib")
    if any(lies_within(outputs.report, path) for path in folders):
        raise SettingError(f"{flag('report')} must lie outside the command's other outputs.")
    return Output(outputs.report, outputs.overwrite)
