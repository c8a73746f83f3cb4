"""How a term is written: as a call of a function on a column, perhaps with an argument."""

import re
from typing import TypeAlias

Argument: TypeAlias = float | tuple[float, ...] | None  # What follows the column in a term's brackets.


def spelled(column: str) -> str:
    return column if re.fullmatch(r"[\w.]+", column) else "`" + column.replace("`", "``") + "`"


def call(function: str, subject: str, argument: Argument = None, word: str | None = None) -> str:
    if isinstance(argument, tuple):
        return f"{function}({subject}, [{', '.join(map(numeral, argument))}])"
    return f"{function}({', '.join(filter(None, [subject, None if argument is None else numeral(argument), word]))})"


def numeral(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def whole_argument(argument: Argument, low: int, high: int, noun: str) -> int | None:
    if argument is not None and (isinstance(argument, tuple) or argument % 1 or not low <= argument <= high):
        raise ValueError(f"takes from {low} to {high:,} {noun}")
    return None if argument is None else int(argument)
