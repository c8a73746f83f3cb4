"""What each row is to be predicted as."""

from collections.abc import Callable

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.labels import UNKNOWN, Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.batch import Fault, Place
from mlsgd_cli.core.errors import listing


def targets(cells: Cells, labels: Labels | None) -> Floats:
    """Return the label or class number of each row, with NaN where there is none."""
    if isinstance(cells.label, Coded):
        assert labels is not None
        return labels.numbers(cells.label.trimmed)[cells.label.codes]
    assert cells.label is not None
    return cells.label


def refuse_unknown_labels(cells: Cells, y: Floats, labels: Labels, column: str, locate: Callable[[int], Place]) -> None:
    if isinstance(cells.label, Coded) and (is_unknown := (y == UNKNOWN) & (cells.weight > 0)).any():
        row = int(is_unknown.argmax())
        value = cells.label.trimmed[int(cells.label.codes[row])].as_py()
        raise Fault(locate(row), column, value, f"is not one of the model's labels, {listing(labels.names)}").error()
