"""What a model was trained on, and what it was found to do before it was saved."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlsgd_cli.core import strict
from mlsgd_cli.data import Dataset
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.gates import Verdict
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input

_ADDRESS = re.compile(
    r"(\b[a-z][a-z0-9+.-]{0,30}://)(?:[^\s/?#:@]*(?::[^\s?#]*)?@)?([^\s?#]*)(?:[?#]\S*)?", re.IGNORECASE
)


def without_secrets(text: str) -> str:
    """Strip from each address the password before its host and the query, which may hold a token or a signature."""
    return _ADDRESS.sub(r"\1\2", text)


def inputs_of(source: Input, rows: Dataset[LabelledCells]) -> list[dict[str, Any]]:
    read = Counter[str]()
    for name, count in rows.collect(_source_and_count):
        read[name] += count
    return [
        {"path": without_secrets(name), "bytes": None, **source.stamps.get(name, {}), "rows": read[name]}
        for name in dict.fromkeys(schema.source for schema in source.schemas)
    ]


def _source_and_count(rows: LabelledCells) -> tuple[str, int]:
    return rows.cells.source, len(rows.y)


def with_outcome(
    model: Model,
    validation: Assessment | None,
    folds: Assessment | None,
    verdicts: Sequence[Verdict],
    tags: Sequence[tuple[str, str]],
) -> Model:
    outcome = {
        "validation": validation.metrics if validation else None,
        **({"crossValidation": folds.metrics} if folds else {}),
        "gates": [verdict.fields() for verdict in verdicts],
        "tags": {without_secrets(key): without_secrets(value) for key, value in tags},
    }
    return replace(model, provenance={**(model.provenance or {}), **strict(outcome)})
