"""What older format versions saved, rewritten as today's."""

from typing import Any

from mlsgd_cli.core.record import Record

_RENAMED_IN_2 = {
    "gap_value": "gapValue",
    "null_is_level": "nullIsLevel",
    "slot_names": "slotNames",
    "index_base": "indexBase",
}
_ADDED_IN_2: dict[str, dict[str, Any]] = {
    "numeric": {"truncates": False},
    "categorical": {"kind": "levels", "matching": "whole_numbers", "plain": True},
    "vector": {},
}


def migrated(saved: Record) -> Record:
    return _from_version_1(saved) if saved.one("formatVersion", int) == 1 else saved


def _from_version_1(saved: Record) -> Record:
    terms = [
        {_RENAMED_IN_2.get(key, key): value for key, value in feature.fields.items()}
        | _ADDED_IN_2[feature.one("kind", str)]
        | {"penaltyFactor": 1.0, "direction": 0}
        for feature in saved.records("features")
    ]
    return Record({**saved.fields, "terms": terms})
