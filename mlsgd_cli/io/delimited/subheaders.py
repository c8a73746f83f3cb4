"""Lines under a CSV header that describe the columns further, as the exports of surveys have."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile, zip_longest

from mlsgd_cli.columns.numerals import BOOLEANS, MISSING_MARKERS, marks_that_fit

_MOST_LINES = 2
_QUALTRICS_ID = '{"ImportId":'
_SURVEY_MONKEY = ("Response", "Open-Ended Response")
_FEWEST_CELLS = 20  # In fewer, a level may well occur just once.
_MOST_SINGLES = 0.02


def count_subheaders(names: Sequence[str], rows: Sequence[Sequence[str]], null_values: Collection[str]) -> int:
    """Count the first rows that belong to the header, and are no data."""
    for count, row in enumerate(rows[:_MOST_LINES], 1):
        if any(cell.startswith(_QUALTRICS_ID) for cell in row):
            return count
    gaps = {*MISSING_MARKERS, *map(str.lower, null_values)}
    below = takewhile(lambda row: row[1:] != names[1:] or len(names) == 1, rows[_MOST_LINES:])  # As `cat` repeats both.
    columns = [*zip_longest(*below, fillvalue="")]
    for count, row in enumerate(rows[:_MOST_LINES]):
        if sorted(row) == sorted(names) or not _describes(row, names, columns, gaps):
            return count
    return min(len(rows), _MOST_LINES)


def _describes(
    row: Sequence[str], names: Sequence[str], columns: Sequence[Sequence[str]], gaps: Collection[str]
) -> bool:
    """Whether the row holds a survey's own words, or only words, which are out of place in predictable columns."""
    filled = [
        (cell, columns[at] if at < len(columns) else ()) for at, cell in enumerate(row) if cell.lower() not in gaps
    ]
    own_words = sum(cell in _SURVEY_MONKEY and cell not in below for cell, below in filled)
    if own_words > 1:
        return True
    if len(row) == 1 or any(marks_that_fit(cell) or cell.lower() in BOOLEANS for cell, _ in filled):
        return False
    if own_words and "" in names[1:]:  # Tick boxes: the line names each choice, which also fills the column below.
        return True
    among_numbers, among_levels, titles = 0, 0, 0
    for cell, column in filled:
        below = Counter(other.casefold() for other in column if other.lower() not in gaps)
        if cell.casefold() in below:
            return False
        singles = sum(count == 1 for count in below.values())
        if below and all(map(marks_that_fit, below)):
            among_numbers += 1
        elif below.total() >= _FEWEST_CELLS and singles <= _MOST_SINGLES * below.total():
            among_levels += 1
            titles += row.count(cell) > 1 or _words(cell) > max(map(_words, below))
        else:
            continue
        if cell in _SURVEY_MONKEY or (_is_question(cell) and len(filled) == 1):
            return True
    # Words among numbers alone may be a damaged row, which the reader refuses by its line. Among levels alone they may
    # be rare ones, unless they are wordier than the levels or the same in several columns.
    questions = sum(_is_question(cell) for cell, _ in filled)
    return (among_numbers > 0 and among_levels + questions > 0) or titles > 1 or (among_levels > 0 and questions > 1)


def _words(cell: str) -> int:
    return len(cell.split())


def _is_question(cell: str) -> bool:
    return cell.endswith("?") and _words(cell) > 1
