"""What each column does to the margin: a curve over its numbers, or bars for its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.zones import DAY
from mlsgd_cli.data import Floats, NumberStyle
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.report.coefficients import term_spreads
from mlsgd_cli.terms import Curve, Frame, Levels, Missing, Smooth, Term, Text, Trend

MOST_SLOTS = 24
_POINTS = 200


@dataclass(frozen=True)
class Bars:
    form: ClassVar[str] = "bars"
    title: str
    spread: float  # The standard deviation of the effect over the training rows.
    rows: list[tuple[str, float, float]]  # A level, its effect, and its share of the training rows.
    note: str


@dataclass(frozen=True)
class Line:
    title: str
    spread: float
    grid: Any  # Numbers or times.
    effects: dict[str, Floats]  # By class, or under the empty name. The one that is moved most comes first.
    rows: Distribution
    note: str


def column_effects(model: Model, most: int) -> list[Bars | Line]:
    """List the largest effects first. Of many classes, bars show the one that is moved most."""
    if model.weights.means is None or model.profile is None:
        return []
    spreads = term_spreads(model)
    by_group = [(np.sqrt((spreads[numbers] ** 2).sum(axis=0)), numbers) for numbers in _groups(model.design.terms)]
    by_group.sort(key=lambda pair: -float(pair[0].max()))
    found = (_effect(model, numbers, by_class) for by_class, numbers in by_group[:most])
    return [effect for effect in found if effect]


def _groups(terms: Sequence[Term]) -> list[list[int]]:
    """Group the terms along one column of numbers, which make one curve. Hashes and vectors have nothing to draw."""
    along: dict[str, list[int]] = {term.columns[0]: [] for term in terms if term.has_order}
    alone = []
    for number, term in enumerate(terms):
        if term.has_order or (isinstance(term, Levels | Missing) and term.column in along):
            along[term.columns[0]].append(number)
        elif term.is_indicator and not term.parts:
            alone.append([number])
    return [*along.values(), *alone]


def _effect(model: Model, numbers: list[int], spreads: Floats) -> Bars | Line | None:
    term, row = model.design.terms[numbers[0]], int(spreads.argmax())
    if len(numbers) > 1 or term.has_order:
        return _line(model, numbers, float(spreads[row]))
    coefficients, shares = of_term(model, numbers[0])
    return _bars(term, coefficients[row], shares, float(spreads[row]), class_note(model, row))


def class_note(model: Model, row: int) -> str:
    return f"For the class {model.labels.names[row]}. " if model.labels and model.multinomial else ""


def of_term(model: Model, number: int) -> tuple[Floats, Floats]:
    """Return a term's coefficients and its features' means."""
    weights = model.weights.widened(np.arange(*model.design.starts[number : number + 2]))
    assert weights.means is not None
    return weights.coefficients, weights.means


def slot_label(term: Term, slot: int) -> str:
    name = term.name(slot)
    for subject in term.spelling, term.columns[0]:
        for mark in "=", " at ", " in ", " has the letters ", " has ", " ":
            if name.startswith(subject + mark):
                return name.removeprefix(subject + mark)
    return name


def _bars(term: Term, coefficients: Floats, shares: Floats, spread: float, note: str) -> Bars:
    effects = coefficients - coefficients @ shares if term.is_one_hot else coefficients
    slots = np.flatnonzero(shares)
    if isinstance(term, Levels | Text):  # A calendar keeps its own order.
        weight = shares if isinstance(term, Levels) else np.abs(coefficients) * shares**0.5
        if len(slots) > MOST_SLOTS:
            note += f"The {MOST_SLOTS} most important of {len(slots):,}."
        slots = slots[np.argsort(-weight[slots], kind="stable")[:MOST_SLOTS]]
        slots = slots[np.argsort(-effects[slots], kind="stable")]
    title = term.column if isinstance(term, Levels) else term.spelling
    rows = [(slot_label(term, slot), float(effects[slot]), float(shares[slot])) for slot in slots.tolist()]
    if isinstance(term, Levels) and all(name.isdecimal() for name, _, _ in rows):
        rows.sort(key=lambda row: int(row[0]))
    return Bars(title, spread, rows, note)


def distribution_of(model: Model, column: str) -> Distribution | None:
    return next((each for each in (model.profile.columns if model.profile else ()) if each.name == column), None)


def _line(model: Model, numbers: list[int], spread: float) -> Line | None:
    terms = {number: model.design.terms[number] for number in numbers}
    column, note = terms[numbers[0]].columns[0], ""
    if any(isinstance(term, Smooth) for term in terms.values()):
        for number in [number for number, term in terms.items() if isinstance(term, Levels)]:
            count, size = terms.pop(number).size, shown_point(term_spreads(model)[number].max())
            note = f"Its {count:,} exact values add effects of their own, with a spread of {size}. "
    rows = distribution_of(model, column)
    grid = grid_along(list(terms.values()), rows) if rows else None
    if grid is None or rows is None:
        return None
    frame = frame_of(column, grid)
    effects = np.zeros((len(model.weights.intercepts), len(grid) + 1))
    for number, term in terms.items():
        coefficients, means = of_term(model, number)
        effects += term.encode(frame).matvec(coefficients) - (coefficients @ means)[:, None]
    names = model.labels.names if model.labels and model.multinomial else [""]
    note += f"A gap gives {shown_point(effects[0, -1])}." if rows.counts[-1] and not model.multinomial else ""
    by_class = sorted(zip(names, effects[:, :-1], strict=True), key=lambda pair: -float(pair[1].std()))
    return Line(column, spread, grid, dict(by_class), rows, note)


def shown_point(point: Any) -> str:
    """Spell a number or a time of a grid in few characters."""
    if isinstance(point, np.datetime64):
        return str(point)[11:16] if str(point).startswith("1970-01-01") else str(point)[:10]
    return f"{point:,.0f}" if 9999.5 <= abs(point) < 1e12 else f"{point:.4g}"


def grid_along(terms: Sequence[Term], rows: Distribution) -> Any:
    """Choose the numbers or times to draw at. Far cells are left off, or they would squash the others."""
    inner = [part for term in terms for part in term.everything()]
    if trend := next((part for part in inner if isinstance(part, Trend)), None):
        last = max([cut for part in inner if isinstance(part, Curve) for cut in part.cuts[-1:]] or [2 * trend.fill])
        return np.unique(np.round((trend.origin + np.linspace(0, last, _POINTS)) * DAY)).astype("datetime64[s]")
    if rows.range is None or not rows.edges:
        return None
    reach = 2 * (rows.edges[-1] - rows.edges[0]) or rows.range.width
    low, high = max(rows.range.lowest, rows.edges[0] - reach), min(rows.range.highest, rows.edges[-1] + reach)
    if rows.range.lowest % 1 == rows.range.highest % 1 == 0 and high - low > 2:  # Probably counts.
        low, high = np.floor(low), np.ceil(high)
    if levels := next((term.levels for term in terms if isinstance(term, Levels)), None):
        values = np.unique(frame_of("", np.array(levels)).numbers(""))
        return values[(values >= low) & (values <= high)]
    cuts = [cut for term in terms if isinstance(term, Curve) and not term.parts for cut in term.cuts]
    return np.unique(np.clip([*np.linspace(low, high, _POINTS), *cuts, *np.nextafter(cuts, -np.inf)], low, high))


def frame_of(column: str, grid: Any) -> Frame:
    """Make a frame of one column that holds the grid's values, and then a gap."""
    is_number, rows = grid.dtype == np.float64, len(grid) + 1
    numbers = np.append(grid, np.nan)[:, None] if is_number else np.empty((rows, 0))
    texts = {} if is_number else {column: Coded.of(pa.array([*map(str, grid), None], pa.string()), ())}
    names = (column,) if is_number else ()
    return Frame(Cells(numbers, names, texts, {}, None, np.ones(rows), NumberStyle(), Census(), "", {}))
