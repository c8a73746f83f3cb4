"""A column of text or codes, one-hot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.levels import LevelCounts
from mlsgd_cli.columns.matching import Leniency, Vocabulary
from mlsgd_cli.core import Record, Reporter, counted, flag, listing, quoted
from mlsgd_cli.data import Ints, Kind, Schema, Summable, expr
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.calls import Argument, call, spelled
from mlsgd_cli.terms.commonest import recounted
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.spellings import Spellings
from mlsgd_cli.terms.term import MISSING_NAME, ColumnTerm, Findings, LeftOut, Term, only_column

_LEAST_IDENTIFIER_CELLS = 50
_IDENTIFIERS = LeftOut(
    f"Left out columns that look like identifiers: {{}}. {flag('id-cols')} copies one to the predictions; "
    f"{flag('categorical-cols')} makes it a feature, and for free text there is {flag('term')} 'text(COLUMN)'."
)
_UNSEEN = f"is not a level of the model, and {flag('unseen', 'error')} or the Spark pipeline's handleInvalid refuses it"


@dataclass(frozen=True)
class Levels(ColumnTerm):
    """Level i takes slot i, and an unseen one the slot after the last level. A slot past `width` is all zeros."""

    kind = "levels"
    functions = ("levels",)
    reads = Kind.TEXT
    saved_fields: ClassVar = {
        "column": "column",
        "levels": "levels",
        "size": "width",
        "strict": "strict",
        "nullIsLevel": "null_is_level",
        "ordinal": "ordinal",
        "plain": "plain",
    }

    levels: tuple[str, ...] = ()  # The missing level is "".
    width: int = 0
    strict: bool = False  # Refuse unseen levels.
    null_is_level: bool = True  # False for Spark's indexer, to which a null is unseen.
    ordinal: bool = False  # The slot number itself is the one feature.
    leniency: Leniency = Leniency.FULL
    plain: bool = True  # Not asked for by --term, and so standardised as Spark does.
    most: int = ColumnOptions.max_categories
    may_be_identifier: bool = False

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument), plain=False)]

    @property
    def spelling(self) -> str:
        return spelled(self.column) if self.plain else call("levels", spelled(self.column))

    @property
    def size(self) -> int:
        return self.width

    @property
    def is_one_hot(self) -> bool:
        return not self.ordinal and self.width >= len(self.levels)

    @property
    def is_indicator(self) -> bool:
        return not self.ordinal

    @property
    def is_scaled(self) -> bool:
        return self.plain

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels, self.leniency)

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.column, self.levels, self.leniency, self.null_is_level)

    def name(self, slot: int) -> str:
        if self.ordinal:
            return self.column
        extra = "(unseen)" if slot == len(self.levels) else "(invalid)"
        return f"{self.column}={(self.levels[slot] or MISSING_NAME) if slot < len(self.levels) else extra}"

    def settled(self, findings: Findings) -> Term:
        return replace(self, most=findings.options.max_categories)

    def summarise(self, frame: Frame) -> tuple[LevelCounts, int]:
        values, counts = self._count(frame)
        return LevelCounts.counted(values, counts, self.most), int(counts @ frame.coded(self.column).is_filled)

    def refined(self, summary: Any, frames: Summable[Frame]) -> tuple[LevelCounts, int]:
        """Count the commonest levels exactly. A likely identifier is not worth the passes that this takes."""
        counts, filled = summary
        return (counts if self.may_be_identifier else recounted(counts, frames, self._count)), filled

    def _count(self, frame: Frame) -> tuple[pa.Array, Ints]:
        coded = frame.coded(self.column)
        return coded.spelled, coded.counts(frame.is_counted)

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        as_written, filled = summary
        distinct = as_written.distinct - (as_written.values.index("").as_py() >= 0)
        if self.may_be_identifier and filled >= _LEAST_IDENTIFIER_CELLS and 2 * distinct > filled:
            return _IDENTIFIERS
        counts, merged = as_written.by_value()
        kept = counts.levels()
        levels = tuple(kept.to_pylist())
        column = f"Column {quoted(self.column)}"
        if merged:
            reporter.warn(f"{column} spells some values in several ways, which count as one: {listing(merged, 6)}.")
        if counts.distinct > len(levels):
            reporter.warn(
                f"{column} keeps its {counted(len(levels), 'most frequent level')} ({flag('max-categories')}). "
                "The others count as unseen."
            )
        if alike := _alike_but_for_case(levels):
            reporter.warn(f"{column} has separate levels that differ only in case: {listing(alike, 6)}.")
        return replace(self, levels=levels, width=len(levels))

    def for_scoring(self, schema: Schema, options: ReadOptions, reporter: Reporter) -> Term:
        return replace(self, strict=True) if options.unseen == "error" else self

    def encode(self, frame: Frame) -> Matrix:
        coded = frame.coded(self.column)
        numbers = self.vocabulary.numbers(coded.values.fill_null("") if self.null_is_level else coded.values)
        if self.null_is_level and (is_left := numbers == len(self.levels)).any():
            numbers[is_left & ~coded.is_filled] = self.vocabulary.numbers(pa.array([""]))[0]
        if frame.locate and (is_unseen := numbers == len(self.levels)).any():
            if self.strict:
                frame.refuse(is_unseen[coded.codes], self.column, _UNSEEN)
            noted = frame.census.counts[Finding.UNSEEN, self.column]  # By the column's other terms.
            frame.census.note(Finding.UNSEEN, self.column, max(coded.counts()[is_unseen].sum() - noted, 0))
        if self.ordinal:
            return Matrix.dense(numbers[coded.codes].astype(np.float64))
        slots = np.where(numbers < self.width, numbers, -1)
        return Matrix.one_hot(coded.codes, len(slots)).renumbered(slots.take, self.width)

    def expressions(self) -> list[expr.Entry]:
        number = self.spellings.level_number()
        if self.strict:
            number = expr.Required(number, self.column, "has a level that the model does not know")
        elif self.ordinal or self.width > len(self.levels):
            number = expr.Coalesce(number, len(self.levels))
        if self.ordinal:
            return [expr.Entry(expr.Constant(0), number)]
        if self.width < len(self.levels):
            number = expr.Lookup(number, tuple(range(self.width)), tuple(range(self.width)))
        return [expr.Entry(number, expr.ONE)]

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"matching": self.leniency.name.lower()}

    @classmethod
    def restored(cls, record: Record) -> Self:
        return replace(super().restored(record), leniency=Leniency[record.one("matching", str).upper()])


def _alike_but_for_case(levels: Sequence[str]) -> list[str]:
    joined = "".join(levels)
    if joined == joined.casefold() or (joined.isascii() and joined == joined.upper()):  # As ids are, however many.
        return []
    spellings = Counter(map(str.casefold, levels))
    return [level for level in levels if spellings[level.casefold()] > 1]
