"""Features beyond a column as it is, and the columns that decide how rows are split."""

from mlsgd_cli.core.limits import MAX_COMBINATIONS
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.flags import values
from mlsgd_cli.flags.columns import names
from mlsgd_cli.flags.flag import Flag, switch

TERMS = [
    Flag(
        "term",
        values.TEXT,
        "A feature made from columns: spline(x), bins(x, 10), log(x), log1p(x), missing(x), levels(x), hash(x), "
        "text(x, 2), hour(t), weekday(t), day(t), month(t), trend(t), date(t), or a cross such as hour(t):city. "
        "Repeatable.",
        metavar="EXPR",
        repeats=True,
    ),
    Flag(
        "max-words",
        values.integer(1, MAX_COMBINATIONS),
        "Keep this many of a text's commonest.",
        ColumnOptions.max_words,
    ),
    names("increasing", "Columns whose effect may only rise."),
    names("decreasing", "Columns whose effect may only fall."),
    Flag(
        "penalty-factor",
        values.pair("TERM=F", values.NON_NEGATIVE),
        "Multiply the penalty of a term, a column or a pattern; 0 exempts it. Repeatable.",
        repeats=True,
    ),
    switch(
        "standardize-levels",
        "As Spark does. Without it, the rare levels of a text column are shrunk more.",
        ColumnOptions.standardize_levels,
    ),
]
AUTO = switch("auto", "Choose how to read each column, its curves and crosses, and the penalties.")
SPLITS = [
    Flag("time-col", values.NAME, "Hold out the latest rows, and let folds train on the past alone."),
    Flag("group-col", values.NAME, "Keep the rows of each group on one side of every split."),
]
