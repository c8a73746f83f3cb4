"""Another name for a run's settings."""

from mlsgd_cli.settings.run import Settings

Flags = Settings
