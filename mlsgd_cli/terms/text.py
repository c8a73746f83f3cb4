"""Free text as the TF-IDF of its words or of their fragments, in rows of unit length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.columns.words import CURRENT_RULES, WordRules, Words, fragments_by_runs, words_by_runs
from mlsgd_cli.core import Record, Reporter, counted, flag, quoted
from mlsgd_cli.data import Floats, Ints, Kind, Summable
from mlsgd_cli.kernels.string_index import StringIndex
from mlsgd_cli.matrix import Matrix
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.terms.calls import Argument, call, spelled, whole_argument
from mlsgd_cli.terms.commonest import recounted
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.term import ColumnTerm, Findings, LeftOut, Term, only_column


@dataclass(frozen=True)
class Text(ColumnTerm):
    kind = "text"
    functions = ("text",)
    reads = Kind.TEXT
    saved_fields: ClassVar = {
        "column": "column",
        "asked": "ngram",
        "words": "words",
        "rowsWith": "rows_with",
        "rows": "rows",
    }
    is_indicator = True

    ngram: int | None = None  # 2 adds pairs of words.
    words: tuple[str, ...] = ()
    rows_with: tuple[int, ...] = ()  # For each word, how many training rows hold it.
    rows: int = 0  # All the training rows.
    rules: WordRules = CURRENT_RULES
    most: int = ColumnOptions.max_words

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject), whole_argument(argument, 1, 2, "words at a time"))]

    @property
    def spelling(self) -> str:
        return call("text", spelled(self.column), self.ngram)

    @property
    def size(self) -> int:
        return len(self.words)

    def name(self, slot: int) -> str:
        return f'{self.column} has "{self.words[slot]}"'

    def settled(self, findings: Findings) -> Term:
        return replace(self, most=findings.options.max_words)

    def _texts(self, coded: Coded) -> pa.Array:
        """Return the distinct texts. Older models, which know no emoji, may have learned the word nan."""
        return coded.spelled if self.rules.has_emoji else coded.trimmed

    def _words(self, texts: pa.Array) -> Iterator[tuple[int, Words]]:
        return words_by_runs(texts, self.ngram == 2, self.rules)

    def _count(self, frame: Frame) -> tuple[pa.Array, Floats | Ints]:
        """List a block's words, some of them several times, and the rows that hold each."""
        coded = frame.coded(self.column)
        rows = coded.counts(frame.is_counted)
        spellings, counts = [], []
        for start, found in self._words(self._texts(coded)):
            texts, codes, _ = _tallied(found.texts, found.codes, len(found.spellings))
            spellings.append(found.spellings)
            counts.append(np.bincount(codes, rows[start + texts], len(found.spellings)))
        return pa.concat_arrays(spellings), np.concatenate(counts)

    def summarise(self, frame: Frame) -> tuple[LevelCounts, int]:
        return LevelCounts.counted(*self._count(frame), self.most), int(np.count_nonzero(frame.is_counted))

    def refined(self, summary: Any, frames: Summable[Frame]) -> tuple[LevelCounts, int]:
        return recounted(summary[0], frames, self._count), summary[1]

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        counts, rows = summary
        if not (kept := counts.most_frequent()):
            return LeftOut("Left out terms whose column holds no words: {}.")
        if counts.distinct > len(kept):
            reporter.warn(
                f"Column {quoted(self.column)} keeps its {counted(len(kept), 'commonest word')} ({flag('max-words')})."
            )
        words = tuple(sorted(kept))
        return replace(self, words=words, rows_with=tuple(map(kept.__getitem__, words)), rows=rows)

    @cached_property
    def rarity(self) -> Floats:
        """Each word's inverse document frequency."""
        return np.asarray(np.log((1 + self.rows) / (1 + np.array(self.rows_with))) + 1)

    @cached_property
    def _vocabulary(self) -> StringIndex:
        return StringIndex(pa.array(self.words, pa.string()))

    def encode(self, frame: Frame) -> Matrix:
        coded = frame.coded(self.column)
        vocabulary, rarity = self._vocabulary, self.rarity
        runs = []
        for start, found in self._words(self._texts(coded).take(coded.codes)):
            slots = vocabulary.places(found.spellings)[found.codes]
            rows, slots, counts = _tallied(found.texts[slots < self.size], slots[slots < self.size], self.size)
            values = counts * rarity[slots]
            values /= np.sqrt(np.bincount(rows, values * values))[rows]
            runs.append((slots.astype(np.int32), values, (start + rows).astype(np.int32)))
        slots, values, rows = map(np.concatenate, zip(*runs, strict=True))
        return Matrix.of_entries((rows, slots, values), frame.rows, self.size)

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"emoji": self.rules.has_emoji, "composed": self.rules.is_composed}

    @classmethod
    def restored(cls, record: Record) -> Self:
        term = super().restored(record)
        counts = term.rows_with
        if len(term.words) != len(counts) or not 0 < min(counts) <= max(counts) <= term.rows:
            raise ValueError("the words and their counts do not match")
        return replace(term, rules=WordRules(record.one("emoji", bool), record.one("composed", bool)))


class Chars(Text):
    """Its words are the runs of 3 to 5 characters within the text's own, which a misspelling mostly leaves alone."""

    kind = "chars"
    functions = ("chars",)

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls(only_column(subject, argument))]

    @property
    def spelling(self) -> str:
        return call("chars", spelled(self.column))

    def name(self, slot: int) -> str:
        return f'{self.column} has the letters "{self.words[slot]}"'

    def _words(self, texts: pa.Array) -> Iterator[tuple[int, Words]]:
        return fragments_by_runs(texts)


def _tallied(texts: Ints, codes: Ints, width: int) -> tuple[Ints, Ints, Ints]:
    """Return each pair of a text and a code that occurs, in order, and how often it does."""
    keys, counts = np.unique(texts.astype(np.int64) * width + codes, return_counts=True)
    return *np.divmod(keys, max(width, 1)), counts
