"""What `train` tells of --auto's search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.choice import Choice, Outcome
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.scoring.measuring import assess, tally
from mlsgd_cli.terms import Design, Term, Text

_REASONS = {
    columns.ROW_NAME: "each row has a value of its own",
    columns.EMPTY: "it has one value or none",
    columns.UNCLEAR_DATE: "its dates cannot all be read without doubt",
}


@dataclass(frozen=True)
class AutoSummary:
    """What --auto chose, and how that did on the checking rows beside the plain model."""

    meanings: dict[str, str]  # What each column was taken for.
    terms: dict[str, list[str]]  # Those that were added: levels, curves, words and crosses.
    dropped: dict[str, str]  # Why each column is in no term.
    rows: int
    checking_rows: int
    metric: str
    plain: float | None
    chosen: float | None
    is_plain: bool

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that were not taken at face value, grouped by what they were taken for."""
        by_meaning: dict[str, list[str]] = {}
        for column, meaning in self.meanings.items():
            if meaning not in (columns.NUMBER, columns.LEVELS, columns.VECTOR):
                by_meaning.setdefault(meaning, []).append(column)
        return by_meaning

    @property
    def left_out(self) -> dict[str, list[str]]:
        """The columns that are in no term, grouped by the reason."""
        by_reason: dict[str, list[str]] = {}
        for column, reason in self.dropped.items():
            by_reason.setdefault(reason, []).append(column)
        return by_reason

    def fields(self) -> dict[str, Any]:
        sizes = {"rows": self.rows, "checkingRows": self.checking_rows}
        scores = {"metric": self.metric, "plain": self.plain, "chosen": self.chosen}
        dropped = [{"column": column, "reason": reason} for column, reason in self.dropped.items()]
        return {"readings": self.meanings, "terms": self.terms, "dropped": dropped, **sizes, **scores}


def summary_of(
    outcome: Outcome, added: Sequence[str], sample: SearchSample, family: Family, classes: int
) -> AutoSummary:
    labels = Labels(tuple(map(str, range(classes)))) if classes else None
    metric = "logLoss" if family.has_probabilities else family.tuning_metric(classes)
    checking = np.arange(sample.learning_rows, sample.frame.rows)

    def score(choice: Choice) -> float | None:
        """Measure a choice through a model that passes its margins on unchanged."""
        count = len(choice.margins)
        model = Model(family, Design(()), Weights(np.arange(count), np.eye(count), np.zeros(count)), labels)
        block = replace(sample.rows, x=Matrix.dense(choice.margins.T), offset=None).take(checking)
        return assess(tally(block, model), model, "The search").metrics[metric] if len(checking) else None

    terms: dict[str, list[str]] = {"levels": [], "curves": [], "words": [], "crosses": []}
    for term in outcome.chosen.strengths:
        if term.spelling in added:
            terms[_heading(term)].append(term.spelling)
    used = {column for term in outcome.chosen.strengths for column in term.columns}
    meanings = {column.column: column.meaning for column in outcome.columns}
    dropped = {column.column: _reason(column) for column in outcome.columns if column.column not in used}
    scores = score(outcome.plain), score(outcome.chosen)
    return AutoSummary(
        meanings, terms, dropped, sample.frame.rows, len(checking), metric, *scores, outcome.chosen.is_plain
    )


def _reason(column: columns.InferredColumn) -> str:
    if column.is_too_narrow:
        return "no edge of three significant digits lies within its range"
    return _REASONS.get(column.meaning, "no effect was found")


def _heading(term: Term) -> str:
    if len(term.parts) > 1:
        return "crosses"
    if isinstance(term, Text):
        return "words"
    return "curves" if term.has_order else "levels"
