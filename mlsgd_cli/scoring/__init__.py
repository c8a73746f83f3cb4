"""From a model and new input to predictions, reasons and metrics, by segment and against a champion."""
