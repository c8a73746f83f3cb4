"""One block's cells, as terms read them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.dates import Dates, read_dates
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core import flag
from mlsgd_cli.data import Bools, DateStyle, Fault, Floats, Place
from mlsgd_cli.matrix import Matrix

Locate: TypeAlias = Callable[[int], Place]
Value = TypeVar("Value")
_UNREADABLE = (
    f"is not a date that can be read without doubt. Give its layout with {flag('date-format')}, such as '%d/%m/%Y'"
)


@dataclass(frozen=True)
class Frame:
    """A block's cells, with the work on them that terms share.

    Training has audited its input by the time it encodes, and gives no `locate`. Scoring refuses bad cells as it goes.
    """

    cells: Cells
    census: Census = field(default_factory=Census)  # Of what was done to the cells.
    locate: Locate | None = None
    encodings: dict[Hashable, Matrix] = field(default_factory=dict)  # Of terms that may stand in several crosses.
    _known: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.cells.weight)

    @cached_property
    def is_counted(self) -> Bools:
        """The rows that terms learn from."""
        return self.cells.weight > 0

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.cells.number_names)}

    @cached_property
    def sums(self) -> tuple[float, list[float]]:
        """The weight, and the weighted sum of each column of numbers, from one product."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.cells.weight.sum()), np.dot(self.cells.weight, self.cells.numbers).tolist()

    def once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        """Do work that several terms need, unless it has been done."""
        if key not in self._known:
            self._known[key] = work()
        value: Value = self._known[key]
        return value

    def numbers(self, column: str) -> Floats:
        """Return a column as numbers, with NaN for a gap."""
        if column in self.positions:
            return self.cells.numbers[:, self.positions[column]]
        return self.once(("numbers", column), lambda: self.cells.text_as_numbers(column))

    def coded(self, column: str) -> Coded:
        if column in self.cells.texts:
            return self.cells.texts[column]
        numbers = self.numbers(column)
        return self.once(("coded", column), lambda: Coded.of(pa.array(numbers, mask=np.isnan(numbers)), ()))

    def dates(self, column: str, style: DateStyle) -> Dates:
        how = None if style.is_typed else style.date_format, style.first_year
        return self.once(("dates", column, how), lambda: read_dates(self.coded(column).trimmed, *how))

    def seconds(self, column: str, style: DateStyle) -> Floats:
        """Return each row's seconds since 1970 on the wall clock, with NaN for a gap."""

        def read() -> Floats:
            dates = self.dates(column, style)
            codes = self.coded(column).codes
            self.refuse(dates.is_unreadable[codes], column, _UNREADABLE)
            if not style.is_clock:
                self.refuse(dates.is_clock[codes], column, "is a time of day, and the model was trained on dates")
            return dates.wall_clock(style)[codes]

        return self.once(("seconds", column, style), read)

    def refuse(self, is_bad: Bools, column: str, reason: str) -> None:
        if self.locate and is_bad.any():
            row, coded = int(is_bad.argmax()), self.coded(column)
            raise Fault(self.locate(row), column, coded.trimmed[int(coded.codes[row])].as_py(), reason).error()
