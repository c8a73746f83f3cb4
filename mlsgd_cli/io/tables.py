"""Opening a source as a table, whatever its format."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

from mlsgd_cli.core.batch import NumberStyle, Selection
from mlsgd_cli.core.dataset import Split
from mlsgd_cli.core.errors import DataError, UsageError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.io.dialect import detect_dialect
from mlsgd_cli.io.formats.csv import CsvTable
from mlsgd_cli.io.formats.libsvm import LibsvmTable, looks_like_libsvm
from mlsgd_cli.io.formats.parquet import ParquetTable
from mlsgd_cli.io.sources import Source

TextTable: TypeAlias = CsvTable | LibsvmTable
Table: TypeAlias = TextTable | ParquetTable

_FORMAT_BY_SUFFIX = {".libsvm": "libsvm", ".svm": "libsvm", ".svmlight": "libsvm", ".parquet": "parquet"}
_OTHER_FORMATS = {b"PK\x03\x04": "a zip archive or a workbook", b"\xfd7zXZ": "xz-compressed", b'{"': "JSON"}


class EmptyInputError(DataError):
    def __init__(self, names: Sequence[str]) -> None:
        more = f" and {len(names) - 1:,} more files" if len(names) > 1 else ""
        super().__init__(f"{names[0]}{more}: the input has no rows.")


def open_tables(
    sources: Sequence[Source],
    options: ReadOptions,
    expected: Collection[str],
    reporter: Reporter,
    spill_dir: Path | None = None,
) -> list[Table]:
    """A table for each source that is not empty. Spark leaves empty part files among the others."""
    tables: list[Table] = []
    for source in sources:
        if (options.format or ("parquet" if source.is_parquet else _named_format(source))) == "parquet":
            style = NumberStyle(options.decimal or ".", True, options.null_values)
            tables.append(ParquetTable(source, style, spill_dir))
        elif (head := source.head()).removeprefix(b"\xef\xbb\xbf").strip():
            tables.append(open_text_table(source, head, options, expected, reporter))
        elif len(sources) > 1:
            reporter.warn(f"{source.name} is empty.")
    if not tables:
        raise EmptyInputError([source.name for source in sources])
    _check_flags_apply({table.schema.format for table in tables}, options)
    return tables


def open_text_table(
    source: Source, head: bytes, options: ReadOptions, expected: Collection[str], reporter: Reporter
) -> TextTable:
    if options.format is None:
        for magic, description in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise DataError(f"{source.name} is {description}. Save it as CSV, libsvm or Parquet.")
    if (options.format or _named_format(source) or ("libsvm" if looks_like_libsvm(head) else "csv")) == "libsvm":
        return LibsvmTable(source, head)
    return CsvTable(source, detect_dialect(source.name, head, options, expected, reporter))


def splits_of(table: Table, selection: Selection) -> list[Split]:
    return table.splits(selection) if isinstance(table, ParquetTable) else table.text.splits(table.parser(selection))


def _named_format(source: Source) -> str | None:
    suffixes = [suffix for suffix in Path(source.name.lower()).suffixes if suffix not in (".gz", ".bz2", ".zst")]
    return _FORMAT_BY_SUFFIX.get(suffixes[-1]) if suffixes else None


def _check_flags_apply(formats: set[str], options: ReadOptions) -> None:
    if "csv" not in formats and (options.delimiter or options.skip_rows or not options.header):
        raise UsageError("--delimiter, --skip-rows and --no-header apply to CSV. If this is CSV, add --format csv.")
    if "libsvm" not in formats and options.index_base is not None:
        raise UsageError("--index-base applies to libsvm input only.")
