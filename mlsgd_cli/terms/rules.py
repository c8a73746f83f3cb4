"""--penalty-factor, --increasing and --decreasing: which terms each one means."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mlsgd_cli.core.errors import UsageError, flag, listing, quoted
from mlsgd_cli.core.names import matching_names, nearest
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.terms.syntax import parse_terms
from mlsgd_cli.terms.term import Term


def rules_for(terms: Sequence[Term], options: ColumnOptions) -> list[dict[str, Any]]:
    """For each term, the fields that the flags set. Of two penalty factors, the later holds."""
    rules: list[dict[str, Any]] = [{} for _ in terms]
    for text, factor in options.penalty_factor:
        for number in _named(text, terms):
            rules[number]["penalty_factor"] = factor
    for option, names, direction in (
        (flag("increasing"), options.increasing, 1),
        (flag("decreasing"), options.decreasing, -1),
    ):
        for number in (number for name in names for number in _ordered(option, name, terms)):
            if rules[number].setdefault("direction", direction) != direction:
                raise UsageError(
                    f"{quoted(terms[number].columns[0])} cannot be both {flag('increasing')} and {flag('decreasing')}."
                )
    return rules


def _main_effects(name: str, terms: Sequence[Term]) -> list[int]:
    alone = {number: term.columns[0] for number, term in enumerate(terms) if len(term.parts) < 2}
    columns = set(matching_names(name, dict.fromkeys(alone.values())))
    return [number for number, column in alone.items() if column in columns]


def _named(text: str, terms: Sequence[Term]) -> list[int]:
    """A column, a term as it is written or as it parses, or a pattern over either."""
    spellings, wanted = [term.spelling for term in terms], [text]
    with suppress(UsageError):
        wanted += [term.spelling for term in parse_terms(text)]
    found = {spelling for name in wanted for spelling in matching_names(name, spellings)}
    numbers = {*_main_effects(text, terms), *(number for number, name in enumerate(spellings) if name in found)}
    if not numbers:
        raise UsageError(
            f"{flag('penalty-factor')} {quoted(text)} matches no term or column.{nearest(text, spellings)} "
            f"The terms are {listing(spellings)}."
        )
    return sorted(numbers)


def _ordered(option: str, name: str, terms: Sequence[Term]) -> list[int]:
    if not (numbers := _main_effects(name, terms)):
        columns = dict.fromkeys(term.columns[0] for term in terms if term.has_order)
        raise UsageError(
            f"{option} {quoted(name)} matches no feature column.{nearest(name, columns)} "
            + (
                f"It takes {listing(columns)}."
                if columns
                else f"For one feature of a vector, there is {flag('bound')}."
            )
        )
    if unordered := [terms[n].spelling for n in numbers if not terms[n].has_order and terms[n].replaces_plain]:
        raise UsageError(
            f"{option} needs a number, a spline or bins, and the features of {listing(unordered)} have no order."
        )
    return [number for number in numbers if terms[number].has_order]
