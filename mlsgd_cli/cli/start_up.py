"""Work that imports do and that a run never needs. On a small file, importing is nine tenths of the run."""

import dataclasses
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_DEFERRED = {"numpy.f2py", "numpy.testing"}  # scipy.sparse imports all of numpy, and these are half of its time.


class _Deferring:
    """Serves an empty module, which loads the real one when it is asked for something."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _DEFERRED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def load(attribute: str) -> Any:
            if attribute.startswith("__") and attribute != "__path__":
                raise AttributeError(attribute)
            if module.__name__ in _DEFERRED:
                _DEFERRED.remove(module.__name__)
                del sys.modules[module.__name__]
            return getattr(import_module(module.__name__), attribute)

        vars(module)["__getattr__"] = load


def _on_first_call(create: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
    made = cache(partial(create, name, *args, **options))

    def method(*arguments: Any) -> Any:
        return made()(*arguments)

    method.__name__ = name
    return made() if name == "__init__" else method


def shorten_imports() -> None:
    sys.meta_path.insert(0, _Deferring())
    # Before 3.13, a dataclass compiles each of its six methods apart. Most are never called.
    if create := vars(dataclasses).get("_create_fn"):
        vars(dataclasses)["_create_fn"] = partial(_on_first_call, create)
