"""Optimisers. They see vectors and callables, never data."""
