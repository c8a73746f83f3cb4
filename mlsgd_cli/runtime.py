"""What every workflow runs with: an engine, a reporter, and a way to open input."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core import Reporter, SettingError, flag, require_extra
from mlsgd_cli.data import Engine, Schema, Split
from mlsgd_cli.data.formula import NO_COMPUTED_COLUMNS, ComputedColumns, Formula, columns_of
from mlsgd_cli.engine.local import LocalEngine
from mlsgd_cli.io.listing import find_sources
from mlsgd_cli.io.opening import EmptyInputError, open_tables
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.settings.reading import ReadOptions, RowOptions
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
    computed: ComputedColumns = NO_COMPUTED_COLUMNS  # Those of the run and those of its model.
    given: Mapping[str, Formula] = field(default_factory=dict)  # The run's own.
    is_filtered: bool = False

    @property
    def schemas(self) -> list[Schema]:
        return [table.schema for table in self.tables]

    def splits(self, roles: Roles) -> list[Split]:
        splits = (split for table in self.tables for split in table.splits(roles.selection(table.schema)))
        return [replace(split, columns=len(roles.features)) for split in splits]

    def empty_error(self) -> EmptyInputError:
        which = f" for which {flag('where')} is true" if self.is_filtered else ""
        return EmptyInputError([schema.source for schema in self.schemas], which)


@dataclass(frozen=True)
class Runtime:
    engine: Engine
    reporter: Reporter
    read: ReadOptions
    engine_options: EngineOptions
    rows: RowOptions

    def open(
        self,
        arguments: Sequence[Data | Source],
        expected: Collection[str | None],
        saved: ComputedColumns = NO_COMPUTED_COLUMNS,
    ) -> Input:
        """Open files, folders or pipes. The `expected` column names help to tell a header from a title.

        `saved` are the computed columns of the model that is to read them.
        """
        names = [*saved.inputs_of(filter(None, expected)), *saved.inputs_of(columns_read(self.rows))]
        sources = find_sources(arguments, self.read, self.reporter)
        files = [source for source in sources if isinstance(source, Source) and source.rereadable]
        if self.engine_options.engine == "dask" and len(files) < len(sources):
            name = next(source.name for source in sources if source not in files)
            raise SettingError(
                f"Workers cannot read {name}. With {flag('engine', 'dask')}, give files that they can open."
            )
        self.engine.check_files({source.path: source.size for source in files if source.path})
        opening = ReadContext(self.read, names, self.reporter, self.engine_options.spill_dir, self.engine)
        tables = open_tables(sources, opening)
        rereadable = all(source.rereadable for source in sources if isinstance(source, Source))
        stamps = {source.name: source.stamp() for source in files}
        return self.with_formulas(Input(tables, self.read, rereadable, stamps), saved)

    def with_formulas(self, source: Input, saved: ComputedColumns) -> Input:
        """Filter the input's rows, and add the computed columns of the run and of a model."""
        if not (self.rows or saved.formulas):
            return source
        from mlsgd_cli.formulas.saved import for_scoring
        from mlsgd_cli.formulas.tables import ComputedTable

        saved = saved._replace(formulas=for_scoring(saved.formulas, source.schemas, self.read, self.reporter))
        tables, computed, given = source.tables, saved, dict[str, Formula]()
        if self.rows:
            from mlsgd_cli.formulas.binding import Binding

            tables, computed, given = Binding(tables, self.rows, saved, self.read, self.reporter).bound()
        if computed.formulas:
            tables = [ComputedTable(table, computed.formulas) for table in tables]
        return replace(source, tables=tables, computed=computed, given=given, is_filtered=bool(self.rows.where))


def columns_read(rows: RowOptions) -> list[str]:
    """List the names in a run's expressions. One that does not parse is refused here, before any input is opened."""
    if not rows:
        return []
    from mlsgd_cli.formulas.syntax import parse_condition, parse_definition

    formulas = [*map(parse_condition, rows.where), *(parse_definition(text)[1] for text in rows.compute)]
    return [column for formula in formulas for column in columns_of(formula)]


def columns_defined(definitions: Sequence[str]) -> list[str]:
    """List the NAME of each NAME = EXPR."""
    if not definitions:
        return []
    from mlsgd_cli.formulas.syntax import parse_definition

    return [parse_definition(text)[0] for text in definitions]


@contextmanager
def started(settings: Settings, reporter: Reporter) -> Iterator[Runtime]:
    """Start the engine that the settings ask for, and close it afterwards."""
    read = settings.group(ReadOptions)
    options = settings.group(EngineOptions)
    rows = settings.group(RowOptions)
    columns_read(rows)
    engine: Engine
    if options.engine == "dask":
        require_extra("dask", flag("engine", "dask"), "distributed")
        from mlsgd_cli.engine.cluster import ClusterEngine

        engine = ClusterEngine(options, reporter)
    else:
        engine = LocalEngine(options, reporter)
    with closing(engine):
        reporter.finished("start-up")
        yield Runtime(engine, reporter, read, options, rows)
