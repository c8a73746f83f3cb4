"""Other names for what is in `settings`."""

from mlsgd_cli.settings.scoring import ScoreOptions

__all__ = ["ScoreOptions"]
