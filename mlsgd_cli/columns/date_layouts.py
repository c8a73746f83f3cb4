"""The ways in which dates and times are written, as regular expressions that Arrow and the SQL engines all take."""

import re

from mlsgd_cli.core import SettingError, flag, quoted

MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH_NAME = r"(?P<name>[A-Za-z]{3})[A-Za-z]{0,6}\.?"
_OFFSET = r"(?:UTC|GMT)?(?P<offset>Z|UTC|GMT|[+-]\d\d(?::?\d\d(?::\d\d)?)?)"
_FIELDS = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "d": r"(?P<day>\d\d?)",
    "a": "[A-Za-z]+",
    "A": "[A-Za-z]+",
    "H": r"(?P<hour>\d\d?)",
    "I": r"(?P<hour>\d\d?)",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    "p": r"(?P<half>[AaPp])\.?[Mm]\.?",
    "z": _OFFSET,
    "%": "%",
}
_YEAR, _MONTH, _DAY, _MARK = r"(?P<year>\d{4}|\d\d)", _FIELDS["m"], _FIELDS["d"], "[-/.]"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|MON|TUE|WED|THU|FRI|SAT|SUN)[A-Za-z]{0,6}\.?,? +)?"
_TWO_DIGIT_MINUTE = r"(?P<minute>\d\d)"
_SECOND = rf":{_FIELDS['S']}(?:[.,]{_FIELDS['f']})?"
_SPACE = "[ \N{NARROW NO-BREAK SPACE}]?"  # Browsers and Java put the narrow one before PM.
_CLOCK = rf"{_FIELDS['H']}:{_FIELDS['M']}(?:{_SECOND})?{_SPACE}(?:{_FIELDS['p']})? ?(?:{_OFFSET}(?: \([^()]*\))?)?"
_TIME = f"(?:(?:T|,? +){_CLOCK})?"
UNMISTAKABLE = (
    f"{_FIELDS['Y']}{_MARK}{_MONTH}{_MARK}{_DAY}{_TIME}",
    rf"{_FIELDS['Y']}(?P<month>\d\d)(?P<day>\d\d)(?:\.0+)?",
    rf"{_FIELDS['Y']}[-/](?P<month>\d\d)",
    f"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH_NAME}[-/ ]?{_YEAR}{_TIME}",  # HTTP and mail too.
    rf"\[?{_DAY}/?{_MONTH_NAME}/?{_FIELDS['Y']}:{_CLOCK}\]?",  # Web logs, and SAS.
    f"{_WEEKDAY}{_MONTH_NAME} +{_DAY},? {_YEAR}{_TIME}",  # SQL Server pads the day with a space.
    f"{_WEEKDAY}{_MONTH_NAME} +{_DAY} {_CLOCK} {_FIELDS['Y']}",  # C's asctime.
    rf"{_FIELDS['Y']}-{_MONTH}-{_DAY}[T ](?P<hour>\d\d)(?:{_OFFSET})?",
    # Times of day. An offset needs seconds before it, since 09:00-12:00 is a span.
    f"{_FIELDS['H']}:{_TWO_DIGIT_MINUTE}(?:{_SECOND}(?: ?{_OFFSET})?)?(?:{_SPACE}{_FIELDS['p']})?",
    f"{_FIELDS['H']}{_SPACE}{_FIELDS['p']}",
)
# Layouts that only the column as a whole can choose between.
ORDERS = {
    "day first": f"{_DAY}{_MARK}{_MONTH}{_MARK}{_YEAR}{_TIME}",
    "month first": f"{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}{_TIME}",
    "year first": f"{_FIELDS['y']}{_MARK}{_MONTH}{_MARK}{_DAY}{_TIME}",
}
EPOCH_SECONDS = "%s"


def layout_of(date_format: str) -> str:
    """Return the regular expression for one of the ORDERS, or for a format as strptime spells it.

    Arrow's own strptime would take 31 February for 2 March, and move a time with an offset to UTC.
    """
    if date_format in (*ORDERS, EPOCH_SECONDS):
        return ORDERS.get(date_format, r"(?P<epoch>-?\d{1,12}(?:\.\d+)?)")
    pieces = re.findall("(?s)%.?|.", date_format)
    layout = "".join(_FIELDS.get(piece[1:], "") if piece[0] == "%" else re.escape(piece) for piece in pieces)
    fields = re.findall(r"\(\?P<(\w+)>", layout)
    is_known = all(piece[1:] in _FIELDS for piece in pieces if piece[0] == "%")
    is_clock = "hour" in fields and not {"year", "month", "name", "day"} & set(fields)
    if not is_known or not ("year" in fields or is_clock) or len(set(fields)) < len(fields):
        codes = " ".join(f"%{code}" for code in _FIELDS)
        raise SettingError(
            f"{flag('date-format')} {quoted(date_format)} needs a year, unless it is a time of day, and takes each of "
            f"these at most once: {codes}. %s alone is seconds since 1970."
        )
    return layout.replace(_FIELDS["M"], _TWO_DIGIT_MINUTE) if is_clock else layout  # As %H%M, 130 is half past one.
