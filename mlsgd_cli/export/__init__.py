"""A model as something that another system runs."""
