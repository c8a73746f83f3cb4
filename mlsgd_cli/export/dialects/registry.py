"""The dialects by their --dialect names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlsgd_cli.export.dialects.dialect import Dialect

# Classes are named, not imported, so that --help can list the choices without loading numpy.
DIALECTS = {"duckdb": "DuckDb", "postgres": "Postgres", "spark": "Spark", "sqlite": "Sqlite"}


def dialect_named(name: str) -> "Dialect":
    dialect: Dialect = getattr(import_module(f"{__package__}.{name}"), DIALECTS[name])()
    return dialect
