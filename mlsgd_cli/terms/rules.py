"""Which terms or features are meant by --penalty-factor, --increasing, --decreasing and --bound."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlsgd_cli.core import SettingError, flag, listing, matching_names, nearest, quoted
from mlsgd_cli.data import SlotRules
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.fitting import Bounds
from mlsgd_cli.terms.syntax import parse_terms
from mlsgd_cli.terms.term import Term


def rules_for(terms: Sequence[Term], options: ColumnOptions) -> list[dict[str, Any]]:
    """Return the fields that the settings give each term. Of two penalty factors, the later holds."""
    rules: list[dict[str, Any]] = [{} for _ in terms]
    spellings = [term.spelling for term in terms]
    for text, factor in options.penalty_factor:
        for number in _named(text, terms, spellings):
            rules[number]["penalty_factor"] = factor
    for setting, names, direction in ("increasing", options.increasing, 1), ("decreasing", options.decreasing, -1):
        for number in (number for name in names for number in _ordered(flag(setting), name, terms)):
            if rules[number].setdefault("direction", direction) != direction:
                raise SettingError(
                    f"{quoted(terms[number].columns[0])} cannot be both {flag('increasing')} and {flag('decreasing')}."
                )
    return rules


def rules_that_apply(terms: Sequence[Term], options: ColumnOptions) -> ColumnOptions:
    """Take out the directions and penalty factors of columns that a search has left out."""
    spellings = [term.spelling for term in terms]
    return replace(
        options,
        increasing=tuple(name for name in options.increasing if _main_effects(name, terms)),
        decreasing=tuple(name for name in options.decreasing if _main_effects(name, terms)),
        penalty_factor=tuple(rule for rule in options.penalty_factor if _matching(rule[0], terms, spellings)),
    )


def _main_effects(name: str, terms: Sequence[Term]) -> list[int]:
    alone = {number: term.columns[0] for number, term in enumerate(terms) if len(term.parts) < 2}
    columns = set(matching_names(name, dict.fromkeys(alone.values())))
    return [number for number, column in alone.items() if column in columns]


def _matching(text: str, terms: Sequence[Term], spellings: Sequence[str]) -> set[int]:
    """Find the terms meant by a column, by a term as it is written or as it parses, or by a pattern over either."""
    wanted = [text]
    with suppress(SettingError):
        wanted += [term.spelling for term in parse_terms(text)]
    found = {spelling for name in wanted for spelling in matching_names(name, spellings)}
    return {*_main_effects(text, terms), *(number for number, name in enumerate(spellings) if name in found)}


def _named(text: str, terms: Sequence[Term], spellings: Sequence[str]) -> list[int]:
    if not (numbers := _matching(text, terms, spellings)):
        raise SettingError(
            f"{flag('penalty-factor')} {quoted(text)} matches no term or column.{nearest(text, spellings)} "
            f"The terms are {listing(spellings)}."
        )
    return sorted(numbers)


def _ordered(option: str, name: str, terms: Sequence[Term]) -> list[int]:
    if not (numbers := _main_effects(name, terms)):
        columns = dict.fromkeys(term.columns[0] for term in terms if term.has_order)
        hint = f"It takes {listing(columns)}." if columns else f"For one feature of a vector, there is {flag('bound')}."
        raise SettingError(f"{option} {quoted(name)} matches no feature column.{nearest(name, columns)} {hint}")
    if unordered := [terms[n].spelling for n in numbers if not terms[n].has_order and terms[n].replaces_plain]:
        raise SettingError(
            f"{option} needs a number, a spline or bins, and the features of {listing(unordered)} have no order."
        )
    return [number for number in numbers if terms[number].has_order]


def bounded(rules: SlotRules, names: Sequence[str], bounds: Bounds) -> SlotRules:
    """Add bounds to the rules of the named features. All the bounds on one feature hold together."""
    lows, highs = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for pattern, (low, high) in bounds:
        if not (found := set(matching_names(pattern, names))):
            raise SettingError(
                f"{flag('bound')} {quoted(pattern)} matches no feature.{nearest(pattern, names[:10_000])} "
                f"The features are {listing(names)}."
            )
        places = [place for place, name in enumerate(names) if name in found]
        if smooth := [names[place] for place in np.array(places)[rules.has_basis[places]]]:
            raise SettingError(
                f"{flag('bound')} cannot hold the heights of a smooth term or a pure cross, such as "
                f"{quoted(smooth[0])}. Use spline()."
            )
        lows[places] = np.maximum(lows[places], -np.inf if low is None else low)
        highs[places] = np.minimum(highs[places], np.inf if high is None else high)
    rules = replace(rules, bounds=(lows, highs))
    assert rules.limits is not None
    if clashes := [names[place] for place in np.flatnonzero(np.greater(*rules.limits)).tolist()]:
        raise SettingError(
            f"{flag('bound')}, {flag('increasing')} and {flag('decreasing')} leave no coefficient for "
            f"{listing(clashes)}."
        )
    return rules
