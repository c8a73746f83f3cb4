"""The table that every input is opened as, and what a reader needs in order to open one."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Engine, NumberStyle, Schema, Selection, Split
from mlsgd_cli.settings.reading import ReadOptions


class InputTable(Protocol):
    schema: Schema

    def splits(self, selection: Selection) -> list[Split]:
        """Cut the selected columns into parts that can be read apart. They are pickled for a cluster's workers."""


@dataclass(frozen=True)
class ReadContext:
    options: ReadOptions
    expected: Collection[str]  # Column names that the caller will look for. They tell a header from a title.
    reporter: Reporter
    spill_dir: Path | None = None
    engine: Engine | None = None  # For a format that must see all rows to know its columns.

    @property
    def typed_style(self) -> NumberStyle:
        """The number style for formats with types, in which text that holds numbers was written by a program."""
        return NumberStyle(self.options.decimal or ".", declared=True, null_values=self.options.null_values)
