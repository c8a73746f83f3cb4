"""What older format versions saved, rewritten in the current one."""

import unicodedata
from typing import Any

from mlsgd_cli.core import Record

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
_ADDED_IN_3: dict[str, dict[str, Any]] = {
    "hashKey": {"canonical": False},
    "missing": {"canonical": False},
    "text": {"emoji": False},
}


def migrated(saved: Record) -> Record:
    version = saved.one("formatVersion", int)
    if version == 1:
        saved = Record({**saved.fields, "terms": [_from_version_1(term) for term in saved.records("features")]})
    if version <= 2:
        saved = Record({**saved.fields, "terms": [_from_version_2(term) for term in saved.records("terms")]})
    return saved


def _from_version_1(term: Record) -> dict[str, Any]:
    renamed = {_RENAMED_IN_2.get(key, key): value for key, value in term.fields.items()}
    return renamed | _ADDED_IN_2[term.one("kind", str)] | {"penaltyFactor": 1.0, "direction": 0}


def _from_version_2(term: Record) -> dict[str, Any]:
    kind, parts = term.one("kind", str), [_from_version_2(part) for part in term.records("parts")]
    fields = {**term.fields, **_ADDED_IN_3.get(kind, {}), "parts": parts}
    if kind == "bins":
        fields["twins"] = not term.one("givenEdges", bool)
    if kind == "text":  # Before pyarrow 26, normalising took accents and syllables apart and left them so.
        words = " ".join(term.many("words", str))
        fields["composed"] = unicodedata.is_normalized("NFC", words) or not unicodedata.is_normalized("NFD", words)
    return fields
