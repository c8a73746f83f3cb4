"""The panels of a report's effects: a chart or bars for each column, and a map for each cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mlsgd_cli.effects.effect import Effect
from mlsgd_cli.report import charts
from mlsgd_cli.report.cross_maps import CrossMap, cross_maps
from mlsgd_cli.report.effects import Bars, Line, column_shapes, shown_point

_MOST_COLUMNS, _MOST_CROSSES = 48, 12
_SHARED_SCALE = 0.3  # Of the largest curve's reach. No chart spans less, so that a small effect looks small.


@dataclass(frozen=True)
class Surface:
    form: ClassVar[str] = "surface"
    map: CrossMap
    svg: str


@dataclass(frozen=True)
class Shaded:
    """A map with levels down its side, whose names are users' text and so are left to the page."""

    form: ClassVar[str] = "shaded"
    map: CrossMap
    rows: list[tuple[str, list[float | None]]]  # None where training had no rows.
    ticks: list[str]  # Of a curve that runs across.


def column_panels(found: Sequence[Effect]) -> list[Bars | charts.Chart]:
    effects = column_shapes(found, _MOST_COLUMNS)
    reach = max((float(np.ptp([*own.effects.values()])) for own in effects if isinstance(own, Line)), default=0.0)
    return [charts.effect_chart(own, _SHARED_SCALE * reach) if isinstance(own, Line) else own for own in effects]


def cross_panels(found: Sequence[Effect]) -> list[Surface | Shaded]:
    return [*map(_panel, cross_maps(found, _MOST_CROSSES))]


def _panel(found: CrossMap) -> Surface | Shaded:
    if found.down.points is not None:
        return Surface(found, charts.map_svg(found))
    points = found.across.points
    ticks = (
        [] if points is None else [*map(shown_point, (points[0], points[0] + (points[-1] - points[0]) / 2, points[-1]))]
    )
    cells = np.where(np.isnan(found.effects), None, found.effects).tolist()  # type: ignore[call-overload]
    return Shaded(found, list(zip(found.down.labels, cells, strict=True)), ticks)
