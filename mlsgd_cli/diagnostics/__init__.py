"""Checks that end in a warning or a notice, and never change a result."""
