"""The JSON lines reader. Any line may bring a new key or type, so all are looked at before the columns are fixed.

Arrow always parses against a given schema. Left to guess, it would respell dates, and take memory for every key.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core import InputError, flag, folded, listing, quoted
from mlsgd_cli.data import Batch, Column, Kind, Place, Schema, Selection
from mlsgd_cli.io.arrow import to_batch, whole
from mlsgd_cli.io.chunks import Chunk, RecordSplitter, TextInput, TextTable
from mlsgd_cli.io.json_lines import respelling
from mlsgd_cli.io.json_lines.shapes import EXACT_INTEGERS, ITEM, JsonShape, KeyPath, filled_lines, shape_of
from mlsgd_cli.io.sources import HEAD_BYTES, Source, SpooledSource, bom_length, count_lines
from mlsgd_cli.io.table import InputTable, ReadContext

CHUNK_BYTES = 4 << 20
_CHUNK_CELLS = 1 << 21  # An absent key takes no bytes in the file, and a cell in memory.
_SAMPLE_LINES = 200
_NOT_AN_OBJECT = re.compile(rb"\n[ \t]*+[^{\s]")


def recognises(head: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*+"\s*:', head[bom_length(head) :]) is not None


def open_table(source: Source, head: bytes, context: ReadContext) -> InputTable:
    start = bom_length(head)
    if head[start:].lstrip().startswith(b"["):
        raise InputError(f"{source.name} is a JSON array. Save it as JSON lines, as jq -c '.[]' does.")
    is_whole = len(head) < HEAD_BYTES
    lines = list(filled_lines(head[start:]))
    sample = lines if is_whole or len(lines) == 1 else lines[:-1]  # The last may be cut short.
    shape = shape_of(sample, partial(Place, source.name, "line"))
    text = TextInput(source, start, 0, RecordSplitter(), CHUNK_BYTES)
    return JsonTable(text, shape, len(head) // len(lines), is_whole, context)


def unite(tables: Sequence["JsonTable"], context: ReadContext) -> None:
    """Give the tables of one run the keys and types of them all."""
    shape = sum((table.shape for table in tables), JsonShape())
    for table in tables:
        table.set_shape(shape, context)
    # To predict, the model's keys are enough, and a pipe need not be stored.
    unseen = [t for t in tables if not t.is_all_seen and (t.text.source.rereadable or not context.options.predicts)]
    splits = [split for table in unseen for split in table.rereadable(context).splits(partial(_surveyed, shape))]
    if splits and context.engine:
        shape += context.engine.scan(splits, attrgetter("shape")) or JsonShape()
    if not shape.columns:
        raise InputError(f"{tables[0].schema.source}: no line has a key.")
    for table in tables:
        table.set_shape(shape, context)
    if (first := tables[0]).absent:
        lines = "line" if first.text.source.rereadable or first.is_all_seen else "early line"
        context.reporter.warn(f"{first.schema.source}: no {lines} has {listing(first.absent)}. An absent key is a gap.")


@dataclass(frozen=True)
class _SurveyedChunk(Batch):
    shape: JsonShape = JsonShape()  # noqa: RUF009 (it is frozen)


def _surveyed(known: JsonShape, chunk: Chunk) -> Batch:
    """Find a chunk's shape. Arrow checks it against what is known, and only if that fails is each line looked at."""
    sample = islice(filled_lines(chunk.data[:HEAD_BYTES].rpartition(b"\n")[0]), _SAMPLE_LINES)
    shape = known + shape_of(sample, chunk.place)
    is_small = count_lines(chunk.data) * len(shape.types) <= 4 * _CHUNK_CELLS
    table = _read(chunk.data, shape, shape.types, other_keys="error") if is_small else None
    if table is None:
        shape += shape_of(filled_lines(chunk.data), chunk.place)
    else:
        shape += _long_integers(table, filter(shape.is_outside_lists, shape.types), chunk.data)
    return _SurveyedChunk(0, chunk.place, shape=shape)


def _long_integers(table: pa.Table, paths: Iterable[KeyPath], data: bytes) -> JsonShape:
    """Find the keys with an integer that a double would round. Arrow takes it for a double without a word."""

    def is_large(cells: pa.Array) -> bool:
        if cells.type not in (pa.int64(), pa.float64()):
            return False
        return any(abs(end or 0) >= EXACT_INTEGERS for end in pc.min_max(cells).as_py().values())

    large = (path for path in paths if is_large(_at(table, path)))
    return JsonShape(long_integers=frozenset(path for path in large if respelling.has_long_integer(data, path[-1])))


def _read(data: bytes, shape: JsonShape, paths: Iterable[KeyPath], other_keys: str) -> pa.Table | None:
    """Parse the values at `paths`. Return None unless each line is one object that fits the shape."""
    from pyarrow import json as arrow_json  # Every run asks this module whether it recognises a file.

    data = re.sub(rb"\r(?!\n)", b"\n", data) if b"\r" in data else data
    if _NOT_AN_OBJECT.search(b"\n" + data) or not (data.isascii() or data.decode(errors="ignore").encode() == data):
        return None
    paths = list(paths)
    mixed = {path[-1] for path in paths if shape.is_mixed(path)}
    # Scalars are put in quotes by their key alone, so they become strings at every path that ends in that key.
    as_text = (path for path in paths if path[-1] in mixed and not shape.types.get(path, set()) & {dict, list})
    shape = JsonShape(shape.types | dict.fromkeys(as_text, frozenset([str])))
    if not data.strip():
        return pa.schema(shape.fields(paths)).empty_table()
    try:
        table = arrow_json.read_json(
            pa.BufferReader(respelling.without_python_constants(respelling.with_scalars_quoted(data, mixed))),
            arrow_json.ReadOptions(use_threads=False, block_size=2 * len(data) + 2),
            arrow_json.ParseOptions(pa.schema(shape.fields(paths)), unexpected_field_behavior=other_keys),
        )
    except pa.ArrowInvalid:
        return None
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    return table if table.num_rows == lines or table.num_rows == len(re.findall(rb"(?m)^[ \t]*\{", data)) else None


class JsonTable(TextTable):
    def __init__(self, text: TextInput, shape: JsonShape, line_bytes: int, is_all_seen: bool, context: ReadContext):
        self.text = text
        self.is_all_seen = is_all_seen  # Whether the sample was the whole file.
        self._line_bytes = line_bytes
        self._style = context.typed_style
        self.set_shape(shape, context)

    def set_shape(self, shape: JsonShape, context: ReadContext) -> None:
        self.shape, self._paths = shape, shape.columns
        found = {folded(name) for name in [*self._paths, *self.text.source.values]}
        wanted = context.options.model_columns
        absent = [name for name in wanted if folded(name) not in found]
        # With none of the model's keys it is some other file, and the missing column is the better message.
        self.absent = absent if len(absent) < len(wanted) else []
        self._paths |= {name: list({(name,): None, tuple(name.split(".")): None}) for name in self.absent}
        columns = (self._column(name, paths) for name, paths in self._paths.items())
        self.schema = Schema(self.text.source.name, "jsonl", tuple(columns))
        rows = _CHUNK_CELLS // max(len(shape.types), 1)
        self.text = replace(self.text, chunk_bytes=min(CHUNK_BYTES, max(rows * self._line_bytes, 1 << 12)))

    def _column(self, name: str, paths: list[KeyPath]) -> Column:
        kinds = {self.shape.kind(path) for path in paths if path in self.shape.types}
        common = Kind.TEXT if kinds <= {Kind.NUMBER, Kind.TEXT} else Kind.NESTED
        kind = kinds.pop() if len(kinds) == 1 else common
        return Column(name, kind, integer=all(self.shape.types.get(path) == frozenset([int]) for path in paths))

    def rereadable(self, context: ReadContext) -> TextInput:
        source = self.text.source
        if not source.rereadable:
            self.text = replace(self.text, source=SpooledSource(source, source.blocks(), context.spill_dir))
        return self.text

    def parse(self, selection: Selection, chunk: Chunk) -> Batch:
        names = {position: self.schema.columns[position].name for position in selection.positions}
        wanted = [path for name in names.values() for path in self._paths[name]] or next(iter(self._paths.values()))
        table = self._parsed(chunk, wanted)
        has_infinity = b"Infinity" in chunk.data

        def column_at(position: int) -> pa.Array:
            found = [_at(table, path) for path in self._paths[names[position]]]
            found = [*map(_with_infinities, found)] if has_infinity else found
            if len({cells.type for cells in found}) > 1:
                found = [cells.cast(pa.string()) for cells in found]
            return pc.coalesce(*found) if len(found) > 1 else found[0]

        return to_batch(column_at, table.num_rows, selection, partial(_locate, chunk), self._style)

    def _parsed(self, chunk: Chunk, wanted: list[KeyPath]) -> pa.Table:
        """Parse a chunk. A second try, by lines, names a malformed one or finds what a pipe's start did not show."""
        table = _read_columns(chunk.data, self.shape, wanted)
        if table is None:
            shape = self.shape + shape_of(filled_lines(chunk.data), chunk.place)
        else:
            doubles = [path for path in wanted if float in self.shape.types.get(path, ())]
            if not (rounded := _long_integers(table, doubles, chunk.data)).long_integers:
                return table
            shape = self.shape + rounded
        if (table := _read_columns(chunk.data, shape, wanted)) is None:
            raise _misfit(chunk, shape, wanted)
        return table


def _with_infinities(cells: pa.Array) -> pa.Array:
    if pa.types.is_list(cells.type):
        return pa.ListArray.from_arrays(cells.offsets, _with_infinities(cells.values), mask=cells.is_null())
    if not pa.types.is_float64(cells.type):
        return cells
    return pc.if_else(pc.equal(pc.abs(cells), respelling.STAND_IN_FOR_INFINITY), pc.multiply(cells, math.inf), cells)


def _read_columns(data: bytes, shape: JsonShape, paths: list[KeyPath]) -> pa.Table | None:
    """Parse the values at `paths`, with the items of those that are lists, and ignore the other keys."""
    lists = {path for path in paths if (*path, ITEM) in shape.types}
    inside = [path for path in shape.types if ITEM in path and path[: path.index(ITEM)] in lists] if lists else []
    return _read(data, shape, [*paths, *inside], other_keys="ignore")


def _at(table: pa.Table, path: KeyPath) -> pa.Array:
    cells = whole(table.column(path[0]))
    for key in path[1:]:
        cells = cells.flatten()[cells.type.get_field_index(key)]
    return cells


def _locate(chunk: Chunk, row: int) -> Place:
    return chunk.place(next(islice(filled_lines(chunk.data), row, None))[0])


def _misfit(chunk: Chunk, shape: JsonShape, wanted: list[KeyPath]) -> InputError:
    """Word the error for the first line that Arrow refuses, which is found by halving."""
    lines = list(filled_lines(chunk.data))
    while len(lines) > 1:
        first, second = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        fits = _read_columns(b"\n".join(line for _, line in first), shape, wanted)
        lines = first if fits is None else second
    above = (path[:length] for path in wanted for length in range(1, len(path) + 1))
    odd = next((path for path in above if shape.is_mixed(path) and shape.types[path] & {dict, list}), None)
    reason = "a number is out of range"
    if odd:
        key = quoted(".".join(odd))
        reason = f"{key} is an object or a list in some lines and not in others. See {flag('drop-cols')}"
    return InputError(f"{chunk.place(lines[0][0])}: {reason}.")
