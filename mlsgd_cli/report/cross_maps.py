"""What each cross adds to its columns' own effects, as maps in the data's own units."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.effects.cross import CrossEffect
from mlsgd_cli.effects.effect import Effect, coefficients_of, means_of
from mlsgd_cli.model import Model
from mlsgd_cli.report.effects import MOST_SLOTS, class_note, distribution_of, frame_along, grid_along
from mlsgd_cli.terms import Curve, Levels, Spline, Term, Text

_POINTS = 72
_LEAST_ROWS = 1.5  # Near a point of a map, for it to be drawn.
_NO_ROWS = 0.01  # What stands for none under a logarithm.


class Axis(NamedTuple):
    title: str
    points: Any  # Numbers or times along a curve. None for levels.
    labels: list[str]  # Of levels.
    slots: Floats  # Points or levels x the part's slots.


class CrossMap(NamedTuple):
    title: str
    down: Axis
    across: Axis
    effects: Floats  # Down x across, with NaN where training had no rows.
    largest: float
    note: str


def title_of(term: Term) -> str:
    """Name a term by its columns, or by its parts of dates."""
    if len(term.parts) > 1:
        return " × ".join(map(title_of, term.parts))
    return term.columns[0] if isinstance(term, Curve | Levels) else term.spelling


def slot_label(term: Term, slot: int) -> str:
    name = term.name(slot)
    for subject in term.spelling, term.columns[0]:
        for mark in "=", " at ", " in ", " has the letters ", " has ", " ":
            if name.startswith(subject + mark):
                return name.removeprefix(subject + mark)
    return name


def cross_maps(effects: Sequence[Effect], most: int) -> list[CrossMap]:
    """Map the first crosses. One of three parts is shown at two values of its coarsest."""
    crosses = [effect for effect in effects if isinstance(effect, CrossEffect)]
    return [found for effect in crosses[:most] for found in _maps(effect)]


def _maps(effect: CrossEffect) -> Iterator[CrossMap]:
    model, cross, row = effect.model, effect.cross, effect.most_moved
    coefficients, means = coefficients_of(model, effect.numbers[0]), means_of(model, effect.numbers[0])
    if len(cross.parts) > 3 or not means.any():
        return
    slots = np.unravel_index(cross.keys, cross.shape)
    axes = [
        _axis(model, part, np.bincount(own, np.abs(means), part.size))
        for part, own in zip(cross.parts, slots, strict=True)
    ]
    order = sorted(range(len(axes)), key=lambda at: (len(axes[at].slots), axes[at].points is not None))
    *others, down, across = order
    rows = np.abs(means) * model.training.get("rows", 1) if cross.is_indicator else 1.0 * (means != 0)
    has_curve = any(axis.points is not None for axis in axes)
    for where, factors in _slices(cross.parts[others[0]], slots[others[0]], rows) if others else [("", 1.0)]:
        is_used = (factors * rows != 0) | (factors * coefficients[row] != 0)
        is_used &= (axes[down].slots.sum(axis=0)[slots[down]] > 0) & (axes[across].slots.sum(axis=0)[slots[across]] > 0)
        left, right = (axes[at].slots[:, slots[at][is_used]] for at in (down, across))
        effects = (left * (factors * coefficients[row])[is_used]) @ right.T
        # A knot counts the rows on both sides of it, so a mean of logarithms keeps the map close to where they lie.
        near = (left * np.log1p((factors * rows)[is_used] / _NO_ROWS)) @ right.T
        is_shown = near > (np.log(_LEAST_ROWS / _NO_ROWS) if has_curve else 0)
        if is_shown.any():
            title = title_of(cross) + where
            largest = float(np.abs(effects[is_shown]).max()) or 1.0
            yield CrossMap(
                title, axes[down], axes[across], np.where(is_shown, effects, np.nan), largest, class_note(effect)
            )


def _slices(part: Term, slots: Any, rows: Floats) -> list[tuple[str, Any]]:
    """Choose two slots of a third part: the commonest levels, or a low and a high knot."""
    by_slot = np.bincount(slots, rows)
    if isinstance(part, Curve):
        chosen = np.searchsorted(by_slot.cumsum(), np.array([0.25, 0.85]) * by_slot.sum())
    else:
        chosen = np.argsort(-by_slot, kind="stable")[:2]
    return [
        (f", where {title_of(part)} is {slot_label(part, slot)}", slots == slot)
        for slot in dict.fromkeys(chosen.tolist())
    ]


def _axis(model: Model, part: Term, shares: np.ndarray) -> Axis:
    rows = distribution_of(model, part.columns[0])
    grid = grid_along([part], rows) if isinstance(part, Spline) else None
    if grid is not None and len(grid) > 1 and isinstance(part, Spline) and part.pieces > 2:
        points = grid[0] + (grid[-1] - grid[0]) * np.linspace(0, 1, _POINTS)
        return Axis(title_of(part), points, [], part.encode(frame_along(part.columns[0], points)).to_dense())
    used = np.flatnonzero(shares)
    if len(used) > MOST_SLOTS and isinstance(part, Levels | Text):
        used = np.sort(np.argsort(-shares, kind="stable")[:MOST_SLOTS])
    chosen: list[int] = np.unique(used[np.linspace(0, len(used) - 1, MOST_SLOTS + 8).round().astype(int)]).tolist()
    if isinstance(part, Levels) and all(part.levels[slot].isdecimal() for slot in chosen):
        chosen.sort(key=lambda slot: int(part.levels[slot]))
    slots = 1.0 * (np.arange(part.size) == np.array(chosen)[:, None])
    return Axis(title_of(part), None, [slot_label(part, slot) for slot in chosen], slots)
