"""The effects of the table in shapes that can be drawn: a curve over a column's numbers, or bars for its levels.

These are centred on the training rows, if the model knows their means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mlsgd_cli.columns.zones import DAY
from mlsgd_cli.data import Floats
from mlsgd_cli.effects.axes import numbers_along, trend_among
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.effect import Effect, coefficients_of, frame_of, means_of, term_spreads
from mlsgd_cli.effects.words import WordEffect
from mlsgd_cli.metrics.profile import Distribution
from mlsgd_cli.model import Model
from mlsgd_cli.terms import MISSING_NAME, Curve, Frame, Levels, Missing, Smooth, Term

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
    rows: Distribution | None
    note: str


def column_shapes(effects: Sequence[Effect], most: int) -> list[Bars | Line]:
    """Shape the first effects that are not crosses. Of many classes, bars show the one that is moved most."""
    drawn = [effect for effect in effects if isinstance(effect, ColumnEffect | WordEffect)][:most]
    shapes = (_line(own) if isinstance(own, ColumnEffect) and own.along_numbers else _bars(own) for own in drawn)
    return [shape for shape in shapes if shape]


def class_note(effect: Effect) -> str:
    model = effect.model
    return f"For the class {model.labels.names[effect.most_moved]}. " if model.labels and model.multinomial else ""


def _training_mean(model: Model, numbers: Sequence[int]) -> Floats:
    return np.asarray(sum(coefficients_of(model, number) @ means_of(model, number) for number in numbers))


def _bars(effect: ColumnEffect | WordEffect) -> Bars:
    rows, note, moved = effect.rows, class_note(effect), effect.most_moved
    heights, shares = rows.effects[moved], _shares(effect)
    is_words = isinstance(effect, WordEffect)
    if not is_words:
        heights = heights - _training_mean(effect.model, effect.numbers)[moved]
    shown = np.flatnonzero(shares) if shares.any() else np.arange(len(shares))
    if is_words or (isinstance(effect, ColumnEffect) and effect.of_kind(Levels)):  # A calendar keeps its own order.
        weight = np.abs(heights) * (shares**0.5 if shares.any() else 1) if is_words or not shares.any() else shares
        if len(shown) > MOST_SLOTS:
            note += f"The {MOST_SLOTS} most important of {len(shown):,}."
        shown = shown[np.argsort(-weight[shown], kind="stable")[:MOST_SLOTS]]
        shown = shown[np.argsort(-heights[shown], kind="stable")]
    names = (rows.values[at].as_py() or (MISSING_NAME if rows.kinds[at] == "missing" else "(other)") for at in shown)
    bars = list(zip(names, heights[shown].tolist(), shares[shown].tolist(), strict=True))
    if not is_words and all(name.isdecimal() for name, _, _ in bars):
        bars.sort(key=lambda bar: int(bar[0]))
    return Bars(effect.column, float(effect.spreads[moved]), bars, note)


def _shares(effect: ColumnEffect | WordEffect) -> Floats:
    """Return the share of the training rows in each row of an effect that has no numbers, or zeros."""
    if isinstance(effect, WordEffect):
        return means_of(effect.model, effect.numbers[0])
    shares, levels = np.zeros(len(effect.rows.kinds)), effect.levels
    if effect.model.weights.means is None:
        return shares
    if levels is None:
        (gaps,) = means_of(effect.model, next(iter(effect.of_kind(Missing))))
        return np.array([1 - gaps, gaps])
    by_level = means_of(effect.model, levels.number)
    shares[: len(levels.listed)] = by_level[levels.listed]
    shares[effect.rows.places("missing")] = np.delete(by_level, levels.listed).sum()
    return shares


def distribution_of(model: Model, column: str) -> Distribution | None:
    return next((each for each in (model.profile.columns if model.profile else ()) if each.name == column), None)


def _line(effect: ColumnEffect) -> Line | None:
    model, first = effect.model, next(iter(effect.along_numbers.values()))
    rows, numbers, note = distribution_of(model, first.column), list(effect.numbers), ""
    levels = effect.levels
    is_spiky = levels is not None and bool(effect.of_kind(Smooth))
    if levels and is_spiky:
        numbers, size = [own for own in numbers if own != levels.number], term_spreads(model, levels.number).max()
        note = (
            f"Its {len(levels.names):,} exact values add effects of their own, with a spread of {shown_point(size)}. "
        )
    grid = grid_along(list(effect.along_numbers.values()), rows)
    if grid is None:
        return None
    if (
        levels
        and not is_spiky
        and len(exact := levels.values[(levels.values >= grid[0]) & (levels.values <= grid[-1])])
    ):
        grid = np.unique(exact)
    centres = _training_mean(model, numbers)[:, None]
    heights = effect.at(numbers_along(first, frame_along(first.column, grid)), with_levels=not is_spiky) - centres
    if rows and rows.counts[-1] and not model.multinomial:
        note += f"A gap gives {shown_point(effect.rows.effects[0, -1] - centres[0, 0])}."
    names = model.labels.names if model.labels and model.multinomial else [""]
    by_class = sorted(zip(names, heights, strict=True), key=lambda pair: -float(pair[1].std()))
    return Line(effect.column, float(effect.spreads.max()), grid, dict(by_class), rows, note)


def shown_point(point: Any) -> str:
    """Spell a number or a time of a grid in few characters."""
    if isinstance(point, np.datetime64):
        return str(point)[11:16] if str(point).startswith("1970-01-01") else str(point)[:10]
    return f"{point:,.0f}" if 9999.5 <= abs(point) < 1e12 else f"{point:.4g}"


def grid_along(terms: Sequence[Term], rows: Distribution | None) -> Any:
    """Choose the numbers or times to draw at. Far cells are left off, or they would squash the others."""
    curves = [term for term in terms if isinstance(term, Curve)]
    if trend := trend_among(terms):
        last = max([cut for curve in curves for cut in curve.cuts[-1:]] or [2 * trend.fill])
        return np.unique(np.round((trend.origin + np.linspace(0, last, _POINTS)) * DAY)).astype("datetime64[s]")
    cuts = [cut for curve in curves if not curve.parts for cut in curve.cuts]
    if rows and rows.range and rows.edges:
        reach = 2 * (rows.edges[-1] - rows.edges[0]) or rows.range.width
        low, high = max(rows.range.lowest, rows.edges[0] - reach), min(rows.range.highest, rows.edges[-1] + reach)
        if rows.range.lowest % 1 == rows.range.highest % 1 == 0 and high - low > 2:  # Probably counts.
            low, high = np.floor(low), np.ceil(high)
    elif cuts:  # A stream keeps no profile.
        reach = (max(cuts) - min(cuts)) / 10 or 1.0
        low, high = min(cuts) - reach, max(cuts) + reach
    else:
        return None
    return np.unique(np.clip([*np.linspace(low, high, _POINTS), *cuts, *np.nextafter(cuts, -np.inf)], low, high))


def frame_along(column: str, grid: Any) -> Frame:
    return frame_of(column, grid if grid.dtype == np.float64 else [*map(str, grid)])
