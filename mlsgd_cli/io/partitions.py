"""key=value folders, decoded as Spark and Hive do."""

from collections.abc import Mapping
from typing import TypeAlias
from urllib.parse import unquote

FolderValues: TypeAlias = Mapping[str, str | None]
_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def folder_values(path: str) -> dict[str, str | None]:
    pairs = (step.split("=", 1) for step in path.split("/")[:-1] if is_partition(step))
    return {unquote(key): None if value in ("", _NULL) else unquote(value) for key, value in pairs}
