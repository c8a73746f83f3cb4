"""Results as JSON that any parser takes: it has no NaN or Infinity."""

import json
import math
from typing import Any

JSON_FORMAT_VERSION = 1


def strict(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value)
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    return [strict(item) for item in value] if isinstance(value, list | tuple) else value


def json_line(result: dict[str, Any], warnings: list[str]) -> str:
    return json.dumps(strict({"formatVersion": JSON_FORMAT_VERSION, **result, "warnings": warnings}), allow_nan=False)


def json_failure(exit_code: int, message: str) -> str:
    return json.dumps({"formatVersion": JSON_FORMAT_VERSION, "error": {"exitCode": exit_code, "message": message}})
