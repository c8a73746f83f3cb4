"""Spark's saved formats, to and from a mapping of file names to bytes."""
