"""The table of effects on a terminal."""

import shutil

from mlsgd_cli.cli.terminal import Bar, Section
from mlsgd_cli.core import shown
from mlsgd_cli.effects.table import EffectTable
from mlsgd_cli.report.effect_rows import excerpts

_MOST_ROWS = 31
_LONGEST_NAME = 40
_LONGEST_BAR = 20
_DIGITS = 3


def table_sections(table: EffectTable) -> list[Section]:
    """Pad the cells alike, so that the columns of all the sections line up."""
    found = excerpts(table, _MOST_ROWS)
    header, rows = found[0].header, [row for excerpt in found for row in excerpt.rows]
    widths = [max(len(shown(cell, _DIGITS)) for cell in cells) for cells in zip(["", *header], *rows, strict=True)]
    widths[0] = min(widths[0], _LONGEST_NAME)
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * (len(widths) + 1)
    bar_width = min(max(room, 1), _LONGEST_BAR)
    return [
        Section(
            excerpt.title,
            [
                (*row, Bar(bar, bar_width) if number else "")
                for row, bar in zip(excerpt.rows, excerpt.bars, strict=True)
            ],
            [name.rjust(width) for name, width in zip(["", *header], widths, strict=True)],
            digits=_DIGITS,
        )
        for number, excerpt in enumerate(found)
    ]
