"""A saved JSON object, whose fields are checked as they are read."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")
_NAMES: dict[type, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Record(NamedTuple):
    """Reads fields by type. A wrong type is a ValueError and an absent field a KeyError: both mean damage."""

    fields: Mapping[str, Any]

    def one(self, key: str, kind: type[Value]) -> Value:
        return checked(key, self.fields[key], kind)

    def optional(self, key: str, kind: type[Value]) -> Value | None:
        return None if self.fields.get(key) is None else self.one(key, kind)

    def many(self, key: str, kind: type[Value]) -> tuple[Value, ...]:
        """Read a list, which is empty if it is absent."""
        return tuple(checked(key, item, kind) for item in self.optional(key, list) or ())

    def ascending(self, key: str, kind: type[Value]) -> tuple[Value, ...]:
        values: tuple[Any, ...] = self.many(key, kind)
        if list(values) != sorted(set(values)):
            raise ValueError(f"{key} is out of order")
        return values

    def record(self, key: str) -> "Record":
        return Record(self.optional(key, dict) or {})

    def records(self, key: str) -> list["Record"]:
        return [Record(fields) for fields in self.many(key, dict)]


def checked(key: str, value: Any, kind: type[Value]) -> Value:
    if kind is float and type(value) is int and abs(value) < 1e308:
        value = float(value)
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{key} holds something that is not {_NAMES[kind]}")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError(f"{key} holds a number that is too large")
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair, which no file or terminal takes.
    return value
