"""A run's values by field, and the groups of settings that they fill."""
