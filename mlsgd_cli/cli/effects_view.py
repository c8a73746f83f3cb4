"""The effects of a model that --auto made, as small charts of text."""

import numpy as np

from mlsgd_cli.cli.terminal import Section, Sketch
from mlsgd_cli.data import Floats
from mlsgd_cli.effects.cross import CrossEffect
from mlsgd_cli.effects.listing import effects_of
from mlsgd_cli.model import Model
from mlsgd_cli.report.cross_maps import title_of
from mlsgd_cli.report.effects import Bars, Line, column_shapes, shown_point

_MOST_COLUMNS, _MOST_CROSSES = 12, 6
_WIDTH = 20
_LONGEST_LEVEL = 14
_BLOCKS = " ▁▂▃▄▅▆▇█"


def effect_sections(model: Model) -> list[Section]:
    """The spread is the standard deviation of an effect over the training rows."""
    found = effects_of(model)
    effects = column_shapes(found, _MOST_COLUMNS)
    columns = [
        (own.title, _rounded(own.spread), *(_of_line(own) if isinstance(own, Line) else _of_bars(own)))
        for own in effects
    ]
    crosses = [(title_of(own.cross), _rounded(own.spreads.max())) for own in found if isinstance(own, CrossEffect)]
    if len(crosses) > _MOST_CROSSES:
        crosses[_MOST_CROSSES:] = [
            (f"and {len(crosses) - _MOST_CROSSES} more, each at most", crosses[_MOST_CROSSES][1])
        ]
    return [
        Section("Effects", columns, ("column", "spread", "from", "effect, over the rows", "to")),
        Section("Crosses", crosses, ("columns", "spread")),
    ]


def _rounded(spread: float) -> float:
    return float(f"{spread:.3g}")


def _of_line(line: Line) -> tuple[str, Sketch, str]:
    places, effects, rows = line.grid.astype(np.float64), next(iter(line.effects.values())), line.rows
    bounds = np.linspace(places[0], places[-1], _WIDTH + 1)
    heights = np.interp(np.linspace(places[0], places[-1], _WIDTH), places, effects)
    counts = np.zeros(_WIDTH)
    if rows and rows.range and rows.edges:
        edges = [min(places[0], rows.edges[0]), *rows.edges, max(places[-1], rows.edges[-1])]
        counts = np.diff(np.interp(bounds[1:], edges, np.cumsum([0, *rows.counts[:-1]])), prepend=0)
    return shown_point(line.grid[0]), _sketch(heights, counts), shown_point(line.grid[-1])


def _of_bars(bars: Bars) -> tuple[str, Sketch, str]:
    names, effects, shares = zip(*bars.rows, strict=True) if bars.rows else (("",), (0.0,), (0.0,))
    repeats = max(_WIDTH // len(names), 1)
    sketch = _sketch(np.repeat(effects, repeats), np.repeat(shares, repeats))
    return _short(names[0]), sketch, _short(names[-1])


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LEVEL else f"{name[: _LONGEST_LEVEL - 1]}…"


def _sketch(effects: Floats, counts: Floats) -> Sketch:
    top = len(_BLOCKS) - 1
    heights = 1 + np.round((top - 1) * (effects - effects.min()) / (np.ptp(effects) or 1.0))
    rows = np.ceil(top / 2 * counts / (counts.max() or 1.0) - 0.05)
    return Sketch(*("".join(_BLOCKS[int(step)] for step in steps) for steps in (heights, rows)))
