"""Dividing a model's terms among its effects."""

from collections import Counter

from mlsgd_cli.data import Kind
from mlsgd_cli.effects.axes import axis_name
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.cross import CrossEffect
from mlsgd_cli.effects.effect import Effect
from mlsgd_cli.effects.words import WordEffect
from mlsgd_cli.model import Model
from mlsgd_cli.terms import Chars, Cross, Hashed, Text


def effects_of(model: Model) -> list[Effect]:
    """List the effects, with the one that moves the margin most first. Their rows are worked out when asked for."""
    by_axis: dict[tuple[str, str], list[int]] = {}
    effects: list[Effect] = []
    unmerged: dict[int, str] = {}
    for number, term in enumerate(model.design.terms):
        is_vector = any(column.kind is Kind.VECTOR for column in term.inputs)
        if is_vector or any(isinstance(inner, Hashed) for inner in term.everything()):
            effects.append(Effect(model, ":".join(term.columns), (number,)))
        elif isinstance(term, Cross):
            unmerged[number] = ":".join(map(axis_name, term.parts))
        elif isinstance(term, Text):
            unmerged[number] = term.spelling if isinstance(term, Chars) else term.column
        else:
            by_axis.setdefault((axis_name(term), term.columns[0]), []).append(number)
    uses = Counter(unmerged.values())
    for number, name in unmerged.items():  # Several of the same columns go by their whole spellings.
        term = model.design.terms[number]
        kind = CrossEffect if isinstance(term, Cross) else WordEffect
        effects.append(kind(model, term.spelling if uses[name] > 1 else name, (number,)))
    effects += [ColumnEffect(model, name, tuple(numbers)) for (name, _), numbers in by_axis.items()]
    return sorted(effects, key=lambda effect: (-float(effect.spreads.max()), effect.numbers))
