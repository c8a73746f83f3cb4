"""mlsgd predict"""

import io
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.wording import printable
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.run import Settings

if TYPE_CHECKING:
    from mlsgd_cli.io.writers import TableWriter


@options.command(options.MODEL, options.DATA)
def predict(settings: Settings, user: Terminal) -> None:
    """Score data: one output row for each input row, in order.

    Columns are matched by name, and no label is needed.

    \b
    Example:
      zcat tomorrow.csv.gz | mlsgd predict model - > scores.csv
    """
    from mlsgd_cli.workflows.predict import run_predict

    path = settings.group(OutputOptions).output
    if path == Path("-"):
        path = None
    if path is None and (user.as_json or settings.value("engine") == "dask"):
        raise UsageError("With --json or --engine dask, the predictions need a place of their own: add -o.")
    if path is None and sys.stdout.isatty():
        user.draws_progress = False
    rows = run_predict(settings.updated(output=path), user, _stdout)
    user.result(lambda: {"rows": rows, "output": str(path)}, list)


class _Screen(io.BytesIO):
    """Standard output on a terminal, where control characters in the data are shown and not obeyed."""

    def write(self, text: Any) -> int:
        sys.stdout.write("\n".join(map(printable, bytes(text).decode().split("\n"))))
        return len(text)


def _stdout(writer: "TableWriter") -> AbstractContextManager[BinaryIO]:
    if not sys.stdout.isatty():
        return nullcontext(sys.stdout.buffer)
    if writer.format == "parquet":
        raise UsageError("Parquet cannot be shown on a terminal. Add -o, or redirect the output.")
    return _Screen()
