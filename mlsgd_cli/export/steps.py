"""SQL as a graph, laid out in steps so that whatever is needed twice is computed once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from hashlib import blake2b
from string import Formatter

SOURCE = "t"  # The table's alias. Without it, SQLite would take the name of an absent column for a string.


class Role(Enum):
    PLAIN = auto()  # It gets a name if it has operands and is needed twice.
    COLUMN = auto()  # Of the source, which only the first step can read.
    ARRAY = auto()  # A long constant.
    NAMED = auto()
    GUARDED = auto()  # It may fail or is seldom needed, so it stays inside the CASE that guards it.


@dataclass(frozen=True, eq=False)
class Sql:
    text: str  # With {0}, {1}, ... if it has operands. Users' text is always in an operand, which has none.
    operands: tuple["Sql", ...] = ()
    role: Role = Role.PLAIN

    @cached_property
    def key(self) -> bytes:
        """Equal for equal SQL. Comparing operands would take exponential time."""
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
    whens = " ".join(f"WHEN {{{2 * at + 1}}} THEN {{{2 * at + 2}}}" for at in range(len(branches)))
    opening, rest = (f"CASE {{{2 * len(branches) + 1}}}", [subject]) if subject else ("CASE", [])
    return sql(f"{opening} {whens} ELSE {{0}} END", otherwise, *(part for pair in branches for part in pair), *rest)


NULL = Sql("NULL")


class QueryPlan:
    """Each step selects what it can compute from the one before, and passes on what later ones need."""

    def __init__(self, outputs: Sequence[Sql], names_arrays: bool) -> None:
        self._nodes: dict[bytes, Sql] = {}  # Operands before their users.
        self._uses: Counter[bytes] = Counter(output.key for output in outputs)
        for output in outputs:
            self._visit(output)
        self._outputs, self._names_arrays = outputs, names_arrays
        self._names = {key: f"v{n}" for n, key in enumerate(filter(self._is_named, self._nodes), 1)}
        self._first = self._earliest_steps()
        self._count = max(1, *(self._first[output.key] + (output.key in self._names) for output in outputs))
        self._last: dict[bytes, int] = {}
        self._place()

    def _visit(self, node: Sql) -> None:
        if node.key in self._nodes and node.role is not Role.GUARDED:
            return
        for _, field, _, _ in Formatter().parse(node.text) if node.operands else ():
            if field:
                self._uses[node.operands[int(field)].key] += 1
                self._visit(node.operands[int(field)])
        self._nodes[node.key] = node

    def _is_named(self, key: bytes) -> bool:
        node = self._nodes[key]
        is_costly = self._names_arrays if node.role is Role.ARRAY else node.role is Role.PLAIN and bool(node.operands)
        return node.role in (Role.COLUMN, Role.NAMED) or (is_costly and self._uses[key] > 1)

    def _mentioned(self, node: Sql) -> list[Sql]:
        return [operand for at, operand in enumerate(node.operands) if f"{{{at}}}" in node.text]

    def _earliest_steps(self) -> dict[bytes, int]:
        steps: dict[bytes, int] = {}
        for key, node in self._nodes.items():
            after = [steps[operand.key] + (operand.key in self._names) for operand in self._mentioned(node)]
            steps[key] = 0 if node.role is Role.COLUMN else max([1, *after])
        return steps

    def _place(self) -> None:
        """Find each name's last reader. An array waits until the step before its first."""
        first_read: dict[bytes, int] = {}

        def read(nodes: Sequence[Sql], step: int) -> None:
            for node in nodes:
                if node.key in self._names:
                    self._last[node.key] = max(self._last.get(node.key, 0), step)
                    first_read[node.key] = min(first_read.get(node.key, step), step)
                else:
                    read(self._mentioned(node), step)

        read(self._outputs, self._count)
        for key in self._names:
            read(self._mentioned(self._nodes[key]), self._first[key])
        self._first |= {key: first_read[key] - 1 for key in self._names if self._nodes[key].role is Role.ARRAY}

    def _selected(self, step: int) -> list[bytes]:
        return [key for key in self._names if self._first[key] <= step < self._last[key]]

    @property
    def width(self) -> int:
        """The most columns in any step."""
        return max([len(self._outputs), *(len(self._selected(step)) for step in range(1, self._count))])

    def _written(self, node: Sql, step: int) -> str:
        if node.key in self._names and self._first[node.key] < step > 1:
            return self._names[node.key]
        if not node.operands:
            return node.text
        mentioned = {operand.key: self._written(operand, step) for operand in self._mentioned(node)}
        return node.text.format(*(mentioned.get(operand.key) for operand in node.operands))

    def statement(self, table: str, aliases: Sequence[str], fence: str) -> str:
        """`fence` keeps an engine from pasting a step's expressions into each place that names them."""
        source, steps = f"{table} AS {SOURCE}", []
        for step in range(1, self._count):
            selected = [(self._written(self._nodes[key], step), self._names[key]) for key in self._selected(step)]
            passed = ", ".join(name for text, name in selected if text == name)
            computed = [f"{text} AS {name}" for text, name in selected if text != name]
            steps.append(f"mlsgd_{step} AS (\n{_select([passed] * bool(passed) + computed, source + fence)})")
            source = f"mlsgd_{step}"
        texts = [self._written(output, self._count) for output in self._outputs]
        last = _select([f"{t} AS {alias}" if alias else t for t, alias in zip(texts, aliases, strict=True)], source)
        return "WITH " + ", ".join(steps) + "\n" + last if steps else last


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}\n"
