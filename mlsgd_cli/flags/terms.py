"""Other names for what is in `settings`."""

from mlsgd_cli.settings.commands import TERMS

__all__ = ["TERMS"]
