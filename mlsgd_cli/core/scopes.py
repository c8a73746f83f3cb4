"""Changes to the whole process that must not outlast the work, since the process may be a user's own."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager


class SharedContext(ContextDecorator):
    """A change that the first thread to enter makes, and the last to leave undoes."""

    def __init__(self, change: Callable[[], Iterator[None]]) -> None:
        self._change: Callable[[], AbstractContextManager[None]] = contextmanager(change)
        self._undo, self._users = ExitStack(), 0
        self._lock = threading.RLock()  # A generator that holds the change may be collected at any moment.

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@contextmanager
def variables_restored(names: Iterable[str]) -> Iterator[None]:
    """Put back environment variables that a library sets."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
