"""Charts as inline SVG. Users' text never reaches matplotlib: it goes in the legends, which the page escapes."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, TypeVar

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from mlsgd_cli.core import SharedContext
from mlsgd_cli.data import Floats
from mlsgd_cli.fitting.cross_validation import GridResult
from mlsgd_cli.fitting.out_of_fold import FoldResults
from mlsgd_cli.metrics.deciles import Decile
from mlsgd_cli.metrics.ranking import ThresholdCurve
from mlsgd_cli.report.coefficients import CoefficientPath
from mlsgd_cli.report.cross_maps import CrossMap
from mlsgd_cli.report.effects import Line

Drawn = TypeVar("Drawn")
_COLOURS = "#2563eb #d97706 #059669 #dc2626 #7c3aed #0891b2 #db2777 #65a30d #78350f #475569".split()  # noqa: SIM905
_GUIDE = "#94a3b8"
_DASHED: dict[str, Any] = {"color": _GUIDE, "linestyle": "--", "linewidth": 1}
_EMPTY = "#d4d9e0"
_SHADES = 25
_MOST_POINTS = 400
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mlsgd",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GUIDE,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e2e8f0",
}


@SharedContext
def house_style() -> Iterator[None]:
    """Apply the style for a while only, since matplotlib's settings are the whole process's, maybe a notebook's."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


@dataclass(frozen=True)
class Chart:
    form: ClassVar[str] = "chart"
    title: str
    svg: str
    legend: Sequence[tuple[str, str]]  # Name and colour.
    note: str


class _Canvas:
    def __init__(self, x_name: str, y_name: str) -> None:
        self._figure = Figure(figsize=(4.4, 3.1), layout="constrained")
        self.axes: Axes = self._figure.add_subplot(xlabel=x_name, ylabel=y_name)
        self._legend: list[tuple[str, str]] = []

    def line(self, x: Floats | Sequence[float], y: Floats | Sequence[float], name: str = "", marker: str = "") -> str:
        colour = _COLOURS[len(self._legend) % len(_COLOURS)]
        self.axes.plot(x, y, color=colour, linewidth=1.6, marker=marker, markersize=3.5)
        if name:
            self._legend.append((name, colour))
        return colour

    def guide(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.axes.plot(*zip(start, end, strict=True), **_DASHED)

    def mark(self, x: float) -> None:
        self.axes.axvline(x, **_DASHED)

    def penalty_axis(self, reg_params: Sequence[float]) -> None:
        least = min((value for value in reg_params if value), default=1.0)
        if 0 in reg_params:
            self.axes.set_xscale("symlog", linthresh=least)
        else:
            self.axes.set_xscale("log")
        self.axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        self.axes.xaxis.set_minor_formatter(NullFormatter())

    def chart(self, title: str, note: str = "") -> Chart:
        text = io.StringIO()
        self._figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = text.getvalue()
        return Chart(title, re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :]), self._legend, note)


def ranking_charts(curve: ThresholdCurve, threshold: float | None, champion: ThresholdCurve | None) -> list[Chart]:
    thin, base_rate = curve.thinned(_MOST_POINTS), float(curve.precision[-1])
    roc = _Canvas("false positive rate", "true positive rate")
    roc.guide((0, 0), (1, 1))
    pr = _Canvas("recall", "precision")
    pr.guide((0, base_rate), (1, base_rate))
    for name, drawn in _with_champion(thin, champion):
        roc.line(*drawn.roc(), name)
        pr.line(*drawn.pr(), name)
    pr.axes.set_ylim(-0.03, 1.03)
    cuts = _Canvas("threshold", "")
    for name, values in ("precision", thin.precision), ("recall", thin.recall), ("F1", thin.f_measure):
        cuts.line(thin.thresholds, values, name)
    if threshold is not None:
        cuts.mark(threshold)
    in_use = "" if threshold is None else "The dashed line is the threshold in use."
    return [
        roc.chart("ROC curve", "The dashed line is a random guess."),
        pr.chart("Precision and recall", "The dashed line is the share of positives."),
        cuts.chart("Against the threshold", in_use),
    ]


def _with_champion(ours: Drawn, champions: Drawn | None) -> list[tuple[str, Drawn]]:
    return [("this model", ours), ("champion", champions)] if champions else [("", ours)]


def calibration_chart(deciles: Sequence[Decile], champions: Sequence[Decile] | None, x_name: str, y_name: str) -> Chart:
    canvas = _Canvas(x_name, y_name)
    values = []
    for name, drawn in _with_champion(deciles, champions):
        predicted, actual = [decile.predicted for decile in drawn], [decile.actual for decile in drawn]
        canvas.line(predicted, actual, name, marker="o")
        values += predicted + actual
    canvas.guide((min(values),) * 2, (max(values),) * 2)
    note = "Each point is a tenth of the rows, or of their exposure, by score. On the dashed line, the two agree."
    return canvas.chart("Calibration", note)


def lift_chart(deciles: Sequence[Decile], champions: Sequence[Decile] | None) -> Chart:
    canvas = _Canvas("tenth, highest scores first", "lift")
    for name, drawn in _with_champion(deciles, champions):
        canvas.line(range(1, len(drawn) + 1), [decile.lift or 0 for decile in drawn], name, marker="o")
    canvas.guide((1, 1), (len(deciles), 1))
    canvas.axes.set_xticks(range(1, len(deciles) + 1))
    return canvas.chart("Lift", "The actual mean of each tenth, over that of all rows.")


def residual_charts(sample: Floats) -> list[Chart]:
    predicted, residuals = sample[:, 1], sample[:, 0] - sample[:, 1]
    note = f"Drawn from {len(sample):,} rows, taken at random."
    scatter = _Canvas("prediction", "label − prediction")
    scatter.axes.plot(predicted, residuals, "o", markersize=2.5, markeredgewidth=0, alpha=0.45, color=_COLOURS[0])
    scatter.axes.axhline(0, **_DASHED)
    spread = _Canvas("label − prediction", "rows")
    reach = float(np.abs(residuals).max()) or 1.0
    spread.axes.hist(residuals, bins=41, range=(-reach, reach), color=_COLOURS[0])
    return [scatter.chart("Residuals", note), spread.chart("Spread of the residuals", note)]


def effect_chart(line: Line, least_reach: float) -> Chart:
    """Draw each class's effect along a grid of numbers or times, over a histogram of the training rows."""
    canvas, grid, rows, note = _Canvas("", "effect on the margin"), line.grid, line.rows, line.note
    if rows and rows.range and len(grid) > 1:
        edges = np.array([min(grid[0], rows.edges[0]), *rows.edges, max(grid[-1], rows.edges[-1])])
        heights = np.array(rows.counts[:-1]) / np.maximum(np.diff(edges), (edges[-1] - edges[0]) / 50)
        behind = canvas.axes.get_xaxis_transform()
        canvas.axes.stairs(0.35 * heights / heights.max(), edges, fill=True, color="#dbe2ec", transform=behind)
        note = f"Grey shows where the training rows lie. {note}"
    _few_ticks(canvas.axes.xaxis, grid)
    canvas.axes.axhline(0, **_DASHED)
    for name, effects in islice(line.effects.items(), len(_COLOURS)):
        canvas.line(grid, effects, name, marker="o" if len(grid) <= 32 else "")
    low, high = canvas.axes.get_ylim()
    spare = max(least_reach - (high - low), 0) / 2
    canvas.axes.set_ylim(low - spare, high + spare)
    return canvas.chart(line.title, note)


def map_svg(found: CrossMap) -> str:
    """Draw a cross of two curves. Where it has no effects, the grey background shows."""
    canvas = _Canvas("", "")
    canvas.axes.set_facecolor(_EMPTY)
    canvas.axes.grid(visible=False)
    colours = LinearSegmentedColormap.from_list("effects", [_COLOURS[1], "white", _COLOURS[0]])
    levels = np.linspace(-found.largest, found.largest, _SHADES + 1)
    canvas.axes.contourf(
        found.across.points, found.down.points, np.ma.masked_invalid(found.effects), levels, cmap=colours
    )
    _few_ticks(canvas.axes.xaxis, found.across.points)
    _few_ticks(canvas.axes.yaxis, found.down.points)
    return canvas.chart("").svg


def _few_ticks(axis: Axis, grid: Any) -> None:
    """Leave room for long numbers and dates."""
    if grid.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def objective_chart(history: Sequence[float]) -> Chart:
    canvas = _Canvas("iteration", "objective")
    kept = np.unique(np.geomspace(1, len(history), _MOST_POINTS).round().astype(np.intp)) - 1
    canvas.line(kept.astype(float), np.array(history)[kept], marker="o" if len(kept) <= 40 else "")
    canvas.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return canvas.chart("Objective by iteration")


def folds_chart(results: FoldResults, metric: str) -> Chart:
    is_back_test = results.folds[0].window is not None
    canvas, numbers = (
        _Canvas("window, oldest first" if is_back_test else "fold", metric),
        range(1, len(results.folds) + 1),
    )
    values = np.array([fold.assessment.metrics[metric] for fold in results.folds], np.float64)
    canvas.axes.bar(numbers, np.where(np.isfinite(values), values, np.nan), color=_COLOURS[0], width=0.6)
    if np.isfinite(pooled := results.pooled.metrics[metric] or 0.0):
        canvas.axes.axhline(pooled, **_DASHED)
    canvas.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return canvas.chart("By fold", "The dashed line is the metric of all the folds' scores together.")


def validation_chart(grid: GridResult) -> Chart:
    canvas = _Canvas("regParam", f"mean {grid.metric}")
    canvas.penalty_axis([point.params.reg_param for point in grid.points])
    for mix in dict.fromkeys(point.params.elastic_net_param for point in grid.points):
        path = grid.path(mix)
        x, mean, error = np.array([(point.params.reg_param, point.mean, point.standard_error) for point in path]).T
        colour = canvas.line(x, mean, f"elasticNetParam {mix:g}", marker="o" if len(path) < 10 else "")
        canvas.axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    canvas.mark(grid.best.params.reg_param)
    return canvas.chart("Validation curve", "Bands are one standard error. The dashed line is the chosen regParam.")


def path_chart(path: CoefficientPath, chosen: float) -> Chart:
    canvas = _Canvas("regParam", "standardised coefficient")
    canvas.penalty_axis(path.reg_params)
    for term, sizes in zip(path.terms, path.sizes.T, strict=True):
        canvas.line(path.reg_params, sizes, term.feature if term.label is None else f"{term.feature} ({term.label})")
    canvas.mark(chosen)
    return canvas.chart("Coefficient path", "The chosen model's largest coefficients, fitted on all training rows.")
