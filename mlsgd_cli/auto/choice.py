"""The search as a whole: infer what each column holds, keep the terms that the user set, and select the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.columns import InferredColumn, infer_column
from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.evidence import evidence_for
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.leaks import share_explained
from mlsgd_cli.auto.search import ForwardSelection
from mlsgd_cli.auto.variables import Candidates, Variable
from mlsgd_cli.columns.date_clues import settled_format
from mlsgd_cli.core import Reporter, flag, folded, listing, matching_names, quoted
from mlsgd_cli.terms import CalendarPart, Findings, Numeric, Term, Trend
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.request import Request

_LEAKING_SHARE = 0.9


class Choice(NamedTuple):
    meanings: dict[str, str]  # What each column was taken for.
    plain: SampleFit  # The model without --auto, under the best penalty.
    chosen: SampleFit  # If a component's strength is the regParam itself, it comes first.


@dataclass(frozen=True)
class Chooser:
    fitter: Fitter
    request: Request
    findings: Findings
    standardization: bool
    strength: float | None  # The ridge strength that --reg-param sets, if it is given.
    most_levels: int
    reporter: Reporter

    def choose(self, names: Sequence[str], bounded: Sequence[str]) -> Choice:
        """Choose terms for the columns in `names`. `bounded` holds the features or patterns of --bound."""
        sample = self.fitter.sample
        self.reporter.progress("Searching", 0, None, "reading the columns")
        constant = self.fitter.constant()
        terms = learn_terms(self.request.plain, self.request.terms, self.findings, sample, Reporter())
        directions = {term.columns[0]: term.direction for term in terms if term.direction}
        # A curve or a cross would undo a bound on a column's line.
        lines = [term.column for term in terms if isinstance(term, Numeric)]
        bounded_lines = {name for pattern in bounded for name in matching_names(pattern, lines)}
        constrained = {*directions, *bounded_lines}
        inferred = [self._infer(name, constant, constrained) for name in names]
        self._warn_about_columns(inferred, constant)
        plain = self._first_fit([self._common(terms, constant)] if terms else [], constant)

        candidates = Candidates(sample, self.most_levels, self.findings.options.max_words)
        settled = {term.columns[0] for term in self._set_by_user(terms) if _is_main_effect(term)}
        variables = [
            replace(variable, main_effects=(), required=()) if column.column in settled else variable
            for column in inferred
            if column.column not in bounded_lines
            for variable in candidates.variables(column, directions.get(column.column, 0))
        ]
        start = self._first_fit(self._required(terms, inferred, variables, constant), constant)
        chosen = ForwardSelection(self.fitter, variables, self.reporter).run(start, constant)
        meanings = {column.column: column.meaning for column in inferred}
        return Choice(meanings, plain, plain if plain.gain_over(chosen) > 1 else chosen)

    def _infer(self, name: str, constant: SampleFit, constrained: set[str]) -> InferredColumn:
        terms = (inner for term in self.request.terms for inner in term.everything())
        is_time_col = name not in self.request.plain and folded(name) == folded(self.findings.options.time_col or "")
        if is_time_col or any(term.reads_dates and name in term.columns for term in terms):
            date_format = self.findings.read.date_format or settled_format(name, self.findings.census)
            return InferredColumn(name, columns.DATE, date_format=date_format)
        inferred = infer_column(name, self.fitter.sample, self.findings, constant.learning)
        return replace(inferred, meaning=columns.NUMBER) if name in constrained else inferred

    def _warn_about_columns(self, inferred_columns: Sequence[InferredColumn], constant: SampleFit) -> None:
        for inferred in inferred_columns:
            if (share := share_explained(inferred, self.fitter.sample, constant)) > _LEAKING_SHARE:
                self.reporter.warn(
                    f"Column {quoted(inferred.column)} all but gives the label away: alone it explains {share:.0%} of "
                    f"it. If it is not known at the time of scoring, it is a leak: name it in {flag('drop-cols')}."
                )
        if unclear := [inferred.column for inferred in inferred_columns if inferred.meaning == columns.UNCLEAR_DATE]:
            self.reporter.warn(
                f"Left out dates that cannot all be read without doubt: {listing(unclear)}. See {flag('date-format')}."
            )

    def _set_by_user(self, terms: Sequence[Term]) -> list[Term]:
        spellings = {term.spelling for term in self.request.terms}
        return [term for term in terms if term.spelling in spellings or term.penalty_factor != 1]

    def _required(
        self, terms: Sequence[Term], inferred: list[InferredColumn], variables: list[Variable], constant: SampleFit
    ) -> list[Component]:
        """The components that stay whatever the evidence."""
        users = self._set_by_user(terms)
        recoded = {column.column for column in inferred if column.meaning not in (columns.NUMBER, columns.VECTOR)}
        kept = [term for term in terms if term in users or term.columns[0] not in recoded]
        # A term of the user's gets a strength of its own, unless they have said how it stands to the regParam.
        apart = [t for t in users if self.strength is None and t.penalty_factor == 1 and not isinstance(t, Numeric)]
        common = [term for term in kept if term not in apart]
        spellings = {term.spelling for term in kept}
        apart += [term for variable in variables for term in variable.required if term.spelling not in spellings]
        components = [self._common(common, constant)] if common else []
        return components + [self._component([term], constant) for term in apart]

    def _component(self, terms: Sequence[Term], constant: SampleFit) -> Component:
        component = Component.required(terms, self.fitter.sample, self.standardization)
        axes = component.axes(constant.learning)
        evidence = evidence_for(axes.gradients, axes.curvatures, constant.learning.noise)
        return replace(component, strength=min(evidence.strength, 1e6))

    def _common(self, terms: Sequence[Term], constant: SampleFit) -> Component:
        """The component whose strength becomes the regParam."""
        component = replace(self._component(terms, constant), is_common=True)
        return component if self.strength is None else replace(component, strength=self.strength, is_pinned=True)

    def _first_fit(self, components: Sequence[Component], constant: SampleFit) -> SampleFit:
        return self.fitter.retune(self.fitter.fit(components, constant.intercepts)) if components else constant


def _is_main_effect(term: Term) -> bool:
    """Whether a term of the user's settles its column's main effect. A straight line or a date's part does not."""
    return term.replaces_plain and not isinstance(term, Numeric | Trend | CalendarPart)
