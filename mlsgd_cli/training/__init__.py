"""Losses, scaling and penalties, joined into objectives and fitted."""
