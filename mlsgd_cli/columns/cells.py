"""A batch as numbers and codes. This much can be done before the whole input has been seen."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns import numerals
from mlsgd_cli.columns.canonical import are_rounded_ids
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import UNKNOWN, Labels, class_factors
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.numerals import ParsedNumbers, as_digits, is_one_of, read_numbers
from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.columns.units import PERCENT, disagreement
from mlsgd_cli.core import flag, listing
from mlsgd_cli.data import (
    Batch,
    Bools,
    Fault,
    Floats,
    Kind,
    NumberStyle,
    Place,
    as_one_array,
    matches,
    to_bools,
    with_float32_twins,
)
from mlsgd_cli.matrix import Matrix

Reason: TypeAlias = str | Callable[[int], str]  # The function takes the cell's position.
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.](\d\d){1,2})([T ]\d\d?:\d\d.*)?$"
_WITH_UNIT = r"^([^\pL\d]{0,3}|[A-Z]{3} )[0-9][0-9.,]* ?[^\d]{0,8}$"
_MISSING_LABEL = f"is a missing label. Without {flag('missing', 'error')} the row is skipped"
_MISSING_NUMBER = (
    f"is a missing number. It is filled in only under {flag('missing', 'mean')}, by a model that holds the column's "
    "mean"
)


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
    source: str
    beside: Mapping[Hashable, Any]
    offset: Floats | None = None  # What is added to each margin. Minus infinity for an exposure of zero.

    def text_as_numbers(self, name: str) -> Floats:
        coded = self.texts[name]
        return parse_numbers(as_digits(coded.trimmed), replace(self.style, null_values=coded.null_values)).values[
            coded.codes
        ]


def parse_numbers(text: pa.Array, style: NumberStyle) -> ParsedNumbers:
    parsed = read_numbers(text, style)
    return replace(parsed, values=without_null_values(parsed.values, style))


def without_null_values(values: Floats, style: NumberStyle) -> Floats:
    """Make gaps of the --null-value numbers by value, so that -999 covers -999.0 and a Parquet file's numbers."""
    if not style.null_values:
        return values
    markers = read_numbers(pa.array(style.null_values), NumberStyle(style.decimal)).values
    return np.where(np.isin(values, with_float32_twins(markers.tolist())), np.nan, values)


def read_cells(roles: Roles, batch: Batch) -> Cells:
    """Parse a batch. Faults in a feature wait in the census, since its column may be text. Others are raised."""
    reader = _CellReader(roles, batch)
    names = roles.named(Kind.NUMBER)
    numbers = reader.matrix(names)
    texts = {
        name: Coded.of(batch.texts[name], batch.style_of(name).null_values, all_occur=batch.compiled)
        for name in roles.named(Kind.TEXT)
    }
    undecided = {name: coded for name, coded in texts.items() if name in roles.undecided}
    for name, is_special in zip(undecided, _may_be_more_than_words(list(undecided.values())), strict=True):
        reader.survey(name, texts[name], is_special)
    for name in texts.keys() - undecided.keys():
        reader.count(Finding.ROUNDED_ID, name, are_rounded_ids(texts[name].trimmed), texts[name])
    for name, x in batch.vectors.items():
        reader.measure(name, x)
    label = reader.label()
    weight, offset = reader.weight(label), reader.offset(label)
    if label is not None and offset is not None and (is_unexposed := np.isneginf(offset)).any():
        weight = weight * ~is_unexposed  # Nothing could happen, so nothing is measured.
        offset = np.where(is_unexposed, 0, offset)
    if roles.class_weights and isinstance(label, Coded):
        weight = weight * class_factors(roles.class_weights, label.trimmed)[label.codes]
    census, vectors = reader.finish(), dict(batch.vectors)
    source = batch.locate(0).source if batch.rows else ""
    return Cells(numbers, names, texts, vectors, label, weight, batch.style, census, source, batch.beside, offset)


def _may_be_more_than_words(columns: list[Coded]) -> list[Bools]:
    """Mark the values that may be numbers, gaps or dates. All columns go in one call, as Arrow compiles for each."""
    if not columns:
        return []
    values = pa.concat_arrays([coded.trimmed for coded in columns])
    found = ~numerals.are_plain_words(values)
    if found.any():
        found[found] = matches(values.filter(found), f"{numerals.NOT_SURELY_A_WORD}|{_DATE}|{_WITH_UNIT}")
    return np.split(found, np.cumsum([len(coded.values) for coded in columns[:-1]], dtype=int))


class _CellReader:
    """Parses the columns of one batch, and takes the census of what their cells hold."""

    def __init__(self, roles: Roles, batch: Batch) -> None:
        self._roles, self._batch, self._census = roles, batch, Census()
        # The row, the finding or the unit, the column, the value and the reason.
        self._faults: list[tuple[int, Finding | str, str, str, str]] = []
        self._census.note(Finding.ROW, "", batch.rows)
        self._census.note(Finding.COMPILED_ROW, "", batch.rows if batch.compiled else 0)
        for kind, count in batch.odd_rows.items():
            self._census.note(kind, "", count)
        self._census.note(Finding.FILTERED, "", batch.filtered_rows)
        for name, count in batch.undefined.items():
            self._census.note(Finding.UNDEFINED, name, count)

    def finish(self) -> Census:
        locate = cache(self._batch.locate)
        for row, finding, column, value, reason in sorted(self._faults, key=lambda fault: fault[0]):
            fault = Fault(locate(row), column, value, reason)
            if isinstance(finding, Finding):
                self._census.faults.setdefault((finding, column), fault)
            else:
                self._census.units.setdefault(column, {})[finding] = fault
        return self._census

    def matrix(self, names: Sequence[str]) -> Floats:
        """Parse the columns of numbers. Doubles are checked all at once, since each small step yields the GIL."""
        batch, units = self._batch, self._roles.units or {}
        unparsed = pa.nulls(batch.rows, pa.float64())  # It fails the check below, and its column is parsed alone.

        def doubles(name: str) -> pa.Array:
            is_plain = name not in self._roles.booleans and units.get(name) != PERCENT
            return batch.numbers[name] if is_plain and pa.types.is_float64(batch.numbers[name].type) else unparsed

        columns = [*map(doubles, names)]
        numbers = shared = as_one_array(columns) if len(columns) > 1 else None
        if numbers is None:
            numbers = np.concatenate([*map(np.asarray, columns)] or [np.empty(0)]).reshape(len(names), batch.rows)
        with np.errstate(over="ignore", invalid="ignore"):
            is_clean = np.isfinite(np.dot(numbers, np.ones(batch.rows))) & (not batch.style.null_values)
        if numbers is shared and not is_clean.all():
            numbers = numbers.copy()
        for position in np.flatnonzero(~is_clean).tolist():
            numbers[position] = self.numbers(names[position])
        return np.asarray(numbers.T)

    def numbers(self, name: str) -> Floats:
        batch = self._batch
        cells = batch.texts[name] if name in self._roles.booleans else batch.numbers[name]
        if cells.type == pa.float64():
            values = without_null_values(np.asarray(cells), batch.style_of(name))
            if not np.isfinite(values).all() or (self._roles.units or {}).get(name) == PERCENT:
                nothing = np.zeros(len(values), bool)
                self._record_numbers(name, cells, ParsedNumbers(values, nothing, nothing))
            return values
        text = pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
        parsed = parse_numbers(as_digits(text), batch.style_of(name))
        self._record_numbers(name, text, parsed)
        return parsed.values

    def _record(self, name: str, cells: pa.Array, parsed: ParsedNumbers, coded: Coded | None = None) -> None:
        """Count a column's gaps and words. `cells` and `parsed` go by row, or by distinct value of `coded`."""
        self.count(Finding.GAP, name, parsed.is_gap, coded)
        self.count(Finding.WORD, name, parsed.is_word, coded)
        self._note_first(Finding.WORD, name, cells, parsed.is_faulty, coded, parsed.fault)
        if name in self._roles.complete:
            reason = _MISSING_LABEL if name == self._roles.label else _MISSING_NUMBER
            self._note_first(Finding.GAP, name, cells, parsed.is_gap, coded, reason)

    def _record_numbers(self, name: str, cells: pa.Array, parsed: ParsedNumbers, coded: Coded | None = None) -> None:
        """Count a column's gaps and words, and note or check the units of its numbers."""
        self._record(name, cells, parsed, coded)
        has_size = np.abs(parsed.values) > 0  # Zero is zero in any unit.
        is_bare = has_size & ~parsed.has_unit
        self.count(Finding.NOT_BARE, name, ~is_bare & ~np.isnan(parsed.values), coded)
        for unit, chosen in parsed.units.items():
            self._note_first(unit, name, cells, chosen, coded, "")
        if self._roles.units is not None:
            for unit, chosen in (parsed.units | {"": is_bare}).items():
                if reason := disagreement(unit, self._roles.units.get(name, "")):
                    self._note_first(Finding.WORD, name, cells, chosen & has_size, coded, reason)

    def count(self, finding: Finding, name: str, chosen: Bools, coded: Coded | None) -> None:
        if chosen.any():
            self._census.note(finding, name, coded.counts()[chosen].sum() if coded else chosen.sum())

    def _note_first(
        self, finding: Finding | str, name: str, cells: pa.Array, chosen: Bools, coded: Coded | None, why: Reason
    ) -> None:
        if chosen.any():
            row = int((chosen[coded.codes] if coded else chosen).argmax())
            at = int(coded.codes[row]) if coded else row
            reason = why if isinstance(why, str) else why(at)
            self._faults.append((row, finding, name, cells[at].cast(pa.string()).as_py() or "", reason))

    def survey(self, name: str, coded: Coded, is_special: Bools) -> None:
        """Count what the cells of a text column are, to tell later whether it holds numbers, truths or dates."""
        if len(is_special) and not is_special.any():
            self._census.note(Finding.WORD, name, self._batch.rows)
            self._faults.append((0, Finding.WORD, name, coded.at(0), numerals.NOT_A_NUMBER))
            return
        text = coded.trimmed.filter(is_special)
        parsed = parse_numbers(as_digits(text), self._batch.style_of(name))
        self._record_numbers(name, coded.trimmed, parsed.among_words(is_special), coded)
        found = {Finding.BOOLEAN: is_one_of(text, numerals.BOOLEANS) & ~np.isnan(parsed.values)}
        found[Finding.GAP_WORD] = is_one_of(text, numerals.LIKELY_MARKERS)
        if parsed.is_word.any():
            for finding, pattern in (Finding.DATE, _DATE), (Finding.UNIT, _WITH_UNIT):
                found[finding] = parsed.is_word & matches(text, pattern)
        counts = coded.counts()[is_special]
        for finding, chosen in found.items():
            self._census.note(finding, name, counts[chosen].sum())

    def measure(self, name: str, x: Matrix) -> None:
        self._census.note(Finding.ENTRY, name, x.size)
        self._census.widths[name] = {x.width: "" if self._batch.indexed else str(self._batch.locate(0))}
        row = x.first_row_with(0) if self._batch.indexed else None
        if row is not None:
            reason = f"is an index, but indices start at 1. If this file is zero-based, give {flag('index-base', 0)}"
            self._faults.append((row, Finding.INDEX_ZERO, name, "0", reason))

    def label(self) -> Floats | Coded | None:
        name, batch = self._roles.label, self._batch
        if name is None:
            return None
        if not self._roles.classifies:
            labels = self._checked_numbers(name).copy()  # A view would keep all of the batch's numbers alive.
            if floor := self._roles.label_floor:
                self._refuse(name, labels, labels < 0 if floor.allows_zero else labels <= 0, floor.reason)
            return labels
        coded = Coded.of(batch.verbatim[name], batch.style_of(name).null_values)
        self._record(name, coded.trimmed, parse_numbers(coded.trimmed, batch.style_of(name)), coded)
        return coded

    def _checked_numbers(self, name: str) -> Floats:
        earlier = len(self._faults)
        values = self.numbers(name)
        for row, finding, _, value, reason in self._faults[earlier:]:
            if isinstance(finding, Finding):
                raise Fault(self._batch.locate(row), name, value, reason).error()
        return values

    def weight(self, label: Floats | Coded | None) -> Floats:
        name = self._roles.weight
        if name is None:
            return np.ones(self._batch.rows)
        weights = self._checked_numbers(name)
        is_bad = (weights < 0) | (np.isnan(weights) & _has_label(label))
        self._refuse(name, weights, is_bad, "is not a weight, which is a number from 0 up")
        return np.nan_to_num(weights)

    def offset(self, label: Floats | Coded | None) -> Floats | None:
        """Return what is added to each margin. A row without a label is left out, so it needs no offset."""
        if (offset := self._roles.offset) is None:
            return None
        name, values = offset.column, self._checked_numbers(offset.column)
        if not offset.is_exposure:
            self._refuse(name, values, np.isnan(values) & _has_label(label), "is a gap, and every row needs an offset")
            return np.nan_to_num(values)
        is_unexposed = (values == 0) & self._roles.is_scoring
        is_bad = ~(values > 0) & ~is_unexposed & _has_label(label)
        self._refuse(name, values, is_bad, "is not an exposure, which is a number above 0")
        if isinstance(label, np.ndarray):
            self._refuse(name, values, is_unexposed & (label > 0), "is no exposure, though the row's label is above 0")
        return np.where(is_unexposed, -np.inf, np.log(np.where(values > 0, values, 1.0)))

    def _refuse(self, name: str, values: Floats, is_bad: Bools, reason: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            value = "" if np.isnan(values[row]) else f"{values[row]:g}"
            if not value and name in self._batch.computed:
                reason += f". Its {flag('compute')} met a gap, or had no value, as a division by zero has none"
            raise Fault(self._batch.locate(row), name, value, reason).error()


def _has_label(label: Floats | Coded | None) -> Bools | bool:
    if isinstance(label, Coded):
        return to_bools(pc.not_equal(label.trimmed, ""))[label.codes]
    return label is None or ~np.isnan(label)


def targets(cells: Cells, labels: Labels | None) -> Floats:
    """Return the label or class number of each row, with NaN where there is none."""
    if isinstance(cells.label, Coded):
        assert labels is not None
        return labels.numbers(cells.label.trimmed)[cells.label.codes]
    assert cells.label is not None
    return cells.label


def refuse_unknown_labels(cells: Cells, y: Floats, labels: Labels, column: str, locate: Callable[[int], Place]) -> None:
    if isinstance(cells.label, Coded) and (is_unknown := (y == UNKNOWN) & (cells.weight > 0)).any():
        row = int(is_unknown.argmax())
        reason = f"is not one of the model's labels, {listing(labels.names)}"
        raise Fault(locate(row), column, cells.label.at(row), reason).error()
