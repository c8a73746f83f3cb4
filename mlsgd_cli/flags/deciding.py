"""Thresholds, hold-outs and gates."""

from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag

LIMIT = values.pair("METRIC=VALUE", values.NUMBER)

THRESHOLDS = [
    Flag("threshold", values.NUMBER, "Predict the positive class above this probability (svm: margin)."),
    Flag("thresholds", values.NON_NEGATIVE.listed(), "Predict the class with the largest probability/threshold."),
]
GATES = [
    Flag("min", LIMIT, "Exit 3 if a metric is below this. Repeatable.", repeats=True),
    Flag("max", LIMIT, "Exit 3 if a metric is above this. Repeatable.", repeats=True),
]
CHAMPION = [
    Flag("champion", values.SAVED_MODEL, "Score this model on the same rows, and show the gain over it."),
    Flag("min-gain", LIMIT, "Exit 3 if the gain in a metric is below this. Repeatable.", repeats=True),
]
BY = Flag("by", values.NAMES, "Also measure the rows of each value of these columns.", repeats=True)
SEGMENTS = [
    BY,
    Flag("min-each", LIMIT, "As --min, in every segment.", repeats=True),
    Flag("max-each", LIMIT, "As --max, in every segment.", repeats=True),
]
DRIFT_GATES = [
    Flag(
        "max",
        LIMIT,
        "Exit 3 if psi, missingShare, unseenShare or outOfRangeShare is above this, for a column or the score. "
        "Repeatable.",
        repeats=True,
    ),
    BY,
    SEGMENTS[-1],
]
HOLD_OUT = [
    Flag("validation", values.DATA, "Labelled data to measure the model on. Repeatable.", repeats=True),
    Flag(
        "validation-fraction",
        values.number("between 0 and 1", lambda value: 0 < value < 1),
        "Hold out this share of the rows, stratified by class.",
    ),
    *GATES,
    *CHAMPION,
    Flag("choose-threshold", values.GOAL, "Pick the threshold on the hold-out: f1, precision=P or recall=R."),
    *THRESHOLDS,
]
