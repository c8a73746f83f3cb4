"""Applying a model: the columns that `predict` writes, and what `evaluate` measures."""

from mlsgd_cli.core.limits import MAX_CLASSES, MAX_REASONS
from mlsgd_cli.flags import values
from mlsgd_cli.flags.columns import POSITIVE_LABEL, names
from mlsgd_cli.flags.flag import Flag, command_line_only, switch

SCORE_COLUMNS = [
    Flag(
        "output-format", values.choice("csv", "parquet", "jsonl"), "[default: by extension, else csv]", in_python=False
    ),
    names("keep-cols", "Columns to copy to the output, after the model's --id-cols."),
    switch("raw", "Add the margin, or one for each class."),
    Flag("reasons", values.integer(1, MAX_REASONS), "Add this many columns that raise each row's margin most."),
    switch("contributions", "Add each column's part of the margin, measured from the training mean."),
    Flag("top-k", values.integer(1, MAX_CLASSES), "Add this many likeliest classes, with their probabilities."),
    switch("no-offset", "Score without the model's offset: for one unit of exposure."),
    switch("escape-formulas", "Make text cells inert for a spreadsheet."),
]
NO_IDS = switch("no-ids", "Leave out the model's --id-cols.")

DECILES = switch("deciles", "Add predicted and actual means, and lift, for each tenth of the rows by score.")
CURVES = [
    Flag("curves", values.OUTPUT, "Write roc.csv, pr.csv and thresholds.csv.", metavar="DIR"),
    Flag("num-bins", values.integer(0), "Bin the curves as Spark does.  [default: exact]"),
]
SCORES_FROM_ELSEWHERE = command_line_only(
    Flag("scores", values.DATA, "A table of binary scores, in place of MODEL and DATA.", repeats=True),
    Flag("score-col", values.NAME, "Its column of scores.  [default: probability]"),
    POSITIVE_LABEL,
)
