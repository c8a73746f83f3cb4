"""One setting, under the name that the command line, Python and a settings file share."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.settings.reading import InMemory
from mlsgd_cli.flags.values import DATA, TRUTH, Value

# A run's checked values, by `Flag.key`. Under "given" are the keys of those that the user set, and under "typed"
# those of them that came from no settings file.
Flags: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Flag:
    name: str  # As after the two dashes.
    value: Value
    help: str
    default: Any = None
    metavar: str | None = None  # In place of the value's.
    short: str | None = None
    repeats: bool = False
    required: bool = False
    bare: str | None = None  # The value that it has when it is given without one.
    field: str | None = None  # The settings' field that it fills, if that is named otherwise.
    in_python: bool = True
    is_namesake: bool = False  # Other commands mean something else by its name, so a file's top-level key is theirs.

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_")

    @property
    def key(self) -> str:
        return self.field or self.keyword

    @property
    def is_list(self) -> bool:
        return self.repeats or self.value.split is not None

    @property
    def absent(self) -> Any:
        """Its value when it is not given."""
        return () if self.repeats and self.default is None else self.default

    def read(self, given: object, typed: bool = False) -> Any:
        """The checked value. `typed` is for a command line, where a repeated flag gives a text for each time."""
        try:
            if self.bare and isinstance(given, bool):
                return self.value.parse(self.bare) if given else self.absent
            return tuple(map(self._one, self._items(given, typed))) if self.is_list else self._one(given)
        except (ValueError, LookupError) as error:
            raise UsageError(f"Invalid value for --{self.name}: {error}") from error

    def _items(self, given: object, typed: bool) -> Iterable[object]:
        split = self.value.split
        if isinstance(given, str):
            return split(given) if split else [given]
        if self.value.keyed and hasattr(given, "items"):
            return [f"{_text(key)}={_text(value)}" for key, value in given.items()]
        if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
            return [given]
        return [item for text in given for item in split(text)] if typed and split else given

    def _one(self, given: object) -> Any:
        return given if self.value is DATA and isinstance(given, InMemory) else self.value.parse(_text(given))


def _text(given: object) -> str:
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    is_numpy_scalar = getattr(given, "ndim", None) == 0
    if isinstance(given, str | Real | date) or is_numpy_scalar:
        return str(given)
    raise ValueError(f"expected text or a number, not {type(given).__name__}.")


def switch(name: str, help: str, default: bool = False, **more: Any) -> Flag:
    """One that is on by default also has a --no- form."""
    return Flag(name, TRUTH, help, default, **more)


def command_line_only(*flags: Flag) -> list[Flag]:
    return [replace(flag, in_python=False) for flag in flags]
