"""Opening a source as a table, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from mlsgd_cli.core import InputError, Reporter, SettingError, flag
from mlsgd_cli.io.arrow import MemoryTable
from mlsgd_cli.io.chunks import TextTable
from mlsgd_cli.io.formats.registry import FORMATS
from mlsgd_cli.io.outer_columns import values_in_path, with_outer_columns
from mlsgd_cli.io.sources import Source, bom_length
from mlsgd_cli.io.storage import map_concurrently
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.values import InMemory

_OTHER_FORMATS = {b"PK\x03\x04": "a zip archive or a workbook", b"\xfd7zXZ": "xz-compressed"}


class EmptyInputError(InputError):
    def __init__(self, names: Sequence[str], which: str = "") -> None:
        more = f" and {len(names) - 1:,} more files" if len(names) > 1 else ""
        super().__init__(f"{names[0]}{more}: the input has no rows{which}.")


def open_tables(sources: Sequence[Source | InMemory], context: ReadContext) -> list[InputTable]:
    """Open a table for each source that is not empty. Spark leaves empty part files among the others."""
    opened: list[tuple[Source | InMemory, InputTable]] = []
    for source in sources:
        if isinstance(source, Source):
            source.values = {**values_in_path(source, context.expected), **source.values}
    for source, table in zip(sources, _open_each(sources, context), strict=True):
        if table:
            opened.append((source, table))
        elif len(sources) > 1:
            context.reporter.warn(f"{source.name} is empty.")
    if not opened:
        raise EmptyInputError([source.name for source in sources])
    formats = {table.schema.format for _, table in opened}
    _check_flags_apply(formats, context.options)
    context.reporter.formats |= formats
    for name in formats & FORMATS.keys():
        if unite := getattr(_reader(name), "unite", None):
            unite([table for _, table in opened if table.schema.format == name], context)
    return with_outer_columns(opened, context)


def _open_each(sources: Sequence[Source | InMemory], context: ReadContext) -> Iterator[InputTable | None]:
    if not any(isinstance(source, Source) and source.is_remote for source in sources):
        yield from (_open(source, context) for source in sources)
        return
    # Remote files are opened together. Each has a reporter of its own, so that notices keep the order of the input.
    contexts = [replace(context, reporter=Reporter()) for _ in sources]
    for table, own in zip(map_concurrently(_open, sources, contexts), contexts, strict=True):
        for notice in own.reporter.warnings:
            context.reporter.warn(notice)
        yield table


def _open(source: Source | InMemory, context: ReadContext) -> InputTable | None:
    if isinstance(source, InMemory):
        return MemoryTable(source, context.typed_style)
    if not source.magic:
        return None
    name = "parquet" if source.snapshot else context.options.format
    name = name or binary_format(source) or _named_format(source)
    if name and not FORMATS[name].is_text:
        table: InputTable = _reader(name).open_table(source, source.magic, context)
        return table
    head = source.head()
    return open_text(source, head, context) if head[bom_length(head) :].strip() else None


def open_text(source: Source, head: bytes, context: ReadContext) -> TextTable:
    if context.options.format is None:
        for magic, description in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise InputError(f"{source.name} is {description}. Save it as CSV, libsvm, JSON lines or Parquet.")
    name = context.options.format or _named_format(source) or _recognised(head, is_text=True)
    if name is None or not FORMATS[name].is_text:
        raise InputError(f"{source.name} is text, not {name}. Check {flag('format')}.")
    table: TextTable = _reader(name).open_table(source, head, context)
    return table


def binary_format(source: Source) -> str | None:
    return _recognised(source.magic, is_text=False)


def _recognised(head: bytes, is_text: bool) -> str | None:
    return next((name for name in FORMATS if FORMATS[name].is_text == is_text and _reader(name).recognises(head)), None)


def _reader(name: str) -> Any:
    return import_module(f"mlsgd_cli.io.formats.{name}")


def _named_format(source: Source) -> str | None:
    suffixes = [suffix for suffix in Path(source.name.lower()).suffixes if suffix not in (".gz", ".bz2", ".zst")]
    return next((name for name in FORMATS if suffixes and suffixes[-1] in FORMATS[name].suffixes), None)


def _check_flags_apply(formats: set[str], options: ReadOptions) -> None:
    if "csv" not in formats and (options.delimiter or options.skip_rows or not options.header):
        raise SettingError(
            f"{flag('delimiter')}, {flag('skip-rows')} and {flag('no-header')} apply to CSV. If this is CSV, add "
            f"{flag('format', 'csv')}."
        )
    if "libsvm" not in formats and options.index_base is not None:
        raise SettingError(f"{flag('index-base')} applies to libsvm input only.")
