"""The entry point, and the one place where an error becomes a message and an exit code."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

import click

from mlsgd_cli import __version__
from mlsgd_cli.cli.commands import drift, effects, evaluate, export, inspect, predict, stream, train, tune
from mlsgd_cli.cli.process import configure_process
from mlsgd_cli.cli.signals import Signalled, raise_on_signals
from mlsgd_cli.core import GateFailedError, MlsgdError, ResourceError, as_flags, json_failure, printable

_BUG = 70


class _Commands(click.Group):
    """A group that lists its commands in their own order, and takes a closed pipe as SIGPIPE."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # Left to click, it would become exit 1, which here means bad data.
            raise Signalled(signal.SIGPIPE) from None


@click.group(
    cls=_Commands,
    commands=[train, predict, evaluate, drift, effects, inspect, export, tune, stream],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="mlsgd")
def commands() -> None:
    """Spark MLlib's linear models, with no JVM. From a raw table to a checked model that scores anywhere.

    \b
    Example:
      mlsgd train churn.csv -o model --label-col Churn --auto
      mlsgd evaluate model holdout.csv
      mlsgd predict model tomorrow.csv > scores.csv
    """


def run(arguments: list[str]) -> int:
    # The command corrects this once it has read its flags, which it may never get to do.
    printing = SimpleNamespace(as_json="--json" in arguments, debug="--debug" in arguments)
    try:
        return int(commands.main(arguments, prog_name="mlsgd", standalone_mode=False, obj=printing) or 0)
    except Signalled as signalled:
        return 128 + int(signalled.args[0])
    except Exception as error:
        message, code = _explained(error)
        with suppress(OSError):
            if isinstance(error, click.ClickException):
                error.show()
            else:
                if printing.debug:
                    click.echo(as_flags(traceback.format_exc()), err=True, nl=False)
                click.echo(f"Error: {printable(message)}", err=True)
        # A failed gate has printed its result, and every line of a stream is a batch.
        if printing.as_json and not isinstance(error, GateFailedError) and arguments[0] != "stream":
            with suppress(OSError):
                click.echo(json_failure(code, message))
        return code


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, click.ClickException):
        return error.format_message(), error.exit_code
    if isinstance(error, MlsgdError):
        return as_flags(str(error)), error.exit_code
    if isinstance(error, MemoryError):
        return "Out of memory. With a lower --memory-limit, more is kept on disk.", ResourceError.exit_code
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error), ResourceError.exit_code
    return f"This is a bug in mlsgd: {error!r}. Run again with --debug for the traceback.", _BUG


def main() -> NoReturn:
    configure_process()
    raise_on_signals()
    code = run(sys.argv[1:])
    for channel in sys.stdout, sys.stderr:
        with suppress(OSError, AttributeError):
            channel.flush()
    os._exit(code)  # Outputs are closed by now. Freeing the data, and waiting for threads that are reading, is waste.
