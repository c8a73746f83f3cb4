"""Failures that are the user's to fix, each with its exit code."""

from mlsgd_cli.core.wording import as_flags


class MlsgdError(Exception):
    """A failure with a message for the user, which a client passes through `spell_settings` before it shows it."""

    exit_code = 1

    def __repr__(self) -> str:
        """Spell the settings, since a Dask worker logs this for a task that fails."""
        return f"{type(self).__name__}({as_flags(str(self))!r})"


class InputError(MlsgdError):
    """The input or the model cannot give a right answer."""


class SettingError(MlsgdError):
    """A setting is wrong, or cannot apply."""

    exit_code = 2


class GateFailedError(MlsgdError):
    """A metric is beyond the limit that the user set."""

    exit_code = 3


class ResourceError(MlsgdError):
    """The machine or the cluster refused something."""

    exit_code = 74


def fail_gates(failures: list[str], consequence: str = "") -> None:
    if failures:
        raise GateFailedError(f"Gate failed: {'; '.join(failures)}.{consequence}")
