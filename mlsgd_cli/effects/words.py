"""The effect of a free text: a row for each word."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.effects.effect import Effect, Members, Rows, coefficients_of
from mlsgd_cli.terms import Design, Frame, Text


class WordEffect(Effect):
    is_listed = True

    @property
    def text(self) -> Text:
        (term,) = self.terms
        assert isinstance(term, Text)
        return term

    @cached_property
    def rows(self) -> Rows:
        return Rows.of("word", coefficients_of(self.model, self.numbers[0]), self.text.words)

    def members(self, frame: Frame, design: Design) -> Members:
        rows, words, _ = design.terms[self.numbers[0]].encode(frame).nonzeros()
        return rows, words

    def feature_names(self) -> pa.Array:
        return pc.binary_join_element_wise(self.text.column, self.rows.values, "=")
