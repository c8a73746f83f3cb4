"""`effects` with data: the rows that fall in each row of the table, with their labels and scores, in one pass."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.core import InputError, flag, quoted
from mlsgd_cli.data import Batch, Floats, add_all
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.effect import STEPS, Members
from mlsgd_cli.effects.table import EffectTable, Observed, Part
from mlsgd_cli.matrix import Matrix, row_ranges
from mlsgd_cli.metrics.profile import Aspect, Distribution, stability_index
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, open_for
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.terms import Frame


def with_observations(table: EffectTable, runtime: Runtime, settings: Settings) -> EffectTable:
    model, columns = table.model, settings.group(ColumnOptions)
    extra = ExtraColumns(label_col=columns.label_col, weight_col=columns.weight_col, drop_cols=columns.drop_cols)
    source = open_for(runtime, model, settings.data, extra)
    schema = source.schemas[0]
    if schema.format == "libsvm" and not model.design.lone_vector:
        raise InputError(f"{schema.source} is libsvm, and the model's effects go by the columns of a table.")
    is_labelled = bool(columns.label_col) or schema.format == "libsvm" or schema.find(model.label_col) is not None
    if not is_labelled:
        runtime.reporter.warn(f"{schema.source} has no label {quoted(model.label_col)}, so the column actual is empty.")
    if model.weight_col and not columns.weight_col:
        runtime.reporter.warn(
            f"Here all rows count equally. {flag('weight-col')} {quoted(model.weight_col)} weighs them."
        )
    reader = ModelReader.of(model, source, replace(extra, labelled=is_labelled), runtime.reporter)
    deciles = _deciles_for_information(table) if is_labelled and model.classes == 2 else None
    sums = runtime.engine.scan(source.splits(reader.roles), partial(_sums, reader, table.parts, deciles or {}))
    if sums is None or not sums[2].rows:
        raise source.empty_error()
    by_part, by_decile, census = sums
    reader.announce(census, runtime.reporter)
    if not by_part[0][0].any():
        runtime.reporter.warn("No row has both a label and a weight, so none is counted.")
    parts = [part._replace(observed=_means(own, is_labelled)) for part, own in zip(table.parts, by_part, strict=True)]
    if deciles is None:
        return replace(table, parts=parts)
    binned = dict(zip(deciles, by_decile, strict=True))
    values = {
        part.effect.column: _information(own[:, part.rows.places(*STEPS)] if _is_binned(part) else binned.get(at))
        for at, (part, own) in enumerate(zip(table.parts, by_part, strict=True))
        if isinstance(part.effect, ColumnEffect)
    }
    return replace(table, parts=parts, information_values=values)


def _is_binned(part: Part) -> bool:
    return not len(part.rows.places("knot", "line")) or bool(len(part.rows.places("bin")))


def _deciles_for_information(table: EffectTable) -> dict[int, Distribution]:
    """Find the training deciles of each column that has no steps of its own, by its place among the parts."""
    columns = table.model.profile.columns if table.model.profile else ()
    known = {own.name: own for own in columns if own.aspect is Aspect.NUMBERS and own.slot is None}
    curved = {at: part.effect for at, part in enumerate(table.parts) if part.effect and not _is_binned(part)}
    names = {at: effect.terms[0].columns[0] for at, effect in curved.items() if isinstance(effect, ColumnEffect)}
    return {at: known[name] for at, name in names.items() if name in known}


def _sums(
    reader: ModelReader, parts: Sequence[Part], deciles: dict[int, Distribution], batch: Batch
) -> tuple[tuple[Floats, ...], tuple[Floats, ...], Census]:
    x, cells = reader.read(batch)
    y = reader.targets(cells, batch) if reader.roles.label else np.zeros(batch.rows)
    frame, everyone = Frame(cells), np.arange(batch.rows)
    members = [part.effect.members(frame, reader.design) if part.effect else (everyone, 0 * everyone) for part in parts]
    members += [(everyone, own.bins_of(frame.numbers(own.name))) for own in deciles.values()]
    sizes = [*(len(part.rows.kinds) for part in parts), *(len(own.counts) for own in deciles.values())]

    def of_some(rows: slice) -> tuple[Floats, ...]:
        amounts = _amounts(reader.model, x, cells, y, rows)
        return tuple(_added_up(amounts, rows, own, size) for own, size in zip(members, sizes, strict=True))

    ranges = row_ranges(batch.rows, 2 * len(reader.model.weights.intercepts)) if batch.rows else [slice(0, 0)]
    sums = add_all(map(of_some, ranges))
    return sums[: len(parts)], sums[len(parts) :], Census(cells.census.counts)


def _amounts(model: Model, x: Matrix, cells: Cells, y: Floats, rows: slice) -> Floats:
    """Return what each row adds: 1, its weight times any exposure, and its weighted labels and scores by class."""
    offset = None if cells.offset is None else cells.offset[rows]
    margins, y = model.margins(x.take_rows(rows), offset), y[rows]
    weights = cells.weight[rows] * (y >= 0 if model.labels else ~np.isnan(y))
    probabilities = model.family.probabilities(margins)
    scores: Any = model.family.mean(margins)[None] if probabilities is None else probabilities[-len(margins) :]
    labels = np.arange(len(margins))[:, None] == y if model.multinomial else np.nan_to_num(y)[None]
    exposure = np.exp(offset) if offset is not None and model.family.link.name == "log" else 1.0
    return np.vstack([weights > 0, weights * exposure, weights * labels, weights * scores])


def _added_up(amounts: Floats, rows: slice, members: Members, size: int) -> Floats:
    data_rows, table_rows = members
    is_here = (data_rows >= rows.start) & (data_rows < rows.start + amounts.shape[1])
    data_rows, table_rows = data_rows[is_here] - rows.start, table_rows[is_here]
    return np.array([np.bincount(table_rows, own[data_rows], size) for own in amounts], np.float64)


def _means(sums: Floats, is_labelled: bool) -> Observed:
    means = np.divide(sums[2:], sums[1], out=np.full_like(sums[2:], np.nan), where=sums[1] > 0)
    actual, predicted = np.split(means, 2)
    return Observed(sums[0], actual if is_labelled else actual + np.nan, predicted)


def _information(sums: Floats | None) -> float | None:
    """The information value is the PSI between the two classes. Weights are scaled to rows, for its empty bins."""
    if sums is None or not sums[1].sum():
        return None
    in_rows = sums[0].sum() / sums[1].sum()
    positives = sums[len(sums) // 2]  # The last class's labels.
    negatives = np.where(np.isclose(positives, sums[1], 1e-12, 0), 0, sums[1] - positives)
    return stability_index(negatives * in_rows, positives * in_rows) if positives.any() and negatives.any() else None
