"""--reasons and --contributions: each column's part of a margin, measured from that of the training mean."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import InputError, SettingError, flag
from mlsgd_cli.core.limits import MAX_CONTRIBUTIONS
from mlsgd_cli.data import Floats, Ints, Kind
from mlsgd_cli.matrix import Matrix, packed, row_ranges, side_by_side
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.settings.scoring import ScoreOptions

_ROUND_OFF = 1e-12  # A filled gap lies at the mean, and must not become a reason by the last bit.


class Explainer(NamedTuple):
    """Splits each margin among its sources: a column, the columns of a cross, or one feature of a vector."""

    options: ScoreOptions
    weights: Weights  # With any offset as a last feature.
    sources: Ints  # For each of the weights' columns.
    names: list[str]

    @classmethod
    def of(cls, model: Model, options: ScoreOptions) -> "Explainer":
        weights = model.weights
        if weights.means is None:
            reason = "the mlsgd that saved this model kept none" if model.training else "Spark saves none"
            raise InputError(
                f"{flag('reasons')} and {flag('contributions')} need the features' training means, and {reason}."
            )
        sources, names, of_vectors = _sources(model)
        if options.contributions and of_vectors > MAX_CONTRIBUTIONS:
            raise SettingError(
                f"{flag('contributions')} would write {of_vectors:,} columns for the features of a vector, and the "
                f"limit is {MAX_CONTRIBUTIONS:,}. {flag('reasons')} takes any number."
            )
        if model.offset and not options.no_offset:
            coefficients, means = np.append(weights.coefficients, 1.0), np.append(weights.means, weights.mean_offset)
            weights = replace(weights, coefficients=coefficients[None], means=means)
            names = list(dict.fromkeys([*names, model.offset.column]))
            sources = np.append(sources, names.index(model.offset.column))
        return cls(options, weights, sources, names)

    def columns(self, x: Matrix, offset: Floats | None, explained: Ints) -> Iterator[tuple[str, Any]]:
        """Yield the output's columns. `explained` gives each row the class whose margin is split."""
        if offset is not None:
            x = packed(side_by_side([x, Matrix.dense(offset)]))
        rows, count = x.rows, self.options.reasons
        width = len(self.names) if self.options.contributions else 0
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
        names = pa.array([*self.names, None], pa.string())
        for number, (sources, sizes) in enumerate(zip(reasons, effects, strict=True), 1):
            yield f"reason_{number}", names.take(np.where(sizes > 0, sources, len(self.names)))
            yield f"reason_{number}_effect", pa.array(sizes, mask=sizes <= 0)
        if self.options.contributions:
            yield from zip((f"contribution_{name}" for name in [*self.names, "base"]), contributions, strict=True)

    def _by_source(self, x: Matrix, row: int) -> tuple[Matrix, Floats]:
        """Return each source's part of the margins under one row of coefficients, and of the training mean's."""
        assert self.weights.means is not None
        coefficients = self.weights.coefficients[row]
        is_used, count = self.sources >= 0, max(len(self.names), 1)
        at_mean = np.bincount(self.sources[is_used], (coefficients * self.weights.means)[is_used], count)
        return x.sums_by_group(coefficients, self.sources, count), at_mean.astype(np.float64)


def _sources(model: Model) -> tuple[Ints, list[str], int]:
    """Return each feature's source (-1 for an unused one of a vector), their names, and how many are of vectors."""
    design, weights = model.design, model.weights
    numbers: dict[str, int] = {}
    of_vectors = 0
    sources = np.full(len(weights.columns), -1)
    bounds = np.searchsorted(weights.columns, design.starts)
    for term, start, end in zip(design.terms, bounds, bounds[1:], strict=False):
        if term.inputs[0].kind is Kind.VECTOR:
            used = start + np.flatnonzero(weights.coefficients[:, start:end].any(axis=0))
            names = design.names(weights.columns[used].tolist())
            sources[used] = [numbers.setdefault(name, len(numbers)) for name in names]
            of_vectors += len(used)
        else:
            sources[start:end] = numbers.setdefault(":".join(term.columns), len(numbers))
    return sources, list(numbers), of_vectors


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
