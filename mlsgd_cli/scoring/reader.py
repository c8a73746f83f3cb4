"""Reading new input the way a model needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from mlsgd_cli.columns.cells import Cells, read_cells, refuse_unknown_labels, targets
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.matching import Leniency
from mlsgd_cli.columns.roles import DEFAULT_LABEL, Roles
from mlsgd_cli.core import Reporter, flag, folded, quoted
from mlsgd_cli.data import Batch, Dataset, Floats, Kind
from mlsgd_cli.data.formula import ComputedColumns, Reading, columns_of, readings_of
from mlsgd_cli.diagnostics.ranges import RangeCheck, warn_of_ranges
from mlsgd_cli.io.sources import Source
from mlsgd_cli.matrix import Block, Matrix
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.fitting import ClassWeights
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.values import Data
from mlsgd_cli.terms import Dated, Design, Frame, Levels, Term, bind, scoring_roles


@dataclass(frozen=True, kw_only=True)
class ExtraColumns:
    """The columns that a command reads, or steps over, beside the features."""

    labelled: bool = False
    label_col: str | None = None
    weight_col: str | None = None
    kept: tuple[str, ...] = ()
    drop_cols: tuple[str, ...] = ()
    with_offset: bool = True
    class_weights: ClassWeights = ()


def open_for(runtime: Runtime, model: Model, arguments: Sequence[Data | Source], extra: ExtraColumns) -> Input:
    names = [extra.label_col or model.label_col, *extra.kept, *model.input_columns]
    return replace(runtime, read=as_trained(runtime.read, model)).open(arguments, names, model.computed)


def as_trained(read: ReadOptions, model: Model) -> ReadOptions:
    """Adjust the reading options so that cells mean in scoring what they meant in training."""
    old = (t for t in model.design.terms if isinstance(t, Levels) and t.leniency is Leniency.WHOLE_NUMBERS)
    kept_backslashes = any("\\" in level and '"' in level for term in old for level in term.levels)
    return replace(
        read.with_null_values(model.design.null_values),
        backslash_escapes=not kept_backslashes,
        model_columns=tuple(model.computed.inputs_of(model.design.columns)),
        date_formats=date_formats(model.design.everything, model.computed),
        folder_columns=model.design.folder_columns,
    )


def date_formats(terms: Sequence[Term], computed: ComputedColumns) -> dict[str, str]:
    """Return the layouts that training found for columns of dates. A day's rows alone may not show them."""
    readers: list[Dated | Reading] = [term for term in terms if isinstance(term, Dated)]
    readers += [reading for formula in computed.formulas.values() for reading in readings_of(formula)]
    return {folded(own.column): own.style.date_format for own in readers if own.style.date_format}


def _require_inputs(source: Input, needed: Sequence[str], optional: Sequence[str]) -> None:
    """Refuse a table that lacks what a column is computed from. An `optional` one may come with the table instead."""
    for schema in source.schemas:
        for name in [*needed, *(name for name in optional if schema.find(name) is None)]:
            formula = source.computed.formulas.get(name)
            at = schema.find(name)
            if formula and (at is None or schema.columns[at].sources is None):
                for column in columns_of(formula):
                    schema.require(column, f"The model computes {quoted(name)} from it.")


@dataclass(frozen=True)
class ModelReader:
    """Turns batches of one input into the features of one model."""

    model: Model
    design: Design  # The model's, as the input holds it.
    roles: Roles
    ranges: RangeCheck

    @classmethod
    def of(cls, model: Model, source: Input, extra: ExtraColumns, reporter: Reporter) -> "ModelReader":
        label = extra.label_col or (DEFAULT_LABEL if source.schemas[0].format == "libsvm" else model.label_col)
        dropped = [
            c.name for name in extra.drop_cols for c in source.schemas[0].matching(name, f"Check {flag('drop-cols')}.")
        ]
        others = [name for name in (extra.weight_col or model.weight_col, *extra.kept, *dropped) if name]
        others += [model.offset.column] if model.offset else []
        offset = model.offset if extra.with_offset else None
        given = [label if extra.labelled else None, extra.weight_col, *extra.kept]
        _require_inputs(source, [*model.design.columns, *([offset.column] if offset else [])], [*filter(None, given)])
        design = bind(model.design, source.schemas, source.options, label, others, reporter)
        base = Roles((), label if extra.labelled else None, model.labels is not None, extra.weight_col, extra.kept)
        base = replace(base, offset=offset, label_floor=model.family.label_floor, class_weights=extra.class_weights)
        roles = scoring_roles(design, base, source.options.missing == "error")
        return cls(model, design, roles, RangeCheck.of(model, roles.named(Kind.NUMBER)))

    def read(self, batch: Batch) -> tuple[Matrix, Cells]:
        """Return the features that the model has coefficients for, and the cells that they were made from."""
        cells = read_cells(self.roles, batch)
        cells.census.refuse_faults(set(cells.number_names))
        x = self.model.narrowed(self.design.encode(Frame(cells, cells.census, batch.locate)))
        self.ranges.note(cells, x)
        return x, cells

    def kept_cells(self, batch: Batch) -> dict[str, Coded]:
        return {name: Coded.of(batch.verbatim[name], batch.style_of(name).null_values) for name in self.roles.kept}

    def targets(self, cells: Cells, batch: Batch) -> Floats:
        """Return each row's label or class number, which is NaN if it has none, and count those that have none."""
        label, labels = self.roles.label, self.model.labels
        assert label is not None
        y = targets(cells, labels)
        if labels:
            refuse_unknown_labels(cells, y, labels, label, batch.locate)
        if np.isnan(y).any() and (gap := cells.census.faults.get((Finding.GAP, label))):
            raise gap.error()
        cells.census.note(Finding.UNLABELLED, "", np.isnan(y).sum())
        return y

    def block(self, batch: Batch) -> tuple[Block, Census]:
        """Encode the rows whose label the model knows."""
        x, cells = self.read(batch)
        y = self.targets(cells, batch)
        # As in Spark, a row without weight still gives the curves a threshold.
        block = Block(x, y, cells.weight, offset=cells.offset, beside=cells.beside)
        is_known = y >= 0 if self.model.labels else ~np.isnan(y)
        return block if is_known.all() else block.take(np.flatnonzero(is_known)), Census(cells.census.counts)

    def load(self, runtime: Runtime, source: Input, prefix: str = "") -> tuple[Dataset[Block], int]:
        """Read the input into labelled blocks, and count the rows read. `prefix` begins each notice."""
        splits = source.splits(self.roles)
        if not splits:
            raise source.empty_error()
        loaded = runtime.engine.load(splits, self.block)
        censuses = loaded.collect(itemgetter(1))
        census = sum(censuses, Census())
        if not census.rows:
            raise source.empty_error()
        self.announce(census, runtime.reporter, prefix)
        return loaded.transform(_numbered, range(len(censuses))), census.rows

    def announce(self, census: Census, reporter: Reporter, prefix: str = "") -> None:
        census.announce(reporter, self.design.filled_columns, prefix)
        warn_of_ranges(self.model, census, reporter, prefix)


def _numbered(loaded: tuple[Block, Census], number: int) -> Block:
    return replace(loaded[0], number=number)
