"""The one form that all spellings of a value share, whichever tool wrote it. It is part of the model format.

Each rule runs only if a character that it needs occurs somewhere, so a column of plain words or ids pays little.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import as_digits
from mlsgd_cli.data import WRITTEN_DIGITS, Bools, matches

NAN_SPELLINGS = ("NaN", "nan", "-nan")  # Nan is a name, and NAN an airport.
# With a point or a signed exponent, and no padding: 007, +5 and 12E3 are more likely codes.
_FRACTIONAL = r"-?((0|[1-9][0-9]*)[.][0-9]*|[.][0-9]+)"
_SCIENTIFIC = r"-?[0-9](([.][0-9]+)?[eE][+-]|[.][0-9]+[eE])[0-9]{1,3}"
CLOCK = r"([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
OFFSET = r"(Z|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)"

_DOUBLE_DIGITS = 17
_ROUNDED_ID = r"^[1-9]((\.[0-9]+[eE]\+?|[eE]\+)(1[6-9]|[2-9][0-9])|\.[0-9]{1,5}E\+1[1-5])$"
_TIMESTAMP = rf"^{ISO_DATE}[T ]{CLOCK}{OFFSET}?$"
_TIMESTAMP_PARTS = r"^(?P<date>.{10}).(?P<clock>[0-9:.]+)(?P<sign>[Z+-]?)(?P<hours>[0-9]{0,2}):?(?P<minutes>[0-9]*)$"


def canonical(trimmed: pa.Array) -> pa.Array:
    """Respell trimmed texts in the one form that each value has. A gap becomes the empty text."""
    values, characters = trimmed, characters_of(trimmed)
    if not characters.isascii():
        values = rewritten(values, pc.invert(pc.string_is_ascii(values)), lambda some: pc.utf8_normalize(some, "NFC"))
    if b"e" in characters or b"E" in characters:
        values = as_digits(values)
    if b"a" in characters:
        values = pc.if_else(is_nan(values), "", values)
    if any(mark in characters for mark in (b".", b"+", b"-")):
        values = where_matches(values, f"^({_FRACTIONAL}|-0)$", _shortest_decimal)
        values = where_matches(values, f"^{_SCIENTIFIC}$", lambda some: _spelled(some.cast(pa.float64())))
    if b":" in characters:
        values = where_matches(values, f"^{CLOCK}$", _full_clock)
        values = where_matches(values, _TIMESTAMP, _full_timestamp)
    return values


def is_nan(trimmed: pa.Array) -> pa.Array:
    return pc.is_in(trimmed, pa.array(NAN_SPELLINGS))


def are_rounded_ids(trimmed: pa.Array) -> Bools:
    """Mark the whole numbers that have lost digits, to a double or to a spreadsheet's display."""
    characters = characters_of(trimmed)
    if b"+" not in characters and not (b"E" in characters and b"." in characters):
        return np.zeros(len(trimmed), bool)
    return matches(trimmed, _ROUNDED_ID)


def characters_of(texts: pa.Array) -> bytes:
    """Return the array's data buffer, which holds all its texts' bytes and perhaps more."""
    return bytes(texts.buffers()[2] or b"")


def rewritten(values: pa.Array, chosen: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    chosen = chosen.fill_null(False)
    return pc.replace_with_mask(values, chosen, change(values.filter(chosen))) if chosen.true_count else values


def where_matches(values: pa.Array, pattern: str, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    return rewritten(values, pc.match_substring_regex(values, pattern), change)


def written_out(numbers: pa.Array) -> pa.Array:
    """Spell whole numbers with all their digits, and others with the fewest that tell them apart."""
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**63))
    whole = pc.if_else(is_whole, numbers, 0.0).cast(pa.int64(), safe=False)
    return pc.if_else(is_whole, whole.cast(pa.string()), numbers.cast(pa.string()))


def _shortest_decimal(decimals: pa.Array) -> pa.Array:
    """Drop needless digits. What has more than a double holds is an id or an exact amount, and keeps them."""
    bare = pc.replace_substring_regex(decimals, r"[.]0*$|([.][0-9]*[1-9])0+$", r"\1")
    bare = pc.if_else(pc.is_in(bare, pa.array(["", "-", "-0"])), "0", bare)
    fits = pc.and_(pc.match_substring(bare, "."), pc.less_equal(_significant_digits(bare), _DOUBLE_DIGITS))
    return rewritten(bare, fits, lambda some: _spelled(some.cast(pa.float64())))


def _spelled(numbers: pa.Array) -> pa.Array:
    """Spell numbers out. A fraction that was widened from 32 bits is spelled as it was before."""
    singles, spelled = numbers.cast(pa.float32(), safe=False), written_out(numbers)
    is_single = pc.and_(pc.equal(singles.cast(pa.float64()), numbers), pc.not_equal(numbers, pc.floor(numbers)))
    is_widened = pc.and_(is_single, pc.greater(_significant_digits(spelled), WRITTEN_DIGITS))
    return pc.if_else(is_widened, singles.cast(pa.string()), spelled) if is_widened.true_count else spelled


def _significant_digits(numerals: pa.Array) -> pa.Array:
    return pc.binary_length(pc.replace_substring_regex(numerals, r"^[-0.]+|[.]|e.*", ""))


def _full_clock(clocks: pa.Array) -> pa.Array:
    """Spell times of day as 09:30:00, with no more decimals than they need."""
    for pattern, replacement in (r"^(.:)", r"0\1"), (r"^(..:..)$", r"\1:00"), (r"[.]0+$|([.].*[1-9])0+$", r"\1"):
        clocks = pc.replace_substring_regex(clocks, pattern, replacement)
    return clocks


def _full_timestamp(timestamps: pa.Array) -> pa.Array:
    """Spell timestamps in full. Midnight is just its date, and a time with an offset is converted to UTC."""
    date, clock, sign, hours, minutes = pc.extract_regex(timestamps, _TIMESTAMP_PARTS).flatten()
    local = pc.binary_join_element_wise(date, _full_clock(clock), " ")
    written = pc.utf8_slice_codeunits(local, 0, 19)
    parsed = pc.strptime(written, "%Y-%m-%d %H:%M:%S", "s", error_is_null=True)
    is_real = pc.equal(parsed.cast(pa.string()), written).fill_null(False)  # February 30 would roll over.
    hours, minutes = (pc.utf8_lpad(part, 1, "0").cast(pa.int64()).to_numpy() for part in (hours, minutes))
    east = np.where(pc.equal(sign, "-"), -1, 1) * (3600 * hours + 60 * minutes)
    in_utc = pc.subtract(parsed, pa.array(east, pa.duration("s"))).cast(pa.string())
    instant = pc.binary_join_element_wise(in_utc, pc.utf8_slice_codeunits(local, 19), "Z", "")
    naive = pc.replace_substring_regex(local, " 00:00:00$", "")
    return pc.if_else(is_real, pc.if_else(pc.equal(sign, ""), naive, instant), timestamps)
