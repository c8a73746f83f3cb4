"""A fitted model: how to encode, what to multiply by, and how to decide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core import InputError, counted
from mlsgd_cli.data import DateStyle, Floats, Ints, SlotRules
from mlsgd_cli.data.formula import NO_COMPUTED_COLUMNS, ComputedColumns
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Matrix, positions_in
from mlsgd_cli.metrics.inference import Inference
from mlsgd_cli.metrics.intervals import ErrorSummary
from mlsgd_cli.metrics.profile import Profile
from mlsgd_cli.settings.columns import Offset
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.fitting import ClassWeights, FitParams
from mlsgd_cli.terms import Design, bounded


@dataclass(frozen=True)
class Weights:
    """Coefficients for some of the features. All others are zero, so a model can be 2^31 wide and small."""

    columns: Ints  # Sorted.
    coefficients: Floats  # K x len(columns). K is 1 unless the model is multinomial.
    intercepts: Floats
    spreads: Floats | None = None  # The columns' standard deviations in training.
    means: Floats | None = None  # Their weighted means.
    mean_offset: float = 0.0

    @property
    def standardised(self) -> Floats:
        """Coefficients times standard deviations, or as they are where those are not known."""
        return self.coefficients if self.spreads is None else self.coefficients * self.spreads

    def at(self, columns: Ints) -> Floats:
        return values_at(columns, self.columns, self.coefficients)

    def widened(self, columns: Ints) -> "Weights":
        """Return the weights of other columns, with zeros for those that had none."""
        spreads, means = (
            None if own is None else values_at(columns, self.columns, own) for own in (self.spreads, self.means)
        )
        return Weights(columns, self.at(columns), self.intercepts, spreads, means, self.mean_offset)


def values_at(wanted: Ints, columns: Ints, values: Floats) -> Floats:
    """Look up the wanted columns in values whose last axis is `columns`. The others are zero."""
    positions, is_found = positions_in(columns, wanted)
    found = np.zeros((*values.shape[:-1], len(wanted)))
    found[..., is_found] = values[..., positions[is_found]]
    return found


class LatestTime(NamedTuple):
    """The latest time that a model learned from."""

    column: str
    time: float  # A number as it is, or a date as its seconds since 1970 in UTC.
    style: DateStyle | None  # None for numbers.

    def shown(self, before: float = 0.0) -> str | float:
        """Return the time, or one that is so much earlier, as JSON gives it."""
        if self.style is None:
            return self.time - before
        return str(np.datetime64(round(self.time - before), "s")).removesuffix(":00").removesuffix("T00:00")


@dataclass(frozen=True)
class Model:
    family: Family
    design: Design
    weights: Weights
    labels: Labels | None = None
    rule: Thresholds = field(default_factory=Thresholds)
    label_col: str = DEFAULT_LABEL
    weight_col: str | None = None
    id_cols: tuple[str, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)  # The settings, under Spark's names.
    training: Mapping[str, Any] = field(default_factory=dict)  # How the fit went. Empty for Spark's own saves.
    # These are None for a model that Spark or format version 1 saved.
    settings: Mapping[str, Any] | None = None  # What trains it again, under the flags' names.
    provenance: Mapping[str, Any] | None = None
    profile: Profile | None = None
    offset: Offset | None = None
    inference: Inference | None = None
    computed: ComputedColumns = NO_COMPUTED_COLUMNS
    errors: ErrorSummary | None = None  # Of a regression that was measured out of sample.
    latest: LatestTime | None = None

    @property
    def algorithm(self) -> str:
        return self.family.algorithm

    @property
    def multinomial(self) -> bool:
        return self.family.is_multinomial

    @property
    def metric_names(self) -> tuple[str, ...]:
        return tuple(self.family.metrics(self.classes))

    @property
    def classes(self) -> int:
        return len(self.labels.names) if self.labels else 0

    @property
    def threshold(self) -> float:
        """The cut for two classes: on the margin for an SVM, else on the probability."""
        if self.rule.thresholds:
            return self.rule.thresholds[-1] / sum(self.rule.thresholds)
        return self.family.default_threshold if self.rule.threshold is None else self.rule.threshold

    @property
    def margin_columns(self) -> list[str]:
        """The columns that the terms and any offset read. Some may be computed."""
        return [*self.design.columns, *([self.offset.column] if self.offset else [])]

    @property
    def input_columns(self) -> list[str]:
        """The columns of the raw table that scoring reads."""
        return self.computed.inputs_of(self.margin_columns)

    @property
    def class_weights(self) -> ClassWeights:
        weights: ClassWeights = FitParams.from_spark_names(self.params).get("class_weights", ())
        return weights

    @property
    def slot_rules(self) -> SlotRules:
        columns = self.weights.columns
        bounds = FitParams.from_spark_names(self.params).get("bound")
        rules = self.design.slot_rules(columns)
        return bounded(rules, self.design.names(columns.tolist()), bounds) if bounds else rules

    def narrowed(self, x: Matrix) -> Matrix:
        """Drop the features that have no coefficient from encoded rows."""
        return x.take_columns(self.weights.columns)

    def margins(self, narrowed: Matrix, offset: Floats | None = None) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            products = narrowed.matvec(self.weights.coefficients)
            is_finite = np.isfinite(products)
            if offset is not None:
                products += offset
                is_finite &= np.isfinite(products) | np.isneginf(offset)  # An exposure of zero predicts nothing.
        if not is_finite.all():
            raise InputError("Some values are so large that their score overflows.")
        products += self.weights.intercepts[:, None]
        return products

    def decide(self, margins: Floats, probabilities: Floats | None) -> Ints:
        """Return each row's class number. As in Spark, a tie goes to the lower class."""
        if probabilities is None:
            return np.asarray(margins[0] > self.threshold, np.intp)
        if not self.multinomial or self.rule.threshold is not None:
            return np.asarray(probabilities[1] > self.threshold, np.intp)
        if self.rule.thresholds:
            with np.errstate(divide="ignore", invalid="ignore"):
                probabilities = np.nan_to_num(probabilities / np.array(self.rule.thresholds)[:, None])
        best: Ints = probabilities.argmax(axis=0)
        return best

    def coefficients_for(self, design: Design, columns: Ints) -> tuple[Floats, int]:
        """Return the coefficients for another design's columns, matched by name, and how many were matched."""
        if self.design.is_nameless or design.is_nameless:
            grows = all(e.lone_vector and e.lone_vector.index_base is not None for e in (self.design, design))
            if not grows and self.design.width != design.width:
                raise InputError(
                    f"The initial model has {counted(self.design.width, 'feature')} and the data has "
                    f"{design.width:,}, and there are no names to match them by."
                )
            return self.weights.at(columns), int((columns < self.design.width).sum())
        known = {_loose(name): at for at, name in enumerate(self.design.names(range(self.design.width)))}
        sources = np.array([known.get(_loose(name), -2) for name in design.names(columns.tolist())], np.int64)
        return self.weights.at(sources), int((sources >= 0).sum())


def _loose(name: str) -> str:
    """Fold the case of a feature's column, but not that of its level."""
    column, mark, level = name.partition("=")
    return column.strip().casefold() + mark + level
