"""Failures that are the user's to fix, each with its exit code."""

from collections.abc import Iterable


class MlsgdError(Exception):
    exit_code = 1


class DataError(MlsgdError):
    """The input or the model cannot give a right answer."""


class UsageError(MlsgdError):
    exit_code = 2


class GateError(MlsgdError):
    exit_code = 3


class ResourceError(MlsgdError):
    """The machine or the cluster refused something."""

    exit_code = 74


def fail_gates(failures: list[str], consequence: str = "") -> None:
    if failures:
        raise GateError(f"Gate failed: {'; '.join(failures)}.{consequence}")


def quoted(text: object) -> str:
    """A user's value, made short and printable for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[object], most: int = 30) -> str:
    items = list(names)
    shown = ", ".join(map(quoted, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
