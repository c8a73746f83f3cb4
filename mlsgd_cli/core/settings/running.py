"""Other names for what is in `settings`."""

from mlsgd_cli.settings.running import EngineOptions

__all__ = ["EngineOptions"]
