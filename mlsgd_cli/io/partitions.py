"""The folders of a partitioned table, such as year=2024, read as Spark and Hive read them."""

from collections.abc import Mapping
from typing import TypeAlias
from urllib.parse import unquote

FolderValues: TypeAlias = Mapping[str, str | None]
_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def is_hidden(name: str) -> bool:
    """Whether Spark would pass over a file or folder of this name. To Spark, _c0=a is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def folder_values(path: str) -> dict[str, str | None]:
    pairs = (step.split("=", 1) for step in path.split("/")[:-1] if is_partition(step))
    return {unquote(key): None if value in ("", _NULL) else unquote(value) for key, value in pairs}
