"""Which of `train`'s flags the scikit-learn estimators have."""

from mlsgd_cli.flags.commands import flags_of
from mlsgd_cli.flags.flag import Flag
from mlsgd_cli.flags.running import CLUSTER

# `X` is in memory, and a clone that read or wrote files would share them with the others.
_LEFT_OUT = {
    "validation",
    "initial-model",
    "champion",
    "min-gain",
    "report",
    "overwrite",
    "config",
}
_OF_FILES = {"format", "encoding", "delimiter", "skip-rows", "header", "index-base", "num-features", "delta-version"}


def estimator_flags() -> list[Flag]:
    left_out = _LEFT_OUT | _OF_FILES | {flag.name for flag in CLUSTER}
    return [flag for flag in flags_of("train") if flag.in_python and flag.name not in left_out]
