"""Other names for what is in `settings`."""

from mlsgd_cli.settings.jobs import StreamJob, TrainJob

__all__ = ["StreamJob", "TrainJob"]
