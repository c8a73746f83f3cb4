"""Completing a run's values."""

from collections.abc import Mapping
from typing import Any

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.settings.commands import COMMANDS
from mlsgd_cli.settings.commands import settings_for as flags_of

__all__ = ["COMMANDS", "completed", "flags_of"]


def completed(command: str, given: Mapping[str, Any], in_python: bool = False) -> Flags:
    """`given` holds checked values by key. The other flags come from the settings file, or get their defaults."""
    typed = frozenset(given)
    if path := given.get("config"):
        from mlsgd_cli.settings.config import read_config

        from_file = read_config(path, command)
        given = {flag.key: value for flag, value in from_file.items() if flag.in_python or not in_python} | {**given}
    for flag in flags_of(command):
        if flag.required and flag.key not in given and not in_python:
            raise UsageError(f"Missing option --{flag.name}{f' (-{flag.short})' if flag.short else ''}.")
    return {flag.key: flag.absent for flag in flags_of(command)} | {**given, "given": frozenset(given), "typed": typed}
