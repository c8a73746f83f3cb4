"""Scoring with the table of effects alone, as its manual says to."""

import io
import re
from collections import Counter

import numpy as np
import pandas as pd
from support import run

_DATE_PARTS = {
    "hour": lambda times: times.dt.hour,
    "day": lambda times: times.dt.day,
    "month": lambda times: times.dt.month,
    "weekday": lambda times: times.dt.strftime("%a"),
    "trend": lambda times: (times - pd.Timestamp(0)) / pd.Timedelta(days=1),
}


def effects(*args, model="model"):
    text = run("effects", model, *args).stdout
    return pd.read_csv(io.StringIO(text), dtype={"value": str, "class": str}, keep_default_na=False, na_values=[""])


def _cells(name, rows):
    """The cells along one name of the table. Dates count their days from 1970."""
    if name in rows:
        return rows[name]
    function, column = re.fullmatch(r"(\w+)\((.*)\)", name).groups()
    if function in _DATE_PARTS:
        return _DATE_PARTS[function](pd.to_datetime(rows[column]))
    return getattr(np, function)(rows[column])


def _position(text):
    try:
        return float(text)
    except ValueError:
        return pd.Timestamp(text).timestamp() / 86400


def _spelled(cells):
    return cells.astype(str).str.removesuffix(".0").replace({"True": "true"})


def _of_column(card, x, what):
    part = dict(list(card.groupby("kind")))
    found = pd.Series(part["other"][what].item() if "other" in part else 0.0, x.index, float)
    if "level" in part:
        found = (
            _spelled(x).map(part["level"].set_index("value")[what].rename(lambda v: v.removesuffix(".0"))).fillna(found)
        )
    for _, line in part.get("bin", card[:0]).iterrows():
        found[~(x < line["from"]) & ~(x >= line["to"])] = line[what]
    if "knot" in part:
        found += np.interp(x, [*map(_position, part["knot"].value)], part["knot"][what])
    if "line" in part:
        origin = part["line"].value.item()
        found += (x - (0 if pd.isna(origin) else _position(origin))) * part["line"][what].item()
    return found.where(x.notna(), part["missing"][what].item() if "missing" in part else np.nan)


def _of_words(card, texts):
    words = card.set_index("value")

    def of_text(text):
        counts = pd.Series(Counter(re.findall(r"\w+", text.lower())), dtype=float)
        shares = (counts * words.idf).dropna()
        return (shares * words.effect).sum() / np.linalg.norm(shares) if len(shares) else 0.0

    return texts.fillna("").map(of_text)


def _of_cross(name, card, rows, what):
    cells = card[card.kind == "cell"]
    factors = np.ones((len(cells), len(rows)))
    for axis, words in zip(name.split(":"), zip(*cells.value.str.split(" and "), strict=True), strict=True):
        axis = re.sub(r"^(?:bins|spline)\((\w+),.*", r"\1", axis)
        x, words = _cells(axis, rows), [own.removeprefix(axis) for own in words]
        knots = sorted({_position(own[4:]) for own in words if own.startswith(" at ")})
        factors *= [np.nan_to_num(np.asarray(_share(own, x, knots), float)) for own in words]
    return cells[what].to_numpy() @ factors


def _share(words, x, knots):
    if words == "=(missing)":
        return x.isna()
    if words.startswith("="):
        return x.notna() & (_spelled(x) == words[1:].removesuffix(".0"))
    if words.startswith(" at "):
        return np.interp(x, knots, np.equal(knots, _position(words[4:])))
    if words.startswith("per "):
        return x - (_position(words.partition(" since ")[2]) if " since " in words else 0)
    ends = [float(end) for end in re.findall(r"-?[\d.]+(?:e[+-]?\d+)?", words)]
    return x < ends[0] if words.startswith(" <") else (x >= ends[0]) & (x < [*ends, np.inf][1])


def by_hand(table, rows, what="effect"):
    total = np.full(len(rows), table[table.kind == "base"][what].item(), float)
    for name, card in table[table.kind != "base"].groupby("column"):
        if (card.kind == "cell").any():
            total += _of_cross(name, card, rows, what)
            continue
        if (is_word := card.kind == "word").any():
            total += _of_words(card[is_word], rows[name])
        if not is_word.all():
            total += _of_column(card[~is_word], _cells(name, rows), what)
    return total
