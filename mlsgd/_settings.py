"""From a call's keywords to a run's settings."""

import inspect
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from mlsgd._data import sources
from mlsgd_cli.core import SettingError, nearest, quoted
from mlsgd_cli.model import Model
from mlsgd_cli.settings.commands import settings_for
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.setting import Setting
from mlsgd_cli.settings.values import DATA, SAVED_MODEL

Function = TypeVar("Function", bound=Callable[..., Any])


def showing_keywords(settings: Iterable[Setting]) -> Callable[[Function], Function]:
    """List the settings in a function's signature in place of its ** parameter, for help() and scikit-learn."""
    keywords = [
        inspect.Parameter(setting.keyword, inspect.Parameter.KEYWORD_ONLY, default=setting.default)
        for setting in settings
        if setting.in_python
    ]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        vars(function)["__signature__"] = signature.replace(parameters=named + keywords)
        return function

    return decorate


@contextmanager
def checked(command: str, data: object, keywords: Mapping[str, Any], model: Model | None = None) -> Iterator[Settings]:
    """Check a call's keywords, of which None counts as not given. A model among them is saved while the call lasts."""
    known = {setting.keyword: setting for setting in settings_for(command) if setting.in_python}
    explicit = {}
    with ExitStack() as stack:
        for keyword, value in keywords.items():
            if keyword not in known:
                wants_to_save = keyword == "output" and command in ("train", "tune")
                hint = " Call save() on the model." if wants_to_save else nearest(keyword, known)
                raise SettingError(f"{command}() has no keyword {quoted(keyword)}.{hint}")
            if value is None:
                continue
            setting = known[keyword]
            if setting.kind is DATA:
                value = sources(value, f"the {keyword} table")
            elif setting.kind is SAVED_MODEL and hasattr(value, "save"):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), keyword)
                value.save(folder)
                value = folder
            explicit[setting.field] = setting.read(value)
        settings = Settings.of(command, explicit, in_python=True, model=model)
        yield settings if data is None and command in ("effects", "export") else replace(settings, data=sources(data))
