"""The summary of the training rows, as it is saved."""

from typing import Any

from mlsgd_cli.core.record import Record
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, Range
from mlsgd_cli.model import Model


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
        "range": extent and [extent.lowest, extent.highest, extent.width],
        "slot": found.slot,
    }


def restored_profile(saved: Record, model: Model) -> Profile | None:
    if not saved.fields:
        return None
    columns, baseline = tuple(map(_restored, saved.records("columns"))), saved.many("baseline", float)
    known, width = set(model.design.columns), model.design.width
    are_known = all(c.name in known if c.slot is None else 0 <= c.slot < width for c in columns)
    if not are_known or len(baseline) not in (0, len(model.weights.intercepts)):
        raise ValueError("the summary of the training rows belongs to another model")
    return Profile(columns, _restored(saved.record("score")), baseline)


def _restored(saved: Record) -> Distribution:
    extent, aspect, counts = saved.many("range", float), Aspect(saved.one("aspect", str)), saved.many("counts", int)
    edges, levels = saved.ascending("edges", float), saved.many("levels", str)
    if len(counts) != len(levels if aspect is Aspect.LEVELS else edges) + 2 or min(counts) < 0 or not any(counts):
        raise ValueError("the summary of the training rows has counts that do not fit its bins")
    return Distribution(
        saved.one("name", str),
        aspect,
        counts,
        edges,
        levels,
        Range(*extent) if extent else None,
        saved.optional("slot", int),
    )
