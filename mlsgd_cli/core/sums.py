"""Adding the results of work on blocks."""

from collections.abc import Iterable
from functools import reduce
from typing import Any


def add(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(add(*pair) for pair in zip(left, right, strict=True))
    return left + right


def add_all(parts: Iterable[Any]) -> Any:
    return reduce(add, parts, None)
