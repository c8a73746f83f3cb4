"""Inferring what a column holds: numbers, codes, levels, dates, free text or the ids of rows."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.auto.evidence import evidence_for, sums_by
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.date_clues import audit_dates, settled_format
from mlsgd_cli.columns.words import words_of
from mlsgd_cli.core import InputError
from mlsgd_cli.data import Floats, Kind, Place
from mlsgd_cli.terms import Findings
from mlsgd_cli.terms.smooth import KNOTS

NUMBER, CODES, LEVELS, DATE, WORDS, VECTOR = "number", "codes", "levels", "date", "words", "vector"
ROW_NAME, UNCLEAR_DATE, EMPTY = "row ids", "unclear dates", "constant"
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key|code|zip|zipcode|postcode|uuid)$|^id[\W_])|[a-z](Id|ID)$")
_NAMED_AS_POSITION = re.compile(r"(?i)(row|line|serial|sr|s)?[\W_]*(no|nr|num|number|index|idx|#|row|rownames)\.?")
_LEAST_ROWS = 50
_FEW_TO_SHOW_ORDER = 40
_LEAST_LONG_CODE = 1000
_RANGES = 8
_CLEAR_EVIDENCE = 5


@dataclass(frozen=True)
class InferredColumn:
    column: str
    meaning: str
    distinct: int = 0
    may_be_number: bool = False  # It was taken for codes by its effects alone, and so is tried as a number too.
    has_repeats: bool = False  # It has many values, and most rows share theirs with another.
    is_whole: bool = False
    is_flag: bool = False  # It holds 0 and 1 alone.
    may_be_words: bool = False  # Its levels are short phrases, and new rows will often bring new ones.
    date_format: str | None = None
    is_too_narrow: bool = False  # For --max-bins, whose edges are round.

    @property
    def is_left_out(self) -> bool:
        return self.meaning in (ROW_NAME, UNCLEAR_DATE, EMPTY)


def infer_column(name: str, sample: SearchSample, findings: Findings, residuals: Residuals) -> InferredColumn:
    """Judge a column by its name, its values and how they relate to the `residuals` of a constant model."""
    kind = findings.columns[name].kind if name in findings.columns else Kind.TEXT
    if kind is Kind.VECTOR:
        return InferredColumn(name, VECTOR)
    return _of_numbers(name, sample, residuals) if kind is Kind.NUMBER else _of_text(name, sample, findings)


def _of_numbers(name: str, sample: SearchSample, residuals: Residuals) -> InferredColumn:
    numbers = sample.frame.numbers(name)
    is_known = ~np.isnan(numbers)
    values, codes = np.unique(numbers[is_known], return_inverse=True)
    rows, counts = len(codes), np.bincount(codes)
    is_whole = not (values % 1).any()
    inferred = InferredColumn(
        name,
        NUMBER,
        len(values),
        is_whole=is_whole,
        is_flag=np.array_equal(values, [0, 1]),
        has_repeats=len(values) > KNOTS and 2 * int((counts == 1).sum()) < rows,
    )
    if len(values) < (2 if is_known.all() else 1):
        return replace(inferred, meaning=EMPTY)
    if not is_whole or len(values) < 3:
        return inferred
    if values[0] > 19000000 and values[-1] < 21010000 and _date_format(name, sample, None) is None:
        return replace(inferred, meaning=DATE)
    is_named = _NAMED_AS_ID.search(name) is not None
    if len(values) == rows >= _LEAST_ROWS:
        is_counter = _counts_rows(values, numbers, sample) and not _stands_for_time(numbers, sample, residuals)
        is_name = is_named or _NAMED_AS_POSITION.fullmatch(name) or is_counter
        return replace(inferred, meaning=ROW_NAME) if is_name else inferred
    if is_named:
        return replace(inferred, meaning=CODES)
    is_mostly_zero = 2 * np.count_nonzero(numbers == 0) > rows
    repeats_round_sums = 2 * counts[(counts > 1) & (values % 50 == 0)].sum() > counts[counts > 1].sum()
    if is_mostly_zero or repeats_round_sums or (len(values) < _FEW_TO_SHOW_ORDER and values[0] < _LEAST_LONG_CODE):
        return inferred
    gradients, curvatures = (sums_by(codes, part[:, is_known]) for part in (residuals.values, residuals.curvatures))
    usual = counts.argmax()  # Such as 0 or -1 for none, which stands apart in a number too.
    gradients, curvatures = np.delete(gradients, usual, axis=1), np.delete(curvatures, usual, axis=1)
    gradients -= curvatures * (gradients.sum(axis=1) / np.maximum(curvatures.sum(axis=1), 1e-300))[:, None]
    evidence = evidence_for(gradients, curvatures, residuals.noise)
    is_code = evidence.log_evidence > _CLEAR_EVIDENCE and not _has_order(gradients, curvatures + evidence.strength)
    return replace(inferred, meaning=CODES, may_be_number=True) if is_code else inferred


def _counts_rows(values: Floats, numbers: Floats, sample: SearchSample) -> bool:
    """Whether distinct whole numbers rise down the file or leave few holes. A price or an income does neither."""
    rises = (np.diff(numbers[: sample.learning_rows]) > 0).all()
    return bool(rises or values[-1] - values[0] <= 3 * sample.training_rows)


def _stands_for_time(numbers: Floats, sample: SearchSample, residuals: Residuals) -> bool:
    """Whether the label moves along a counter, as along years, and not because the file was sorted by class."""
    order = np.argsort(numbers[: sample.learning_rows])
    labels = sample.rows.y[order]
    if np.count_nonzero(np.diff(labels)) < len(np.unique(labels)) <= len(labels) // _RANGES:
        return False
    ranges = np.arange(len(order)) * _RANGES // len(order)
    gradients, curvatures = (sums_by(ranges, part[:, order]) for part in (residuals.values, residuals.curvatures))
    return evidence_for(gradients, curvatures, residuals.noise).log_evidence > _CLEAR_EVIDENCE


def _has_order(gradients: Floats, curvatures: Floats) -> bool:
    """Whether values that are near each other have like effects, by more than chance would give."""
    scores = gradients / np.sqrt(curvatures)
    scores = np.clip(scores / (scores.std() or 1), -2, 2)
    scores = (scores - scores.mean(axis=1, keepdims=True)) / (scores.std() or 1)
    ranks = np.linspace(-(3**0.5), 3**0.5, scores.shape[1])
    neighbours = (scores[:, 1:] * scores[:, :-1]).mean() * np.sqrt(scores.shape[1])
    return bool(neighbours > 2.5 or np.abs(scores @ ranks).max() > 2.8 * np.sqrt(len(ranks)))


def _of_text(name: str, sample: SearchSample, findings: Findings) -> InferredColumn:
    coded, census = sample.frame.coded(name), findings.census
    distinct, filled = int(coded.is_filled.sum()), int(coded.counts()[coded.is_filled].sum())
    inferred = InferredColumn(name, LEVELS, distinct)
    if len(coded.values) < 2 or not census.filled(name):
        return replace(inferred, meaning=EMPTY)
    if name not in findings.undecided:
        return inferred
    date_format = _date_format(name, sample, findings.read.date_format)
    share = census.share(Finding.DATE, name)
    if date_format != "" and share in (0, 1):
        return replace(inferred, meaning=DATE, date_format=date_format)
    if share >= 0.9:
        return replace(inferred, meaning=UNCLEAR_DATE)
    if distinct >= _LEAST_ROWS and _is_prose(coded.trimmed[:2000], 2.5 if distinct > 0.05 * filled else 5):
        return replace(inferred, meaning=WORDS)
    is_name = filled >= _LEAST_ROWS and distinct > 0.95 * filled
    is_open = distinct >= _LEAST_ROWS and 50 * int((coded.counts() == 1).sum()) > filled
    inferred = replace(inferred, may_be_words=is_open and _is_prose(coded.trimmed[:2000], least_words=1.5))
    return replace(inferred, meaning=ROW_NAME) if is_name else inferred


def _date_format(name: str, sample: SearchSample, given: str | None) -> str | None:
    """The format of the column's dates. It is None if they need none, and empty if they are not dates."""
    coded, census = sample.frame.coded(name), Census()
    if not any(sum(map(str.isdigit, text)) > 2 for text in coded.trimmed[:20].to_pylist()):
        return ""
    first_few = replace(coded, values=coded.values[:20], codes=np.arange(min(len(coded.values), 20)))
    try:
        for some in first_few, coded:  # Most columns are not dates, and fail at once.
            audit_dates(name, some, given, census, lambda row: Place("", "row", row))
        return given or settled_format(name, census)
    except InputError:
        return ""


def _is_prose(texts: pa.Array, least_words: float) -> bool:
    """Whether the cells hold several words each, and the words recur, as the pieces of a UUID do not."""
    spaced = pc.match_substring_regex(texts, r"\pL[\s,;|]+\pL|[\p{Han}\p{Thai}\p{Hiragana}]{3}").true_count
    words = words_of(texts, with_pairs=False)
    return bool(
        2 * spaced > len(texts)
        and len(words.codes) >= least_words * len(texts)
        and len(words.spellings) < 0.7 * len(words.codes)
    )
