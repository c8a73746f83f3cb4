"""Settings in a TOML file. Top-level keys serve every command that has the flag, and a [command] table serves one."""

import tomllib
from pathlib import Path
from typing import Any

from mlsgd_cli.core import SettingError, flag, nearest, quoted
from mlsgd_cli.settings.commands import COMMANDS, settings_for
from mlsgd_cli.settings.setting import Setting


def read_config(path: Path, command: str) -> dict[Setting, Any]:
    """Return the checked values for one command. A misspelled key is refused wherever in the file it is."""
    document = _read_toml(path)
    tables = {name: table for name, table in document.items() if name in COMMANDS and isinstance(table, dict)}
    shared = {key: value for key, value in document.items() if key not in tables}
    _check_keys(path, shared, tables)

    known = _by_key(command)
    entries = [(key, value) for key, value in shared.items() if key in known and not known[key].is_namesake]
    entries += tables.get(command, {}).items()
    latest = {known[key]: (key, value) for key, value in entries}
    try:
        return {
            setting: setting.read(value) if key == setting.name else not setting.read(value)
            for setting, (key, value) in latest.items()
        }
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from error


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise SettingError(f"Cannot read {flag('config')} {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(f"{path} is not TOML in UTF-8: {error}.") from error


def _check_keys(path: Path, shared: dict[str, Any], tables: dict[str, dict[str, Any]]) -> None:
    everything = {key for command in COMMANDS for key in _by_key(command)}
    for key, value in shared.items():
        if key not in everything:
            kind, names = ("command", COMMANDS) if isinstance(value, dict) else ("setting", everything)
            raise SettingError(f"{path}: there is no {kind} {quoted(key)}.{nearest(key, names)}")
    for command, table in tables.items():
        known = _by_key(command)
        for key in sorted(table.keys() - known):
            hint = "" if key in everything else nearest(key, known)
            raise SettingError(f"{path}, [{command}]: {command} has no setting {quoted(key)}.{hint}")


def _by_key(command: str) -> dict[str, Setting]:
    """Return a command's settings by their keys in a file. A switch that is on by default also has a no- key."""
    settings = settings_for(command)
    plain = {setting.name: setting for setting in settings if setting.name != "config"}
    return plain | {f"no-{setting.name}": setting for setting in settings if setting.default is True}
