"""What surrounds every call: its errors and notices go out in Python's way, and the process is left as it was."""

import json
import sys
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be limited)

from mlsgd._errors import DataError, GateError, Notice, UsageError, as_keywords
from mlsgd_cli.core import Reporter, SharedContext, errors, json_line, variables_restored

with variables_restored(["KMP_DUPLICATE_LIB_OK"]):
    from threadpoolctl import threadpool_limits

_RAISED_AS = {errors.InputError: DataError, errors.SettingError: UsageError, errors.ResourceError: OSError}


class Call(Reporter):
    """The reporter of a call, which keeps its notices until it returns."""

    def result(self, fields: dict[str, Any], failures: list[str]) -> dict[str, Any]:
        """Return what `--json` would print, or raise GateError with it if a gate has failed."""
        reader = {"reader": self.reader} if self.reader else {}
        result: dict[str, Any] = json.loads(json_line(fields | reader, [*map(as_keywords, self.warnings)]))
        try:
            errors.fail_gates(failures)
        except errors.GateFailedError as error:
            raise GateError(as_keywords(str(error)), result) from None
        return result


@SharedContext
def _one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. More would fight our own, which each take a block, and make sums depend on their number.

    threadpoolctl lets only the thread that set a limit lift it, and the first caller need not be the last to return.
    """
    with ThreadPoolExecutor(1) as keeper:
        limits = keeper.submit(threadpool_limits, 1, "blas").result()
        try:
            yield
        finally:
            keeper.submit(limits.restore_original_limits).result()


@contextmanager
def call() -> Iterator[Call]:
    """Surround the work of one call: raise its errors as the public classes, and give its notices as warnings."""
    reporter = Call()
    try:
        # The second limit is for a BLAS that has one for each thread, and the error state is numpy's default.
        with _one_blas_thread, threadpool_limits(1, "blas"), np.errstate(all="warn", under="ignore"):
            yield reporter
    except errors.MlsgdError as error:
        kind = next(public for ours, public in _RAISED_AS.items() if isinstance(error, ours))
        raise kind(as_keywords(str(error))) from None
    finally:
        for message in reporter.warnings:
            warnings.warn(as_keywords(message), Notice, stacklevel=_level_of_the_caller())


def _level_of_the_caller() -> int:
    """Return the `stacklevel` at which a warning points to the user's line."""
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in traceback.walk_stack(sys._getframe(1))
    )
    return next((level for level, name in enumerate(packages, 1) if name not in ("mlsgd", "contextlib")), 1)
