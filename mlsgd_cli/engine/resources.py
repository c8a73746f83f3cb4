"""How many cores and how much memory a run may use."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mlsgd_cli.core import SettingError, flag

_INTERPRETER_BYTES = 130 << 20  # Python with numpy, scipy and Arrow loaded.
_THREAD_BYTES = 60 << 20  # What parsing one chunk holds at its peak.
_BATCH_BYTES = 20 << 20  # A decoded batch, and its copy as cells.
_COLUMN_BYTES = 3000  # The objects that describe a column; and again in each thread, those that hold its cells.
_DEFAULT_SHARE = 0.6


def _cgroup_numbers(*names: str) -> list[int]:
    """Read the numbers in those of the control group's files that exist. "max" and -1, for no limit, are left out."""
    paths = (Path("/sys/fs/cgroup", name) for name in names)
    return [int(word) for path in paths if path.exists() for word in path.read_text().split() if word.isdigit()]


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else cores


def default_memory_limit() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed = min([physical, *_cgroup_numbers("memory.max", "memory/memory.limit_in_bytes")])
    return max(int(_DEFAULT_SHARE * allowed), _INTERPRETER_BYTES + _THREAD_BYTES)


class MemoryPlan(NamedTuple):
    threads: int
    block_bytes: int  # What is left for keeping blocks in memory.


@dataclass(frozen=True)
class MemoryNeeds:
    solver_bytes: int = 0
    sum_bytes: int = 0  # Of one block's results.
    columns: int = 0
    open_pages: int = 0


def plan_memory(limit: int, threads: int, needs: MemoryNeeds) -> MemoryPlan:
    """Divide a limit between the solver, the threads and the blocks. Threads are given up before the run is."""
    fixed = _INTERPRETER_BYTES + needs.solver_bytes + needs.columns * _COLUMN_BYTES
    reading = max(_THREAD_BYTES, needs.open_pages + _BATCH_BYTES) + needs.columns * _COLUMN_BYTES
    per_thread = max(reading, 4 * needs.sum_bytes)
    if fixed + per_thread > limit:
        for_input = "this table" if needs.columns else "the program"
        purpose = "the solver's vectors" if needs.solver_bytes else for_input
        raise SettingError(
            f"A memory limit of {limit >> 20}MB is too small for {purpose} and one thread. "
            f"Give {flag('memory-limit', f'{((fixed + per_thread) >> 20) + 1}MB')} or more."
        )
    threads = min(threads, (limit - fixed) // per_thread)
    return MemoryPlan(threads, limit - fixed - threads * per_thread)


def check_room(limit: int | None, solver_bytes: int, sum_bytes: int) -> None:
    """Refuse a fit whose own vectors the limit would not hold, even with one thread and no blocks."""
    plan_memory(limit or default_memory_limit(), 1, MemoryNeeds(solver_bytes, sum_bytes))
