"""What each column does to the margin: a curve over its numbers, bars for its levels, a heat map for a cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.zones import DAY
from mlsgd_cli.data import Floats, Ints, NumberStyle
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.report import charts
from mlsgd_cli.report.coefficients import term_spreads
from mlsgd_cli.terms import Cross, Curve, Frame, Levels, Missing, Term, Text, Trend

_MOST_EFFECTS = 18
_MOST_SLOTS = 24
_POINTS = 200


@dataclass(frozen=True)
class Bars:
    form: ClassVar[str] = "bars"
    title: str
    rows: list[tuple[str, float, float]]  # A level, its effect, and its share of the training rows.
    note: str


@dataclass(frozen=True)
class HeatMap:
    form: ClassVar[str] = "heat"
    title: str
    across: list[str]
    rows: list[tuple[str, list[float | None]]]  # None where the combination did not occur.
    largest: float
    note: str


def effects_of(model: Model) -> list[Any]:
    """Draw the largest effects first. Of many classes, bars and heat maps show the one that is moved most."""
    if model.weights.means is None or model.profile is None:
        return []
    terms, spreads = model.design.terms, term_spreads(model)
    groups = _groups(terms)
    groups.sort(key=lambda numbers: -float(spreads[numbers].sum(axis=0).max()))
    drawn = (_drawn(model, numbers, int(spreads[numbers].sum(axis=0).argmax())) for numbers in groups[:_MOST_EFFECTS])
    return [effect for effect in drawn if effect]


def _groups(terms: Sequence[Term]) -> list[list[int]]:
    """Group the terms along one column of numbers, which make one curve. Hashes and vectors have nothing to draw."""
    along: dict[str, list[int]] = {term.columns[0]: [] for term in terms if term.has_order}
    alone = []
    for number, term in enumerate(terms):
        if term.has_order or (isinstance(term, Levels | Missing) and term.column in along):
            along[term.columns[0]].append(number)
        elif (isinstance(term, Cross) and len(term.parts) == 2) or (term.is_indicator and not term.parts):
            alone.append([number])
    return [*along.values(), *alone]


def _drawn(model: Model, numbers: list[int], row: int) -> Any:
    term = model.design.terms[numbers[0]]
    of_class = f"For the class {model.labels.names[row]}. " if model.labels and model.multinomial else ""
    if len(numbers) > 1 or term.has_order:
        return _curve(model, numbers)
    coefficients, shares = _of_term(model, numbers[0])
    if isinstance(term, Cross):
        return _heat_map(term, coefficients[row], shares, of_class)
    return _bars(term, coefficients[row], shares, of_class)


def _of_term(model: Model, number: int) -> tuple[Floats, Floats]:
    """Return a term's coefficients and its features' means."""
    weights = model.weights.widened(np.arange(*model.design.starts[number : number + 2]))
    assert weights.means is not None
    return weights.coefficients, weights.means


def _slot_label(term: Term, slot: int) -> str:
    name = term.name(slot)
    for subject in term.spelling, term.columns[0]:
        for mark in "=", " at ", " in ", " has ", " ":
            if name.startswith(subject + mark):
                return name.removeprefix(subject + mark)
    return name


def _bars(term: Term, coefficients: Floats, shares: Floats, note: str) -> Bars:
    effects = coefficients - coefficients @ shares if term.is_one_hot else coefficients
    slots = np.flatnonzero(shares)
    if isinstance(term, Levels | Text):  # A calendar keeps its own order.
        weight = shares if isinstance(term, Levels) else np.abs(coefficients) * shares**0.5
        if len(slots) > _MOST_SLOTS:
            note += f"The {_MOST_SLOTS} most important of {len(slots):,}."
        slots = slots[np.argsort(-weight[slots], kind="stable")[:_MOST_SLOTS]]
        slots = slots[np.argsort(-effects[slots], kind="stable")]
    title = term.column if isinstance(term, Levels) else term.spelling
    rows = [(_slot_label(term, slot), float(effects[slot]), float(shares[slot])) for slot in slots.tolist()]
    return Bars(title, rows, note)


def _heat_map(cross: Cross, coefficients: Floats, shares: Floats, note: str) -> HeatMap | None:
    occurs = shares != 0
    if not occurs.any():
        return None
    slots = [axis[occurs] for axis in np.unravel_index(cross.keys, cross.shape)]
    shown = [_some_slots(part, axis, np.abs(shares[occurs])) for part, axis in zip(cross.parts, slots, strict=True)]
    down, across = sorted([0, 1], key=lambda side: len(shown[side]))
    cells = dict(zip(zip(slots[down], slots[across], strict=True), coefficients[occurs].tolist(), strict=True))
    rows = [(_slot_label(cross.parts[down], i), [cells.get((i, j)) for j in shown[across]]) for i in shown[down]]
    largest = max(abs(value or 0) for _, values in rows for value in values)
    note += f"Down: {cross.parts[down].spelling}. Across: {cross.parts[across].spelling}. "
    return HeatMap(cross.spelling, [_slot_label(cross.parts[across], j) for j in shown[across]], rows, largest, note)


def _some_slots(part: Term, slots: Ints, shares: Floats) -> list[int]:
    """Pick the slots to show: evenly spread along a curve, and otherwise the commonest."""
    used = np.unique(slots)
    if len(used) > _MOST_SLOTS and isinstance(part, Levels | Text):
        used = np.sort(np.argsort(-np.bincount(slots, shares), kind="stable")[:_MOST_SLOTS])
    chosen: list[int] = np.unique(used[np.linspace(0, len(used) - 1, _MOST_SLOTS + 8).round().astype(int)]).tolist()
    if isinstance(part, Levels) and all(part.levels[slot].isdecimal() for slot in chosen):
        chosen.sort(key=lambda slot: int(part.levels[slot]))
    return chosen


def _curve(model: Model, numbers: list[int]) -> charts.Chart | None:
    assert model.profile is not None
    terms = [model.design.terms[number] for number in numbers]
    column = terms[0].columns[0]
    rows = next((each for each in model.profile.columns if each.name == column), None)
    grid = _grid(terms, rows) if rows else None
    if grid is None or rows is None:
        return None
    frame = _frame(column, grid)
    effects = np.zeros((len(model.weights.intercepts), len(grid) + 1))
    for number, term in zip(numbers, terms, strict=True):
        coefficients, means = _of_term(model, number)
        effects += term.encode(frame).matvec(coefficients) - (coefficients @ means)[:, None]
    names = model.labels.names if model.labels and model.multinomial else [""]
    note = f"A gap gives {effects[0, -1]:.3g}." if rows.counts[-1] and not model.multinomial else ""
    return charts.effect_chart(column, grid, dict(zip(names, effects[:, :-1], strict=True)), rows, note)


def _grid(terms: Sequence[Term], rows: Distribution) -> Any:
    """Choose the numbers or times to draw at. Far cells are left off, or they would squash the others."""
    inner = [part for term in terms for part in term.everything()]
    if trend := next((part for part in inner if isinstance(part, Trend)), None):
        last = max([cut for part in inner if isinstance(part, Curve) for cut in part.cuts[-1:]] or [2 * trend.fill])
        return np.unique(np.round((trend.origin + np.linspace(0, last, _POINTS)) * DAY)).astype("datetime64[s]")
    if rows.range is None or not rows.edges:
        return None
    reach = 2 * (rows.edges[-1] - rows.edges[0]) or rows.range.width
    low, high = max(rows.range.lowest, rows.edges[0] - reach), min(rows.range.highest, rows.edges[-1] + reach)
    if levels := next((term.levels for term in terms if isinstance(term, Levels)), None):
        values = np.unique(_frame("", np.array(levels)).numbers(""))
        return values[(values >= low) & (values <= high)]
    cuts = [cut for term in terms if isinstance(term, Curve) and not term.parts for cut in term.cuts]
    return np.unique(np.clip([*np.linspace(low, high, _POINTS), *cuts, *np.nextafter(cuts, -np.inf)], low, high))


def _frame(column: str, grid: Any) -> Frame:
    """Make a frame of one column that holds the grid's values, and then a gap."""
    is_number, rows = grid.dtype == np.float64, len(grid) + 1
    numbers = np.append(grid, np.nan)[:, None] if is_number else np.empty((rows, 0))
    texts = {} if is_number else {column: Coded.of(pa.array([*map(str, grid), None], pa.string()), ())}
    names = (column,) if is_number else ()
    return Frame(Cells(numbers, names, texts, {}, None, np.ones(rows), NumberStyle(), Census(), "", {}))
