"""What a call raises and warns of, in Python's spelling."""

from typing import Any

from mlsgd_cli.core import spell_settings
from mlsgd_cli.settings.commands import COMMANDS, settings_for
from mlsgd_cli.settings.values import TRUTH

_SETTINGS = {setting.name: setting for command in COMMANDS for setting in settings_for(command)}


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
    """Spell the settings that a message names as Python's keywords."""
    return spell_settings(message, _keyword)


def _keyword(name: str, value: str) -> str:
    setting = _SETTINGS.get(name) or _SETTINGS[name.removeprefix("no-")]
    if setting.kind is TRUTH:
        return f"{setting.keyword}={name == setting.name}"
    if not value:
        return setting.keyword
    is_number = value.replace(".", "").isdigit()
    return f"{setting.keyword}={value if is_number else repr(value)}"
