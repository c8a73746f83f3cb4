"""What is fitted, and how."""

from dataclasses import replace

from mlsgd_cli.core.limits import MAX_FOLDS
from mlsgd_cli.core.settings.fitting import FitParams, Search
from mlsgd_cli.families.registry import ALGORITHMS
from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag, switch


def _ends(text: str) -> tuple[float | None, float | None]:
    if text.count(":") != 1 or text.strip() == ":":
        raise ValueError(f"{text!r} is not LO:HI, LO: or :HI.")
    low, high = (values.NUMBER.parse(end) if end.strip() else None for end in text.split(":"))
    if low is not None and high is not None and low > high:
        raise ValueError(f"no number is at least {low:g} and at most {high:g}.")
    return low, high


_ENDS = values.Value("LO:HI", _ends, spell=lambda ends: ":".join("" if end is None else repr(end) for end in ends))
CLASS_WEIGHTS = Flag(
    "class-weights",
    replace(values.pair("LABEL=W,...", values.POSITIVE), split=values.NAMES.split),
    "Multiply the weights of some classes' rows.",
    repeats=True,
)
ALGORITHM = [
    Flag(
        "algorithm",
        values.choice(*ALGORITHMS),
        "The loss: for classes, numbers, counts, amounts or quantiles.",
        FitParams.algorithm,
    ),
    Flag(
        "variance-power",
        values.number("between 1 and 2", lambda value: 1 < value < 2),
        "Of tweedie: near 1 it is like poisson, and near 2 like gamma.",
        FitParams.variance_power,
    ),
    Flag(
        "quantile",
        values.number("between 0 and 1", lambda value: 0 < value < 1),
        "Of quantile: the share of the labels that should lie below the prediction.",
        FitParams.quantile,
    ),
]
SOLVER = [
    Flag(
        "solver",
        values.choice("lbfgs", "l-bfgs", "sgd"),
        "lbfgs for logistic and the log links by default, else sgd. As in Spark, linear with lbfgs divides the L2 "
        "term by the label's standard deviation, so ridge strengths differ between the two.",
    ),
    Flag(
        "family",
        values.choice("auto", "binomial", "multinomial"),
        "auto is multinomial above two classes.",
        FitParams.family,
    ),
]
PENALTY = [
    Flag("reg-param", values.NON_NEGATIVE, "The strength of the penalty.", FitParams.reg_param),
    Flag("elastic-net-param", values.SHARE, "0 is L2, 1 is L1.", FitParams.elastic_net_param),
]
FITTING = [
    Flag("max-iter", values.integer(0, 2**31 - 1), "The most iterations.", FitParams.max_iter),
    Flag("tol", values.NON_NEGATIVE, "The tolerance of the stopping test.", FitParams.tol),
    switch("fit-intercept", "The intercept is never penalised.", FitParams.fit_intercept),
    switch("standardization", "Penalise coefficients of standardised features.", FitParams.standardization),
    CLASS_WEIGHTS,
    Flag(
        "bound",
        values.pair("FEATURE=LO:HI", _ENDS),
        "Hold a coefficient in this range; either end may be left out. Repeatable.",
        repeats=True,
    ),
    Flag("step-size", values.POSITIVE, "Run MLlib's gradient descent. Without it, sgd works out its own steps."),
    Flag(
        "mini-batch-fraction",
        values.number("above 0 and at most 1", lambda value: 0 < value <= 1),
        "The share of rows in each sgd step.",
        FitParams.mini_batch_fraction,
    ),
    Flag("seed", values.integer(0), "For samples and folds.", FitParams.seed),
    Flag("initial-model", values.SAVED_MODEL, "Start from this model's coefficients, matched by name."),
]
SEARCH = [
    Flag(
        "reg-param", values.NON_NEGATIVE.listed(), "Strengths of the penalty.  [default: 30, worked out from the data]"
    ),
    Flag("elastic-net-param", values.SHARE.listed(), "0 is L2, 1 is L1.  [default: 0]"),
    Flag("folds", values.integer(2, MAX_FOLDS), "Stratified.", Search.folds),
    Flag("metric", values.NAME, "What to choose by.  [default: areaUnderROC, logLoss, rmse or the family's own loss]"),
    switch("one-standard-error", "Choose the simplest model within one standard error of the best."),
]
INFERENCE = [
    Flag(
        "standard-errors",
        values.choice("model", "robust"),
        "Also give errors, p-values and intervals, for inspect to show. It takes no penalty.  [alone: model]",
        bare="model",
    ),
    Flag(
        "reference",
        values.pair("COL=LEVEL", values.TEXT),
        "The level that gets the coefficient 0. Repeatable.  [default: the most frequent]",
        repeats=True,
    ),
]
