"""Finding what the user means by a name."""

import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase

from mlsgd_cli.core.wording import quoted


def folded(name: str) -> str:
    """Return the form in which names compare equal whatever their case, padding and Unicode form."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def matching_names(name: str, names: Iterable[str]) -> list[str]:
    """Find the name itself; failing that, those that fold to the same; failing that, those that fit a pattern."""
    known = list(names)
    return (
        [other for other in known if other == name]
        or [other for other in known if folded(other) == folded(name)]
        or [other for other in known if fnmatchcase(other, name)]
        or [other for other in known if fnmatchcase(folded(other), folded(name))]
    )


def nearest(name: str, names: Iterable[str]) -> str:
    """Offer the likeliest name, in a sentence with a space before it. It is empty if none is close."""
    from difflib import get_close_matches

    by_folded = {folded(other): other for other in names}
    close = get_close_matches(folded(name)[:100], by_folded, n=1)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""
