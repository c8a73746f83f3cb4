"""Values as text that is safe on a terminal, or as strict JSON."""

import json
import math
from typing import Any

JSON_FORMAT_VERSION = 1


def printable(text: str) -> str:
    """Control characters in a user's text are shown, never obeyed."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def shown(value: object) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        f"{value:,}"
        if isinstance(value, int)
        else f"{value:.6g}"
        if isinstance(value, float)
        else printable(str(value))
    )


def _strict(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


def json_line(result: dict[str, Any], warnings: list[str]) -> str:
    return json.dumps(_strict({"formatVersion": JSON_FORMAT_VERSION, **result, "warnings": warnings}), allow_nan=False)
