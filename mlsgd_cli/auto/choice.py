"""The search as a whole: infer what each column holds, keep the terms that the user set, and select the rest."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.backfit import Backfit, Snapshot
from mlsgd_cli.auto.columns import InferredColumn, infer_column
from mlsgd_cli.auto.components import MOST_FEATURES, Component
from mlsgd_cli.auto.joint import CLEAR_GAIN, Joint, JointSetting
from mlsgd_cli.auto.leaks import warn_of_leaks
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.search import is_better, select_terms
from mlsgd_cli.auto.steps import halves, is_too_narrow
from mlsgd_cli.auto.variables import Candidates, Variable
from mlsgd_cli.auto.wide_terms import add_words, surplus_lines
from mlsgd_cli.columns.date_clues import settled_format
from mlsgd_cli.core import Reporter, flag, folded, listing, matching_names
from mlsgd_cli.data import Floats
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import CalendarPart, Findings, Numeric, Term, Text, Trend, Vector
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import Request

_MOST_CROSSES = 80
_LEAST_ROWS = 25  # With fewer, the checking rows could bear out nothing.


class Choice(NamedTuple):
    strengths: dict[Term, float | None]  # Each term's ridge. None for one that follows the regParam.
    common_strength: float | None  # The regParam, if a term follows it.
    margins: Floats
    is_plain: bool = False
    freedom: float = 0.0  # The effective number of coefficients.


class Outcome(NamedTuple):
    columns: list[InferredColumn]
    plain: Choice  # The model without --auto.
    chosen: Choice
    huge_cells: dict[str, tuple[float, int]]  # By column, the farthest and how many there are.


@dataclass(frozen=True)
class Chooser:
    setting: JointSetting
    job: TrainJob
    request: Request
    findings: Findings
    strength: float | None  # The ridge strength that --reg-param sets, if it is given.
    most_levels: int
    unit: float  # Of the margins.
    pool: Executor
    reporter: Reporter

    def choose(self, names: Sequence[str]) -> Outcome:
        """Choose terms for the columns in `names`."""
        sample, family, classes = self.setting.sample, self.setting.family, self.setting.classes
        self.reporter.progress("Searching", 0, None, "reading the columns")
        intercepts = family.start(family.label_sums(replace(sample.rows, weight=sample.learning_weights), classes))
        offset = np.zeros(sample.frame.rows) if sample.rows.offset is None else sample.rows.offset
        fit = Backfit(
            sample, family, np.nan_to_num(intercepts, posinf=0, neginf=0)[:, None] + offset, self.unit, self.pool
        )
        constant = fit.snapshot()
        terms = learn_terms(self.request.plain, self.request.terms, self.findings, sample, Reporter())
        # A curve or a cross would undo a bound on a column's features.
        bounded = [term for term in terms if self._is_bounded(term)]
        constrained = {term.columns[0] for term in terms if term.direction or term in bounded}
        inferred = [self._infer(name, fit.residuals, constrained) for name in names]
        warn_of_leaks(inferred, sample, classes, self.reporter)
        if unclear := [column.column for column in inferred if column.meaning == columns.UNCLEAR_DATE]:
            self.reporter.warn(
                f"Left out dates that cannot all be read without doubt: {listing(unclear)}. See {flag('date-format')}."
            )
        first_strength = self.strength or fit.residuals.noise / self.unit**2 or 1.0
        row_ids = {column.column for column in inferred if column.meaning == columns.ROW_NAME}
        terms = tuple(term for term in terms if term.columns[0] not in row_ids or self._is_users(term)) or terms
        joint = Joint(self.setting, terms, sample.rows.offset) if terms else None
        plain = joint.fit(first_strength) if joint else None
        if not (fit.residuals.noise > 0 and np.ptp(sample.rows.y)):
            choice = Choice(dict.fromkeys(terms), first_strength, constant.margins, is_plain=True)
            return Outcome(inferred, choice, choice, {})

        chosen, inferred = self._search(fit, terms, bounded, inferred)
        searched = fit.snapshot()
        if not (joint and plain):
            return Outcome(inferred, Choice({}, first_strength, constant.margins, is_plain=True), chosen, {})
        if self.strength is None and searched.losses.gain_over(plain.losses) < CLEAR_GAIN:
            plain = joint.by_checking_rows(joint.by_evidence(plain), least_gain=2)
        plain_choice = Choice(dict.fromkeys(terms), plain.strength, plain.margins, is_plain=True)
        simple = Snapshot([], plain.margins, plain.losses, plain.freedom)
        if self.job.max_bins:
            chosen = chosen if chosen.strengths else self._in_halves(plain_choice, bounded)
        elif plain.losses.gain_over(searched.losses) > 2 or sample.frame.rows < _LEAST_ROWS:
            chosen = plain_choice
        elif not (chosen.strengths and is_better(searched, simple, fit)):
            chosen = self._without_useless(plain_choice, inferred)
        return Outcome(inferred, plain_choice, chosen, _huge_cells(joint))

    @cached_property
    def _requested(self) -> set[str]:
        return {term.spelling for term in self.request.terms}

    def _is_users(self, term: Term) -> bool:
        return term.penalty_factor != 1 or term.spelling in self._requested

    def _is_bounded(self, term: Term) -> bool:
        patterns = [pattern for pattern, _ in self.job.params.bound]
        names = [term.name(slot) for slot in range(min(term.size, 10_000))] if patterns else []
        return any(matching_names(pattern, names) for pattern in patterns)

    def _infer(self, name: str, residuals: Residuals, constrained: set[str]) -> InferredColumn:
        terms = (inner for term in self.request.terms for inner in term.everything())
        is_time_col = name not in self.request.plain and folded(name) == folded(self.findings.options.time_col or "")
        if is_time_col or any(term.reads_dates and name in term.columns for term in terms):
            date_format = self.findings.read.date_format or settled_format(name, self.findings.census)
            return InferredColumn(name, columns.DATE, date_format=date_format)
        inferred = infer_column(name, self.setting.sample, self.findings, residuals)
        if self.job.max_bins and inferred.meaning == columns.NUMBER:
            inferred = replace(inferred, is_too_narrow=is_too_narrow(self.setting.sample.frame.numbers(name)))
        is_number = name in constrained and name in self.setting.sample.frame.positions
        return replace(inferred, meaning=columns.NUMBER) if is_number else inferred

    def _search(
        self, fit: Backfit, terms: Sequence[Term], bounded: Sequence[Term], inferred: list[InferredColumn]
    ) -> tuple[Choice, list[InferredColumn]]:
        """Select narrow terms one at a time. Then fit the wide ones, such as words, to what those have left."""
        lines = [] if self.job.max_bins else surplus_lines(terms, fit)
        kept = [term for term in terms if self._is_users(term) or term in bounded or isinstance(term, Vector)]
        variables = self._variables(terms, kept, {term.columns[0] for term in [*bounded, *lines]}, inferred)
        required = [term for variable in variables for term in variable.required]
        wide = [term for term in kept if not _is_narrow(term)] + [line for line in lines if line not in kept]
        for term in [*filter(_is_narrow, kept), *required]:
            fit.add(*fit.weighed([self._required(term, is_users=term in kept)]))
            fit.linearise()
        most_crosses = _MOST_CROSSES if self.job.max_crosses is None else self.job.max_crosses
        select_terms(fit, variables, most_crosses, self.reporter)
        strengths: dict[Term, float | None] = {
            component.term: None if component.is_pinned else component.strength for component in fit.components
        }
        common = self.strength
        if wide:
            joint = Joint(self.setting, wide, fit.margins)
            found = joint.fit_from_zero(self.strength or fit.residuals.noise / self.unit**2)
            found = found if self.strength else joint.by_checking_rows(joint.by_evidence(found), least_gain=0.5)
            strengths, common = strengths | dict.fromkeys(wide), found.strength
            fit.absorb(found.margins, found.freedom)
        elif common is None and None in strengths.values():
            common = self._pinned_strength
        inferred, settled = list(inferred), {term.columns[0] for term in kept if _is_main_effect(term)}
        for number, column in enumerate(inferred):
            is_text = (column.meaning == columns.WORDS or column.may_be_words) and column.column not in settled
            if not is_text:
                continue
            self.reporter.progress("Searching", 0, None, "reading the words")
            if words := add_words(column.column, fit, self.setting, self.findings.options.max_words):
                strengths |= words
                inferred[number] = replace(column, meaning=columns.WORDS)
        return Choice(strengths, common, fit.margins, freedom=fit.snapshot().freedom), inferred

    def _variables(
        self, terms: Sequence[Term], kept: Sequence[Term], fixed: set[str], inferred: Sequence[InferredColumn]
    ) -> list[Variable]:
        candidates = Candidates(self.setting.sample, self.most_levels, self.job.max_bins)
        directions = {term.columns[0]: term.direction for term in terms if term.direction}
        settled = {term.columns[0] for term in kept if _is_main_effect(term)}
        spellings = {term.spelling for term in kept}
        variables = []
        for column in (column for column in inferred if column.column not in fixed):
            for variable in candidates.variables(column, directions.get(column.column, 0)):
                variable.is_settled = column.column in settled or (
                    isinstance(variable.subject, CalendarPart) and variable.subject.spelling in spellings
                )
                is_new = not variable.is_settled
                variable.required = tuple(
                    term for term in variable.required if is_new and term.spelling not in spellings
                )
                variables.append(variable)
        return variables

    @property
    def _pinned_strength(self) -> float:
        return self.strength or 1 / self.setting.sample.learning_rows

    def _required(self, term: Term, *, is_users: bool) -> Component:
        """A term of the user's gets a strength of its own, unless they have said how it stands to the regParam."""
        component = Component.of(term, self.setting.sample, MOST_FEATURES, self.job.params.standardization)
        component.is_required = True
        if is_users and (self.strength or term.penalty_factor != 1):
            component.is_pinned, component.strength = True, self._pinned_strength * max(term.penalty_factor, 1e-9)
        return component

    def _in_halves(self, plain: Choice, bounded: Sequence[Term]) -> Choice:
        """The plain model with two steps in place of each line, for a search for steps that has found no effect."""
        sample, terms = self.setting.sample, []
        for term in plain.strengths:
            if not isinstance(term, Numeric) or term in bounded or self._is_users(term):
                terms.append(term)
            elif steps := halves(term.column, sample):
                terms.append(replace(steps, direction=term.direction))
        if not terms:
            return plain
        joint = Joint(self.setting, terms, sample.rows.offset)
        found = (
            joint.fit(self.strength) if self.strength else joint.by_evidence(joint.fit(plain.common_strength or 1.0))
        )
        return Choice(dict.fromkeys(terms), found.strength, found.margins)

    def _without_useless(self, plain: Choice, inferred: Sequence[InferredColumn]) -> Choice:
        useless = {column.column for column in inferred if column.is_left_out}
        kept = [term for term in plain.strengths if term.columns[0] not in useless or self._is_users(term)]
        return plain._replace(strengths=dict.fromkeys(kept)) if kept else plain


def _is_narrow(term: Term) -> bool:
    """Whether one Newton step can settle the term by itself."""
    is_diagonal = term.is_one_hot and not term.is_scaled
    return bool(term.bases) or is_diagonal or (term.size <= MOST_FEATURES and not isinstance(term, Text | Vector))


def _is_main_effect(term: Term) -> bool:
    """Whether a term of the user's settles its column's main effect. A straight line or a date's part does not."""
    return term.replaces_plain and not isinstance(term, Numeric | Trend | CalendarPart)


def _huge_cells(plain: Joint) -> dict[str, tuple[float, int]]:
    tails = plain.trainer.tails.with_huge_cells
    owners = (plain.design.terms[owner] for owner in plain.design.owners(plain.columns[tails.columns]))
    found = zip(owners, tails.farthest.tolist(), tails.huge.tolist(), strict=True)
    return {term.column: (value, cells) for term, value, cells in found if isinstance(term, Numeric)}
