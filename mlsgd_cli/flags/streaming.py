"""The flags that only `stream` has."""

from mlsgd_cli.core.settings.jobs import StreamJob
from mlsgd_cli.flags import values
from mlsgd_cli.flags.columns import names
from mlsgd_cli.flags.flag import Flag, switch

AFRESH = switch("overwrite", "Start afresh, rather than resume MODEL.")
BATCHES = [
    switch("watch", "Wait for more files, until stopped."),
    Flag(
        "settle-seconds",
        values.NON_NEGATIVE,
        "Take a file once it has been unchanged for this long.",
        StreamJob.settle_seconds,
    ),
    Flag("batch-rows", values.integer(1), "Cut a pipe every N lines.  [default: 1000]"),
    Flag("batch-seconds", values.POSITIVE, "Cut a pipe when a row has waited this long."),
    Flag("on-error", values.choice("stop", "skip"), "What a bad or diverging batch does.", StreamJob.on_error),
]
LEARNING = [
    Flag("solver", values.choice("sgd"), "A stream has no other.", "sgd"),
    Flag(
        "half-life", values.POSITIVE, "A row counts half after this many newer ones.  [default: never]", metavar="ROWS"
    ),
    names("classes", "The two labels, in case the first batch lacks one."),
]
SCORING = [
    Flag("predict", values.EXISTING_FOLDER, "Score the files that arrive here with the latest weights."),
    Flag("predict-to", values.FOLDER, "Where their scores go, under the same names."),
]
