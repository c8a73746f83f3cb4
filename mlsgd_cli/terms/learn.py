"""Fitting terms to the training rows: one pass for the terms of one column, and one more for their crosses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlsgd_cli.core import InputError, Reporter, listing, quoted
from mlsgd_cli.data import Kind, Summable
from mlsgd_cli.terms.calls import spelled
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.rules import rules_for
from mlsgd_cli.terms.surface import as_surface
from mlsgd_cli.terms.term import Findings, LeftOut, Plain, Term
from mlsgd_cli.terms.vector import Vector

_PLAIN = {Kind.NUMBER: Numeric, Kind.TEXT: Levels, Kind.VECTOR: Vector}


def learn_terms(
    plain: Sequence[str], requested: Sequence[Term], findings: Findings, frames: Summable[Frame], reporter: Reporter
) -> tuple[Term, ...]:
    """Fit the terms asked for, and one for each `plain` column. Frames have no weight outside the training rows."""
    defaults = [_plain_term(name, findings) for name in plain if name in findings.columns]
    terms = [*defaults, *(term.mapped(lambda inner: _settled(inner, findings)) for term in requested)]
    terms = [as_surface(term, is_pure=findings.options.pure_crosses) for term in terms]
    if not findings.options.standardize_levels:
        terms = [replace(term, plain=False) if isinstance(term, Levels) else term for term in terms]
    terms = list({term.spelling: term for term in terms}.values())
    rules = rules_for(terms, findings.options)
    fitted = fit_terms(terms, frames, reporter)
    kept = []
    left_out: dict[str, list[str]] = {}
    for term, rule, outcome in zip(terms, rules, fitted, strict=True):
        if isinstance(outcome, Term):
            kept.append(replace(outcome, **rule) if rule else outcome)
        elif outcome.notice:
            left_out.setdefault(outcome.notice, []).append(term.columns[0] if term in defaults else term.spelling)
    for notice, names in left_out.items():
        reporter.warn(notice.format(listing(names)))
    return tuple(kept)


def _plain_term(name: str, findings: Findings) -> Term:
    term = _settled(Plain(name), findings)
    if isinstance(term, Levels):
        options = findings.options
        may_be_identifier = name in findings.undecided and not options.feature_cols
        return replace(term, may_be_identifier=may_be_identifier, plain=options.standardize_levels)
    return term


def _settled(term: Term, findings: Findings) -> Term:
    if isinstance(term, Plain):
        if term.column not in findings.columns:
            raise InputError(
                f"Column {quoted(term.column)} holds dates or nothing, so it cannot stand in a term by itself. "
                f"For dates, name a part such as weekday({spelled(term.column)})."
            )
        term = _PLAIN[findings.columns[term.column].kind](term.column)
    return term.settled(findings)


def fit_terms(terms: Sequence[Term], frames: Summable[Frame], reporter: Reporter) -> list[Term | LeftOut]:
    """Fit settled terms. A part that several of them share is fitted once."""
    done: dict[Term, Term | LeftOut] = {}
    waiting = list(dict.fromkeys(inner for term in terms for inner in term.everything()))
    while waiting:
        ready: dict[Term, Term] = {}
        for term in [term for term in waiting if all(part in done for part in term.parts)]:
            parts = [done[part] for part in term.parts]
            if lost := [part for part in parts if isinstance(part, LeftOut)]:
                done[term] = lost[0]
            else:
                ready[term] = replace(term, parts=tuple(p for p in parts if isinstance(p, Term))) if parts else term
        summaries = frames.aggregate(_summaries, list(ready.values())) if ready else ()
        for (term, with_parts), summary in zip(ready.items(), summaries, strict=True):
            done[term] = with_parts.fitted(with_parts.refined(summary, frames), reporter)
        waiting = [term for term in waiting if term not in done]
    return [done[term] for term in terms]


def _summaries(frame: Frame, terms: Sequence[Term]) -> tuple[Any, ...]:
    return tuple(term.summarise(frame) for term in terms)
