"""Other names for what is in `settings`."""

from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.values import Data, InMemory

__all__ = ["Data", "InMemory", "ReadOptions"]
