"""Failures that are the user's to fix, each with its exit code, and the parts that messages are made of."""

import re
from collections.abc import Callable, Iterable

# Unicode reserves these two noncharacters for a program's own use, and `quoted` escapes them in a user's text.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_NAMED_SETTING = re.compile(f"{_OPEN}([a-z0-9-]+) (\\S*?){_CLOSE}")


class MlsgdError(Exception):
    """A failure with a message for the user, which a client passes through `spell_settings` before it shows it."""

    exit_code = 1

    def __repr__(self) -> str:
        """Spell the settings, since a Dask worker logs this for a task that fails."""
        return f"{type(self).__name__}({as_flags(str(self))!r})"


class InputError(MlsgdError):
    """The input or the model cannot give a right answer."""


class SettingError(MlsgdError):
    """A setting is wrong, or cannot apply."""

    exit_code = 2


class GateFailedError(MlsgdError):
    """A metric is beyond the limit that the user set."""

    exit_code = 3


class ResourceError(MlsgdError):
    """The machine or the cluster refused something."""

    exit_code = 74


def flag(name: str, value: object = "") -> str:
    """Name a setting in an error or a notice, perhaps with a number or one of its choices.

    The command shows `flag("solver", "sgd")` as --solver sgd, and Python as solver='sgd'. Until then it is marked
    text, so it can be joined to other messages and sent from a thread or a worker.
    """
    return f"{_OPEN}{name} {value}{_CLOSE}"


def spell_settings(message: str, spell: Callable[[str, str], str]) -> str:
    """Put `spell(name, value)` in the place of each `flag` in a message."""
    return _NAMED_SETTING.sub(lambda named: spell(*named.groups()), message)


def as_flags(message: str) -> str:
    """Spell the settings that a message names as the command line does."""
    return spell_settings(message, lambda name, value: f"--{name} {value}".rstrip())


def fail_gates(failures: list[str], consequence: str = "") -> None:
    if failures:
        raise GateFailedError(f"Gate failed: {'; '.join(failures)}.{consequence}")


def quoted(text: object) -> str:
    """Return a user's value, made short and printable for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[object], most: int = 30) -> str:
    """Return the first few of some values, quoted, and how many more there are."""
    items = list(names)
    shown = ", ".join(map(quoted, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
