"""The summary of the training rows, as it is saved."""

import zlib
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from mlsgd_cli.core import Record, quoted
from mlsgd_cli.data import Kind
from mlsgd_cli.matrix import positions_in
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, Range
from mlsgd_cli.metrics.seen import BITS, SeenValues
from mlsgd_cli.model import Model
from mlsgd_cli.terms import HashKey

_MOST_ROWS = 1 << 53


def described_profile(profile: Profile | None) -> dict[str, Any] | None:
    if profile is None or profile.score is None:
        return None
    columns = [*map(_described, profile.columns)]
    return {"columns": columns, "score": _described(profile.score), "baseline": profile.baseline}


def _described(found: Distribution) -> dict[str, Any]:
    extent = found.range
    return {
        "name": found.name,
        "aspect": found.aspect.value,
        "counts": found.counts,
        "edges": found.edges,
        "levels": found.levels,
        "range": [extent.lowest, extent.highest, extent.width] if extent else None,
        "slot": found.slot,
        "seen": b64encode(zlib.compress(found.seen.bitmap, level=1)).decode() if found.seen else None,
    }


def restored_profile(saved: Record, model: Model) -> Profile | None:
    if not saved.fields:
        return None
    columns, score = tuple(map(_restored, saved.records("columns"))), _restored(saved.record("score"))
    baseline = saved.many("baseline", float)
    aspect = Aspect.LEVELS if model.labels and model.classes != 2 else Aspect.NUMBERS
    is_its_score = (score.aspect, score.slot, score.seen) == (aspect, None, None)
    if not (_are_columns_of(model, columns) and is_its_score and len(baseline) in (0, len(model.weights.intercepts))):
        raise ValueError("the summary of the training rows belongs to another model")
    return Profile(columns, score, baseline)


def _are_columns_of(model: Model, columns: tuple[Distribution, ...]) -> bool:
    """Whether each column of the model is there once, as what it holds. One left out would pass every gate."""
    design = model.design
    names = {column.name for column in design.inputs if column.kind is not Kind.VECTOR}
    numbers = {column.name for column in design.inputs if column.kind is Kind.NUMBER}
    hashed = {term.column for term in design.everything if isinstance(term, HashKey)}
    whole, parts = [c for c in columns if c.slot is None], [c for c in columns if c.slot is not None]
    slots = np.unique(np.array([found.slot for found in parts], np.int64))
    return (
        sorted(found.name for found in whole) == sorted(names)
        and all((found.aspect is Aspect.NUMBERS) == (found.name in numbers) for found in whole)
        and all(found.seen is None or found.name in hashed for found in columns)
        and all(found.aspect is Aspect.NUMBERS for found in parts)
        and positions_in(model.weights.columns, slots)[1].sum() == len(parts)
    )


def _restored(saved: Record) -> Distribution:
    name, aspect, counts = saved.one("name", str), Aspect(saved.one("aspect", str)), saved.many("counts", int)
    edges, levels, extent = saved.ascending("edges", float), saved.many("levels", str), saved.many("range", float)
    bins, unused = (levels, edges) if aspect is Aspect.LEVELS else (edges, levels)
    summary = f"the summary of {quoted(name)} in the training rows"
    if len(counts) != len(bins) + 2 or unused or min(counts) < 0 or not 0 < sum(counts) < _MOST_ROWS:
        raise ValueError(f"{summary} has counts that do not fit its bins")
    if len(set(levels)) < len(levels):
        raise ValueError(f"{summary} has a level twice")
    if extent and not (len(extent) == 3 and extent[0] <= extent[1] and extent[2] > 0):
        raise ValueError(f"{summary} has an impossible range")
    slot, seen = saved.optional("slot", int), _seen_values(saved.optional("seen", str), summary)
    return Distribution(name, aspect, counts, edges, levels, Range(*extent) if extent else None, slot, seen)


def _seen_values(saved: str | None, summary: str) -> SeenValues | None:
    if saved is None:
        return None
    try:
        seen = SeenValues(zlib.decompress(b64decode(saved, validate=True)))
    except (ValueError, zlib.error) as error:
        raise ValueError(f"{summary} has a bitmap that cannot be read") from error
    if 8 * len(seen.bitmap) != BITS or not seen.empty_share:
        raise ValueError(f"{summary} has an impossible bitmap")
    return seen
