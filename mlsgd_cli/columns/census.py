"""What the cells of each column turned out to be, and where the first bad one stands."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from mlsgd_cli.core.batch import Fault
from mlsgd_cli.core.errors import counted, quoted
from mlsgd_cli.core.reporter import Reporter

_MOST_COLUMNS_NAMED = 10


class Seen(Enum):
    ROW = auto()
    BLANK_ROW = auto()
    UNLABELLED = auto()
    GAP = auto()
    WORD = auto()
    BOOLEAN = auto()
    DATE = auto()
    UNIT = auto()  # A number with something after it, such as 12% or 5 kg.
    ENTRY = auto()  # Of a vector.
    INDEX_ZERO = auto()
    BEYOND_MODEL = auto()
    UNSEEN = auto()


@dataclass(frozen=True)
class Census:
    counts: Counter[tuple[Seen, str]] = field(default_factory=Counter)  # By column; "" for whole rows.
    faults: dict[tuple[Seen, str], Fault] = field(default_factory=dict)  # In the order of the input.
    widths: dict[str, dict[int, str]] = field(default_factory=dict)  # Vector sizes, each with a source that has it.

    def __add__(self, other: "Census") -> "Census":
        widths = {name: other.widths.get(name, {}) | self.widths.get(name, {}) for name in self.widths | other.widths}
        return Census(self.counts + other.counts, self.faults | other.faults | self.faults, widths)

    def note(self, seen: Seen, column: str, count: int) -> None:
        if count:
            self.counts[seen, column] += int(count)

    def filled(self, column: str) -> int:
        return self.counts[Seen.ROW, ""] - self.counts[Seen.GAP, column]

    def share(self, seen: Seen, column: str) -> float:
        """Among the column's filled cells."""
        return self.counts[seen, column] / max(self.filled(column), 1)

    def is_numeric(self, column: str) -> bool:
        return 10 * self.counts[Seen.WORD, column] <= self.filled(column)

    def refuse_faults(self, numbers: Collection[str], booleans: Collection[str] = ()) -> None:
        for (seen, column), fault in self.faults.items():
            if column in numbers and not (seen is Seen.WORD and column in booleans):
                raise fault.error()

    def announce(self, reporter: Reporter, filled_columns: Collection[str], prefix: str = "") -> None:
        """Tell what was skipped, filled in or ignored."""
        for seen, noun, template in (
            (Seen.BLANK_ROW, "row", "Skipped {} of bare delimiters."),
            (Seen.UNLABELLED, "row", "Skipped {} without a label. --missing error refuses them."),
            (Seen.BEYOND_MODEL, "value", "Ignored {} at feature indices beyond the model's."),
        ):
            if count := self.counts[seen, ""]:
                reporter.warn(prefix + template.format(counted(count, noun)))
        for seen, noun, template in (
            (Seen.GAP, "missing number", "Filled {} with the training mean ({}). --missing error refuses them."),
            (Seen.UNSEEN, "cell", "{} had a level that the model lacks ({}). --unseen error refuses them."),
        ):
            by_column = {
                column: count
                for (kind, column), count in self.counts.items()
                if kind is seen and (seen is Seen.UNSEEN or column in filled_columns)
            }
            if by_column:
                shown = [f"{quoted(column)}: {count:,}" for column, count in sorted(by_column.items())]
                details = ", ".join(shown[:_MOST_COLUMNS_NAMED]) + ", ..." * (len(shown) > _MOST_COLUMNS_NAMED)
                reporter.warn(prefix + template.format(counted(sum(by_column.values()), noun), details))
