"""Spark MLlib's linear models as a command-line tool. Every module is internal: the command is the interface."""

__version__ = "0.1.0"
