"""Flags that commands share, and the parameter objects that they fill."""

from collections.abc import Callable
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import click

from mlsgd_cli.cli import values
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.deciding import Gate, HoldOut, Thresholds
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.families import ALGORITHMS
from mlsgd_cli.io.formats import FORMATS

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Flags: TypeAlias = dict[str, Any]
Group = TypeVar("Group", bound="DataclassInstance")
PATH = click.Path(path_type=Path, readable=False)


def flag(*names: str, help: str, **settings: Any) -> click.Option:
    return click.Option(names, help=help, **{"show_default": settings.get("default") is not None} | settings)


def switch(*names: str, help: str) -> click.Option:
    return click.Option(names, is_flag=True, help=help)


def names_flag(name: str, help: str) -> click.Option:
    """A list of names. Repeating the flag adds to it."""
    return flag(name, type=values.NAMES, multiple=True, callback=lambda _, __, lists: tuple(chain(*lists)), help=help)


class Command(click.Command):
    """Shows its flags under headings."""

    sections: dict[str, list[click.Option]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self.sections.items():
            with formatter.section(title):
                formatter.write_dl(
                    [record for option in options if (record := option.get_help_record(ctx))], col_max=28
                )


def command(
    arguments: list[click.Argument], sections: dict[str, list[click.Option]]
) -> Callable[[Callable[[Flags], None]], Command]:
    def build(function: Callable[[Flags], None]) -> Command:
        everything = sections | {"Messages": MESSAGES}
        params: list[click.Parameter] = [*arguments, *chain(*everything.values())]
        built = Command(
            function.__name__, callback=lambda **flags: function(flags), params=params, help=function.__doc__
        )
        built.sections = everything
        return built

    return build


def filled(group: type[Group], flags: Flags) -> Group:
    """A parameter object from the flags that share its fields' names."""
    return group(**{field.name: flags[field.name] for field in fields(group) if flags.get(field.name) is not None})


def gates(flags: Flags) -> tuple[Gate, ...]:
    return tuple(Gate(metric, bound, limit) for bound in ("min", "max") for metric, limit in flags.get(bound, ()))


def train_job(flags: Flags) -> TrainJob:
    hold_out = filled(HoldOut, flags | {"gates": gates(flags)})
    groups = filled(ColumnOptions, flags), filled(FitParams, flags), filled(Thresholds, flags)
    return TrainJob(flags["data"], *groups, hold_out, flags["initial_model"])


MODEL = click.Argument(["model"], type=PATH)
DATA = click.Argument(["data"], nargs=-1, required=True)
MODEL_OUTPUT = flag("-o", "--output", type=PATH, required=True, metavar="MODEL", help="The model folder to write.")
OVERWRITE = switch("--overwrite", help="Replace outputs that exist.")
REPORT = flag("--report", type=PATH, metavar="FILE.html", help="Also write a page of charts (extra 'report').")

MESSAGES = [
    switch("--json", "as_json", help="Print the result as JSON."),
    switch("-q", "--quiet", help="No progress or notices on stderr."),
    switch("--debug", help="Show the time of each stage, and the traceback of an error."),
]

READING = [
    flag("--format", type=click.Choice(sorted(FORMATS)), help="Override the guess from name and content."),
    flag("--encoding", type=values.ENCODING, default=ReadOptions.encoding, help="Of text input."),
    flag("--delimiter", type=values.DELIMITER, help="CSV separator; 'tab', or 'space' for aligned columns."),
    flag("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    flag("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the table."),
    flag("--header/--no-header", default=True, help="Without a header, columns are named _c0, _c1, ..."),
    flag("--index-base", type=click.IntRange(0, 1), metavar="0|1", help="The first libsvm index."),
    flag("--null-value", "null_values", multiple=True, help="One more spelling of a missing value. Repeatable."),
    flag(
        "--missing",
        type=click.Choice(["mean", "error"]),
        default=ReadOptions.missing,
        help="Fill missing numbers with the training mean and skip unlabelled rows, or refuse both.",
    ),
    flag(
        "--unseen",
        type=click.Choice(["zero", "error"]),
        default=ReadOptions.unseen,
        help="Score a level that the model lacks as all zeros, or refuse it.",
    ),
]

LABEL_COL = flag("--label-col", metavar="NAME", help="The label column.  [default: the model's, or label]")
WEIGHT_COL = flag("--weight-col", metavar="NAME", help="A column of row weights.")
POSITIVE_LABEL = flag("--positive-label", metavar="LABEL", help="Which of two labels is the positive class.")
DROP_COLS = names_flag("--drop-cols", "Columns that are not features.")
COLUMNS = [
    flag("--label-col", metavar="NAME", help="The label column.  [default: label]"),
    WEIGHT_COL,
    names_flag("--id-cols", "Columns that are not features, and that predict copies to its output."),
    names_flag("--feature-cols", "The features.  [default: all other columns]"),
    DROP_COLS,
    names_flag("--categorical-cols", "Columns to one-hot encode even if they hold numbers."),
    flag("--vector-col", metavar="NAME", help="A Parquet column of Spark vectors or lists.  [default: features]"),
    POSITIVE_LABEL,
    flag(
        "--max-categories",
        type=click.IntRange(1),
        default=ColumnOptions.max_categories,
        metavar="N",
        help="Keep this many of a text column's most frequent levels.",
    ),
    flag("--num-features", type=click.IntRange(1, MAX_FEATURES), metavar="N", help="Widen libsvm input."),
]

ALGORITHM = flag(
    "--algorithm",
    type=click.Choice(list(ALGORITHMS)),
    default=FitParams.algorithm,
    help="Logistic regression, linear regression or a linear SVM.",
)
SOLVER = [
    flag(
        "--solver",
        type=click.Choice(["lbfgs", "l-bfgs", "sgd"]),
        help="lbfgs for logistic by default, else sgd. As in Spark, linear with lbfgs divides the L2 term by the "
        "label's standard deviation, so ridge strengths differ between the two.",
    ),
    flag(
        "--family",
        type=click.Choice(["auto", "binomial", "multinomial"]),
        default=FitParams.family,
        help="auto is multinomial above two classes.",
    ),
]
PENALTY = [
    flag("--reg-param", type=values.NON_NEGATIVE, default=FitParams.reg_param, help="The strength of the penalty."),
    flag("--elastic-net-param", type=values.SHARE, default=FitParams.elastic_net_param, help="0 is L2, 1 is L1."),
]
FITTING = [
    flag(
        "--max-iter",
        type=click.IntRange(0, 2**31 - 1),
        default=FitParams.max_iter,
        metavar="N",
        help="The most iterations.",
    ),
    flag("--tol", type=values.NON_NEGATIVE, default=FitParams.tol, help="The tolerance of the stopping test."),
    flag("--fit-intercept/--no-fit-intercept", default=True, help="The intercept is never penalised."),
    flag(
        "--standardization/--no-standardization", default=True, help="Penalise coefficients of standardised features."
    ),
    flag(
        "--step-size",
        type=values.POSITIVE,
        help="Run MLlib's gradient descent. Without it, sgd works out its own steps.",
    ),
    flag(
        "--mini-batch-fraction",
        type=values.number("above 0 and at most 1", lambda value: 0 < value <= 1),
        default=FitParams.mini_batch_fraction,
        help="The share of rows in each sgd step.",
    ),
    flag(
        "--seed", type=click.IntRange(0, 2**63 - 1), default=FitParams.seed, metavar="N", help="For samples and folds."
    ),
    flag("--initial-model", type=PATH, metavar="MODEL", help="Start from this model's coefficients, matched by name."),
]

THRESHOLDS = [
    flag("--threshold", type=values.NUMBER, help="Predict the positive class above this probability (svm: margin)."),
    flag(
        "--thresholds",
        type=values.NON_NEGATIVE.listed(),
        help="Predict the class with the largest probability/threshold.",
    ),
]
GATES = [
    flag("--min", type=values.BOUND, multiple=True, help="Exit 3 if a metric is below this. Repeatable."),
    flag("--max", type=values.BOUND, multiple=True, help="Exit 3 if a metric is above this. Repeatable."),
]
HOLD_OUT = [
    flag("--validation", multiple=True, metavar="FILE", help="Labelled data to measure the model on. Repeatable."),
    flag(
        "--validation-fraction",
        type=values.number("between 0 and 1", lambda value: 0 < value < 1),
        help="Hold out this share of the rows, stratified by class.",
    ),
    *GATES,
    flag(
        "--choose-threshold", type=values.GOAL, help="Pick the threshold on the hold-out: f1, precision=P or recall=R."
    ),
    *THRESHOLDS,
]

MACHINE = [
    flag("--threads", type=click.IntRange(1, 4096), metavar="N", help="Threads to use.  [default: the usable cores]"),
    flag("--memory-limit", type=values.SIZE, help="Such as 8GB. Data past it waits on disk.  [default: 60% of memory]"),
    flag(
        "--spill-dir",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Where that data waits.  [default: the temporary folder]",
    ),
]
ENGINE = [
    *MACHINE,
    flag("--engine", type=click.Choice(["local", "dask"]), default="local", help="dask needs the extra 'dask'."),
    flag("--workers", type=click.IntRange(1), metavar="N", help="Start a Dask cluster of this size on this machine."),
    flag("--scheduler", metavar="ADDRESS", help="Join a running Dask cluster."),
    flag(
        "--aggregation-depth",
        type=click.IntRange(2, 64),
        default=2,
        metavar="N",
        help="Levels of the tree that merges sums.",
    ),
]
