"""A file for each input format."""
