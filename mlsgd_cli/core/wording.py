"""Settings and values as text for people: the parts that messages are made of."""

import re
from collections.abc import Callable, Iterable

# Unicode reserves these two noncharacters for a program's own use, and `quoted` escapes them in a user's text.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_NAMED_SETTING = re.compile(f"{_OPEN}([a-z0-9-]+) (\\S*?){_CLOSE}")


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
    return spell_settings(message, lambda name, value: f"--{name} {value}".rstrip())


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


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that a terminal shows them and never obeys them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def shown(value: object, digits: int = 6) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))
