"""Which keys the objects of JSON lines have, and what types stand under each."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.core.limits import MAX_JSON_DEPTH, MAX_JSON_KEYS
from mlsgd_cli.data import Kind, Place
from mlsgd_cli.io.sources import ENCODING_ADVICE

KeyPath: TypeAlias = tuple[str, ...]
ITEM = "\0"  # In a path, the items of a list.
EXACT_INTEGERS = 2**53  # From here on, a double rounds.
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONSTANTS = {"NaN": None, "Infinity": math.inf, "-Infinity": -math.inf}
_SCALARS = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class _BigInt:
    """The type of an integer past 64 bits. It is read as text, since an identifier must keep its digits."""


@dataclass(frozen=True)
class JsonShape:
    types: dict[KeyPath, frozenset[type]] = field(default_factory=dict)  # At each path, in order of appearance.
    long_integers: frozenset[KeyPath] = frozenset()  # Where there is an integer that a double would round.

    def __add__(self, other: "JsonShape") -> "JsonShape":
        empty = frozenset[type]()
        paths = self.types | other.types
        _check_count(paths)
        types = {path: self.types.get(path, empty) | other.types.get(path, empty) for path in paths}
        return JsonShape(types, self.long_integers | other.long_integers)

    @property
    def columns(self) -> dict[str, list[KeyPath]]:
        """The paths that make up each column. {"a": {"b": 1}} and {"a.b": 1} are one."""
        columns: dict[str, list[KeyPath]] = {}
        for path, types in self.types.items():
            if ITEM not in path and types != {dict}:
                columns.setdefault(".".join(path), []).append(path)
        return columns

    def is_outside_lists(self, path: KeyPath) -> bool:
        return not any(list in self.types[path[:length]] for length in range(1, len(path)))

    def is_mixed(self, path: KeyPath) -> bool:
        """Whether no one Arrow type holds all that is at a path. Its scalars are then put in quotes before parsing."""
        types = self.types.get(path, frozenset())
        if float in types and path in self.long_integers and ITEM not in path:  # No Arrow type holds both.
            return True
        return _BigInt in types or (len(types) > 1 and types != {int, float})

    def kind(self, path: KeyPath) -> Kind:
        types, items = self.types[path], self.types.get((*path, ITEM))
        if types == {list} and items and items <= {int, float}:
            return Kind.VECTOR
        if types & {list, dict}:
            return Kind.NESTED
        return Kind.NUMBER if types and types <= {int, float} else Kind.TEXT

    def fields(self, paths: Iterable[KeyPath]) -> list[pa.Field]:
        """Build Arrow's schema for these paths and the objects that hold them."""
        tree: dict[str, Any] = {}
        for path in paths:
            node = tree
            for key in path:
                node = node.setdefault(key, {})
        return [pa.field(key, self._type((key,), below)) for key, below in tree.items()]

    def _type(self, path: KeyPath, tree: dict[str, Any]) -> pa.DataType:
        types = self.types.get(path, frozenset())
        if ITEM in tree or (not tree and list in types):
            return pa.list_(self._type((*path, ITEM), tree.get(ITEM, {})))
        if tree or dict in types:
            return pa.struct([pa.field(key, self._type((*path, key), below)) for key, below in tree.items()])
        if not types or self.is_mixed(path):
            return pa.string()
        return _SCALARS[float if float in types else next(iter(types))]


def filled_lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip())


def shape_of(lines: Iterable[tuple[int, bytes]], place: Callable[[int], Place]) -> JsonShape:
    """Find the shape of numbered lines, or name a malformed one. It is slow: for samples and refused chunks only."""
    types: dict[KeyPath, set[type]] = {}
    long_integers: set[KeyPath] = set()
    for number, line in lines:
        try:
            value = json.loads(line.decode(), object_pairs_hook=_object, parse_constant=_CONSTANTS.get)
            if not isinstance(value, dict):
                raise ValueError("it is not an object")
            for key, inner in value.items():
                _note((key,), inner, types, long_integers)
            _check_count(types)
        except json.JSONDecodeError as error:
            reason = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            raise InputError(f"{place(number)} is not one whole JSON object: {reason}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{place(number)} is not UTF-8. {ENCODING_ADVICE}.") from None
        except RecursionError:
            raise InputError(f"{place(number)}: values are nested over {MAX_JSON_DEPTH} deep.") from None
        except (ValueError, InputError) as error:
            raise InputError(f"{place(number)}: {str(error).rstrip('.')}.") from None
    return JsonShape({path: frozenset(found) for path, found in types.items()}, frozenset(long_integers))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {quoted(key)} occurs twice")
        found[key] = value
    return found


def _note(path: KeyPath, value: Any, types: dict[KeyPath, set[type]], long_integers: set[KeyPath]) -> None:
    if len(path) > MAX_JSON_DEPTH:
        raise RecursionError
    if (found := types.get(path)) is None:
        _check_characters(path[-1])
        found = types[path] = set()
    if value is not None:
        found.add(_BigInt if type(value) is int and value.bit_length() > 63 else type(value))
    if type(value) is int and abs(value) >= EXACT_INTEGERS:
        long_integers.add(path)
    elif isinstance(value, str):
        _check_characters(value)
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else ((ITEM, item) for item in value):
            _note((*path, key), inner, types, long_integers)


def _check_characters(text: str) -> None:
    if half := _SURROGATE.search(text):
        raise ValueError(f"\\u{ord(half[0]):x} is half of a surrogate pair, as when text is cut inside an emoji")


def _check_count(paths: dict[KeyPath, Any]) -> None:
    if len(paths) > MAX_JSON_KEYS:
        raise InputError(f"The objects have over {MAX_JSON_KEYS:,} distinct keys, which is the limit. Use libsvm.")
