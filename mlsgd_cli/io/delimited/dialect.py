"""Working out from the first rows how a CSV file is laid out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from mlsgd_cli.columns.numerals import MISSING_MARKERS, decimal_mark, marks_that_fit
from mlsgd_cli.core import InputError, SharedContext, counted, flag, folded, quoted
from mlsgd_cli.core.limits import MAX_COLUMNS, MAX_LINE_BYTES
from mlsgd_cli.data import Column, Kind, NumberStyle
from mlsgd_cli.io.delimited.quotes import OFTEN_UNQUOTED, has_escapes, with_stray_quotes_quoted, without_escapes
from mlsgd_cli.io.delimited.subheaders import count_subheaders
from mlsgd_cli.io.sources import HEAD_BYTES, bom_length, decode, line_too_long
from mlsgd_cli.io.table import ReadContext
from mlsgd_cli.settings.reading import ReadOptions

ALIGNED = " "
_DELIMITERS = ("\t", ";", "|", ",", "\x01")  # A comma comes late because it also occurs inside numbers.
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 4000
_MOST_TITLE_ROWS = 50
_ID = re.compile(r"(?i:(^|[_ .])id)$|[a-z]I[dD]$")


class CsvRecord(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> int:
        return sum(bool(marks_that_fit(cell)) for cell in self.cells)


class CsvDialect(NamedTuple):
    delimiter: str
    columns: tuple[Column, ...]
    style: NumberStyle
    padded_quotes: bool  # As in: 1, "a, b"
    escapes: bool  # As in: "a \"b\""
    data_start: int
    lines_before: int
    subheaders: tuple[list[str], ...]  # The cells of the header's further lines.
    row_lengths: tuple[int, ...]  # How many cells each of the first rows has.


@SharedContext
def _long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(MAX_LINE_BYTES)
    yield
    csv.field_size_limit(usual)


def read_records(
    text: str | Iterator[str], delimiter: str, first_line: int = 1, empty_width: int | None = None
) -> Iterator[CsvRecord]:
    """Read rows in Python, with trimmed cells and their physical lines. It is for samples and messages only.

    A row that holds nothing is passed over, unless it has `empty_width` cells.
    """
    lines: Iterator[str] = io.StringIO(text, newline="") if isinstance(text, str) else text
    if delimiter == ALIGNED:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    with _long_cells:
        try:
            for cells in reader:
                last_line = first_line - 1 + reader.line_num
                cells = [cell.strip() for cell in cells]
                if any(cells) or len(cells) == empty_width:
                    yield CsvRecord(line, last_line, cells)
                line = last_line + 1
        except csv.Error:
            raise line_too_long(f"Line {line} or below") from None


def detect_dialect(source: str, head: bytes, context: ReadContext) -> CsvDialect:
    options = context.options
    lines = head.splitlines(keepends=True)
    if len(head) >= HEAD_BYTES and len(lines) > 1:
        lines.pop()  # It may be cut short.
    skipped = options.skip_rows or 0
    text = decode(b"".join(lines[skipped:]), source, skipped).removeprefix("\ufeff")
    if "\0" in text.partition("\n")[0]:
        raise InputError(
            f"{source} is not UTF-8 text. Check {flag('format')}, or give {flag('encoding')} (such as utf-16-le)."
        )
    delimiter = options.delimiter
    if declared := re.match(r'"?sep=(.)"?[,;]*(\r\n?|\n)', text):  # Excel's own hint.
        delimiter = delimiter or declared[1]
        text, skipped = text[declared.end() :], skipped + 1
    text, escapes = _with_usual_quotes(text, delimiter, options) if '"' in text else (text, False)
    delimiter = delimiter or _likeliest_delimiter(text)
    records = list(islice(read_records(text, delimiter, skipped + 1), _SAMPLE_ROWS))
    if not records:
        raise InputError(f"{source} has no rows.")

    first = 0 if options.skip_rows is not None else _first_table_row(records, options.header, context.expected)
    if first:
        titles = counted(records[first].line - 1 - skipped, "line")
        context.reporter.warn(f"{source}: skipped {titles} above the table. {flag('skip-rows')} sets this.")
    if options.header:
        names, header, rows = _split_header(source, records[first:], context)
        lines_before = header[-1].last_line
    else:
        header, rows = [], records[first:]
        names = [f"_c{i}" for i in range(len(rows[0].cells))]
        lines_before = rows[0].line - 1 if first else skipped  # Empty rows at the very top are rows too.
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Use libsvm or vectors.")

    rows = [row for row in rows if len(row.cells) <= len(names)]
    sample = rows[: max(10, _SAMPLE_CELLS // len(names))]
    columns, numeric = _guess_columns(names, sample, options.null_values)
    style = NumberStyle(options.decimal or decimal_mark(numeric), bool(options.decimal), options.null_values)
    if delimiter == ";" and style.decimal is None:
        _refuse_possible_thousands_points(source, sample, numeric)
    padded_quotes = delimiter != ALIGNED and re.search(rf'(?m)(^|{re.escape(delimiter)}) +"', text) is not None
    data_start = sum(map(len, lines[:lines_before])) or bom_length(head)
    subheaders, lengths = tuple(row.cells for row in header[1:]), tuple(len(row.cells) for row in rows)
    return CsvDialect(delimiter, columns, style, padded_quotes, escapes, data_start, lines_before, subheaders, lengths)


def _with_usual_quotes(text: str, delimiter: str | None, options: ReadOptions) -> tuple[str, bool]:
    """Return the sample with its quotes as the reader will see them, and whether it had backslash escapes."""
    data = text.encode()
    marks = [mark.encode() for mark in ([delimiter] if delimiter else _DELIMITERS) if mark in text]
    escapes = options.backslash_escapes and any(has_escapes(data, mark) for mark in marks)
    if escapes:
        data = without_escapes(data)
    for mark in (mark for mark in marks if mark in OFTEN_UNQUOTED):
        lines = data.splitlines(keepends=True)
        count = data.rstrip(b"\r\n").splitlines()[-1].count(mark)
        top = next(at for at, line in enumerate(lines) if line.count(mark) == count)  # Titles have fewer.
        data = b"".join(lines[:top]) + with_stray_quotes_quoted(b"".join(lines[top:]), mark, count + 1)
    return data.decode(), escapes


def _usual_width(records: list[CsvRecord]) -> int:
    """Find the cell count of the table proper. Later rows count for more, since titles come first."""
    votes: Counter[int] = Counter()
    for position, record in enumerate(records):
        votes[len(record.cells)] += position + 1
    return votes.most_common(1)[0][0]


def _heads_short_rows(records: list[CsvRecord]) -> bool:
    """Whether the first line holds names, some row is as long, and none is longer."""
    header, *rows = records
    return not header.numbers and max((len(row.cells) for row in rows), default=0) == len(header.cells) > 1


def _likeliest_delimiter(text: str) -> str:
    def merit(delimiter: str) -> tuple[float, float]:
        """Score a delimiter by the share of rows with the usual cell count, then that of cells that are numbers."""
        records = list(islice(read_records(text, delimiter), _MOST_TITLE_ROWS + 10))
        if not records:
            return 0, 0
        may_be_short = delimiter != ALIGNED and _heads_short_rows(records)
        width = len(records[0].cells) if may_be_short else _usual_width(records)
        if width == 1:
            return 0, 0
        regular = [record for record in records if len(record.cells) == width]
        # Short rows under a header lose only to a delimiter that makes every line regular.
        counted_rows = max(len(regular), len(records) - 0.5) if may_be_short else len(regular)
        return counted_rows / len(records), sum(record.numbers for record in regular[-3:]) / width

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS if delimiter in text}
    best = max(merits, key=merits.__getitem__, default=",")
    regularity, numbers = merits.get(best, (0, 0))
    if regularity == 0 or (best == "\t" and numbers == 0):  # Aligned columns often hold one stray tab.
        aligned_regularity, aligned_numbers = merit(ALIGNED)
        if aligned_numbers and aligned_regularity >= max(regularity, 0.5):
            return ALIGNED
    return best if regularity else ","


def _first_table_row(records: list[CsvRecord], has_header: bool, expected: Collection[str]) -> int:
    """Find where the table begins below any titles: at the row with the most expected names, or the first full one."""
    width, top = _usual_width(records), records[:_MOST_TITLE_ROWS]
    if not has_header:  # A short row of numbers is no title, but a damaged row, which must be refused.
        are_data = [len(row.cells) == width or row.numbers > width / 2 or row.filled > width for row in top]
        return are_data.index(True) if any(are_data) else 0
    wanted = set(map(folded, expected))
    hits = [len(wanted & set(map(folded, row.cells))) for row in top]
    if named := [i for i, row in enumerate(top) if hits[i] and row.filled > min(1, width - 1)]:
        return max(named, key=lambda i: (hits[i], len(top[i].cells) == width))
    fullest = max(row.filled for row in records if len(row.cells) == width)
    return next((i for i, row in enumerate(top) if row.filled >= max(fullest - 1, min(2, fullest))), 0)


def _split_header(
    source: str, records: list[CsvRecord], context: ReadContext
) -> tuple[list[str], list[CsvRecord], list[CsvRecord]]:
    """Return the column names, the lines that make up the header, and the rows of data."""
    header, *rows = records
    names = header.cells
    if header.numbers == header.filled and not set(names) & set(context.expected):
        raise InputError(
            f"{source}, line {header.line}: the header holds only numbers. If it is data, use {flag('no-header')}."
        )
    if rows and all(len(row.cells) == len(names) + 1 and not row.cells[-1] for row in rows):
        names = [*names, ""]  # Each row ends in a delimiter.
    elif rows and not names[-1] and all(len(row.cells) == len(names) - 1 for row in rows):
        names = names[:-1]  # Only the header does.
    warn = context.reporter.warn
    if _has_row_names(names, rows):
        warn(f"{source}: the header is one cell short, so the first column is taken for R's row names.")
        names = ["", *names]
    if count := count_subheaders(names, [row.cells for row in rows], context.options.null_values):
        warn(f"{source}: took the lines down to line {records[count].last_line} for part of the header, not for data.")
    rows = rows[count:]
    # A header that comes again would make its columns look like text.
    unrepeated = [row for row in rows if row.cells[-1:] != names[-1:] or row.cells[1:] != names[1:]]
    return names, records[: count + 1], unrepeated or rows


def _has_row_names(names: list[str], rows: list[CsvRecord]) -> bool:
    """Whether rows begin with R's row names. If the header begins with an id, some other column lacks a name."""
    if not rows or any(len(row.cells) != len(names) + 1 for row in rows):
        return False
    firsts = [row.cells[0] for row in rows]
    are_counted = all(cell.isdecimal() for cell in firsts)
    are_names = all(firsts) and not all(marks_that_fit(cell) for cell in firsts)
    return len(set(firsts)) == len(firsts) and (are_counted or are_names) and not _ID.search(names[0])


def _guess_columns(
    names: list[str], rows: list[CsvRecord], null_values: tuple[str, ...]
) -> tuple[tuple[Column, ...], set[str]]:
    """Guess what each column holds. The cells of those that hold numbers are returned too."""
    columns, numeric = [], set[str]()
    for i, name in enumerate(names):
        cells = [row.cells[i] for row in rows if i < len(row.cells)]
        filled = [cell for cell in cells if cell.lower() not in MISSING_MARKERS and cell not in null_values]
        kind = Kind.TEXT
        if filled and sum(bool(marks_that_fit(cell)) for cell in filled) >= 0.9 * len(filled):
            kind = Kind.NUMBER
            numeric.update(cells)
        integer = any(cells) and all(cell.lstrip("+-").isdecimal() for cell in cells if cell)
        columns.append(Column(name, kind, integer=integer) if name else Column(f"_c{i}", Kind.UNNAMED))
    return tuple(columns), numeric


def _refuse_possible_thousands_points(source: str, rows: list[CsvRecord], numeric: set[str]) -> None:
    """Refuse points that may all group thousands. Files with semicolons come from places where 1.234 does."""
    pointed = {cell for cell in numeric if "." in cell and marks_that_fit(cell)}
    if pointed and all(marks_that_fit(cell) == ".," for cell in pointed):
        line, value = next((row.line, cell) for row in rows for cell in row.cells if cell in pointed)
        raise InputError(
            f"{source}, line {line}: {quoted(value)} could be a decimal or a thousands group. "
            f"Say which mark is the decimal one with {flag('decimal')}."
        )
