"""CSV rows with too few cells. Some writers leave out the empty cells at a row's end, and such rows are completed.

A row that was cut off, or that lost a cell further left, is as short. So the other rows must bear the reading out.
"""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.core import InputError, counted
from mlsgd_cli.data import Bools, Ints, NumberStyle, to_bools
from mlsgd_cli.io.chunks import Chunk
from mlsgd_cli.io.delimited.dialect import CsvDialect
from mlsgd_cli.io.delimited.quotes import QUOTED_CELL

# How well a cell suits a column: no cell there is of its kind (number or word), some are, or it occurs there.
_FOREIGN, _ALIKE, _KNOWN = range(3)
_SHIFTED = "Its last cell looks like one of the last column, so a cell further left seems to be lost."
_UNEXPLAINED = "If its last cells are empty, write their delimiters."


def row_bounds(data: bytes, delimiter: str, width: int) -> tuple[Ints, Ints]:
    """Return each row's cell count and line end, as Arrow finds them. An empty row needs every cell, or just ""."""
    text = np.frombuffer(data + b"\n", np.uint8)
    marks = np.flatnonzero(_is_among(text, f"{delimiter}\r\n"))
    if b'"' in data:
        marks = marks[~_are_quoted(data + b"\n", delimiter)]
    last_marks = np.flatnonzero(text[marks] != ord(delimiter))
    cells, ends = np.diff(last_marks, prepend=-1), marks[last_marks]
    starts = np.r_[0, ends[:-1] + 1]
    is_filled = np.logical_or.reduceat(~_is_among(text, f'{delimiter} \t\r\n"'), starts)
    is_row = is_filled | (cells == width) | ((cells == 1) & (text[starts] == ord('"')))
    return cells[is_row], ends[is_row]


def _is_among(text: np.ndarray, characters: str) -> Bools:
    return np.asarray(np.logical_or.reduce([text == byte for byte in characters.encode()]))


def _are_quoted(data: bytes, delimiter: str) -> Bools:
    """Mark the delimiters and line ends that lie in quotes. A quote in the middle of a cell is text, and is ignored."""
    paired = re.sub(rb'((?<![^\r\n%s])%s)|"' % (re.escape(delimiter.encode()), QUOTED_CELL), rb"\1", data)
    text = np.frombuffer(paired, np.uint8)
    return np.logical_xor.accumulate(text == ord('"'))[_is_among(text, f"{delimiter}\r\n")]


class ShortRows:
    def __init__(self, chunk: Chunk, dialect: CsvDialect) -> None:
        self._chunk, self._dialect, self._width = chunk, dialect, len(dialect.columns)
        self.cells, self._ends = row_bounds(chunk.data, dialect.delimiter, self._width)
        self.count = int(np.count_nonzero(self.cells < self._width))

    @property
    def telling_columns(self) -> list[int]:
        """The columns in which some row ends."""
        return sorted({*(np.unique(self.cells) - 1).tolist(), self._width - 1})

    @cached_property
    def completed(self) -> bytes:
        """The text with the delimiters that were left out. No line moves, so line numbers stay true."""
        places = np.repeat(self._ends, self._width - self.cells)
        return np.insert(np.frombuffer(self._chunk.data, np.uint8), places, ord(self._dialect.delimiter)).tobytes()

    def refuse_damage(self, columns: Mapping[int, pa.Array]) -> None:
        """Refuse a row that seems cut off or shifted. `columns` holds the telling columns, completed and trimmed."""
        cells, sampled = self.cells, self._dialect.row_lengths
        is_short, last_column = cells < self._width, columns[self._width - 1]
        if is_short[-1] and self._ends[-1] == len(self._chunk.data):
            raise self._error(-1, "The file ends there, so it seems cut off. If the row is whole, end its line.")
        if len({*np.unique(cells).tolist(), *sampled}) == 1:
            raise self._error(0, "No row has more, so any column may be the one that is absent. Check the header.")

        # A footer or a cut leaves short rows at the end alone. Two of them above a longer row show a writer's habit.
        is_habit = _is_habit(cells) or _is_habit(np.array(sampled))
        last_cells = last_column.filter(~is_short)
        for length in np.unique(cells[is_short]).tolist():
            rows, column = np.flatnonzero(cells == length), columns[length - 1]
            if length == 1:  # A line that holds only "" has no cell that could be out of place.
                rows = rows[to_bools(pc.not_equal(column.take(rows), ""))]
            ends = column.take(rows)
            here = _suitability(ends, column.filter(cells > length), self._dialect.style)
            last = _suitability(ends, last_cells, self._dialect.style)
            is_shifted = last > here
            if (is_surely_shifted := is_shifted & (here == _FOREIGN)).any():
                raise self._error(rows[is_surely_shifted][0], _SHIFTED)
            if is_shifted.any() and 2 * is_shifted.sum() >= len(rows):
                raise self._error(rows[is_shifted][0], _SHIFTED)
            is_doubtful = to_bools(pc.match_substring(ends, " ")) & (here != _KNOWN) & (length == 1)  # A line of prose.
            if not is_habit:
                may_be_cut = is_short[-1] and self.count == 1  # A cut leaves just one short row, the last.
                is_doubtful |= (here <= last) | (length < self._width - 1) | may_be_cut
            if is_doubtful.any():
                raise self._error(rows[is_doubtful][0], _UNEXPLAINED)

    def _error(self, row: int, reason: str) -> InputError:
        return InputError(
            f"{self._chunk.place_of_byte(int(self._ends[row]))}: {counted(int(self.cells[row]), 'cell')}, "
            f"but the table has {counted(self._width, 'column')}. {reason}"
        )


def _is_habit(lengths: Ints) -> bool:
    longest_below = np.maximum.accumulate(lengths[::-1])[::-1]
    return bool(np.count_nonzero(lengths < longest_below) > 1)


def _suitability(cells: pa.Array, column: pa.Array, style: NumberStyle) -> Ints:
    """Rate how well each cell suits a column. A gap is never foreign, and nothing is to a column of gaps."""
    known = pc.unique(column)
    ours, theirs = read_numbers(cells, style), read_numbers(known, style)
    has_words, has_numbers = theirs.is_word.any(), not np.isnan(theirs.values).all()
    is_foreign = np.where(ours.is_word, has_numbers and not has_words, has_words and not has_numbers)
    return np.select([ours.is_gap, to_bools(pc.is_in(cells, known)), is_foreign], [_ALIKE, _KNOWN, _FOREIGN], _ALIKE)
