"""What the cells of each column turned out to be, and where the first bad one stands."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

from mlsgd_cli.columns.units import PERCENT
from mlsgd_cli.core import Reporter, counted, flag, quoted
from mlsgd_cli.data import Fault, OddRow

_MOST_COLUMNS_NAMED = 10
_ONE_UNIT = f"Write the column in one unit, or name it in {flag('categorical-cols')} or {flag('drop-cols')}"
Key = TypeVar("Key")


class Finding(Enum):
    """What a census counts: kinds of rows, and of cells in a column."""

    ROW = auto()
    COMPILED_ROW = auto()
    UNLABELLED = auto()
    FILTERED = auto()  # By --where. Such a row is no ROW.
    UNDEFINED = auto()  # A gap that a formula made, as by dividing by zero.
    GAP = auto()
    GAP_WORD = auto()  # A gap such as None, which among words would be a level.
    WORD = auto()
    BOOLEAN = auto()
    DATE = auto()
    ORDERLESS_DATE = auto()  # Such as 03/04/2024. The next three are dates that rule an order out.
    NOT_DAY_FIRST = auto()
    NOT_MONTH_FIRST = auto()
    NOT_YEAR_FIRST = auto()
    UNIT = auto()  # A word that is a number with something beside it, such as 5 kg or <5.
    NOT_BARE = auto()  # A number with a currency or a percent sign, or a zero among such.
    ENTRY = auto()  # Of a vector.
    INDEX_ZERO = auto()
    BEYOND_MODEL = auto()
    UNSEEN = auto()
    ROUNDED_ID = auto()  # Such as 6.12346E+17.
    OUTSIDE = auto()  # The training range.
    FAR = auto()  # Outside the training range, by much.


_MISSING_ERROR, _UNSEEN_ERROR = flag("missing", "error"), flag("unseen", "error")
_ROW_NOTICES = {odd: odd.value for odd in OddRow} | {  # The noun that is counted, and the notice.
    Finding.UNLABELLED: ("row", f"Skipped {{}} without a label. {_MISSING_ERROR} refuses them."),
    Finding.BEYOND_MODEL: ("value", "Ignored {} at feature indices beyond the model's."),
}
_COLUMN_NOTICES = {  # These also take the count in each column.
    Finding.GAP: ("missing number", f"Filled {{}} with the training mean ({{}}). {_MISSING_ERROR} refuses them."),
    Finding.UNSEEN: ("cell", f"{{}} had a level that the model lacks ({{}}). {_UNSEEN_ERROR} refuses them."),
    Finding.UNDEFINED: ("value", "A division by zero or a value outside a function's domain made a gap of {} ({})."),
    Finding.ROUNDED_ID: ("code", "{} in scientific notation may have lost digits ({}). Save long ids as text."),
}


@dataclass(frozen=True)
class Census:
    counts: Counter[tuple[Finding | OddRow, str]] = field(default_factory=Counter)  # By column; "" for whole rows.
    faults: dict[tuple[Finding, str], Fault] = field(default_factory=dict)  # In the order of the input.
    widths: dict[str, dict[int, str]] = field(default_factory=dict)  # Vector sizes, each with a source that has it.
    units: dict[str, dict[str, Fault]] = field(default_factory=dict)  # By column, the first cell in each unit.

    def __add__(self, other: "Census") -> "Census":
        widths = {name: other.widths.get(name, {}) | self.widths.get(name, {}) for name in self.widths | other.widths}
        units = {name: _first(self.units.get(name, {}), other.units.get(name, {})) for name in self.units | other.units}
        return Census(self.counts + other.counts, _first(self.faults, other.faults), widths, units)

    def note(self, finding: Finding | OddRow, column: str, count: int) -> None:
        if count:
            self.counts[finding, column] += int(count)

    @property
    def rows(self) -> int:
        return self.counts[Finding.ROW, ""]

    def filled(self, column: str) -> int:
        return self.rows - self.counts[Finding.GAP, column]

    def share(self, finding: Finding, column: str) -> float:
        """Return the share of a column's filled cells that have this finding."""
        return self.counts[finding, column] / max(self.filled(column), 1)

    def is_numeric(self, column: str) -> bool:
        """Whether nine filled cells in ten are numbers. True and false count, but do not outvote a third word."""
        return 10 * self.counts[Finding.WORD, column] <= self.filled(column) - self.counts[Finding.BOOLEAN, column]

    def refuse_faults(self, numbers: Collection[str]) -> None:
        for (finding, column), fault in self.faults.items():
            if column in numbers and finding in (Finding.WORD, Finding.GAP):
                raise fault.error()
        self.refuse_mixed_units(numbers)

    def refuse_mixed_units(self, numbers: Collection[str | None]) -> None:
        for column, cells in self.units.items():
            if column not in numbers:
                continue
            (unit, first), *others = cells.items()
            if others:
                other_unit, other = others[0]
                reason = f"is in {other_unit}, but {quoted(first.value)} ({first.place}) is in {unit}. {_ONE_UNIT}"
                raise replace(other, reason=reason).error()
            if unit == PERCENT and self.share(Finding.NOT_BARE, column) < 1:
                reason = f"is a percentage, but other numbers in the column have no percent sign. {_ONE_UNIT}"
                raise replace(first, reason=reason).error()

    def unit_of(self, numbers: Collection[str | None]) -> dict[str, str]:
        return {column: next(iter(cells)) for column, cells in self.units.items() if column in numbers}

    def announce(self, reporter: Reporter, filled_columns: Collection[str], prefix: str = "") -> None:
        reporter.note_rows(self.rows, self.counts[Finding.COMPILED_ROW, ""])
        if filtered := self.counts[Finding.FILTERED, ""]:
            reporter.warn(f"{prefix}{flag('where')} kept {self.rows:,} of {counted(self.rows + filtered, 'row')}.")
        for kind, (noun, template) in _ROW_NOTICES.items():
            if count := self.counts[kind, ""]:
                reporter.warn(prefix + template.format(counted(count, noun)))
        for finding, (noun, template) in _COLUMN_NOTICES.items():
            by_column = {column: count for (kind, column), count in self.counts.items() if kind is finding}
            if finding is Finding.GAP:
                by_column = {column: count for column, count in by_column.items() if column in filled_columns}
            if by_column:
                named = (
                    (quoted(column) if column else flag("where"), by_column[column]) for column in sorted(by_column)
                )
                shown = [f"{name}: {count:,}" for name, count in named]
                details = ", ".join(shown[:_MOST_COLUMNS_NAMED]) + (", ..." if shown[_MOST_COLUMNS_NAMED:] else "")
                reporter.warn(prefix + template.format(counted(sum(by_column.values()), noun), details))


def _first(earlier: dict[Key, Fault], later: dict[Key, Fault]) -> dict[Key, Fault]:
    """Merge faults by key. The earlier one wins, and keys keep the order of the input."""
    return earlier | later | earlier
