"""--reasons and --contributions: each column's part of a margin, measured from that of the training mean."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import InputError, SettingError, flag
from mlsgd_cli.core.limits import MAX_CONTRIBUTIONS
from mlsgd_cli.data import Floats, Ints, Kind
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.effect import Effect
from mlsgd_cli.effects.listing import effects_of
from mlsgd_cli.effects.words import WordEffect
from mlsgd_cli.matrix import Matrix, packed, row_ranges, side_by_side
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.terms import Design, Frame

_ROUND_OFF = 1e-12  # A filled gap lies at the mean, and must not become a reason by the last bit.


class Explainer(NamedTuple):
    """Splits each margin among its sources: a column, the columns of a cross, or one feature of a vector."""

    reasons: int
    with_contributions: bool
    weights: Weights  # With any offset as a last feature.
    sources: Ints  # For each of the weights' columns.
    names: pa.Array
    stepped: Mapping[int, tuple[Effect, pa.Array]]  # The sources that a row names by its level or bin, and those names.

    def columns(
        self, x: Matrix, offset: Floats | None, explained: Ints, frame: Frame | None, design: Design
    ) -> Iterator[tuple[str, Any]]:
        """Yield the output's columns. `explained` gives each row the class whose margin is split."""
        if offset is not None:
            x = packed(side_by_side([x, Matrix.dense(offset)]))
        rows, count = x.rows, self.reasons
        width = len(self.names) if self.with_contributions else 0
        reasons, effects = np.zeros((count, rows), np.intp), np.zeros((count, rows))
        contributions = np.zeros((width + 1, rows))
        for row in np.unique(explained).tolist():
            members = np.flatnonzero(explained == row)
            sums, at_mean = self._by_source(x.take_rows(members), row)
            contributions[-1, members] = self.weights.intercepts[row] + at_mean.sum()
            if width:
                contributions[:-1, members] = (sums.to_dense() - at_mean).T
            if count:
                reasons[:, members], effects[:, members] = _largest(sums, at_mean, count)
        names = self._with_steps(reasons, frame, design) if frame and self.stepped else self.names
        for number, (sources, sizes) in enumerate(zip(reasons, effects, strict=True), 1):
            yield f"reason_{number}", names.take(pa.array(sources, mask=sizes <= 0))
            yield f"reason_{number}_effect", pa.array(sizes, mask=sizes <= 0)
        if self.with_contributions:
            titles = (f"contribution_{name}" for name in [*self.names.to_pylist(), "base"])
            yield from zip(titles, contributions, strict=True)

    def _with_steps(self, reasons: Ints, frame: Frame, design: Design) -> pa.Array:
        """Add the names of levels and bins to those of the sources, and point `reasons` to them."""
        names = [self.names]
        for source in self.stepped.keys() & set(np.unique(reasons).tolist()):
            effect, own = self.stepped[source]
            data_rows, table_rows = effect.named_members(frame, design)
            by_row = np.full(frame.rows, source)
            by_row[data_rows] = sum(map(len, names)) + table_rows
            reasons[:] = np.where(reasons == source, by_row, reasons)
            names.append(own)
        return pa.concat_arrays(names)

    def _by_source(self, x: Matrix, row: int) -> tuple[Matrix, Floats]:
        """Return each source's part of the margins under one row of coefficients, and of the training mean's."""
        assert self.weights.means is not None
        coefficients = self.weights.coefficients[row]
        is_used, count = self.sources >= 0, max(len(self.names), 1)
        at_mean = np.bincount(self.sources[is_used], (coefficients * self.weights.means)[is_used], count)
        return x.sums_by_group(coefficients, self.sources, count), at_mean.astype(np.float64)


def explainers(model: Model, options: ScoreOptions, *, has_columns: bool) -> list[Explainer]:
    """Return what writes the reasons and the contributions. Only the reasons can go by feature."""
    if model.weights.means is None:
        reason = "the mlsgd that saved this model kept none" if model.training else "Spark saves none"
        raise InputError(
            f"{flag('reasons')} and {flag('contributions')} need the features' training means, and {reason}."
        )
    if not (options.reasons and options.reasons_by == "feature" and has_columns):
        found = [_by_column(model, options)]
    else:
        found = [_by_feature(model, options.reasons)]
        found += [_by_column(model, replace(options, reasons=0))] if options.contributions else []
    return (
        [_with_offset(own, model.offset.column) for own in found] if model.offset and not options.no_offset else found
    )


def _with_offset(explainer: Explainer, column: str) -> Explainer:
    weights, names = explainer.weights, explainer.names.to_pylist()
    names += [] if column in names else [column]
    assert weights.means is not None
    coefficients, means = np.append(weights.coefficients, 1.0), np.append(weights.means, weights.mean_offset)
    return explainer._replace(
        weights=replace(weights, coefficients=coefficients[None], means=means),
        sources=np.append(explainer.sources, names.index(column)),
        names=pa.array(names, pa.string()),
    )


def _by_column(model: Model, options: ScoreOptions) -> Explainer:
    design, weights = model.design, model.weights
    numbers: dict[str, int] = {}
    of_vectors = 0
    sources = np.full(len(weights.columns), -1)  # It stays -1 for an unused feature of a vector.
    bounds = np.searchsorted(weights.columns, design.starts)
    for term, start, end in zip(design.terms, bounds, bounds[1:], strict=False):
        if term.inputs[0].kind is Kind.VECTOR:
            used = start + np.flatnonzero(weights.coefficients[:, start:end].any(axis=0))
            names = design.names(weights.columns[used].tolist())
            sources[used] = [numbers.setdefault(name, len(numbers)) for name in names]
            of_vectors += len(used)
        else:
            sources[start:end] = numbers.setdefault(":".join(term.columns), len(numbers))
    if options.contributions and of_vectors > MAX_CONTRIBUTIONS:
        raise SettingError(
            f"{flag('contributions')} would write {of_vectors:,} columns for the features of a vector, and the "
            f"limit is {MAX_CONTRIBUTIONS:,}. {flag('reasons')} takes any number."
        )
    return Explainer(options.reasons, options.contributions, weights, sources, pa.array(numbers, pa.string()), {})


def _by_feature(model: Model, reasons: int) -> Explainer:
    """Make a source of each effect of the table, of each word, and of each feature of a vector."""
    design, weights = model.design, model.weights
    assert weights.means is not None
    owners, means = design.owners(weights.columns), weights.means.copy()
    sources, names, stepped = np.full(len(owners), -1), list[str](), {}
    for effect in effects_of(model):
        own = np.flatnonzero(np.isin(owners, effect.numbers))
        if isinstance(effect, WordEffect):
            means[own] = 0  # Or a word that the text lacks could be a reason.
            own_names = effect.feature_names().take(weights.columns[own] - design.starts[effect.numbers[0]]).to_pylist()
        elif effect.terms[0].inputs[0].kind is Kind.VECTOR:
            own_names = design.names(weights.columns[own].tolist())
        else:
            own_names = [effect.column]
            if isinstance(effect, ColumnEffect) or effect.is_steps:
                stepped[len(names)] = effect, effect.feature_names()
        sources[own] = len(names) + np.arange(len(own_names))
        names += own_names
    return Explainer(reasons, False, replace(weights, means=means), sources, pa.array(names, pa.string()), stepped)


def _largest(sums: Matrix, at_mean: Floats, count: int) -> tuple[Ints, Floats]:
    """Find each row's sources with the largest effects, and those effects. Both are `count` x n."""
    reasons, effects = np.zeros((sums.rows, count), np.intp), np.zeros((sums.rows, count))
    longest = int(sums.row_lengths().max(initial=0))
    # Of the sources that a row leaves empty, only these can be among its largest.
    likely = np.sort(np.argsort(at_mean, kind="stable")[: longest + count])
    for rows in row_ranges(sums.rows, len(likely) + longest + 1):
        sources, values = _candidates(sums.take_rows(rows), likely)
        raised = values - at_mean[sources]
        raised[~(raised > _ROUND_OFF * np.abs(at_mean[sources]))] = 0
        best = np.argsort(-raised, axis=1, kind="stable")[:, :count]
        reasons[rows, : best.shape[1]] = np.take_along_axis(sources, best, 1)
        effects[rows, : best.shape[1]] = np.take_along_axis(raised, best, 1)
    return reasons.T, effects.T


def _candidates(sums: Matrix, likely: Ints) -> tuple[Ints, Floats]:
    """List each row's sources and sums: the likely ones, then the others that it fills. NaN pads the rows."""
    values = sums.take_columns(likely).to_dense()
    sources = np.broadcast_to(likely, values.shape)
    if len(likely) == sums.width:
        return sources, values
    counts = sums.row_lengths()
    is_filled = np.arange(counts.max(initial=0)) < counts[:, None]
    others, other_sums = np.zeros(is_filled.shape, np.intp), np.full(is_filled.shape, np.nan)
    _, filled, filled_sums = sums.entries()
    others[is_filled] = filled
    other_sums[is_filled] = np.where(np.isin(filled, likely), np.nan, filled_sums)
    return np.hstack([sources, others]), np.hstack([values, other_sums])
