"""The kinds of value that settings take. Each is parsed from text, as which a Python or TOML value is first spelled."""

import codecs
import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from mlsgd_cli.core import location

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


@dataclass(frozen=True, eq=False)
class InMemory:
    """A table that the caller holds. It stands wherever a path does."""

    columns: Any = None  # A pyarrow Table.
    matrices: Mapping[str, Any] = field(default_factory=dict)  # Vector columns: 2-D arrays or scipy sparse matrices.
    name: str = "the table"

    def __str__(self) -> str:
        return self.name


Data: TypeAlias = str | InMemory


def _plain(value: object) -> object:
    return value if isinstance(value, bool | int | float) else str(value)


@dataclass(frozen=True)
class ValueKind:
    """How the values of a setting are checked, shown in help and written back."""

    metavar: str
    parse: Callable[[str], Any]  # Raises ValueError or LookupError with the reason.
    annotation: str = "str"  # What Python may give for it.
    spell: Callable[[Any], object] = _plain  # The inverse of `parse`: text, a number or a truth value.
    split: Callable[[str], Iterable[str]] | None = None  # Set for a list in one text.
    choices: tuple[str, ...] = ()
    keyed: "ValueKind | None" = None  # For KEY=VALUE, the second part. A dict may stand for a list of these.

    def listed(self) -> "ValueKind":
        """Return the kind that holds several of these, with commas between."""
        return replace(self, metavar=f"{self.metavar},...", split=_cells)


def _cells(text: str) -> list[str]:
    """Split a list as a CSV row, so that a name with a comma can be quoted."""
    try:
        return next(csv.reader([text], skipinitialspace=True), None) or [""]
    except csv.Error as error:
        raise ValueError(f"{text!r} is not one line of values with commas between.") from error


def _checked(convert: Callable[[str], Any], wanted: str, accepts: Callable[[Any], bool]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        with suppress(ValueError):
            value = convert(text)
            if accepts(value):
                return value
        raise ValueError(f"{text!r} is not {wanted}.")

    return parse


def number(wanted: str = "", accepts: Callable[[float], bool] = lambda _: True) -> ValueKind:
    """Return the kind of the finite numbers that `accepts` passes. `wanted` ends the phrase "is not a number"."""
    parse = _checked(float, f"a number {wanted}".strip(), lambda value: math.isfinite(value) and accepts(value))
    return ValueKind("NUMBER", parse, "float")


def integer(least: int, most: int = 2**63 - 1) -> ValueKind:
    wanted = f"a whole number from {least} to {most:,}"
    return ValueKind("N", _checked(int, wanted, lambda value: least <= value <= most), "int")


def choice(*names: str) -> ValueKind:
    parse = _checked(str, f"one of {', '.join(map(repr, names))}", names.__contains__)
    return ValueKind(f"[{'|'.join(names)}]", parse, f"Literal[{', '.join(map(repr, names))}]", choices=names)


def pair(metavar: str, value: ValueKind) -> ValueKind:
    """Return the kind that reads KEY=VALUE as a tuple. A further = belongs to a text value, or else to the key."""

    def parse(text: str) -> tuple[str, Any]:
        key, mark, rest = text.partition("=") if value is TEXT else text.rpartition("=")
        if not mark:
            raise ValueError(f"{text!r} is not {metavar}.")
        return key.strip(), value.parse(rest)

    return ValueKind(metavar, parse, spell=lambda both: f"{both[0]}={value.spell(both[1])}", keyed=value)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"{text!r} is not true or false.")
    return text.lower() == "true"


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)(I?B)?", text.strip().upper())
    if not match or not float(match[1]):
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


def _local(text: str) -> Path:
    place = location(text)
    if not isinstance(place, Path):
        raise ValueError("this must be a path on this machine.")
    return place


TRUTH = ValueKind("", _truth, "bool")
TEXT = ValueKind("TEXT", str)
EXPRESSION = ValueKind("EXPR", str)
DEFINITION = ValueKind("'NAME = EXPR'", str, keyed=TEXT)
NAME = ValueKind("NAME", str)
NAMES = ValueKind("A,B,...", str, split=lambda text: filter(str.strip, _cells(text)))
LABEL = ValueKind("LABEL", str, "str | float")
NUMBER = number()
NON_NEGATIVE = number("of 0 or more", lambda value: value >= 0)
POSITIVE = number("above 0", lambda value: value > 0)
SHARE = number("from 0 to 1", lambda value: 0 <= value <= 1)
PROPER_FRACTION = number("between 0 and 1", lambda value: 0 < value < 1)
SIZE = ValueKind("SIZE", _size, "str | int")
DELIMITER = ValueKind("CHAR", _delimiter)
ENCODING = ValueKind("NAME", _encoding)
PATH = ValueKind("PATH", _local, "Location")
OUTPUT = ValueKind("PATH", location, "Location")
FOLDER = ValueKind(
    "DIR", _checked(_local, "a local folder", lambda path: path.is_dir() or not path.exists()), "Location"
)
EXISTING_FOLDER = ValueKind("DIR", _checked(_local, "a local folder that exists", Path.is_dir), "Location")
SAVED_MODEL = ValueKind("MODEL", location, "Location | mlsgd.Model")
DATA = ValueKind("FILE", str, "Data")  # From Python, also a table in memory.
