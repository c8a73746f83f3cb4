"""Other names for what is in `settings`."""

from mlsgd_cli.settings.deciding import Gate, HoldOut, ThresholdGoal, Thresholds

__all__ = ["Gate", "HoldOut", "ThresholdGoal", "Thresholds"]
