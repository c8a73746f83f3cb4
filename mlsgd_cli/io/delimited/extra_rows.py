"""Rows of a CSV file that are not data: the header again, as `cat` leaves it, and a spreadsheet's totals.

A glance at the bytes clears almost every chunk. Only the others are read as text and judged.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import marks_that_fit, read_numbers
from mlsgd_cli.core import InputError
from mlsgd_cli.data import Bools, Floats, Kind, Place, matches, to_bools
from mlsgd_cli.io.chunks import Chunk
from mlsgd_cli.io.delimited.dialect import CsvDialect, read_records

_TOTAL = (
    r"(?i)^(?:(?:.*\s|sub-?)?(?:totals?|totaal|totale|totalt|totaux|totales)(?:\s.*)?|sum|somme|suma|soma|all|overall|"
    r"(?:gesamt|zwischen)?(?:summe|ergebnis)|(?:ins)?gesamt|razem|toplam|итого|всего|[合总總小][计計]|합계)[\s:.]*$"
)
_MEAN = r"(?i)^(?:(?:grand|overall) )?(?:average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|平均)[\s:.]*$"
_AROUND_NAME = ' \t\ufeff"'
_FOOTER_ROWS = 3
_SAMPLED_ROWS, _SAMPLED_BYTES = 20, 1 << 14
_MOST_COLUMNS = 50
_ROUNDING = 0.005  # A sum of rounded cells is not the rounded sum.


@dataclass(frozen=True)
class ExtraRows:
    dialect: CsvDialect
    has_header: bool
    skips_totals: bool

    def may_be_in(self, chunk: Chunk, clean: pa.Table | None) -> bool:
        """Whether a chunk needs `find`. The compiled reader's table, `clean`, is quicker to look at than the bytes."""
        may_hold_names = clean is None or all(map(self._may_hold_a_name, clean.columns[:3]))
        if may_hold_names and self._may_repeat_header(chunk.data):
            return True
        return self.skips_totals and chunk.is_last and self._may_sum(chunk)

    def _may_hold_a_name(self, column: pa.ChunkedArray) -> bool:
        if column.type == pa.float64():
            return bool(column.null_count) or any(name[:1] in "+-.,0123456789" for name in self._names if name)
        cells = pc.utf8_trim(column.chunk(0).dictionary, _AROUND_NAME)
        return bool(pc.is_in(cells, pa.array(self._names, pa.string())).true_count)

    def find(self, table: pa.Table, chunk: Chunk, locate: Callable[[int], Place]) -> tuple[Bools, Bools]:
        """Mark the rows that repeat the header, and those that are totals. `table` holds the chunk's cells as text."""
        columns = [pc.utf8_trim(column.combine_chunks(), _AROUND_NAME) for column in table.itercolumns()]
        is_header, is_total = self._headers(columns, locate), np.zeros(table.num_rows, bool)
        if not self.skips_totals:
            return is_header, is_total
        # Each file that was joined to the others may end in totals of its own.
        edges = [-1, *np.flatnonzero(is_header).tolist(), table.num_rows]
        for above, below in pairwise(edges if chunk.is_last else edges[:-1]):
            cells = [column[above + 1 : below] for column in columns[:_MOST_COLUMNS]]
            is_whole = above >= 0 or chunk.is_first
            is_total[above + 1 : below] = found = _totals(cells, self._numbers(cells), is_whole)
            if not is_whole and found[:-_FOOTER_ROWS].any():
                raise InputError(
                    f"{locate(int(found.argmax()))}: the row is a subtotal of the rows above it. In a file of this "
                    "size they cannot all be found, so save the table without them."
                )
        return is_header, is_total

    @cached_property
    def _names(self) -> list[str]:
        """The cells of the header, or none if a row of data could look the same."""
        names = ["" if column.kind is Kind.UNNAMED else column.name for column in self.dialect.columns]
        is_telling = self.has_header and len(names) > 1 and any(name and not marks_that_fit(name) for name in names)
        return names if is_telling else []

    def _may_repeat_header(self, data: bytes) -> bool:
        names = [name.encode() for name in self._names[:_MOST_COLUMNS] if name and '"' not in name]
        if not names or not all(name in data for name in sorted(names, key=len, reverse=True)[:3]):
            return False
        between = rb'[ \t"%s]' % re.escape(self.dialect.delimiter.encode())
        cell = rb"%s*+(?:%s)(?=%s|[\r\n]|\Z)" % (between, b"|".join(map(re.escape, names)), between)
        line_end = b"\n" if b"\n" in data else b"\r"
        header_start = rb"%s(?:\xef\xbb\xbf)?(?:%s){%d}" % (line_end, cell, min(len(names), 3))
        return re.search(header_start, line_end + data) is not None

    def _headers(self, columns: Sequence[pa.Array], locate: Callable[[int], Place]) -> Bools:
        if not (names := self._names):
            return np.zeros(len(columns[0]), bool)
        firsts = columns[:_MOST_COLUMNS]
        is_header = to_bools(reduce(pc.and_, map(pc.equal, firsts, names)))
        holds_names = to_bools(reduce(pc.and_, (pc.is_in(cells, pa.array(names)) for cells in firsts)))
        for row in np.flatnonzero(holds_names & ~is_header)[:_SAMPLED_ROWS].tolist():
            if sorted(cells[row].as_py() for cells in columns) == sorted(names):
                raise InputError(
                    f"{locate(row)}: the header comes again, with its columns in another order. "
                    "Give the files apart, and their columns are matched by name."
                )
        for line in self.dialect.subheaders:
            is_header |= to_bools(reduce(pc.and_, map(pc.equal, firsts, (cell.strip(_AROUND_NAME) for cell in line))))
        return is_header

    def _may_sum(self, chunk: Chunk) -> bool:
        """Whether a row at either end is named a total, or the last one outweighs those just above it."""
        width = len(self.dialect.columns)
        rows = self._rows(chunk.data[-_SAMPLED_BYTES - 16 * width :].splitlines()[-_SAMPLED_ROWS:])
        first = self._rows(chunk.data[: _SAMPLED_BYTES + 16 * width].splitlines()[:1])
        words = [cell for row in [*first, *rows[-_FOOTER_ROWS:]] for cell in row if len(cell) < 100]
        if any(re.match(_TOTAL, word) or re.match(_MEAN, word) for word in words):
            return True
        if len(rows) < 4 or not chunk.is_first:
            return False
        values = self._numbers([pa.array(cells) for cells in zip(*rows, strict=True)])
        outweighs = np.abs(values[:, -1]) >= (1 - _ROUNDING) * np.abs(values[:, :-1]).sum(axis=1)
        return bool((outweighs & _has_many_terms(values)).any())

    def _rows(self, lines: list[bytes]) -> list[list[str]]:
        records = (read_records(line.decode(errors="replace"), self.dialect.delimiter) for line in lines)
        width = len(self.dialect.columns)
        return [row.cells[:_MOST_COLUMNS] for rows in records for row in rows if len(row.cells) == width]

    def _numbers(self, columns: Sequence[pa.Array]) -> Floats:
        """Read the columns of numbers, each as a row of the result, with 0 for any cell that is no number."""
        kinds = (column.kind for column in self.dialect.columns)
        chosen = [cells for cells, kind in zip(columns, kinds, strict=False) if kind is Kind.NUMBER]
        if not chosen:
            return np.zeros((0, len(columns[0])))
        values = read_numbers(pa.concat_arrays(chosen), self.dialect.style).values
        return np.nan_to_num(values, posinf=0, neginf=0).clip(-1e150, 1e150).reshape(len(chosen), len(columns[0]))


def _has_many_terms(values: Floats) -> Bools:
    """Mark the columns with enough in them that a sum is no coincidence."""
    return np.asarray(np.count_nonzero(values, axis=1) > 3)


def _is_near(values: Floats, sums: Floats, tolerance: float = _ROUNDING) -> Bools:
    return np.asarray((np.abs(values - sums) <= tolerance * np.abs(sums)) & (values != 0))


def _totals(columns: Sequence[pa.Array], values: Floats, is_whole: bool) -> Bools:
    """Mark the rows of totals and means. `is_whole` says that these are all the rows that a total would add up.

    A word alone proves nothing: Total is a company, and Average a grade. The numbers must bear it out.
    """
    rows = values.shape[1]
    if rows < (3 if is_whole else 1):
        return np.zeros(rows, bool)
    says_total, says_mean = (np.any([matches(cells, word) for cells in columns], axis=0) for word in (_TOTAL, _MEAN))
    in_footer = np.arange(rows) >= rows - _FOOTER_ROWS
    is_mean = says_mean & in_footer & ~says_mean[~in_footer].any()
    found: Bools = says_total & _are_sums(values * ~is_mean, says_total)
    if not found.any():  # A footer's total may also cover rows that were filtered out, or that lie in other chunks.
        found = says_total & in_footer
        others = values[:, ~found & ~is_mean]
        is_beyond = (1 - _ROUNDING) * np.abs(others).sum(axis=1) <= np.abs(values).T
        found &= (is_beyond & _has_many_terms(others)).any(axis=1) | (not is_whole and not says_total[~in_footer].any())
    if (others := values[:, ~found & ~is_mean]).size:  # A row of means is near the mean in most of its columns.
        is_middling = np.abs(values.T - others.mean(axis=1)) <= 0.05 * others.std(axis=1)
        found |= is_mean & (2 * (is_middling & (values.T != 0)).sum(axis=1) > np.count_nonzero(values, axis=0))
    if is_whole and not found.any():  # With no word that we know, it takes two exact sums, or one and a blank cell.
        sums = (_is_near(values[:, -1], values[:, :-1].sum(axis=1), 1e-9) & _has_many_terms(values)).sum()
        has_blank = rows > 10 and any(not cells[-1].as_py() for cells in columns)
        found[-1] = sums >= (1 if has_blank else 2) and 2 * sums >= np.count_nonzero(values[:, -1])
    return found


def _are_sums(values: Floats, named: Bools) -> bool:
    """Whether in some column most named rows add up the rows since the last of them, or all the plain rows."""
    at, plain = np.flatnonzero(named), values * ~named
    runs, terms = (np.diff(np.cumsum(x, axis=1)[:, at], axis=1, prepend=0) for x in (plain, plain != 0))
    of_run, of_all = _is_near(values[:, at], runs), _is_near(values[:, at], plain.sum(axis=1, keepdims=True))
    is_telling = (of_run & (terms > 1)) | (of_all & (np.count_nonzero(plain, axis=1) > 1)[:, None])
    return bool((is_telling.any(axis=1) & (3 * (of_run | of_all).sum(axis=1) > 2 * len(at))).any())
