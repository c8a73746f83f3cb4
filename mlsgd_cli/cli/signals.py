"""What signals do to a run. One that was ignored at the start, as under nohup, stays ignored."""

import signal
from collections.abc import Callable
from typing import NoReturn


class Signalled(BaseException):
    """A signal as an exception, which unwinds the stack so that half-written outputs are removed."""


def raise_on_signals() -> None:
    def handle(number: int, _: object) -> NoReturn:
        signal.signal(number, signal.SIG_DFL)
        raise Signalled(number)

    for number in _not_ignored(signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, handle)


def on_first_signal(stop: Callable[[], None]) -> None:
    """Call `stop` on the first SIGTERM or SIGINT. A second ends the run at once, as it does for every command."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, usual[number])
        stop()

    usual = {number: signal.getsignal(number) for number in _not_ignored(signal.SIGTERM, signal.SIGINT)}
    for number in usual:
        signal.signal(number, handle)


def _not_ignored(*numbers: int) -> list[int]:
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
