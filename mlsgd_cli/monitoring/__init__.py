"""The profile of the training rows that a model saves, and how far new rows have drifted from it."""
