"""What every workflow runs with: an engine, a reporter, and a way to open input."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core import Reporter, SettingError, flag, require_extra
from mlsgd_cli.data import Engine, Schema, Split
from mlsgd_cli.engine.local import LocalEngine
from mlsgd_cli.io.listing import find_sources
from mlsgd_cli.io.opening import EmptyInputError, open_tables
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.running import EngineOptions
from mlsgd_cli.settings.values import Data


@dataclass(frozen=True)
class Input:
    """Tables that have been opened: their columns are known, and their rows are yet to be read."""

    tables: Sequence[InputTable]
    options: ReadOptions
    rereadable: bool
    stamps: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # By source: its size and version.

    @property
    def schemas(self) -> list[Schema]:
        return [table.schema for table in self.tables]

    def splits(self, roles: Roles) -> list[Split]:
        splits = (split for table in self.tables for split in table.splits(roles.selection(table.schema)))
        return [replace(split, columns=len(roles.features)) for split in splits]

    def empty_error(self) -> EmptyInputError:
        return EmptyInputError([schema.source for schema in self.schemas])


@dataclass(frozen=True)
class Runtime:
    engine: Engine
    reporter: Reporter
    read: ReadOptions
    engine_options: EngineOptions

    def open(self, arguments: Sequence[Data | Source], expected: Collection[str | None]) -> Input:
        """Open files, folders or pipes. The `expected` column names help to tell a header from a title."""
        sources = find_sources(arguments, self.read, self.reporter)
        files = [source for source in sources if isinstance(source, Source) and source.rereadable]
        if self.engine_options.engine == "dask" and len(files) < len(sources):
            name = next(source.name for source in sources if source not in files)
            raise SettingError(
                f"Workers cannot read {name}. With {flag('engine', 'dask')}, give files that they can open."
            )
        self.engine.check_files({source.path: source.size for source in files if source.path})
        names = [name for name in expected if name]
        opening = ReadContext(self.read, names, self.reporter, self.engine_options.spill_dir, self.engine)
        tables = open_tables(sources, opening)
        rereadable = all(source.rereadable for source in sources if isinstance(source, Source))
        return Input(tables, self.read, rereadable, {source.name: source.stamp() for source in files})


@contextmanager
def started(settings: Settings, reporter: Reporter) -> Iterator[Runtime]:
    """Start the engine that the settings ask for, and close it afterwards."""
    read = settings.group(ReadOptions)
    options = settings.group(EngineOptions)
    engine: Engine
    if options.engine == "dask":
        require_extra("dask", flag("engine", "dask"), "distributed")
        from mlsgd_cli.engine.cluster import ClusterEngine

        engine = ClusterEngine(options, reporter)
    else:
        engine = LocalEngine(options, reporter)
    with closing(engine):
        reporter.finished("start-up")
        yield Runtime(engine, reporter, read, options)
