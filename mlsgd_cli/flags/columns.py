"""Other names for what is in `settings`."""

from mlsgd_cli.settings.commands import COLUMNS

__all__ = ["COLUMNS"]
