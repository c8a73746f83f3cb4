"""A regression's errors out of sample, as they are saved."""

from typing import Any

import numpy as np

from mlsgd_cli.core import Record
from mlsgd_cli.metrics.intervals import SHARES, ErrorSummary


def described_errors(summary: ErrorSummary) -> dict[str, Any]:
    return {
        "rows": summary.rows,
        "knots": summary.knots.tolist(),
        "quantiles": summary.errors.ravel().tolist(),
        "zeros": summary.zeros.tolist(),
        "relative": summary.is_relative,
        "negatives": summary.has_negatives,
    }


def restored_errors(saved: Record) -> ErrorSummary | None:
    if not saved.fields:
        return None
    knots, zeros = np.array(saved.ascending("knots", float)), np.array(saved.many("zeros", float))
    rows, is_relative = saved.one("rows", int), saved.one("relative", bool)
    if not 0 < len(knots) == len(zeros) or rows < 1 or (is_relative and knots[0] <= 0):
        raise ValueError("its errors have knots or rows that cannot be")
    errors = np.reshape(saved.many("quantiles", float), (len(knots), len(SHARES)))
    return ErrorSummary(rows, knots, errors, zeros, is_relative, saved.one("negatives", bool))
