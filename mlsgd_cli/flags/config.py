"""Settings in a TOML file. Top-level keys serve every command that has the flag, and a [command] table serves one."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsgd_cli.core.errors import UsageError, quoted
from mlsgd_cli.core.names import nearest
from mlsgd_cli.flags.flag import Flag


def read_config(path: Path, command: str, flags: Mapping[str, Sequence[Flag]]) -> dict[Flag, Any]:
    """The checked values for one command. `flags` has those of all, so that a slip anywhere in the file is caught."""
    try:
        document = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read --config {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.") from error

    known = {name: _by_key(listed) for name, listed in flags.items()}
    tables = {name: table for name, table in document.items() if name in flags and isinstance(table, dict)}
    shared = {key: value for key, value in document.items() if key not in tables}
    everything = {key for keys in known.values() for key in keys}
    for key, value in shared.items():
        if key not in everything:
            kind, names = ("command", flags) if isinstance(value, dict) else ("setting", everything)
            raise UsageError(f"{path}: there is no {kind} {quoted(key)}.{nearest(key, names)}")
    for name, table in tables.items():
        for key in sorted(table.keys() - known[name]):
            hint = "" if key in everything else nearest(key, known[name])
            raise UsageError(f"{path}, [{name}]: {name} has no setting {quoted(key)}.{hint}")

    ours, values = known[command], dict[Flag, tuple[str, object]]()
    shared = {key: value for key, value in shared.items() if key in ours and not ours[key].is_namesake}
    for table in shared, tables.get(command, {}):
        values |= {ours[key]: (key, value) for key, value in table.items() if key in ours}
    try:
        return {
            flag: flag.read(value) if key == flag.name else not flag.read(value)
            for flag, (key, value) in values.items()
        }
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _by_key(flags: Sequence[Flag]) -> dict[str, Flag]:
    plain = {flag.name: flag for flag in flags if flag.name != "config"}
    return plain | {f"no-{flag.name}": flag for flag in flags if flag.default is True}
