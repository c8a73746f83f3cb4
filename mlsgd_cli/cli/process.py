"""Settings of the whole process, which must be made before numpy and Arrow load."""

import os
import sys


def configure_process() -> None:
    # Our threads each take a block. Threads inside BLAS would fight them, and make sums depend on their number.
    for name in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    # Arrow imports pandas, if it is installed, the first time that it sees a list. That takes longer than a small fit.
    sys.modules["pandas"] = None  # type: ignore[assignment]


def allow_pandas() -> None:
    if sys.modules.get("pandas", True) is None:
        del sys.modules["pandas"]
