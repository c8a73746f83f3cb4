"""From keywords to a run's flags."""

import inspect
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mlsgd._data import sources
from mlsgd_cli.core.errors import UsageError, quoted
from mlsgd_cli.core.names import nearest
from mlsgd_cli.flags.commands import completed, flags_of
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.settings import values
from mlsgd_cli.settings.setting import Setting

Function = TypeVar("Function", bound=Callable[..., Any])


def showing_keywords(flags: Iterable[Setting]) -> Callable[[Function], Function]:
    """Lists the flags in a function's signature in place of its ** parameter, for help() and scikit-learn."""

    def decorate(function: Function) -> Function:
        signature, only = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        keywords = [inspect.Parameter(flag.keyword, only, default=flag.default) for flag in flags if flag.in_python]
        vars(function)["__signature__"] = signature.replace(parameters=[*signature.parameters.values()][:-1] + keywords)
        return function

    return decorate


@contextmanager
def checked(command: str, data: object, keywords: Mapping[str, Any]) -> Iterator[Flags]:
    """A keyword that is None counts as not given."""
    known, given = {flag.keyword: flag for flag in flags_of(command) if flag.in_python}, {}
    with ExitStack() as stack:
        for keyword, value in keywords.items():
            if (flag := known.get(keyword)) is None:
                hint = " Call save() on the model." if keyword == "output" and "max_iter" in known else ""
                raise UsageError(f"{command}() has no keyword {quoted(keyword)}.{hint or nearest(keyword, known)}")
            if value is None:
                continue
            if flag.value is values.DATA:
                value = sources(value, f"the {keyword} table")
            elif flag.value is values.SAVED_MODEL and hasattr(value, "save"):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), keyword)
                value.save(folder)
                value = folder
            given[flag.key] = flag.read(value)
        yield completed(command, given, in_python=True) | ({} if command == "export" else {"data": sources(data)})
