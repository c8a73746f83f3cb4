"""What the columns that formulas read hold, as their first rows show it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import parse_numbers
from mlsgd_cli.columns.date_clues import DateClues
from mlsgd_cli.columns.date_layouts import ORDERS
from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.numerals import BOOLEANS, as_digits, is_one_of
from mlsgd_cli.core import InputError
from mlsgd_cli.data import Batch, DateStyle, NumberStyle, Selection, Split, matches
from mlsgd_cli.data.formula import Formula, columns_of
from mlsgd_cli.formulas.cells import key_of
from mlsgd_cli.formulas.evaluation import Evaluator
from mlsgd_cli.io.chunks import TextTable
from mlsgd_cli.io.table import InputTable

_MOST_DATES_TRIED = 2000  # In a batch.
_LEAST_ROWS, _ROWS_TO_CALL_EMPTY = 200, 100_000


@dataclass(frozen=True)
class Clues:
    """Counts of a column's distinct values, so that one word in many rows, such as "pending", counts once."""

    rows: int = 0
    numbers: int = 0
    words: int = 0
    truths: int = 0
    long_ids: int = 0  # Whole numbers with more digits than a double holds.
    units: Counter[str] = field(default_factory=Counter)  # Of the numbers other than zero.
    dates: Counter[str | None] = field(default_factory=Counter)  # The words that each layout reads.
    dated: pa.Array | None = None  # Some of the words that have digits.

    @classmethod
    def of(cls, texts: pa.Array, rows: int, style: NumberStyle, date_format: str | None) -> "Clues":
        parsed = parse_numbers(as_digits(texts), style)
        has_size = np.abs(parsed.values) > 0
        by_unit = {"": ~parsed.has_unit} | parsed.units
        words = texts.filter(parsed.is_word)
        dated = words.filter(matches(words, "[0-9]"))
        step = max(len(dated) // _MOST_DATES_TRIED, 1)
        dated = dated.take(np.arange(0, len(dated), step))
        layouts = [date_format] if date_format else [None, *ORDERS]
        return cls(
            rows,
            int(np.count_nonzero(~np.isnan(parsed.values))),
            len(words),
            int(is_one_of(texts, BOOLEANS).sum()),
            int(matches(texts, "^-?[0-9]{17,}$").sum()),
            Counter({unit: int((chosen & has_size).sum()) for unit, chosen in by_unit.items()}),
            Counter({layout: step * _count_dates(dated, layout) for layout in layouts}),
            dated if len(dated) else None,
        )

    def __add__(self, other: "Clues") -> "Clues":
        sums = {name: own + getattr(other, name) for name, own in vars(self).items() if name != "dated"}
        return Clues(**sums, dated=self.dated or other.dated)

    @property
    def has_dates(self) -> bool:
        return 2 * max(self.dates.values(), default=0) > self.words + self.numbers

    @property
    def is_mostly_numbers(self) -> bool:
        return self.numbers > self.words

    @property
    def is_enough(self) -> bool:
        is_known = self.rows >= (_LEAST_ROWS if self.numbers + self.words else _ROWS_TO_CALL_EMPTY)
        return is_known and not (self.has_dates and len(self._best_layouts) > 1)

    @property
    def unit(self) -> str:
        """The commonest currency or percent sign. A currency is often left off some of a column's numbers."""
        return next((unit for unit, _ in self.units.most_common() if unit), "")

    @property
    def _best_layouts(self) -> list[str | None]:
        best = [layout for layout, count in self.dates.items() if count == max(self.dates.values())]
        return [None] if None in best or not best else best

    def date_style(self, column: str, known: DateStyle) -> DateStyle:
        """Complete the style. If no one order fits best, there is none, and dates that need one will be refused."""
        layout, *others = self._best_layouts
        style = replace(known, date_format=known.date_format or (None if others else layout))
        if self.dated is None:
            return style
        dates = read_dates(self.dated, None if style.is_typed else style.date_format)
        return replace(DateClues.of(self.dated, dates), has_clocks=False).settle(column, style)


def _count_dates(texts: pa.Array, layout: str | None) -> int:
    dates = read_dates(texts, layout)
    return int(np.count_nonzero(~np.isnan(dates.seconds) & ~dates.is_clock))


class Preview:
    """Reads ahead in some tables, for as long as it takes to know their columns. Of a pipe, only the start is seen."""

    def __init__(self, tables: Sequence[InputTable], date_format: str | None, where: Formula | None = None) -> None:
        self._tables, self._date_format, self._where = tables, date_format, where

    @property
    def sees_all(self) -> bool:
        return not any(map(_is_piped, self._tables))

    def clues(self, columns: Sequence[str], is_enough: Callable[[Clues], bool]) -> dict[str, Clues]:
        """Gather clues from the rows that the filter keeps."""
        found = dict.fromkeys(columns, Clues())
        for batch in self._batches([*columns, *(columns_of(self._where) if self._where else ())]) if columns else ():
            is_kept = Evaluator(batch).result(self._where).is_true if self._where else np.ones(batch.rows, bool)
            for column in [column for column in columns if not is_enough(found[column])]:
                coded = Coded.of(batch.texts[key_of(column)].filter(is_kept), batch.style.null_values)
                found[column] += Clues.of(coded.trimmed, len(coded.codes), batch.style, self._date_format)
            if all(map(is_enough, found.values())):
                break
        return found

    def _batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Yield the first rows and then the last, since a filter on the time may keep only those, and then the rest."""
        for table in self._tables[0], *self._tables[:0:-1]:
            positions = {key_of(column): table.schema.require(column, "An expression reads it.") for column in columns}
            if isinstance(table, TextTable):  # Its start is seldom too little, and is a small part of a whole chunk.
                with suppress(InputError):  # It may end inside a cell. A true fault shows when all is read.
                    yield table.parse(Selection(texts=positions), table.text.first_chunk())
            if _is_piped(table):
                continue
            splits = table.splits(Selection(texts=positions))
            yield from chain.from_iterable(map(_batches_of, [*splits[:1], *splits[:0:-1]]))


def _batches_of(split: Split) -> Iterator[Batch]:
    return (batch for piece in split.pieces() for batch in piece.batches())


def _is_piped(table: InputTable) -> bool:
    return isinstance(table, TextTable) and not table.text.source.rereadable
