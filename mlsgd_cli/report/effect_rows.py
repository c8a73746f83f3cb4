"""The table of effects for a reader: each effect under its own heading, cut to the rows that say most."""

from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.cross import CrossEffect
from mlsgd_cli.effects.effect import means_of, term_spreads
from mlsgd_cli.effects.table import EffectTable, Part
from mlsgd_cli.report.effects import shown_point
from mlsgd_cli.terms import MISSING_NAME

_MOST_KNOTS = 13


class Excerpt(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str | float | int]]  # A row's name, and its numbers. An empty cell is "".
    bars: list[float]  # From -1 to 1, on one scale for the whole table.


def excerpts(table: EffectTable, most: int) -> list[Excerpt]:
    """Of many classes, each effect is shown for the one that it moves most."""
    found = [_excerpt(table, part, most) for part in table.parts]
    longest = max((abs(bar) for excerpt in found for bar in excerpt.bars), default=0.0) or 1.0
    return [excerpt._replace(bars=[bar / longest for bar in excerpt.bars]) for excerpt in found]


def _excerpt(table: EffectTable, part: Part, most: int) -> Excerpt:
    numbers = {name: own for name, own in table.numbers(part).items() if name != "idf"}
    if part.effect is None:
        names = table.classes[:most] or ["all rows"]
        rows = [[name, *(_cell(key, own[at, 0]) for key, own in numbers.items())] for at, name in enumerate(names)]
        return Excerpt("Base", list(numbers), rows, [0.0] * len(rows))
    moved, count = part.effect.most_moved, len(part.rows.kinds)
    chosen = _chosen(part, moved, most // 3 if isinstance(part.effect, CrossEffect) else most).tolist()
    notes = [f"for the class {table.classes[moved]}"] if table.classes else []
    notes += [f"{len(chosen)} of its {count:,} rows"] if len(chosen) < count else []
    information = (table.information_values or {}).get(part.effect.column)
    notes += [] if information is None else [f"information value {information:.3f}"]
    rows = [[_name(part, at), *(_cell(key, own[moved, at]) for key, own in numbers.items())] for at in chosen]
    title = f"{part.effect.column} ({'; '.join(notes)})" if notes else part.effect.column
    return Excerpt(title, list(numbers), rows, _sizes(part, moved)[chosen].tolist())


def _cell(column: str, value: float) -> str | float | int:
    return "" if np.isnan(value) else int(value) if column in ("points", "rows") else float(value)


def _sizes(part: Part, moved: int) -> Floats:
    """Return the effects as bars show them. A slope has other units, so it stands for one standard deviation."""
    sizes, effect = part.rows.effects[moved].copy(), part.effect
    if isinstance(effect, ColumnEffect) and len(line := part.rows.places("line")):
        lines = (number for number, term in effect.along_numbers.items() if term.size == 1)
        sizes[part.rows.places("missing")] = 0  # It holds the slope times the mean, which is no size either.
        sizes[line] = np.sign(sizes[line]) * max(term_spreads(effect.model, number)[moved] for number in lines)
    return np.asarray(np.nan_to_num(sizes))


def _chosen(part: Part, moved: int, most: int) -> Ints:
    """Keep some knots, evenly spaced, and the commonest levels or the strongest words and cells."""
    rows, effect = part.rows, part.effect
    assert effect is not None
    knots, many = rows.places("knot"), rows.places("level", "word", "cell")
    if len(knots) > _MOST_KNOTS and most < len(knots):
        knots = knots[np.linspace(0, len(knots) - 1, _MOST_KNOTS).round().astype(int)]
    if len(many) > most:
        importance = np.abs(rows.effects[moved, many])
        if part.observed:
            importance = part.observed.rows[many] * importance**2
        elif isinstance(effect, ColumnEffect) and effect.levels:
            shares = np.append(means_of(effect.model, effect.levels.number), np.zeros(len(effect.levels.names)))
            importance = shares[effect.levels.listed] if shares.any() else importance
        many = many[np.argsort(-importance, kind="stable")[:most]]
    return np.sort(np.hstack([knots, many, rows.places("bin", "other", "line", "missing")]))


def _name(part: Part, at: int) -> str:
    kind, value, low, high = part.rows.kinds[at], part.rows.values[at].as_py(), part.rows.lows[at], part.rows.highs[at]
    is_dated = isinstance(part.effect, ColumnEffect) and part.effect.trend
    match kind:
        case "bin" if value is None:
            if np.isnan(low):
                return "(filled)" if np.isnan(high) else f"under {high:,.10g}"
            return f"{low:,.10g} and over" if np.isnan(high) else f"{low:,.10g} to <{high:,.10g}"
        case "knot":
            return f"at {value if is_dated else shown_point(float(value))}"
        case "line":
            return f"per day since {value}" if is_dated else "per unit"
        case "missing" | "other":
            return MISSING_NAME if kind == "missing" else "(other)"
    return str(value)
