"""Other names for what is in `settings`."""

from mlsgd_cli.settings.commands import READING

__all__ = ["READING"]
