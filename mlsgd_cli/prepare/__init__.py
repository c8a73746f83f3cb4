"""From training input to one `TrainingSet`. `build.py` lists the steps."""
