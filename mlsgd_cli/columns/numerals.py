"""Numbers as people write them: decimal commas, thousands groups, currency signs and markers for a gap."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlsgd_cli.core.arrays import flags, to_numpy
from mlsgd_cli.core.batch import NumberStyle

MISSING_MARKERS = ("", "na", "n/a", "nan", "null", "?")

_SPACERS = " \u00a0\u202f'’"
_DECORATIONS = (
    ("−", "-"),
    (r"^\((.*\d.*)\)$", r"-\1"),
    (r"^([^-]*\d)-$", r"-\1"),
    (r"^([+-]?)[$€£¥] ?", r"\1"),
    ("[ \u00a0]?[$€£¥]$", ""),
)


def _numeral(decimal: str, group: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}{_SPACERS}][0-9]{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _numeral(".", ","), _numeral(",", ".")


@dataclass(frozen=True)
class Reading:
    values: NDArray[np.float64]  # NaN for gaps and words
    is_word: NDArray[np.bool_]
    is_ambiguous: NDArray[np.bool_]

    @property
    def is_faulty(self) -> NDArray[np.bool_]:
        return self.is_word | self.is_ambiguous | np.isinf(self.values)

    def fault(self, position: int) -> str:
        """Why a value cannot be used, worded to follow the value itself."""
        if self.is_ambiguous[position]:
            return "could be a decimal or a thousands group. Say which mark is the decimal one with --decimal"
        if self.is_word[position]:
            return "is not a number. If it marks a missing value, add it with --null-value"
        return "is not finite. To treat it as missing, add it with --null-value"


def _floats(text: pa.Array, usable: NDArray[np.bool_]) -> NDArray[np.float64]:
    return to_numpy(pc.if_else(usable, text, None).cast(pa.float64())).astype(np.float64, copy=False)


def read_numbers(text: pa.Array, style: NumberStyle) -> Reading:
    """Read trimmed, non-null strings as numbers."""
    filled = ~flags(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_MARKERS)))
    filled &= ~flags(pc.is_in(text, pa.array(style.null_values, pa.string())))
    if style.decimal != ",":
        try:
            return Reading(_floats(text, filled), np.zeros_like(filled), np.zeros_like(filled))
        except pa.ArrowInvalid:
            pass
    for pattern, replacement in _DECORATIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    by_point = flags(pc.match_substring_regex(text, _WITH_POINT)) & filled
    by_comma = flags(pc.match_substring_regex(text, _WITH_COMMA)) & filled
    has_comma = flags(pc.match_substring(text, ","))
    decimal = style.decimal or _mark_shown(
        bool((by_comma & ~by_point & has_comma).any()), bool((by_point & ~by_comma & has_comma).any())
    )
    ambiguous = by_point & by_comma & has_comma & (decimal is None)
    if decimal == ",":
        by_point &= ~by_comma & (not style.declared)
    else:
        by_comma &= ~by_point & has_comma & (not style.declared)
    point_values = _floats(pc.replace_substring_regex(text, f"[,{_SPACERS}]", ""), by_point)
    ungrouped = pc.replace_substring_regex(text, f"[.{_SPACERS}]", "")
    comma_values = _floats(pc.replace_substring(ungrouped, ",", "."), by_comma)
    return Reading(np.where(by_comma, comma_values, point_values), filled & ~by_point & ~by_comma, ambiguous)


def _mark_shown(comma_is_decimal: bool, point_is_decimal: bool) -> str | None:
    return None if comma_is_decimal == point_is_decimal else "," if comma_is_decimal else "."


def marks_that_fit(cell: str) -> str:
    """The decimal marks under which one cell is a number: "", ".", "," or ".,"."""
    if not re.fullmatch(r"[0-9.,]+", cell.removeprefix("-")):
        for pattern, replacement in _DECORATIONS:
            cell = re.sub(pattern, replacement, cell)
    return "." * bool(re.match(_WITH_POINT, cell)) + "," * bool(re.match(_WITH_COMMA, cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that a sample proves. A decimal point elsewhere does not make "1,234" a thousands group."""
    proofs = {(marks_that_fit(cell), "," in cell) for cell in cells}
    comma_is_decimal = (",", True) in proofs or (",", False) in proofs
    point_is_decimal = (".", True) in proofs or (comma_is_decimal and (".", False) in proofs)
    return _mark_shown(comma_is_decimal, point_is_decimal)
