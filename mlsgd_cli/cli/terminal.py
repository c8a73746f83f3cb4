"""Notices and progress on stderr, results on stdout. rich loads only when there is a terminal to draw on."""

import io
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import click

from mlsgd_cli.core import Reporter, SettingError, as_flags, json_line, printable, shown
from mlsgd_cli.settings.output import CommonOptions

if TYPE_CHECKING:
    from rich.progress import Progress
    from rich.table import Table

    from mlsgd_cli.io.writers import TableWriter

_SECONDS_BEFORE_PROGRESS = 0.2


class Section(NamedTuple):
    title: str
    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()
    digits: int = 6  # On a terminal.


class Terminal(Reporter):
    def __init__(self, options: CommonOptions) -> None:
        super().__init__()
        self.as_json = options.json
        self._options = options
        self.draws_progress = not options.quiet and sys.stderr is not None and sys.stderr.isatty()
        self._began = self._last_mark = time.perf_counter()
        self._progress: Progress | None = None
        self._stage = ""

    def warn(self, message: str) -> None:
        super().warn(as_flags(message))

    def show_warning(self, message: str) -> None:
        if not self._options.quiet:
            self._say(f"Notice: {message}")

    def finished(self, stage: str) -> None:
        now = time.perf_counter()
        if self._options.debug:
            self._say(f"Time: {stage} {now - self._last_mark:.3f} s")
        self._last_mark = now

    def _say(self, line: str) -> None:
        self.clear_progress()
        click.echo(printable(line), err=True)

    def progress(self, stage: str, done: float, total: float | None, detail: str = "") -> None:
        if not self.draws_progress or time.perf_counter() - self._began < _SECONDS_BEFORE_PROGRESS:
            return
        if self._progress is None or stage != self._stage:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            self.clear_progress()
            columns = TextColumn(stage), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
            self._stage = stage
            self._progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._progress.add_task(detail, total=total)
            self._progress.start()
        self._progress.update(self._progress.task_ids[0], completed=done, description=detail)

    def clear_progress(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def close(self) -> None:
        self.clear_progress()

    def result(self, fields: Callable[[], dict[str, Any]], sections: Callable[[], Sequence[Section]]) -> None:
        self.clear_progress()
        if self.as_json:
            reader = {"reader": self.reader} if self.reader else {}
            click.echo(json_line(fields() | reader, self.warnings))
        else:
            print_sections(sections())


def print_sections(sections: Sequence[Section]) -> None:
    """Print aligned tables on a terminal, and in a pipe lines of tab-separated cells that begin with the title."""
    if not sys.stdout.isatty():
        for section in sections:
            rows = [section.header, *section.rows] if section.header else section.rows
            for row in rows:
                click.echo("\t".join(_plain(cell) for cell in [section.title, *row] if not isinstance(cell, Bar)))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    for number, section in enumerate(sections):
        console.print(Text("\n" * bool(number) + printable(section.title), style="bold"))
        console.print(rich_table(section))


def _plain(cell: object) -> str:
    """Return a cell for a program to read: numbers keep all their digits and have no separators."""
    if isinstance(cell, Sketch):
        return cell.effect
    return repr(cell) if isinstance(cell, float) or type(cell) is int else shown(cell)


class Bar(NamedTuple):
    """A cell that a terminal draws as a bar, and a pipe leaves out."""

    share: float  # From -1 to 1.
    width: int = 20


class Sketch(NamedTuple):
    """A cell that a terminal draws as two lines of blocks. A pipe gets the first."""

    effect: str
    rows: str


def rich_table(section: Section) -> "Table":
    from rich.table import Table
    from rich.text import Text

    def drawn(cell: object) -> Text:
        if isinstance(cell, Bar):
            return Text("█" * round(cell.width * abs(cell.share)) or "▏", style="cyan" if cell.share > 0 else "magenta")
        if isinstance(cell, Sketch):
            return Text.assemble((cell.effect, "cyan"), "\n", (cell.rows, "dim"))
        return Text(shown(cell, section.digits), style={"FAILED": "bold red", "passed": "green"}.get(str(cell), ""))

    table = Table(box=None, show_header=bool(section.header), header_style="dim", padding=(0, 0, 0, 2))
    for position in range(max(map(len, [section.header, *section.rows]))):
        name = section.header[position] if position < len(section.header) else ""
        is_numeric = all(isinstance(row[position], int | float | None) or row[position] == "" for row in section.rows)
        table.add_column(Text(printable(name)), justify="right" if is_numeric else "left", overflow="fold")
    for row in section.rows:
        table.add_row(*map(drawn, row))
    return table


class _Screen(io.BytesIO):
    """Standard output on a terminal, where control characters in the data are shown and not obeyed."""

    def write(self, text: Any) -> int:
        sys.stdout.write("\n".join(map(printable, bytes(text).decode().split("\n"))))
        return len(text)


def scores_sink(writer: "TableWriter") -> AbstractContextManager[BinaryIO]:
    """Open standard output for the rows that `predict` writes."""
    if not sys.stdout.isatty():
        return nullcontext(sys.stdout.buffer)
    if writer.format == "parquet":
        raise SettingError("Parquet cannot be shown on a terminal. Add -o, or redirect the output.")
    return _Screen()
