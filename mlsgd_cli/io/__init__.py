"""Files in and out: sources, formats and all-or-nothing outputs."""
