"""Fragments of SQL, which refer to each other as the nodes of a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from hashlib import blake2b

SOURCE = "t"  # The table's alias. Without it, SQLite would take the name of an absent column for a string.


class Role(Enum):
    """Decides whether a fragment is computed in a step of its own, under a name."""

    PLAIN = auto()  # It gets a name if it has operands and is needed twice.
    COLUMN = auto()  # A column of the source, which only the first step can read.
    ARRAY = auto()  # A long constant.
    NAMED = auto()  # It always gets a name.
    GUARDED = auto()  # It may fail or is seldom needed, so it stays inside the CASE that guards it.


@dataclass(frozen=True, eq=False)
class Sql:
    text: str  # With {0}, {1}, ... if it has operands. Users' text is always in an operand, which has none.
    operands: tuple["Sql", ...] = ()
    role: Role = Role.PLAIN

    @cached_property
    def key(self) -> bytes:
        """A hash that is equal for equal SQL. Comparing operands would take exponential time."""
        return blake2b(b"".join([self.text.encode(), *(o.key for o in self.operands)]), digest_size=16).digest()


def sql(text: str, *operands: Sql) -> Sql:
    return Sql(text, operands)


def joined(mark: str, operands: Sequence[Sql], around: str = "({})") -> Sql:
    if len(operands) == 1:
        return operands[0]
    return sql(around.format(mark.join(f"{{{at}}}" for at in range(len(operands)))), *operands)


def named(node: Sql) -> Sql:
    return Sql("{0}", (node,), Role.NAMED)


def guarded(node: Sql) -> Sql:
    return Sql(node.text, node.operands, Role.GUARDED)


def case(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql, subject: Sql | None = None) -> Sql:
    """CASE WHEN ... THEN ... ELSE ... END. With a `subject`, each branch holds a value to compare it with."""
    operands = [otherwise, *(part for pair in branches for part in pair)]
    whens = " ".join(f"WHEN {{{at}}} THEN {{{at + 1}}}" for at in range(1, len(operands), 2))
    if subject is None:
        return sql(f"CASE {whens} ELSE {{0}} END", *operands)
    return sql(f"CASE {{{len(operands)}}} {whens} ELSE {{0}} END", *operands, subject)


NULL = Sql("NULL")
