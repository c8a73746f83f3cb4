"""Kinds of value. Each is parsed from text, and a Python or TOML value is first spelled as that text."""

import codecs
import csv
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlsgd_cli.core.locations import location
from mlsgd_cli.core.settings.deciding import ThresholdGoal

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


def _plain(value: object) -> object:
    return value if isinstance(value, bool | int | float) else str(value)


@dataclass(frozen=True)
class Value:
    metavar: str
    parse: Callable[[str], Any]  # Raises ValueError or LookupError with the reason.
    annotation: str = "str"  # What Python may give for it.
    spell: Callable[[Any], object] = _plain  # The inverse of `parse`: text, a number or a truth value.
    split: Callable[[str], Iterable[str]] | None = None  # Set for a list in one text.
    choices: tuple[str, ...] = ()
    keyed: "Value | None" = None  # For KEY=VALUE, the second part. A dict may stand for a list of these.

    def listed(self) -> "Value":
        """Several, with commas between."""
        return replace(self, metavar=f"{self.metavar},...", split=_cells)


def _cells(text: str) -> list[str]:
    """As a CSV row, so that a name with a comma can be quoted."""
    try:
        return next(csv.reader([text], skipinitialspace=True), None) or [""]
    except csv.Error as error:
        raise ValueError(f"{text!r} is not one line of values with commas between.") from error


def _checked(convert: Callable[[str], Any], wanted: str, accepts: Callable[[Any], bool]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if accepts(value := convert(text)):
                return value
        except ValueError:
            pass
        raise ValueError(f"{text!r} is not {wanted}.")

    return parse


def number(wanted: str = "", accepts: Callable[[float], bool] = lambda _: True) -> Value:
    """`wanted` ends the phrase "a number ..."."""
    parse = _checked(float, f"a number {wanted}".strip(), lambda value: math.isfinite(value) and accepts(value))
    return Value("NUMBER", parse, "float")


def integer(least: int, most: int = 2**63 - 1) -> Value:
    wanted = f"a whole number from {least} to {most:,}"
    return Value("N", _checked(int, wanted, lambda value: least <= value <= most), "int")


def choice(*names: str) -> Value:
    parse = _checked(str, f"one of {', '.join(map(repr, names))}", names.__contains__)
    return Value(f"[{'|'.join(names)}]", parse, f"Literal[{', '.join(map(repr, names))}]", choices=names)


def pair(metavar: str, value: Value) -> Value:
    """KEY=VALUE, as a tuple. Text may hold a further = sign; before any other kind of value, the key may."""

    def parse(text: str) -> tuple[str, Any]:
        key, mark, rest = text.partition("=") if value is TEXT else text.rpartition("=")
        if not mark:
            raise ValueError(f"{text!r} is not {metavar}.")
        return key.strip(), value.parse(rest)

    return Value(metavar, parse, spell=lambda both: f"{both[0]}={value.spell(both[1])}", keyed=value)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"{text!r} is not true or false.")
    return text.lower() == "true"


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)(I?B)?", text.strip().upper())) or not float(match[1]):
        raise ValueError(f"{text!r} is not a size such as 600MB or 8GB.")
    return max(int(float(match[1]) * _UNITS[match[2]]), 1)


def _delimiter(text: str) -> str:
    text = _DELIMITER_NAMES.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ValueError(f"{text!r} is not one ASCII character, 'tab' or 'space'.")
    return text


def _encoding(text: str) -> str:
    "a".encode(text)  # It refuses codecs that are not for text.
    return codecs.lookup(text).name


def _goal(text: str) -> ThresholdGoal:
    metric, mark, least = text.partition("=")
    if (metric, mark) not in (("f1", ""), ("precision", "="), ("recall", "=")):
        raise ValueError(f"{text!r} is not f1, precision=P or recall=R.")
    return ThresholdGoal(metric, SHARE.parse(least or "0"))


def _local(text: str) -> Path:
    if not isinstance(place := location(text), Path):
        raise ValueError("this must be a path on this machine.")
    return place


TRUTH = Value("", _truth, "bool")
TEXT = Value("TEXT", str)
NAME = Value("NAME", str)
NAMES = Value("A,B,...", str, split=lambda text: filter(str.strip, _cells(text)))
LABEL = Value("LABEL", str, "str | float")
NUMBER = number()
NON_NEGATIVE = number("of 0 or more", lambda value: value >= 0)
POSITIVE = number("above 0", lambda value: value > 0)
SHARE = number("from 0 to 1", lambda value: 0 <= value <= 1)
SIZE = Value("SIZE", _size, "str | int")
DELIMITER = Value("CHAR", _delimiter)
ENCODING = Value("NAME", _encoding)
GOAL = Value("GOAL", _goal, spell=lambda goal: "f1" if goal.metric == "f1" else f"{goal.metric}={goal.least}")
PATH = Value("PATH", _local, "Location")
OUTPUT = Value("PATH", location, "Location")
FOLDER = Value("DIR", _checked(_local, "a local folder", lambda path: path.is_dir() or not path.exists()), "Location")
EXISTING_FOLDER = Value("DIR", _checked(_local, "a local folder that exists", Path.is_dir), "Location")
SAVED_MODEL = Value("MODEL", location, "Location | mlsgd.Model")
DATA = Value("FILE", str, "Data")  # From Python, also a table in memory.
