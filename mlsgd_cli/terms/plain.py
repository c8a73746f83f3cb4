"""A column's name alone, until it is known what the column holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlsgd_cli.core.batch import Column
from mlsgd_cli.terms.term import Argument, ColumnTerm, Term


@dataclass(frozen=True)
class Plain(ColumnTerm):
    @property
    def inputs(self) -> tuple[Column, ...]:
        return ()


def only_column(subject: Sequence[Term], unwanted: Argument = None) -> str:
    """The column in a function's brackets."""
    if len(subject) != 1 or not isinstance(subject[0], Plain):
        raise ValueError("takes one column")
    if unwanted is not None:
        raise ValueError("takes nothing after its column")
    return subject[0].column
