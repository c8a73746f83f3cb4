"""mlsgd predict"""

import io
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.wording import printable
from mlsgd_cli.flags.flag import Flags

if TYPE_CHECKING:
    from mlsgd_cli.io.writers import TableWriter


@options.command(options.model_argument(), options.DATA)
def predict(flags: Flags) -> None:
    """Score data: one output row for each input row, in order.

    Columns are matched by name, and no label is needed.

    \b
    Example:
      zcat tomorrow.csv.gz | mlsgd predict model - > scores.csv
    """
    path = None if flags["output"] == Path("-") else flags["output"]
    if path is None and (flags["json"] or flags["engine"] == "dask"):
        raise UsageError("With --json or --engine dask, the predictions need a place of their own: add -o.")
    with terminal(flags) as user:
        from mlsgd_cli.workflows.predict import run_predict

        user.draws_progress &= path is not None or not sys.stdout.isatty()
        rows = run_predict(flags | {"output": path}, user, _stdout)
        user.result(lambda: {"rows": rows, "output": str(path)}, list)


class _Screen(io.BytesIO):
    def write(self, text: Any) -> int:
        sys.stdout.write("\n".join(map(printable, bytes(text).decode().split("\n"))))
        return len(text)


def _stdout(writer: "TableWriter") -> AbstractContextManager[BinaryIO]:
    if not sys.stdout.isatty():
        return nullcontext(sys.stdout.buffer)
    if writer.format == "parquet":
        raise UsageError("Parquet cannot be shown on a terminal. Add -o, or redirect the output.")
    return _Screen()
