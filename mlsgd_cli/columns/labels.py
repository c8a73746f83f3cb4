"""Which classes there are and how they are numbered. Neither depends on row order or frequency."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import BOOLEANS, LIKELY_MARKERS, MISSING_MARKERS, as_digits, read_numbers
from mlsgd_cli.columns.units import PERCENT
from mlsgd_cli.core import InputError, Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.core.limits import MAX_CLASSES, MAX_CLASSES_UNASKED
from mlsgd_cli.data import Floats, NumberStyle, matches, to_bools
from mlsgd_cli.settings.fitting import ClassWeights

UNKNOWN = -1
_OPPOSITES = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"), ("-1", "1"))
_TRUE, _FALSE = {"yes", "true"}, {"no", "false"}
_USE_LINEAR = f"To predict a number, use {flag('algorithm', 'linear')}."


def _keys(spellings: pa.Array) -> tuple[pa.Array, Floats]:
    """Return each label's key and its value. Spellings share a key: +1, 1.0 and 1 do, and so do Yes and yes."""
    spellings = pc.utf8_normalize(pc.utf8_trim_whitespace(spellings), "NFC")
    parsed = read_numbers(spellings, NumberStyle())
    is_name = parsed.is_faulty
    if parsed.units:  # Classes such as 10% and USD 5 are names.
        is_name |= parsed.has_unit & matches(spellings, rf"[{PERCENT}\pL]")
    values = np.where(is_name, np.nan, parsed.values) + 0.0  # Adding zero clears the sign of -0.0.
    is_exact = np.abs(values) < 2**53  # Longer codes would run together as doubles.
    return pc.if_else(is_exact, pa.array(values).cast(pa.string()), pc.utf8_lower(spellings)), values


def _key(spelling: str) -> str:
    return str(_keys(pa.array([spelling]))[0][0].as_py())


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]  # By class number, in the training data's own spelling.

    @cached_property
    def _keyed(self) -> tuple[pa.Array, Floats]:
        return _keys(pa.array(self.names, pa.string()))

    @property
    def values(self) -> Floats | None:
        """The labels as numbers, if all of them are."""
        values = self._keyed[1]
        return None if np.isnan(values).any() else values

    @property
    def typed(self) -> list[int] | list[float] | list[str]:
        """The labels for outputs that have types: as numbers, if they are plainly spelled as numbers."""
        if (values := self.values) is not None:
            for numbers in [int(value) for value in values], values.tolist():
                if [name.removeprefix("+") for name in self.names] == list(map(str, numbers)):
                    return numbers
        return list(self.names)

    @property
    def are_class_numbers(self) -> bool:
        return np.array_equal(self._keyed[1], np.arange(len(self.names)))

    def are_the_same_as(self, other: "Labels") -> bool:
        return bool(self._keyed[0].equals(other._keyed[0]))

    def numbers(self, spellings: pa.Array) -> Floats:
        """Return each spelling's class number: NaN if it marks a missing label, UNKNOWN if it is some other label."""
        exact = pc.index_in(spellings, pa.array(self.names, pa.string()))  # Spark's indexer may tell Yes from yes.
        if not exact.null_count:
            return np.asarray(exact, np.float64)
        keys = _keys(spellings)[0]
        alike, as_digit = pc.index_in(keys, self._keyed[0]), pc.index_in(as_digits(keys), as_digits(self._keyed[0]))
        numbers = np.asarray(pc.coalesce(exact, alike, as_digit).fill_null(UNKNOWN))
        return np.where((numbers == UNKNOWN) & to_bools(pc.is_in(keys, pa.array(MISSING_MARKERS))), np.nan, numbers)


def class_factors(class_weights: ClassWeights, spellings: pa.Array) -> Floats:
    """Return the factor by which class weights multiply the rows of each spelling."""
    names, factors = zip(*class_weights, strict=True)
    return np.append(factors, 1.0)[np.nan_to_num(Labels(names).numbers(spellings), nan=UNKNOWN).astype(np.intp)]


def weighted_classes(class_weights: ClassWeights, labels: Labels) -> list[int]:
    names = [name for name, _ in class_weights]
    numbers = labels.numbers(pa.array(names, pa.string()))
    if unknown := [name for name, number in zip(names, numbers, strict=True) if not number >= 0]:
        raise InputError(
            f"{flag('class-weights')} names {listing(unknown)}, and the labels are {listing(labels.names)}."
        )
    if len(set(numbers)) < len(numbers):
        raise SettingError(f"{flag('class-weights')} names a class twice.")
    return [*map(int, numbers)]


def class_numbers(count: int) -> Labels:
    return Labels(tuple(map(str, range(count))))


def choose_labels(counts: Mapping[str, int], positive: str | None, many_allowed: bool, reporter: Reporter) -> Labels:
    """Choose the classes and their order. `counts` holds the rows for each spelling, most frequent first."""
    value_of, spelling_of = _by_key(list(counts))
    found = _without_gaps(value_of, spelling_of, reporter)
    if not found:
        raise InputError("No row has both a label and a weight above zero.")
    if np.isnan([value_of[key] for key in found]).any():
        order = sorted(found)
        if len(order) == 2:  # The positive class comes last.
            order.sort(key=lambda key: (key in _TRUE) - (key in _FALSE))
    else:
        order = _numbered(sorted(found, key=value_of.__getitem__), value_of, spelling_of, many_allowed, positive)
    _check_count(len(order), many_allowed)
    names = [spelling_of.get(key, key) for key in order]
    if len(names) == 1 and order != ["0"]:
        names = _with_counterpart(names[0], positive)
    elif len(names) == 1 and (not many_allowed or positive):
        names = [names[0], "1"] if positive is None or _key(positive) == "0" else [names[0], positive]
    return _positive_last(names, positive)


def _by_key(spellings: list[str]) -> tuple[dict[str, float], dict[str, str]]:
    """Return each distinct label's value, and its first spelling."""
    keys, values = _keys(pa.array(spellings, pa.string()))
    found = set(keys.to_pylist()).difference(MISSING_MARKERS)
    if found & {"0", "1"} and found <= {"0", "1", *BOOLEANS}:  # Some files say True, and others 1.
        spellings = as_digits(pa.array(spellings, pa.string())).to_pylist()
        keys, values = _keys(pa.array(spellings, pa.string()))
    value_of, spelling_of = dict[str, float](), dict[str, str]()
    for key, spelling, value in zip(keys.to_pylist(), spellings, values.tolist(), strict=True):
        spelling_of.setdefault(key, spelling)
        value_of[key] = value
    return value_of, spelling_of


def labels_so_far(counts: Mapping[str, int], positive: str | None, reporter: Reporter) -> tuple[Labels, str | None]:
    """Choose the classes of input that goes on. A lone label is returned too, since the other class is a guess."""
    value_of, spelling_of = _by_key(list(counts))
    found = _without_gaps(value_of, spelling_of, reporter)
    if len(found) != 1:
        return choose_labels(counts, positive, False, reporter), None
    names = _with_counterpart(spelling_of[found[0]], positive)
    return _positive_last(names, positive), spelling_of[found[0]]


def declared_labels(names: Sequence[str], positive: str | None, reporter: Reporter) -> Labels:
    return choose_labels(Counter(name.strip() for name in names), positive, False, reporter)


def _without_gaps(value_of: dict[str, float], spelling_of: dict[str, str], reporter: Reporter) -> list[str]:
    """Drop the labels that mark a gap. NA does among numbers or yes and no; among other words it may be Namibia."""
    plain = [key for key in value_of if key not in MISSING_MARKERS]
    if len(plain) < 2:  # Beside one other label, None or - is the second class.
        plain += [key for key in value_of if key in LIKELY_MARKERS]
    if not np.isnan([value_of[key] for key in plain]).any() or any(set(plain) <= set(pair) for pair in _OPPOSITES):
        return plain
    markers = [key for key in value_of if key and key not in plain]
    for key in markers:
        reporter.warn(
            f"The label {quoted(spelling_of[key])} is a class. If it means no label, add it with {flag('null-value')}."
        )
    return plain + markers


def _numbered(
    keys: list[str], value_of: dict[str, float], spelling_of: dict[str, str], many_allowed: bool, positive: str | None
) -> list[str]:
    """Order numeric labels. Unless they are a pair or one is negative, they are class numbers, as in Spark."""
    if fractional := [spelling_of[key] for key in keys if value_of[key] % 1]:
        raise InputError(
            f"Labels such as {listing(fractional[:3])} are fractional, so they are not classes. {_USE_LINEAR}"
        )
    if len(keys) == 2 or value_of[keys[0]] < 0 or (len(keys) == 1 and positive is not None):
        return keys
    count = int(value_of[keys[-1]]) + 1
    _check_count(count, many_allowed)
    return [str(number) for number in range(count)]


def _check_count(count: int, many_allowed: bool) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"The labels make over {MAX_CLASSES:,} classes, which is the limit. {_USE_LINEAR}")
    if count > MAX_CLASSES_UNASKED and not many_allowed:
        raise InputError(
            f"The labels make {count:,} classes. {_USE_LINEAR} If they are classes, add "
            f"{flag('family', 'multinomial')}."
        )


def _with_counterpart(name: str, positive: str | None) -> list[str]:
    """Name the class that never occurred, which a binary model needs, and return both in order."""
    key = _key(name)
    if positive is not None and _key(positive) != key:
        return [name, positive]
    pair = next((pair for pair in [("0", "1"), *_OPPOSITES] if key in pair), (f"not {name}", key))
    return [name if other == key else other for other in pair]


def _positive_last(names: list[str], positive: str | None) -> Labels:
    if positive is None:
        return Labels(tuple(names))
    if len(names) != 2:
        raise SettingError(f"{flag('positive-label')} needs two classes, and the labels are {listing(names)}.")
    keys = [_key(name) for name in names]
    if _key(positive) not in keys:
        raise InputError(
            f"{flag('positive-label')} {quoted(positive)} is not among the labels, which are {listing(names)}."
        )
    return Labels(tuple(names if keys[1] == _key(positive) else names[::-1]))
