"""Where the work runs."""

from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.core.errors import UsageError


@dataclass(frozen=True)
class EngineOptions:
    threads: int | None = None
    memory_limit: int | None = None
    spill_dir: Path | None = None
    engine: str = "local"
    workers: int | None = None
    scheduler: str | None = None
    aggregation_depth: int = 2

    def __post_init__(self) -> None:
        if self.engine != "dask" and (self.workers or self.scheduler):
            raise UsageError("--workers and --scheduler need --engine dask.")
        if self.workers and self.scheduler:
            raise UsageError("Give --workers to start a cluster or --scheduler to join one, not both.")
