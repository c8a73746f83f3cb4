"""Each command's flags, under the headings of its help."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.flags import exporting, scoring, streaming, values
from mlsgd_cli.flags.columns import COLUMNS, DROP_COLS, LABEL_COL, WEIGHT_COL
from mlsgd_cli.flags.deciding import CHAMPION, DRIFT_GATES, GATES, HOLD_OUT, SEGMENTS, THRESHOLDS
from mlsgd_cli.flags.fitting import ALGORITHM, CLASS_WEIGHTS, FITTING, INFERENCE, PENALTY, SEARCH, SOLVER
from mlsgd_cli.flags.flag import Flag, Flags, command_line_only, switch
from mlsgd_cli.flags.output import EVERY_COMMAND, MODEL_OUTPUT, OVERWRITE, REPORT, TAG, output
from mlsgd_cli.flags.reading import READING
from mlsgd_cli.flags.running import CLUSTER, ENGINE, MACHINE
from mlsgd_cli.flags.terms import AUTO, SPLITS, TERMS

COMMANDS: dict[str, dict[str, list[Flag]]] = {
    "train": {
        "Output": [MODEL_OUTPUT, OVERWRITE, REPORT, TAG],
        "Fitting": [*ALGORITHM, *SOLVER, *PENALTY, *FITTING],
        "Deciding": [*HOLD_OUT, *SPLITS],
        "Columns": COLUMNS,
        "Terms": [AUTO, *TERMS],
        "Standard errors": INFERENCE,
        "Reading": READING,
        "Running": ENGINE,
    },
    "predict": {
        "Output": [
            output("FILE", "With --engine dask, a folder.  [default: stdout]", required=False),
            *command_line_only(OVERWRITE),
            *scoring.SCORE_COLUMNS,
            scoring.NO_IDS,
            *THRESHOLDS,
        ],
        "Columns of a model without names": [LABEL_COL, DROP_COLS],
        "Reading": READING,
        "Running": [*MACHINE, *command_line_only(*CLUSTER)],
    },
    "evaluate": {
        "Output": [scoring.DECILES, *scoring.CURVES, REPORT, OVERWRITE],
        "Deciding": [*GATES, *CHAMPION, *THRESHOLDS],
        "Segments": SEGMENTS,
        "Scores made elsewhere": scoring.SCORES_FROM_ELSEWHERE,
        "Columns": [LABEL_COL, WEIGHT_COL, CLASS_WEIGHTS, DROP_COLS],
        "Reading": READING,
        "Running": ENGINE,
    },
    "drift": {
        "Output": [REPORT, OVERWRITE],
        "Deciding": [*DRIFT_GATES, replace(DROP_COLS, help="Columns that are left out of the comparison.")],
        "Columns of a model without names": [LABEL_COL],
        "Reading": READING,
        "Running": ENGINE,
    },
    "inspect": {
        "Output": [
            Flag("top", values.integer(1), "Coefficients to show; --json has all.", 20),
            switch("as-config", "Print the settings that train this model again, as --config reads them."),
        ],
    },
    "export": {
        "Output": [output("PATH", "The pipeline folder or SQL file."), *command_line_only(OVERWRITE), exporting.FORMAT],
        "SQL": [*exporting.SQL, *exporting.SQL_COLUMNS],
        "Deciding": THRESHOLDS,
    },
    "tune": {
        "Output": [MODEL_OUTPUT, OVERWRITE, REPORT, TAG],
        "Searching": SEARCH,
        "Fitting": [*ALGORITHM, *SOLVER, *FITTING],
        "Deciding": [*HOLD_OUT, *SPLITS],
        "Columns": COLUMNS,
        "Terms": TERMS,
        "Reading": READING,
        "Running": ENGINE,
    },
    "stream": {
        "Output": [MODEL_OUTPUT, streaming.AFRESH],
        "Batches": streaming.BATCHES,
        "Learning": [*ALGORITHM, *streaming.LEARNING, *PENALTY, *FITTING, *THRESHOLDS],
        "Scoring": [*streaming.SCORING, *scoring.SCORE_COLUMNS],
        "Columns": COLUMNS,
        "Terms": TERMS,
        "Reading": READING,
        "Running": MACHINE,
    },
}
_COMMON = {  # What -h shows.
    "train": "output label-col algorithm auto id-cols drop-cols validation-fraction min report reg-param term",
    "predict": "output keep-cols reasons threshold missing unseen overwrite",
    "evaluate": "min max champion by deciles report json",
    "drift": "max by drop-cols report json",
    "inspect": "top as-config json",
    "export": "output dialect table keep-cols overwrite",
    "tune": "output label-col algorithm id-cols term reg-param elastic-net-param folds metric min report overwrite",
    "stream": "output label-col algorithm id-cols drop-cols reg-param half-life watch predict predict-to",
}
_REASONS = {
    "standard-errors": " They need one fit to all the rows, with no penalty.",
    "auto": " It chooses the penalties itself, on all the rows. inspect --as-config prints what it chose.",
    "time-col": " They split rows, and a stream learns them all as they come.",
    "group-col": " They split rows, and a stream learns them all as they come.",
}


def why_not(name: str) -> str | None:
    """For a flag that a command lacks and others have."""
    owners = [command for command in COMMANDS if any(flag.name == name for flag in flags_of(command))]
    return f"--{name} applies to {' and '.join(owners)} only.{_REASONS.get(name, '')}" if owners else None


def sections_of(command: str) -> dict[str, list[Flag]]:
    return COMMANDS[command] | {"Every command": EVERY_COMMAND}


def flags_of(command: str) -> list[Flag]:
    return [*chain(*sections_of(command).values())]


def common_flags(command: str) -> list[Flag]:
    by_name = {flag.name: flag for flag in flags_of(command)}
    return [by_name[name] for name in _COMMON[command].split()]


def completed(command: str, given: Mapping[str, Any], in_python: bool = False) -> Flags:
    """`given` holds checked values by key. The other flags come from the settings file, or get their defaults."""
    typed = frozenset(given)
    if path := given.get("config"):
        from mlsgd_cli.flags.config import read_config

        from_file = read_config(path, command, {name: flags_of(name) for name in COMMANDS})
        given = {flag.key: value for flag, value in from_file.items() if flag.in_python or not in_python} | {**given}
    for flag in flags_of(command):
        if flag.required and flag.key not in given and not in_python:
            raise UsageError(f"Missing option --{flag.name}{f' (-{flag.short})' if flag.short else ''}.")
    return {flag.key: flag.absent for flag in flags_of(command)} | {**given, "given": frozenset(given), "typed": typed}
