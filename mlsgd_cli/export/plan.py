"""Laying out a graph of SQL as a chain of CTEs, so that whatever is needed twice is computed once."""

from collections import Counter
from collections.abc import Sequence
from string import Formatter

from mlsgd_cli.export.fragment import SOURCE, Role, Sql


class QueryPlan:
    """Each step selects what it can compute from the one before, and passes on what later ones need."""

    def __init__(self, outputs: Sequence[Sql], *, names_arrays: bool) -> None:
        self._nodes: dict[bytes, Sql] = {}  # Operands before their users.
        self._uses: Counter[bytes] = Counter(output.key for output in outputs)
        for output in outputs:
            self._visit(output)
        self._outputs, self._names_arrays = outputs, names_arrays
        self._names = {key: f"v{n}" for n, key in enumerate(filter(self._is_named, self._nodes), 1)}
        self._first = self._earliest_steps()  # The step that computes each node.
        self._count = max(1, *(self._ready_at(output, self._first) for output in outputs))
        self._last: dict[bytes, int] = {}  # The last step that reads each name.
        self._place()

    def _visit(self, node: Sql) -> None:
        if node.key in self._nodes and node.role is not Role.GUARDED:
            return
        template = node.text if node.operands else ""  # The braces in a literal are no fields.
        for _, field, _, _ in Formatter().parse(template):
            if field:
                self._uses[node.operands[int(field)].key] += 1
                self._visit(node.operands[int(field)])
        self._nodes[node.key] = node

    def _is_named(self, key: bytes) -> bool:
        node = self._nodes[key]
        if node.role is Role.ARRAY:
            return self._names_arrays and self._uses[key] > 1
        if node.role is Role.PLAIN:
            return bool(node.operands) and self._uses[key] > 1
        return node.role is not Role.GUARDED

    def _ready_at(self, node: Sql, steps: dict[bytes, int]) -> int:
        """Return the first step that can use the node. A name can be read only in the steps after its own."""
        return steps[node.key] + 1 if node.key in self._names else steps[node.key]

    def _mentioned(self, node: Sql) -> list[Sql]:
        return [operand for at, operand in enumerate(node.operands) if f"{{{at}}}" in node.text]

    def _earliest_steps(self) -> dict[bytes, int]:
        steps: dict[bytes, int] = {}
        for key, node in self._nodes.items():
            after = [self._ready_at(operand, steps) for operand in self._mentioned(node)]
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
        if node.key in self._names and step > max(self._first[node.key], 1):
            return self._names[node.key]
        if not node.operands:
            return node.text
        mentioned = {operand.key: self._written(operand, step) for operand in self._mentioned(node)}
        return node.text.format(*(mentioned.get(operand.key) for operand in node.operands))

    def statement(self, table: str, aliases: Sequence[str], fence: str) -> str:
        """Write the query. `fence` keeps an engine from pasting a step's expressions into each place that uses them."""
        source, steps = f"{table} AS {SOURCE}", []
        for step in range(1, self._count):
            selected = [(self._written(self._nodes[key], step), self._names[key]) for key in self._selected(step)]
            passed = ", ".join(name for text, name in selected if text == name)
            computed = [f"{text} AS {name}" for text, name in selected if text != name]
            columns = [passed, *computed] if passed else computed
            steps.append(f"mlsgd_{step} AS (\n{_select(columns, source + fence)})")
            source = f"mlsgd_{step}"
        texts = [self._written(output, self._count) for output in self._outputs]
        last = _select([f"{t} AS {alias}" if alias else t for t, alias in zip(texts, aliases, strict=True)], source)
        return "WITH " + ", ".join(steps) + "\n" + last if steps else last


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}\n"
