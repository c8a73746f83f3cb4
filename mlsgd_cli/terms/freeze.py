"""Fixing the encoding: each column's mean or levels, from the training rows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Seen
from mlsgd_cli.columns.levels import LevelCounts
from mlsgd_cli.columns.plan import Plan
from mlsgd_cli.columns.roles import Roles
from mlsgd_cli.core.batch import Column, Kind
from mlsgd_cli.core.block import Floats, column_sums
from mlsgd_cli.core.errors import DataError, counted, listing, quoted
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.core.moments import Moments, moments_of
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.terms.design import Categorical, Feature, Numeric, Vector

_LEAST_IDENTIFIER_CELLS = 50
Statistics = tuple[float, Floats, tuple[Moments, ...], tuple[LevelCounts, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Needs:
    columns: tuple[Column, ...]
    booleans: frozenset[str]
    irregular: tuple[str, ...]  # Numbers with gaps, or read as text. Their means are taken one by one.
    texts: tuple[str, ...]
    max_categories: int

    def statistics(self, cells: Cells, weights: Floats) -> Statistics:
        """One block's share of the means and level counts. `weights` is zero outside the training rows."""
        columns = (cells.column(name, name in self.booleans) for name in self.irregular)
        rows = weights > 0
        levels = tuple(LevelCounts.of(cells.texts[name], rows, self.max_categories) for name in self.texts)
        filled = (cells.texts[name].counts(rows)[cells.texts[name].is_filled].sum() for name in self.texts)
        with np.errstate(over="ignore", invalid="ignore"):
            means = tuple(moments_of(np.nan_to_num(c)[:, None], weights * ~np.isnan(c), False) for c in columns)
            return float(weights.sum()), column_sums(cells.numbers, weights), means, levels, tuple(map(int, filled))


def needs(plan: Plan, roles: Roles, census: Census, options: ColumnOptions) -> Needs:
    numbers = [column.name for column in plan.columns if column.kind is Kind.NUMBER]
    irregular = tuple(name for name in numbers if name in roles.undecided or census.counts[Seen.GAP, name])
    texts = tuple(column.name for column in plan.columns if column.kind is Kind.TEXT)
    return Needs(plan.columns, plan.booleans, irregular, texts, options.max_categories)


def scalar_features(
    plan: Needs, roles: Roles, statistics: Statistics, keep_identifiers: bool, reporter: Reporter
) -> dict[str, Feature]:
    weight, sums, irregular, level_counts, filled_counts = statistics
    if not weight:
        raise DataError("No training row has both a label and a weight above zero.")
    means = dict(zip(roles.named(Kind.NUMBER), (sums / weight).tolist(), strict=True))
    means |= {name: float(moments.mean[0]) for name, moments in zip(plan.irregular, irregular, strict=True)}
    features: dict[str, Feature] = {name: Numeric(name, mean, name in plan.booleans) for name, mean in means.items()}
    identifiers = []
    for name, counts, filled in zip(plan.texts, level_counts, filled_counts, strict=True):
        distinct = counts.distinct - (counts.values.index("").as_py() >= 0)
        is_identifier = filled >= _LEAST_IDENTIFIER_CELLS and 2 * distinct > filled
        if is_identifier and name in roles.undecided and not keep_identifiers:
            identifiers.append(name)
        else:
            features[name] = _categorical(name, counts, reporter)
    if identifiers:
        reporter.warn(
            f"Left out columns that look like identifiers: {listing(identifiers)}. "
            "--id-cols copies one to the predictions; --categorical-cols makes it a feature."
        )
    return features


def _categorical(name: str, counts: LevelCounts, reporter: Reporter) -> Categorical:
    levels = tuple(sorted(counts.most_frequent()))
    if counts.distinct > len(levels):
        reporter.warn(
            f"Column {quoted(name)} keeps its {counted(len(levels), 'most frequent level')} (--max-categories). "
            "The others count as unseen."
        )
    spellings = Counter(level.casefold() for level in levels)
    if alike := [level for level in levels if spellings[level.casefold()] > 1]:
        reporter.warn(f"Column {quoted(name)} has separate levels that differ only in case: {listing(alike, 6)}.")
    return Categorical(name, levels, len(levels))


def table_vector(column: Column, census: Census) -> Vector:
    (size, place), *others = census.widths[column.name].items()
    if others:
        raise DataError(
            f"Column {quoted(column.name)} has vectors of {size:,} values ({place}) "
            f"and of {others[0][0]:,} ({others[0][1]})."
        )
    return Vector(column.name, size, column.slot_names if len(column.slot_names or ()) == size else None)


def libsvm_vector(column: str, census: Census, index_base: int | None, num_features: int | None) -> Vector:
    base = int((Seen.INDEX_ZERO, column) not in census.faults) if index_base is None else index_base
    size = max(max(census.widths[column]) - base, 1)
    if size > MAX_FEATURES:
        raise DataError(f"The indices make {size:,} features; the limit is {MAX_FEATURES:,}.")
    if num_features is not None and num_features < size:
        raise DataError(f"The indices make {size:,} features, more than --num-features {num_features}.")
    return Vector(column, num_features or size, index_base=base)
