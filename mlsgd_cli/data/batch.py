"""What every input format is read into: named columns, a run of rows at a time."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import pyarrow as pa

from mlsgd_cli.core import InputError, folded, listing, matching_names, nearest, quoted

USUAL_FIRST_YEAR = 1969  # As in POSIX.


class Kind(Enum):
    NUMBER = "number"
    TEXT = "text"
    VECTOR = "vector"
    DATE = "date"
    NESTED = "nested or binary"
    UNNAMED = "unnamed"


class Origin(Enum):
    DATA = "data"
    INDEX = "index"  # Row names that pandas, Dask or R saved with the table.
    FOLDER = "folder"  # From a key=value folder. It has no place among the file's own columns.
    COMPUTED = "computed"  # Added by --compute. It has none either.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind  # For CSV this is a guess from the first rows.
    slot_names: tuple[str, ...] | None = None
    origin: Origin = Origin.DATA
    is_categorical: bool = False  # By its type, whatever its values look like.
    integer: bool = field(default=False, compare=False)  # Whether Spark would give it an integer type.
    zone: str | None = field(default=None, compare=False)  # Of a type that holds instants.
    sources: frozenset[str] | None = field(default=None, compare=False)  # If it is computed, the raw columns it reads.


@dataclass(frozen=True)
class Schema:
    source: str
    format: str
    columns: tuple[Column, ...]
    _by_folded_name: dict[str, list[int]] = field(init=False, default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for position, column in enumerate(self.columns):
            self._by_folded_name.setdefault(folded(column.name), []).append(position)

    def find(self, name: str) -> int | None:
        """Find a column's position by its exact name, or else ignoring case and padding."""
        alike = self._by_folded_name.get(folded(name), [])
        matches = [position for position in alike if self.columns[position].name == name] or alike
        if len(matches) > 1:
            raise InputError(f"{self.source}: {len(matches)} columns are named {quoted(name)}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str, advice: str) -> int:
        position = self.find(name)
        if position is None:
            raise self._absent(name, advice)
        return position

    def matching(self, name: str, advice: str) -> list[Column]:
        """Return the column of that name, or else those that fit it as a shell pattern."""
        is_pattern = self.find(name) is None
        names = matching_names(name, (column.name for column in self.columns)) if is_pattern else [name]
        if not names:
            raise self._absent(name, advice)
        return [self.columns[self.require(found, advice)] for found in names]

    def _absent(self, name: str, advice: str) -> InputError:
        names = [column.name for column in self.columns]
        return InputError(
            f"{self.source}: no column {quoted(name)}.{nearest(name, names)} The columns are {listing(names)}. {advice}"
        )


@dataclass(frozen=True)
class Selection:
    """The columns to read, by the form in which they are wanted. Each has the caller's name and its place in a file."""

    numbers: Mapping[str, int] = field(default_factory=dict)
    texts: Mapping[str, int] = field(default_factory=dict)
    vectors: Mapping[str, int] = field(default_factory=dict)
    verbatim: Mapping[str, int] = field(default_factory=dict)

    @property
    def positions(self) -> list[int]:
        return list(dict.fromkeys(position for by_name in vars(self).values() for position in by_name.values()))

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(**{form: {**by_name, **getattr(other, form)} for form, by_name in vars(self).items()})


@dataclass(frozen=True)
class Place:
    """A line or row of a source. The lines before a chunk are only counted if a message needs them."""

    source: str
    unit: str
    number: int
    count_before: Callable[[], int] = int

    def __str__(self) -> str:
        return f"{self.source}, {self.unit} {self.count_before() + self.number}"


@dataclass(frozen=True)
class Fault:
    place: Place
    column: str
    value: str
    reason: str

    def error(self) -> InputError:
        return InputError(f"{self.place}, column {quoted(self.column)}: {quoted(self.value)} {self.reason}.")


@dataclass(frozen=True)
class NumberStyle:
    """What is known of a file's decimal mark. It settles values with two readings, such as 1,234."""

    decimal: str | None = None
    declared: bool = False  # By --decimal. A value that needs the other mark is then not a number.
    null_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class DateStyle:
    """How a column's dates are read. Training settles it, and the model keeps it."""

    date_format: str | None = None
    first_year: int = USUAL_FIRST_YEAR  # Of the hundred that a year of two digits can stand for.
    is_clock: bool = False  # The column held times of day, without dates.
    zone: str | None = None  # A time with an offset is converted to it. Without one, it is taken as written.
    offsets: tuple[int, ...] = ()  # The least and the greatest that training's text had, if there is no zone.
    # These two describe the files at hand, and are not saved.
    is_typed: bool = False  # The text is Arrow's, so `date_format` is not meant for it.
    is_utc: bool = False  # Even where no offset says so.


class OddRow(Enum):
    """A kind of row that a reader skips or mends, with the noun and the notice that count it."""

    BLANK = "row", "Skipped {} of bare delimiters."
    BLANK_LINE = "blank line", 'Skipped {}. In a table of one column, write "" for a row with no value.'
    SHORT = "short row", "Read {} as ending in empty cells."
    HEADER = "row", "Skipped {} repeating the header."
    TOTAL = "row", "Skipped {} of totals, as being sums of the other rows."


@dataclass(frozen=True)
class Batch:
    rows: int
    locate: Callable[[int], Place]
    numbers: Mapping[str, pa.Array] = field(default_factory=dict)  # Strings where the reader could not convert.
    texts: Mapping[str, pa.Array] = field(default_factory=dict)  # Strings, or a dictionary array of them.
    vectors: Mapping[str, Any] = field(default_factory=dict)  # A Matrix each. libsvm keeps the file's own indices.
    verbatim: Mapping[str, pa.Array] = field(default_factory=dict)
    style: NumberStyle = field(default_factory=NumberStyle)
    beside: Mapping[Hashable, Any] = field(default_factory=dict)  # Passed on to its Block.
    indexed: bool = False  # True for libsvm, whose width and index base are not in the file.
    compiled: bool = False  # Whether the compiled reader made it.
    odd_rows: Mapping[OddRow, int] = field(default_factory=dict)
    filtered_rows: int = 0  # Those that --where has taken out.
    undefined: Mapping[str, int] = field(default_factory=dict)  # Gaps that formulas made, by column. --where's is "".
    computed: frozenset[str] = frozenset()  # The names of the columns that formulas made.

    def style_of(self, name: str) -> NumberStyle:
        """Return how a column is written. What a formula made is in no file, and holds no marker for a gap."""
        return NumberStyle(".") if name in self.computed else self.style

    def narrowed(self, selection: Selection) -> "Batch":
        """Keep the selected columns alone, in their order."""
        forms = {form: {name: getattr(self, form)[name] for name in names} for form, names in vars(selection).items()}
        return replace(self, **forms)  # type: ignore[arg-type]
