"""Settings of the whole process, which must be made before numpy and Arrow load."""

import ctypes
import gc
import os
import sys
import warnings


class _WithoutPandas:
    """Hides pandas, which Arrow would import the first time that it sees a list. That takes longer than a small fit."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def configure_process() -> None:
    # Our threads each take a block. Threads inside BLAS would fight them, and make sums depend on their number.
    for name in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    # Arrow's own allocator keeps what it frees to itself. With the system's, numpy reuses it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # Importing makes many objects and no garbage, and would be searched again and again.
    if sys.platform == "linux":
        _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """Make glibc keep the memory that is freed, since faulting it in again costs more than decoding a chunk."""
    trim_threshold, mmap_threshold, arenas = -1, -3, -8
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in (trim_threshold, 64 << 20), (mmap_threshold, 16 << 20), (arenas, 1):
            mallopt(option, value)


def prepare_for_dask() -> None:
    """Silence Dask, and let it import pandas, which it needs."""
    import logging

    logging.disable(logging.CRITICAL)  # Dask logs every failed task, and we report the one that matters.
    warnings.filterwarnings("ignore", module="distributed")
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _WithoutPandas)]
