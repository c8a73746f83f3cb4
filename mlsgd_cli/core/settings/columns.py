"""Other names for what is in `settings`."""

from mlsgd_cli.settings.columns import ColumnOptions, Offset

__all__ = ["ColumnOptions", "Offset"]
