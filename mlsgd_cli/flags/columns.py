"""What each column is for."""

from dataclasses import replace

from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag


def names(name: str, help: str) -> Flag:
    """A list of names. Repeating the flag adds to it."""
    return Flag(name, values.NAMES, help, repeats=True)


LABEL_COL = Flag("label-col", values.NAME, "The label column.  [default: the model's, or label]")
WEIGHT_COL = Flag("weight-col", values.NAME, "A column of row weights.")
POSITIVE_LABEL = Flag("positive-label", values.LABEL, "Which of two labels is the positive class.")
DROP_COLS = names("drop-cols", "Columns that are not features.")
COLUMNS = [
    replace(LABEL_COL, help="The label column.  [default: label]"),
    WEIGHT_COL,
    Flag("offset-col", values.NAME, "A column that is added to the margin, in training and in scoring."),
    Flag(
        "exposure-col", values.NAME, "Under a log link, a column that multiplies the prediction, such as years insured."
    ),
    names("id-cols", "Columns that are not features, and that predict copies to its output."),
    names("feature-cols", "The features.  [default: all other columns]"),
    DROP_COLS,
    names("categorical-cols", "Columns to one-hot encode even if they hold numbers."),
    Flag("vector-col", values.NAME, "A Parquet column of Spark vectors or lists.  [default: features]"),
    POSITIVE_LABEL,
    Flag(
        "max-categories",
        values.integer(1),
        "Keep this many of a text column's most frequent levels.",
        ColumnOptions.max_categories,
    ),
    Flag("num-features", values.integer(1, MAX_FEATURES), "Widen libsvm input."),
]
