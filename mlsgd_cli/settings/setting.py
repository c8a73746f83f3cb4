"""How a setting is declared, and how the declarations are found again."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from numbers import Real
from typing import Any, TypeVar

from mlsgd_cli.core import SettingError, flag
from mlsgd_cli.settings.values import DATA, EXPRESSION, TRUTH, InMemory, ValueKind

Default = TypeVar("Default")


@dataclass(frozen=True)
class Setting:
    """What the command line, a settings file and Python need to know of one field."""

    kind: ValueKind
    help: str
    default: Any = None  # As help and signatures show it.
    field: str = ""
    name: str = ""  # The flag without its dashes. It is the field's name with hyphens, unless one is declared.
    metavar: str | None = None  # In place of the kind's.
    short: str | None = None
    repeats: bool = False
    required: bool = False
    bare: str | None = None  # The value of the flag when it is given without one.
    in_python: bool = True
    in_estimators: bool = True  # False if it concerns files or clusters, which scikit-learn's clones would share.
    is_namesake: bool = False  # Other commands mean something else by its name, so a file's top-level key is theirs.

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_")

    @property
    def is_list(self) -> bool:
        return self.repeats or self.kind.split is not None

    @property
    def absent(self) -> Any:
        """The value that stands for not giving it."""
        return () if self.repeats else self.default

    def read(self, given: object, *, from_command_line: bool = False) -> Any:
        """Check a value from any client, and return it as the field holds it."""
        try:
            if self.bare and isinstance(given, bool):
                return self.kind.parse(self.bare) if given else self.absent
            if self.is_list:
                return tuple(map(self._parse, self._items(given, from_command_line)))
            return self._parse(given)
        except (ValueError, LookupError) as error:
            raise SettingError(f"Invalid value for {flag(self.name)}: {error}") from error

    def _items(self, given: object, from_command_line: bool) -> Iterable[object]:
        split = self.kind.split
        if isinstance(given, str):
            return split(given) if split else [given]
        if self.kind.keyed and hasattr(given, "items"):
            return [f"{_text(key)}={_text(value)}" for key, value in given.items()]
        if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
            return [given]
        if from_command_line and split:  # A repeated flag gives a text for each time, and each may be a list.
            return [item for text in given for item in split(text)]
        return given

    def _parse(self, given: object) -> Any:
        if self.kind is DATA and isinstance(given, InMemory):
            return given
        if self.kind is EXPRESSION and not isinstance(given, str):  # Such as each cell of a mask.
            raise ValueError(f"expected the text of an expression in SQL, not {type(given).__name__}.")
        return self.kind.parse(_text(given))


def _text(given: object) -> str:
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    is_numpy_scalar = getattr(given, "ndim", None) == 0
    if isinstance(given, str | Real | date) or is_numpy_scalar:
        return str(given)
    raise ValueError(f"expected text or a number, not {type(given).__name__}.")


def setting(default: Default, kind: ValueKind, help: str, *, shows_default: bool = True, **options: Any) -> Default:
    """Declare a dataclass field as a setting. `options` are the other attributes of `Setting`."""
    shown = default if shows_default and default != () else None
    return field(default=default, metadata={"setting": Setting(kind, help, shown, **options)})


def switch(help: str, *, default: bool = False, **options: Any) -> bool:
    """Declare a setting that is on or off. The flag of one that is on by default also has a --no- form."""
    return setting(default, TRUTH, help, **options)


def repeatable(kind: ValueKind, help: str, **options: Any) -> tuple[Any, ...]:
    """Declare a list, which each repeat of the flag adds to."""
    return setting((), kind, help, repeats=True, **options)


def every(group: type[Any], but: Collection[str] = (), **changes: Any) -> list[Setting]:
    """Return the settings that a group declares itself, in order. Those that it inherits are left out."""
    own = [field.name for field in fields(group) if field.metadata and field.name in group.__annotations__]
    return pick(group, *(name for name in own if name not in but), **changes)


def pick(group: type[Any], *names: str, **changes: Any) -> list[Setting]:
    """Return the settings of some fields of a group, with `changes` made for one command."""
    declared = {field.name: field.metadata["setting"] for field in fields(group) if field.metadata}
    return [
        replace(declared[name], field=name, name=declared[name].name or name.replace("_", "-"), **changes)
        for name in names
    ]
