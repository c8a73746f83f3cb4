"""Where the work runs."""

from mlsgd_cli.core.settings.running import EngineOptions
from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag

MACHINE = [
    Flag("threads", values.integer(1, 4096), "Threads to use.  [default: the usable cores]"),
    Flag("memory-limit", values.SIZE, "Such as 8GB. Data past it waits on disk.  [default: 60% of memory]"),
    Flag("spill-dir", values.EXISTING_FOLDER, "Where that data waits.  [default: the temporary folder]"),
]
CLUSTER = [
    Flag("engine", values.choice("local", "dask"), "dask needs the extra 'dask'.", EngineOptions.engine),
    Flag("workers", values.integer(1), "Start a Dask cluster of this size on this machine."),
    Flag("scheduler", values.TEXT, "Join a running Dask cluster.", metavar="ADDRESS"),
    Flag(
        "aggregation-depth",
        values.integer(2, 64),
        "Levels of the tree that merges sums.",
        EngineOptions.aggregation_depth,
    ),
]
ENGINE = [*MACHINE, *CLUSTER]
