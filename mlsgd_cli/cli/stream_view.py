"""A stream's batches as JSON lines, as tab-separated lines, or as a live table."""

import sys
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from mlsgd_cli.cli.terminal import Section, Terminal, print_sections, rich_table
from mlsgd_cli.core import as_flags, json_line
from mlsgd_cli.settings.output import CommonOptions

if TYPE_CHECKING:
    from rich.live import Live

    from mlsgd_cli.streaming.runner import BatchOutcome

_ROWS_SHOWN = 10
_TREND_LENGTH = 60
_METRICS_SHOWN = ("rmse", "mae", "r2", "logLoss", "accuracy", "areaUnderROC")
_HEIGHTS = "▁▂▃▄▅▆▇█"


class StreamView(Terminal):
    def __init__(self, options: CommonOptions) -> None:
        super().__init__(replace(options, debug=False))
        self.draws_progress = False
        self._said: deque[str] = deque(maxlen=100)
        self._rows: deque[list[Any]] = deque(maxlen=_TREND_LENGTH)
        self._live: Live | None = None

    def show_warning(self, message: str) -> None:
        """Say a notice once, though every batch may give it. It stays in each batch's JSON."""
        if message not in self._said:
            self._said.append(message)
            if self._live:  # The table leaves the screen meanwhile, so that the notice goes above it.
                table = self._live.renderable
                self._live.update("", refresh=True)
            super().show_warning(message)
            if self._live:
                self._live.update(table, refresh=True)
        del self.warnings[:-100]

    def show(self, outcome: "BatchOutcome") -> None:
        if self.as_json:
            click.echo(json_line(_fields(outcome), self.warnings))
        elif outcome.before and outcome.model:
            from mlsgd_cli.metrics.directions import family_metrics

            shown = *family_metrics(outcome.before.metrics)[:1], *_METRICS_SHOWN
            metrics = {name: outcome.before.metrics[name] for name in shown if name in outcome.before.metrics}
            metrics = {name: value for name, value in metrics.items() if name != "logLoss" or value is not None}
            header = ["batch", "source", "rows", *metrics]
            row = [outcome.model.training["batches"], outcome.source, outcome.before.rows, *metrics.values()]
            self._rows.append(row)
            if sys.stdout.isatty():
                self._draw(header)
            else:
                print_sections([Section("Batch", [row], header if len(self._rows) == 1 else ())])
        self.warnings.clear()

    def _draw(self, header: list[str]) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            self._live = Live(auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
            self._live.start()
        values = [row[3] for row in self._rows]
        low = min(values)
        span = max(values) - low or 1.0
        trend = "".join(_HEIGHTS[min(7, int(8 * (value - low) / span))] for value in values if span < float("inf"))
        table = rich_table(Section("", list(self._rows)[-_ROWS_SHOWN:], header))
        title = Text("Each batch, scored before it was learned", style="bold")
        self._live.update(Group(title, table, Text.assemble(f"\n  {header[3]} ", (trend, "cyan"))), refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()


def _fields(outcome: "BatchOutcome") -> dict[str, Any]:
    training = outcome.model.training if outcome.model else {}
    fit = training if outcome.before else {}
    return {
        "batch": fit.get("batches"),
        "source": outcome.source,
        "rows": outcome.before.rows if outcome.before else 0,
        "totalRows": training.get("rows", 0),
        "metrics": outcome.before.metrics if outcome.before else None,
        "iterations": fit.get("iterations"),
        "objective": fit.get("objective"),
        "error": as_flags(outcome.error) if outcome.error else None,
    }
