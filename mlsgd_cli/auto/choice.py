"""From a sample and what the user has set, to the parts of the model that --auto chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.columns import InferredColumn, read_column
from mlsgd_cli.auto.evidence import evidence_for
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.leaks import share_explained
from mlsgd_cli.auto.parts import Component
from mlsgd_cli.auto.search import ForwardSelection
from mlsgd_cli.auto.variables import Offers, Variable
from mlsgd_cli.core.errors import listing, quoted
from mlsgd_cli.core.names import folded, matching_names
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.terms.date import CalendarPart, Trend
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.request import Request
from mlsgd_cli.terms.term import Findings, Term

_LEAKING_SHARE = 0.9


@dataclass(frozen=True)
class Choice:
    readings: list[InferredColumn]
    plain: SampleFit  # The model without --auto, under the best penalty.
    chosen: SampleFit  # Its first part is the common one, if there is any: that whose strength is the regParam.


@dataclass(frozen=True)
class Chooser:
    fitter: Fitter
    request: Request
    findings: Findings
    standardization: bool
    strength: float | None  # The user's.
    most_levels: int
    reporter: Reporter

    def choose(self, names: Sequence[str], bounded: Sequence[str]) -> Choice:
        """`names` are the columns that may be used, and `bounded` the features or patterns of --bound."""
        sample, options = self.fitter.sample, self.findings.options
        self.reporter.progress("Searching", 0, None, "reading the columns")
        constant = self.fitter.constant()
        terms = learn_terms(self.request.plain, self.request.terms, self.findings, sample, Reporter())
        directions = {term.columns[0]: term.direction for term in terms if term.direction}
        # A curve or a cross would undo a bound on a column's line.
        lines = [term.column for term in terms if isinstance(term, Numeric)]
        held = {name for pattern in bounded for name in matching_names(pattern, lines)}
        readings = [self._reading(name, constant, name in directions or name in held) for name in names]
        self._warn_of_leaks(readings, constant)
        if unclear := [reading.column for reading in readings if reading.meaning == columns.UNCLEAR_DATE]:
            self.reporter.warn(
                f"Left out dates that cannot all be read without doubt: {listing(unclear)}. See --date-format."
            )
        plain = self._started([self._common(terms, constant)] if terms else [], constant)

        offers = Offers(sample, self.most_levels, options.max_words)
        offered = {r.column: offers.variables(r, directions.get(r.column, 0)) for r in readings if r.column not in held}
        parts, settled = self._required(terms, {r.column: r for r in readings}, offered, constant)
        variables = [v if name not in settled else replace(v, alone=()) for name, own in offered.items() for v in own]
        chosen = ForwardSelection(self.fitter, variables, self.reporter).run(self._started(parts, constant), constant)
        return Choice(readings, plain, plain if plain.gain_over(chosen) > 1 else chosen)

    def _reading(self, name: str, constant: SampleFit, is_monotone: bool) -> InferredColumn:
        holds_dates = any(i.reads_dates and name in i.columns for t in self.request.terms for i in t.everything())
        holds_dates |= name not in self.request.plain and folded(name) == folded(self.findings.options.time_col or "")
        reading = read_column(name, self.fitter.sample, self.findings, constant.learning, holds_dates)
        return replace(reading, meaning=columns.NUMBER) if is_monotone and not holds_dates else reading

    def _warn_of_leaks(self, readings: Sequence[InferredColumn], constant: SampleFit) -> None:
        for reading in (reading for reading in readings if not reading.is_left_out):
            if (share := share_explained(reading, self.fitter.sample, constant)) > _LEAKING_SHARE:
                self.reporter.warn(
                    f"Column {quoted(reading.column)} all but gives the label away: alone it explains {share:.0%} of "
                    "it. If it is not known at the time of scoring, it is a leak: name it in --drop-cols."
                )

    def _required(
        self,
        terms: Sequence[Term],
        readings: dict[str, InferredColumn],
        offered: dict[str, list[Variable]],
        constant: SampleFit,
    ) -> tuple[list[Component], set[str]]:
        """The parts that stay whatever the evidence, and the columns whose main effect the user has settled."""
        asked = {term.spelling for term in self.request.terms}
        users = [term for term in terms if term.spelling in asked or term.penalty_factor != 1]
        settled = {
            t.columns[0] for t in users if t.replaces_plain and not isinstance(t, Numeric | Trend | CalendarPart)
        }
        reread = {name for name, reading in readings.items() if reading.meaning not in (columns.NUMBER, columns.VECTOR)}
        kept = [term for term in terms if term in users or term.columns[0] not in reread]
        # A term of the user's gets a strength of its own, unless they have said how it stands to the regParam.
        apart = [t for t in users if self.strength is None and t.penalty_factor == 1 and not isinstance(t, Numeric)]
        common, spellings = [term for term in kept if term not in apart], {term.spelling for term in kept}
        offers = (
            term for name in offered if name not in settled for variable in offered[name] for term in variable.kept
        )
        apart += [term for term in offers if term.spelling not in spellings]
        parts = [self._common(common, constant)] if common else []
        return parts + [self._part([term], constant) for term in apart], settled

    def _part(self, terms: Sequence[Term], constant: SampleFit) -> Component:
        part = Component.required(terms, self.fitter.sample, self.standardization)
        axes = part.axes(constant.learning)
        found = evidence_for(axes.gradients, axes.curvatures, constant.learning.noise)
        return replace(part, strength=min(found.strength, 1e6))

    def _common(self, terms: Sequence[Term], constant: SampleFit) -> Component:
        part = replace(self._part(terms, constant), is_common=True)
        return part if self.strength is None else replace(part, strength=self.strength, is_pinned=True)

    def _started(self, parts: Sequence[Component], constant: SampleFit) -> SampleFit:
        if not parts:
            return constant
        first = self.fitter.fit(parts, constant.intercepts)
        return self.fitter.fit([part.reviewed(first.learning)[0] for part in first.parts], first.intercepts)
