"""Which settings each command has, under the headings of its help."""

from itertools import chain

from mlsgd_cli.core import flag
from mlsgd_cli.families.registry import AlgorithmParams
from mlsgd_cli.settings.columns import ColumnOptions, TermOptions
from mlsgd_cli.settings.deciding import GateOptions, HoldOut, Thresholds
from mlsgd_cli.settings.fitting import FitParams, TuneOptions
from mlsgd_cli.settings.jobs import StreamJob, StreamScoring, TrainJob
from mlsgd_cli.settings.output import CommonOptions, OutputOptions
from mlsgd_cli.settings.reading import ReadOptions, RowOptions
from mlsgd_cli.settings.running import EngineOptions, MachineOptions
from mlsgd_cli.settings.scoring import (
    DriftOptions,
    EffectOptions,
    EvaluateOptions,
    ExportOptions,
    InspectOptions,
    ScoreOptions,
)
from mlsgd_cli.settings.setting import Setting, every, pick
from mlsgd_cli.settings.values import choice

COLUMNS = every(ColumnOptions, but=["time_col", "group_col"])
TERMS = every(TermOptions)
READING = every(ReadOptions)
_ROWS = every(RowOptions)
STREAM_SCORE_COLUMNS = every(ScoreOptions, but=["no_ids", "interval"])
_ALGORITHM = every(AlgorithmParams)
_MACHINE = every(MachineOptions)
_RUNNING = [*_MACHINE, *every(EngineOptions)]
_THRESHOLDS = every(Thresholds)
_GATES = every(GateOptions, but=["by", "min_each", "max_each"])
_MODEL_OUTPUT = [*every(OutputOptions), *pick(HoldOut, "tag")]
_INITIAL_MODEL = pick(TrainJob, "initial_model")
_MODELS_LABEL = pick(ColumnOptions, "label_col", help="The label column.  [default: the model's, or label]")
_DECIDING = [
    *every(HoldOut, but=["tag", "folds", "horizon", "choose_threshold"]),
    *_GATES,
    *pick(HoldOut, "choose_threshold"),
    *_THRESHOLDS,
    *pick(ColumnOptions, "time_col", "group_col"),
]
_SEARCH = "auto", "max_crosses", "max_bins"
_EVERY_COMMAND = every(CommonOptions)

COMMANDS: dict[str, dict[str, list[Setting]]] = {
    "train": {
        "Output": _MODEL_OUTPUT,
        "Fitting": [*_ALGORITHM, *every(FitParams), *every(TrainJob, but=[*_SEARCH, "standard_errors", "reference"])],
        "Deciding": _DECIDING,
        "Folds": [
            *pick(HoldOut, "folds", "horizon"),
            *pick(GateOptions, "min_each", help="As --min, in every fold.", is_namesake=True),
            *pick(GateOptions, "max_each", help="As --max, in every fold.", is_namesake=True),
        ],
        "Columns": COLUMNS,
        "Terms": [*pick(TrainJob, *_SEARCH), *TERMS],
        "Standard errors": pick(TrainJob, "standard_errors", "reference"),
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _RUNNING,
    },
    "predict": {
        "Output": [
            *pick(
                OutputOptions,
                "output",
                metavar="FILE",
                help="With --engine dask, a folder.  [default: stdout]",
                required=False,
            ),
            *pick(OutputOptions, "overwrite", in_python=False),
            *every(ScoreOptions),
            *_THRESHOLDS,
        ],
        "Columns of a model without names": [*_MODELS_LABEL, *pick(ColumnOptions, "drop_cols")],
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": [*_MACHINE, *every(EngineOptions, in_python=False)],
    },
    "evaluate": {
        "Output": [
            *every(EvaluateOptions, but=["scores", "score_col"]),
            *pick(ScoreOptions, "interval", help="Add the coverage and the mean width of intervals of this level."),
            *pick(OutputOptions, "report", "overwrite"),
        ],
        "Deciding": [*_GATES, *_THRESHOLDS],
        "Segments": pick(GateOptions, "by", "min_each", "max_each"),
        "Scores made elsewhere": [
            *pick(EvaluateOptions, "scores", "score_col"),
            *pick(ColumnOptions, "positive_label", in_python=False),
        ],
        "Columns": [
            *_MODELS_LABEL,
            *pick(ColumnOptions, "weight_col"),
            *pick(FitParams, "class_weights"),
            *pick(ColumnOptions, "drop_cols"),
        ],
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _RUNNING,
    },
    "drift": {
        "Output": pick(OutputOptions, "report", "overwrite"),
        "Deciding": [
            *pick(
                GateOptions,
                "max",
                help="Exit 3 if psi, missingShare, unseenShare or outOfRangeShare is above this, for a column or the "
                "score. psi:COLUMN=V sets a column's own limit. Repeatable.",
            ),
            *every(DriftOptions),
            *pick(GateOptions, "by", "max_each"),
            *pick(ColumnOptions, "drop_cols", help="Columns that are left out of the comparison."),
        ],
        "Columns of a model without names": _MODELS_LABEL,
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _RUNNING,
    },
    "effects": {
        "Output": [
            *pick(
                OutputOptions, "output", metavar="FILE", help="The table to write.  [default: stdout]", required=False
            ),
            *pick(ScoreOptions, "output_format", "escape_formulas"),
            *every(EffectOptions),
            *pick(OutputOptions, "report", "overwrite"),
        ],
        "Columns": [*_MODELS_LABEL, *pick(ColumnOptions, "weight_col", "drop_cols")],
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _RUNNING,
    },
    "inspect": {"Output": every(InspectOptions)},
    "export": {
        "Output": [
            *pick(OutputOptions, "output", metavar="PATH", help="The pipeline folder or SQL file."),
            *pick(OutputOptions, "overwrite", in_python=False),
            *pick(ExportOptions, "export_format"),
        ],
        "SQL": [
            *every(ExportOptions, but=["export_format"]),
            *pick(ScoreOptions, "keep_cols", "raw", "interval", "no_offset", "no_ids"),
        ],
        "Deciding": _THRESHOLDS,
    },
    "tune": {
        "Output": _MODEL_OUTPUT,
        "Searching": [*every(TuneOptions), *pick(HoldOut, "horizon")],
        "Fitting": [*_ALGORITHM, *every(FitParams, but=["reg_param", "elastic_net_param"]), *_INITIAL_MODEL],
        "Deciding": _DECIDING,
        "Columns": COLUMNS,
        "Terms": TERMS,
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _RUNNING,
    },
    "stream": {
        "Output": [
            *pick(OutputOptions, "output"),
            *pick(OutputOptions, "overwrite", help="Start afresh, rather than resume MODEL."),
        ],
        "Batches": every(StreamJob, but=["half_life", "classes"]),
        "Learning": [
            *_ALGORITHM,
            *pick(FitParams, "solver", kind=choice("sgd"), default="sgd", help="A stream has no other."),
            *pick(StreamJob, "half_life", "classes"),
            *every(FitParams, but=["solver", "family"]),
            *_INITIAL_MODEL,
            *_THRESHOLDS,
        ],
        "Scoring": [*every(StreamScoring), *STREAM_SCORE_COLUMNS],
        "Columns": COLUMNS,
        "Terms": TERMS,
        "Rows and computed columns": _ROWS,
        "Reading": READING,
        "Running": _MACHINE,
    },
}
_MOST_NEEDED = {  # What -h shows.
    "train": "output label-col algorithm auto where compute id-cols drop-cols validation-fraction folds min report",
    "predict": "output where keep-cols reasons interval threshold missing unseen overwrite",
    "evaluate": "min max champion where by deciles report json",
    "effects": "output points where weight-col report escape-formulas overwrite json",
    "drift": "max against by drop-cols report json",
    "inspect": "top as-config json",
    "export": "output dialect table keep-cols overwrite",
    "tune": "output label-col algorithm id-cols term reg-param elastic-net-param folds metric min report overwrite",
    "stream": "output label-col algorithm id-cols drop-cols reg-param half-life watch predict predict-to",
}
_REASONS = {
    "standard-errors": " They need one fit to all the rows, with no penalty.",
    "auto": f" It chooses the penalties itself, on all the rows. inspect {flag('as-config')} prints what it chose.",
    "max-crosses": f" It limits the search of train {flag('auto')}.",
    "max-bins": f" It limits the search of train {flag('auto')}.",
    **dict.fromkeys(["folds", "horizon", "refit"], " A stream measures each batch before it learns from it."),
    "time-col": " They split rows, and a stream learns them all as they come.",
    "group-col": " They split rows, and a stream learns them all as they come.",
}


def sections_of(command: str) -> dict[str, list[Setting]]:
    return COMMANDS[command] | {"Every command": _EVERY_COMMAND}


def settings_for(command: str) -> list[Setting]:
    return [*chain(*sections_of(command).values())]


def most_needed(command: str) -> list[Setting]:
    by_name = {setting.name: setting for setting in settings_for(command)}
    return [by_name[name] for name in _MOST_NEEDED[command].split()]


def why_not(name: str) -> str | None:
    """Explain a flag that a command lacks, if other commands have it."""
    owners = [command for command in COMMANDS if any(setting.name == name for setting in settings_for(command))]
    return f"{flag(name)} applies to {' and '.join(owners)} only.{_REASONS.get(name, '')}" if owners else None
