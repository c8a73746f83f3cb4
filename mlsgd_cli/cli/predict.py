"""mlsgd predict"""

import io
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from mlsgd_cli.cli import options, running
from mlsgd_cli.cli.options import Flags, flag, names_flag, switch
from mlsgd_cli.cli.terminal import terminal
from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.wording import printable

if TYPE_CHECKING:
    from mlsgd_cli.io.writers import TableWriter

SCORE_COLUMNS = [
    flag("--output-format", type=click.Choice(["csv", "parquet", "jsonl"]), help="[default: by extension, else csv]"),
    names_flag("--keep-cols", "Columns to copy to the output, after the model's --id-cols."),
    switch("--raw", help="Add the margin, or one for each class."),
    switch("--escape-formulas", help="Make text cells inert for a spreadsheet."),
]


@options.command(
    [options.MODEL, options.DATA],
    {
        "Output": [
            flag(
                "-o",
                "--output",
                type=options.PATH,
                metavar="FILE",
                help="With --engine dask, a folder.  [default: stdout]",
            ),
            options.OVERWRITE,
            *SCORE_COLUMNS,
            switch("--no-ids", help="Leave out the model's --id-cols."),
            *options.THRESHOLDS,
        ],
        "Columns of a model without names": [options.LABEL_COL, options.DROP_COLS],
        "Reading": options.READING,
        "Running": options.ENGINE,
    },
)
def predict(flags: Flags) -> None:
    """Score data: one output row for each input row, in order.

    Columns are matched by name, and no label is needed.

    \b
    Example:
      zcat tomorrow.csv.gz | mlsgd predict model - > scores.csv
    """
    with terminal(flags) as user:
        from mlsgd_cli.io.atomic import Output
        from mlsgd_cli.workflows import predict as workflow
        from mlsgd_cli.workflows.predict.parts import holds_only_parts, predict_in_parts
        from mlsgd_cli.workflows.shared.scoring import Wanted, open_for

        path, in_parts = None if flags["output"] == Path("-") else flags["output"], flags["engine"] == "dask"
        if path is None and (user.as_json or in_parts):
            raise UsageError("With --json or --engine dask, the predictions need a place of their own: add -o.")
        writer = table_writer(flags, path)
        output = path and Output(path, flags["overwrite"], holds_only_parts if in_parts else None)
        model = running.model_to_apply(flags["model"], flags)
        kept = tuple(dict.fromkeys([*(() if flags["no_ids"] else model.id_cols), *flags["keep_cols"]]))
        wanted = Wanted(False, flags["label_col"], kept=kept, drop_cols=flags["drop_cols"])
        user.draws_progress &= path is not None or not sys.stdout.isatty()
        with running.runtime(flags, user) as runtime:
            source = open_for(runtime, model, flags["data"], wanted)
            predictor = workflow.Predictor.of(runtime, model, source, wanted, writer, flags["raw"])
            if output and in_parts:
                rows = predict_in_parts(runtime, source, predictor, output)
            else:
                rows = workflow.predict(runtime, source, predictor, output.open() if output else _stdout(writer))
        user.result(lambda: {"rows": rows, "output": str(path)}, list)


def table_writer(flags: Flags, path: Path | None) -> "TableWriter":
    from mlsgd_cli.io.writers import COMPRESSION_BY_SUFFIX, FORMAT_BY_SUFFIX, TableWriter

    name = Path(path.name.lower() if path else "stdout")
    compression = COMPRESSION_BY_SUFFIX.get(name.suffix)
    output_format = flags["output_format"] or FORMAT_BY_SUFFIX.get(
        (name.with_suffix("") if compression else name).suffix, "csv"
    )
    if compression and output_format == "parquet":
        raise UsageError(f"Parquet is compressed inside. Drop {name.suffix} from the output's name.")
    return TableWriter(output_format, flags["escape_formulas"], compression)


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
