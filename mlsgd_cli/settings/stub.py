"""The text of `mlsgd/_keywords.pyi`, from which editors and type checkers learn the keywords. The build writes it."""

from mlsgd_cli.settings.commands import settings_for
from mlsgd_cli.settings.setting import Setting
from mlsgd_cli.settings.values import DATA

_IMPORTS = """from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

import mlsgd
from mlsgd._data import Data, Location
"""


def keywords_stub() -> str:
    calls = {
        name.title(): settings_for(name)
        for name in ("train", "tune", "predict", "evaluate", "drift", "effects", "export")
    }
    calls["Estimator"] = [setting for setting in calls["Train"] if setting.in_estimators]
    lines = [_IMPORTS]
    for name, settings in calls.items():
        lines.append(f"class {name}Keywords(TypedDict, total=False):")
        lines += [f"    {setting.keyword}: {_annotation(setting)}" for setting in settings if setting.in_python]
        lines.append("")
    return "\n".join(lines)


def _annotation(setting: Setting) -> str:
    kind = setting.kind
    types = [kind.annotation]
    if setting.bare:
        types.append("bool")
    if setting.is_list and kind is not DATA:
        types.append(f"Sequence[{kind.annotation}]")
    if kind.keyed:
        types.append(f"Mapping[str, {kind.keyed.annotation}]")
    return " | ".join([*types, "None"])
