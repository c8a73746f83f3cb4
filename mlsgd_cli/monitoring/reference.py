"""--against: a profile of other rows, in place of the one that a model saved of its training rows."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.core import InputError, SettingError, flag, matching_names
from mlsgd_cli.data import Batch, Bools
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.profile import Profile
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.bin_counts import have_weight, row_notes, usable_weight
from mlsgd_cli.monitoring.profiling import profile_columns, with_scores
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import DriftOptions
from mlsgd_cli.terms import Frame


def profile_against(runtime: Runtime, settings: Settings, model: Model) -> Profile:
    try:
        return _profile(runtime, settings, model)
    except (InputError, SettingError) as error:
        if flag("where") not in str(error) or not settings.group(DriftOptions).against_where:
            raise
        kind = SettingError if isinstance(error, SettingError) else InputError
        raise kind(str(error).replace(flag("where"), flag("against-where"), 1)) from error


def _profile(runtime: Runtime, settings: Settings, model: Model) -> Profile:
    """Summarise the rows by the steps that summarise training rows."""
    options, columns = settings.group(DriftOptions), settings.group(ColumnOptions)
    rows = replace(runtime.rows, where=options.against_where or runtime.rows.where)
    runtime = replace(runtime, rows=rows, read=replace(runtime.read, delta_version=None))
    extra = ExtraColumns(label_col=columns.label_col, with_offset=False)
    source = open_for(runtime, model, options.against, extra)
    schema = source.schemas[0]
    if schema.format == "libsvm" and not model.design.lone_vector:
        raise InputError(f"{schema.source} is libsvm, and {flag('against')} needs the model's columns.")
    dropped = tuple(name for name in columns.drop_cols if matching_names(name, (own.name for own in schema.columns)))
    weight = usable_weight(model, [own.name for name in dropped for own in schema.matching(name, "")], source.schemas)
    reader = ModelReader.of(
        model, source, replace(extra, kept=(weight,) if weight else (), drop_cols=dropped), runtime.reporter
    )
    loaded = (
        runtime.engine.load(splits, partial(_read, reader, weight)) if (splits := source.splits(reader.roles)) else None
    )
    notes = loaded.collect(itemgetter(2)) if loaded else []
    census = sum(notes, Census())
    if loaded is None or not census.rows:
        raise source.empty_error()
    census.announce(runtime.reporter, (), f"In {flag('against')}: ")
    has_weight = loaded.aggregate(_weighted_rows) > 0
    cells = loaded.transform(_numbered, range(len(notes)), has_weight)
    # What is unseen is what the model lacks, whichever rows it is compared with.
    seen = {column.name: column.seen for column in model.profile.columns} if model.profile else {}
    summaries = profile_columns(cells, model.design).columns
    profile = Profile(tuple(replace(column, seen=seen.get(column.name)) for column in summaries))
    blocks = cells.transform(_encoded, None, reader)
    scored = with_scores(replace(model, profile=profile), blocks, np.zeros(0))
    blocks.discard()
    assert scored.profile is not None
    return scored.profile


def _read(reader: ModelReader, weight: str | None, batch: Batch) -> tuple[Cells, Bools, Census]:
    _, cells = reader.read(batch)
    is_counted = have_weight(reader.kept_cells(batch)[weight], batch) if weight else np.ones(batch.rows, bool)
    return cells, is_counted, row_notes(cells.census)


def _weighted_rows(loaded: tuple[Cells, Bools, Census]) -> int:
    return int(loaded[1].sum())


def _numbered(loaded: tuple[Cells, Bools, Census], number: int, has_weight: bool) -> LabelledCells:
    """Mark the rows without weight as having no label, unless that is all of them."""
    cells, is_counted, _ = loaded
    return LabelledCells(cells, np.where(is_counted | (not has_weight), 0.0, np.nan), None, number)


def _encoded(rows: LabelledCells, _: None, reader: ModelReader) -> Block:
    return rows.block(reader.model.narrowed(reader.design.encode(Frame(rows.cells))))
