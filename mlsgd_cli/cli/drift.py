"""mlsgd drift"""

from typing import TYPE_CHECKING

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Section, Terminal
from mlsgd_cli.core.errors import fail_gates
from mlsgd_cli.settings.run import Settings

if TYPE_CHECKING:
    from mlsgd_cli.monitoring.drift import Drift

_MOST_COLUMNS_SHOWN = 30


@options.command(options.MODEL, options.DATA)
def drift(settings: Settings, user: Terminal) -> None:
    """Compare data with the rows that a model was trained on.

    No labels are needed. A PSI under 0.1 is commonly read as no change, and one over 0.25 as a large one.

    \b
    Example:
      mlsgd drift model today.csv --max psi=0.25 && mlsgd predict model today.csv -o scores.csv
    """
    from mlsgd_cli.cli.results import gate_sections
    from mlsgd_cli.metrics.gates import failures
    from mlsgd_cli.report.fields import drift_fields
    from mlsgd_cli.workflows.drift import run_drift

    found = run_drift(settings, user)
    user.result(lambda: drift_fields(found), lambda: [*_sections(found), *gate_sections(found.verdicts)])
    fail_gates(failures(found.verdicts))


def _sections(found: "Drift") -> list[Section]:
    whole = found.whole
    columns = [(shift.before.name, *shift.metrics.values()) for shift in whole.columns[:_MOST_COLUMNS_SHOWN]]
    more = [("columns not shown", hidden)] if (hidden := len(whole.columns) - len(columns)) else []
    segments = [
        (
            segment.column,
            segment.shown,
            shifts.rows,
            shifts.score.metrics["psi"],
            *((shifts.columns[0].before.name, shifts.columns[0].metrics["psi"]) if shifts.columns else ("", None)),
        )
        for segment, shifts in found.segments
    ]
    sections = [
        Section("Drift", [("rows", whole.rows), ("psi of the score", whole.score.metrics["psi"]), *more]),
        Section("Columns", columns, ("column", *whole.score.metrics)),
        Section("Segments", segments, ("column", "value", "rows", "psi of the score", "worst column", "its psi")),
    ]
    return [section for section in sections if section.rows]
