"""The warning about cells that lie far beyond the rest of their column, such as 99999999 for a gap."""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import Reporter, flag, quoted
from mlsgd_cli.data import Kind
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.terms import Numeric, Term, Vector
from mlsgd_cli.training.tails import Tails

_MOST_NAMED = 6
_FAR = 10  # Times the distance between a column's first and last deciles.


class HugeCells(NamedTuple):
    value: float | None  # The farthest, if it is known.
    cells: int = 1


def warn_about_huge_cells(tails: Tails, model: Model, reporter: Reporter) -> None:
    # A knot's or a cross's value is no cell of the file, so it is traced to its columns.
    tails = tails.only(tails.huge > 0)
    design, positions = model.design, model.weights.columns[tails.columns]
    by_column: dict[str, HugeCells] = {}
    features = zip(design.owners(positions), design.names(positions.tolist()), tails.farthest, tails.huge, strict=True)
    for owner, name, value, cells in features:
        term = design.terms[owner]
        if isinstance(term, Numeric | Vector):
            by_column[name] = HugeCells(value, cells)
        else:
            for column, huge in _columns_behind(term, model).items():
                by_column.setdefault(column, huge)
    name_huge_cells(by_column, reporter)


def warn_about_huge_labels(tail: Tails, model: Model, reporter: Reporter) -> None:
    if tail.huge.any():
        name_huge_cells({model.label_col: HugeCells(tail.farthest[0], tail.huge[0])}, reporter)


def _columns_behind(term: Term, model: Model) -> dict[str, HugeCells]:
    """Find the term's columns whose training range reaches far. Failing that, all its numbers and dates."""
    summaries = [each for each in (model.profile.columns if model.profile else ()) if each.name in term.columns]
    far = {each.name: HugeCells(value) for each in summaries if (value := _far_end(each)) is not None}
    numbers = [column.name for column in term.inputs if column.kind is Kind.NUMBER]
    dates = [column for inner in term.everything() if inner.reads_dates for column in inner.columns]
    return far or dict.fromkeys([*numbers, *dates] or term.columns, HugeCells(None))


def _far_end(summary: Distribution) -> float | None:
    if not (summary.range and summary.edges):
        return None
    centre = float(np.median(summary.edges))
    end = max(summary.range.lowest, summary.range.highest, key=lambda value: abs(value - centre))
    return end if abs(end - centre) > _FAR * (summary.edges[-1] - summary.edges[0]) > 0 else None


def name_huge_cells(by_column: dict[str, HugeCells], reporter: Reporter) -> None:
    named = [
        f"{quoted(name)} holds {'a value' if value is None else format(value, '.12g')}"
        + (f" ({cells:,} such cells)" if cells > 1 else "")
        for name, (value, cells) in by_column.items()
    ]
    if named:
        more = f" and so on in {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        reporter.warn(
            f"Far beyond all other values of the column, {', '.join(named[:_MOST_NAMED])}{more}. "
            f"It was fitted as it is. If it stands for a gap, name it with {flag('null-value')}."
        )
