"""The text of --term. It is parsed, never evaluated.

term    = factor { ":" factor }
factor  = column | function "(" term [ "," ( number | "[" number { "," number } "]" ) ] [ "," word ] ")"
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import NoReturn

from mlsgd_cli.core import SettingError, flag, nearest, quoted
from mlsgd_cli.core.limits import MAX_FACTORS, MAX_TERMS
from mlsgd_cli.terms.calls import Argument
from mlsgd_cli.terms.cross import Cross
from mlsgd_cli.terms.kinds import FUNCTIONS
from mlsgd_cli.terms.term import Plain, Term

_DEEPEST = 3  # As in hash(bins(log(x)):user).
_NAME = r"[^\s():,\[\]`'\"=+/-]+"
_QUOTED_NAME = r"`(?:[^`]|``)+`"
_WORD = r",\s*[a-z]+"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def parse_terms(text: str, columns: Callable[[str], Sequence[str]] = lambda name: [name]) -> list[Term]:
    """Parse one --term. It may make many terms, since `columns` gives all those that a name or a pattern matches."""
    parser = _Parser(text, columns)
    products = parser.products()
    parser.expect(r"\Z", "':' or the end. A name with odd characters goes in `backticks`")
    return [factors[0] if len(factors) == 1 else Cross(parts=factors) for factors in products]


class _Parser:
    def __init__(self, text: str, columns: Callable[[str], Sequence[str]]) -> None:
        self._text, self._columns = text, columns
        self._at = self._depth = 0

    def _fail(self, at: int, problem: str) -> NoReturn:
        place = f"after {quoted(self._text[:at][-30:])}" if self._text[:at].strip() else "its start"
        raise SettingError(
            f"{flag('term')} {quoted(self._text)}, at character {at + 1} ({place}): {problem.rstrip('.')}."
        )

    def _take(self, pattern: str) -> str | None:
        if match := re.compile(rf"\s*({pattern})").match(self._text, self._at):
            self._at = match.end()
        return match[1] if match else None

    def expect(self, pattern: str, wanted: str) -> str:
        if (found := self._take(pattern)) is None:
            self._fail(self._at, f"expected {wanted}")
        return found

    def products(self) -> list[tuple[Term, ...]]:
        start, choices = self._at, [self._factor()]
        while self._take(":"):
            choices.append(self._factor())
        if len(choices) > MAX_FACTORS:
            self._fail(start, f"a cross may have up to {MAX_FACTORS} parts")
        if math.prod(map(len, choices)) > MAX_TERMS:
            self._fail(start, f"this makes over {MAX_TERMS:,} terms, which is the limit")
        # Patterns may give both a:b and b:a, which are the same features.
        first_of: dict[object, tuple[Term, ...]] = {}
        for factors in product(*choices):
            first_of.setdefault(frozenset(Counter(factors).items()), factors)
        return list(first_of.values())

    def _factor(self) -> list[Term]:
        start = self._at
        if self._depth > _DEEPEST:
            self._fail(start, "the brackets are nested too deeply")
        if name := self._take(_QUOTED_NAME):
            return list(map(Plain, self._columns(name[1:-1].replace("``", "`"))))
        name = self.expect(_NAME, "a column or a function")
        if not self._take(r"\("):
            return list(map(Plain, self._columns(name)))
        if name not in FUNCTIONS:
            self._fail(
                start,
                f"there is no function {quoted(name)}.{nearest(name, FUNCTIONS)} There are {', '.join(FUNCTIONS)}",
            )
        self._depth += 1
        subjects, argument = self.products(), self._argument()
        word = self._take(_WORD)
        self._depth -= 1
        self.expect(r"\)", "')'. A name with odd characters goes in `backticks`")
        try:
            terms = [term for subject in subjects for term in FUNCTIONS[name].from_call(name, subject, argument)]
            return [term.with_word(word.lstrip(", \t")) for term in terms] if word else terms
        except ValueError as error:
            self._fail(start, f"{name} {error}")

    def _argument(self) -> Argument:
        if not self._take(r",(?!\s*[a-z]+\s*\))"):
            return None
        if not self._take(r"\["):
            return self._number()
        numbers = [self._number()]
        while self._take(","):
            numbers.append(self._number())
        self.expect(r"\]", "',' or ']'")
        return tuple(numbers)

    def _number(self) -> float:
        start = self._at
        if not math.isfinite(value := float(self.expect(_NUMBER, "a number"))):
            self._fail(start, "the number is too large")
        return value
