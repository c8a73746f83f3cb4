"""How input is read."""

from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag, switch
from mlsgd_cli.io.formats.registry import FORMATS

READING = [
    Flag("format", values.choice(*sorted(FORMATS)), "Override the guess from name and content."),
    Flag("encoding", values.ENCODING, "Of text input.", ReadOptions.encoding),
    Flag("delimiter", values.DELIMITER, "CSV separator; 'tab', or 'space' for aligned columns."),
    Flag("decimal", values.choice(".", ","), "The decimal mark."),
    Flag("date-format", values.TEXT, "The layout of dates in text, such as '%d/%m/%Y'.", metavar="LAYOUT"),
    Flag("skip-rows", values.integer(0), "Lines above the table."),
    switch("header", "Without a header, columns are named _c0, _c1, ...", ReadOptions.header),
    Flag("index-base", values.integer(0, 1), "The first libsvm index.", metavar="0|1"),
    Flag("delta-version", values.integer(0), "Read DATA's Delta table as it was.  [default: the latest]"),
    Flag(
        "null-value",
        values.LABEL,
        "One more spelling of a missing value. Repeatable.",
        metavar="TEXT",
        repeats=True,
        field="null_values",
    ),
    Flag(
        "missing",
        values.choice("mean", "error"),
        "Fill missing numbers with the training mean and skip unlabelled rows, or refuse both.",
        ReadOptions.missing,
    ),
    Flag(
        "unseen",
        values.choice("zero", "error"),
        "Score a level that the model lacks as all zeros, or refuse it.",
        ReadOptions.unseen,
    ),
]
