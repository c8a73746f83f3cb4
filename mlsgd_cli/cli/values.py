"""Types of flag values."""

import codecs
import csv
import math
import re
from collections.abc import Callable
from typing import Any

import click

from mlsgd_cli.core.settings.deciding import ThresholdGoal

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value made by a function that raises ValueError, or LookupError, with the reason."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except (ValueError, LookupError, csv.Error) as error:
            self.fail(str(error), param, ctx)

    def listed(self) -> "Parsed":
        return Parsed(f"{self.name},...", lambda text: tuple(map(self._parse, text.split(","))))


def number(wanted: str = "a number", accepts: Callable[[float], bool] = lambda _: True) -> Parsed:
    def parse(text: str) -> float:
        if not (math.isfinite(value := float(text)) and accepts(value)):
            raise ValueError(f"{text!r} is not {wanted}.")
        return value

    return Parsed("number", parse)


NUMBER = number()
NON_NEGATIVE = number("0 or more", lambda value: value >= 0)
POSITIVE = number("above 0", lambda value: value > 0)
SHARE = number("from 0 to 1", lambda value: 0 <= value <= 1)


def _names(text: str) -> tuple[str, ...]:
    """As a CSV row, so that a name with a comma can be quoted."""
    return tuple(name for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip())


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


def _bound(text: str) -> tuple[str, float]:
    metric, mark, limit = text.partition("=")
    if not mark:
        raise ValueError(f"{text!r} is not METRIC=VALUE.")
    return metric.strip(), NUMBER.convert(limit, None, None)


def _goal(text: str) -> ThresholdGoal:
    metric, mark, least = text.partition("=")
    if (metric, mark) not in (("f1", ""), ("precision", "="), ("recall", "=")):
        raise ValueError(f"{text!r} is not f1, precision=P or recall=R.")
    return ThresholdGoal(metric, SHARE.convert(least or "0", None, None))


NAMES = Parsed("a,b,...", _names)
SIZE = Parsed("size", _size)
DELIMITER = Parsed("char", _delimiter)
ENCODING = Parsed("name", _encoding)
BOUND = Parsed("metric=value", _bound)
GOAL = Parsed("goal", _goal)
