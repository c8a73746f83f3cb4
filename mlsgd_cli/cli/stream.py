"""mlsgd stream"""

import signal
from collections.abc import Callable
from types import FrameType

import click

from mlsgd_cli.cli import options
from mlsgd_cli.cli.stream_view import StreamView
from mlsgd_cli.settings.run import Settings


@options.command(click.Argument(["data"], nargs=-1, required=True, metavar="SOURCE..."), terminal=StreamView)
def stream(settings: Settings, view: StreamView) -> None:
    """Keep a model learning as batches arrive.

    SOURCE is files, folders or - for standard input. Each batch is scored, then learned from, and then MODEL is
    saved. An existing MODEL is resumed with its own settings, and the files that it has learned are skipped.

    \b
    Example:
      mlsgd stream landing/ -o model --label-col Churn --half-life 100000 --watch
    """
    from mlsgd_cli.workflows.stream import run_stream

    run_stream(settings, view, view.show, _on_first_signal)


def _on_first_signal(stop: Callable[[], None]) -> None:
    """Call `stop` on the first SIGTERM or SIGINT. A second ends the run at once, as it does for every command."""

    def handle(number: int, _: FrameType | None) -> None:
        signal.signal(number, usual[number])
        stop()

    numbers = [n for n in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(n) is not signal.SIG_IGN]
    usual = {int(number): signal.getsignal(number) for number in numbers}
    for number in numbers:
        signal.signal(number, handle)
