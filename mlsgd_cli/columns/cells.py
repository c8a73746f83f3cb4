"""A batch as numbers and codes. This much can be done before the whole input has been seen."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.numerals import Reading, read_numbers
from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core.arrays import flags
from mlsgd_cli.core.batch import Batch, Fault, Kind, NumberStyle
from mlsgd_cli.core.block import Flags, Floats, Matrix

_BOOLEANS = ("false", "true")
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.](\d\d){1,2})([T ]\d\d?:\d\d.*)?$"
_WITH_UNIT = r"^[+-]?[0-9][0-9.,]* ?(%|[A-Za-z]{1,3})$"


@dataclass(frozen=True)
class Cells:
    numbers: Floats  # Column-major, with NaN for gaps and words.
    number_names: tuple[str, ...]
    texts: dict[str, Coded]
    vectors: dict[str, Matrix]
    label: Floats | Coded | None
    weight: Floats
    style: NumberStyle
    census: Census

    def column(self, name: str, boolean: bool = False) -> Floats:
        """A column as numbers, even if it was read as text."""
        if name in self.number_names:
            return self.numbers[:, self.number_names.index(name)]
        coded = self.texts[name]
        values = read_numbers(_as_digits(coded.trimmed) if boolean else coded.trimmed, self.style).values
        return _without_null_values(values, self.style)[coded.codes]


def _as_digits(text: pa.Array) -> pa.Array:
    return pc.coalesce(pc.index_in(pc.ascii_lower(text), pa.array(_BOOLEANS)).cast(pa.string()), text)


def _without_null_values(values: Floats, style: NumberStyle) -> Floats:
    """--null-value -999 covers -999.0 too, and the numbers of a Parquet file."""
    if not style.null_values:
        return values
    markers = read_numbers(pa.array(style.null_values), NumberStyle(style.decimal)).values
    return np.where(np.isin(values, markers), np.nan, values)


def read_cells(roles: Roles, batch: Batch) -> Cells:
    """Faults in the label or weight are raised. Those in features wait in the census: the column may be text."""
    reader = _Reader(roles, batch)
    names = roles.named(Kind.NUMBER)
    numbers = np.empty((batch.rows, len(names)), order="F")
    for position, name in enumerate(names):
        numbers[:, position] = reader.numbers(name)
    texts = {name: Coded.of(batch.texts[name], batch.style.null_values) for name in roles.named(Kind.TEXT)}
    for name in texts:
        if name in roles.undecided:
            reader.survey(name, texts[name])
    for name, x in batch.vectors.items():
        reader.measure(name, x)
    label = reader.label()
    weight = reader.weight(label)
    return Cells(numbers, names, texts, dict(batch.vectors), label, weight, batch.style, reader.finish())


class _Reader:
    def __init__(self, roles: Roles, batch: Batch) -> None:
        self._roles, self._batch, self._census = roles, batch, Census()
        self._faults: list[tuple[int, Seen, str, str, str]] = []
        self._census.note(Seen.ROW, "", batch.rows)
        self._census.note(Seen.BLANK_ROW, "", batch.blank_rows)

    def finish(self) -> Census:
        locate = cache(self._batch.locate)
        for row, seen, column, value, reason in sorted(self._faults, key=lambda fault: fault[0]):
            self._census.faults[seen, column] = Fault(locate(row), column, value, reason)
        return self._census

    def numbers(self, name: str) -> Floats:
        batch = self._batch
        cells = batch.texts[name] if name in self._roles.booleans else batch.numbers[name]
        if cells.type == pa.float64():
            values = _without_null_values(cells.to_numpy(zero_copy_only=False), batch.style)
            if not np.isfinite(values).all():
                nothing = np.zeros(len(values), bool)
                self._record(name, cells, Reading(values, nothing, nothing))
            return values
        text = pc.utf8_trim_whitespace(cells).fill_null("")
        reading = self._read(_as_digits(text) if name in self._roles.booleans else text)
        self._record(name, text, reading)
        return reading.values

    def _read(self, text: pa.Array) -> Reading:
        reading = read_numbers(text, self._batch.style)
        return Reading(_without_null_values(reading.values, self._batch.style), reading.is_word, reading.is_ambiguous)

    def _record(self, name: str, cells: pa.Array, reading: Reading, coded: Coded | None = None) -> None:
        """`cells` and `reading` are by row, or by distinct value of `coded`."""
        is_gap = np.isnan(reading.values) & ~reading.is_word
        counts = coded.counts() if coded else None
        for seen, chosen in (Seen.GAP, is_gap), (Seen.WORD, reading.is_word):
            self._census.note(seen, name, chosen.sum() if counts is None else counts[chosen].sum())
        for seen, bad in (Seen.WORD, reading.is_faulty), (Seen.GAP, is_gap & (name in self._roles.complete)):
            if bad.any():
                row = int((bad[coded.codes] if coded else bad).argmax())
                at = int(coded.codes[row]) if coded else row
                reason = reading.fault(at) if seen is Seen.WORD else _gap_reason(name == self._roles.label)
                self._faults.append((row, seen, name, cells[at].cast(pa.string()).as_py() or "", reason))

    def survey(self, name: str, coded: Coded) -> None:
        text = coded.trimmed
        reading = self._read(text)
        self._record(name, text, reading, coded)
        words, counts = text.filter(reading.is_word), coded.counts()[reading.is_word]
        for seen, matches in (
            (Seen.BOOLEAN, pc.is_in(pc.ascii_lower(words), pa.array(_BOOLEANS))),
            (Seen.DATE, pc.match_substring_regex(words, _DATE)),
            (Seen.UNIT, pc.match_substring_regex(words, _WITH_UNIT)),
        ):
            self._census.note(seen, name, counts[flags(matches)].sum())

    def measure(self, name: str, x: Matrix) -> None:
        self._census.note(Seen.ENTRY, name, x.size)
        self._census.widths[name] = {x.shape[1]: "" if self._batch.indexed else str(self._batch.locate(0))}
        if self._batch.indexed and x.nnz and x.indices.min() == 0:
            row = int(np.searchsorted(x.indptr, x.indices.argmin(), "right")) - 1
            reason = "is an index, but indices start at 1. If this file is zero-based, give --index-base 0"
            self._faults.append((row, Seen.INDEX_ZERO, name, "0", reason))

    def label(self) -> Floats | Coded | None:
        name, batch = self._roles.label, self._batch
        if name is None:
            return None
        if not self._roles.classifies:
            return self._checked_numbers(name)
        coded = Coded.of(batch.verbatim[name], batch.style.null_values)
        self._record(name, coded.trimmed, self._read(coded.trimmed), coded)
        return coded

    def _checked_numbers(self, name: str) -> Floats:
        earlier = len(self._faults)
        values = self.numbers(name)
        for row, _, _, value, reason in self._faults[earlier:]:
            raise Fault(self._batch.locate(row), name, value, reason).error()
        return values

    def weight(self, label: Floats | Coded | None) -> Floats:
        name = self._roles.weight
        if name is None:
            return np.ones(self._batch.rows)
        weights = self._checked_numbers(name)
        is_bad = (weights < 0) | (np.isnan(weights) & _has_label(label))
        if is_bad.any():
            row = int(is_bad.argmax())
            value = "" if np.isnan(weights[row]) else f"{weights[row]:g}"
            raise Fault(self._batch.locate(row), name, value, "is not a weight, which is a number from 0 up").error()
        return np.nan_to_num(weights)


def _has_label(label: Floats | Coded | None) -> Flags | bool:
    if isinstance(label, Coded):
        return label.is_filled[label.codes]
    return label is None or ~np.isnan(label)


def _gap_reason(is_label: bool) -> str:
    if is_label:
        return "is a missing label. Without --missing error the row is skipped"
    return "is a missing number. It is filled in only under --missing mean, by a model that holds the column's mean"
