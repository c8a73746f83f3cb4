"""What a call raises and warns of, in Python's spelling."""

import re
from typing import Any

from mlsgd_cli.flags.commands import COMMANDS, flags_of
from mlsgd_cli.settings.values import TRUTH

_FLAGS = {flag.name: flag for command in reversed(COMMANDS) for flag in flags_of(command)}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_FLAG_OR_QUOTED = re.compile(rf"{_QUOTED}|(?<![\w/.-])--(?P<name>[a-z]+(?:-[a-z]+)*)(?P<gap> (?P<word>\w+(?:\.\d+)?))?")


class DataError(ValueError):
    """The data or the model cannot give a right answer."""


class UsageError(ValueError):
    """A setting is wrong, or cannot apply."""


class GateError(Exception):
    """A gate failed. `result` is what `--json` would have printed."""

    def __init__(self, message: str, result: dict[str, Any]) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class Notice(UserWarning):
    """Something was decided, filled in or left out."""


def as_keywords(message: str) -> str:
    """A message with its flags spelled as keywords. What it quotes is the user's text, and stays."""
    return _FLAG_OR_QUOTED.sub(_keyword, message)


def _keyword(match: re.Match[str]) -> str:
    name, word, rest = match["name"] or "", match["word"] or "", match["gap"] or ""
    flag = _FLAGS.get(name) or _FLAGS.get(name.removeprefix("no-"))
    if flag is None:
        return match[0]
    if flag.value is TRUTH:
        return f"{flag.keyword}={name == flag.name}{rest}"
    if word[:1].isdigit() or word in flag.value.choices:
        return f"{flag.keyword}={word if word.replace('.', '').isdigit() else repr(word)}"
    return flag.keyword + rest
