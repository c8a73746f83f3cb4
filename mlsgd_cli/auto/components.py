"""Terms that share one ridge strength, as the sample encodes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto.evidence import Residuals, evidence_for
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix import Matrix, packed
from mlsgd_cli.terms import Design, Term

_MOST_ROTATED = 256
_STRONGEST = 100.0  # Times the curvature. All the rows may yet find a use for what the sample cannot.
_MOST_CHANGE = 5.0  # Terms that overlap each look needless beside the others, so strengths move in steps.


class Axes(NamedTuple):
    """K x d sums of slopes and of curvatures, in the units that the penalty sees."""

    gradients: Floats
    curvatures: Floats
    rotation: Floats | None  # From the features to the axes.


@dataclass(frozen=True)
class Component:
    terms: tuple[Term, ...]
    slots: Ints  # Those of the terms' features that the sample fills.
    x: Matrix
    entries: int  # Its cells that are filled, which measure the search's work. A monotone curve fills all.
    scale: Floats | None = None  # What the penalty multiplies each coefficient by. None for indicators.
    strength: float = 0.0
    coefficients: Floats | None = None
    is_required: bool = False
    is_common: bool = False  # Its strength is the regParam itself.
    is_pinned: bool = False  # The user has set its strength.

    @classmethod
    def offered(cls, term: Term, sample: SearchSample) -> "Component":
        x = term.encode(sample.frame)
        return cls((term,), np.arange(term.size), packed(x), x.rows * x.width if term.direction else x.size)

    @classmethod
    def required(cls, terms: Sequence[Term], sample: SearchSample, standardization: bool) -> "Component":
        design = Design(tuple(terms))
        x = design.encode(sample.frame)
        slots = np.arange(design.width) if design.width <= x.size // 16 else np.union1d(x.used_columns(), [0])
        x = x.take_columns(slots)
        rules = design.slot_rules(slots)
        entries = int(x.nonzero_weights(np.ones(x.rows)).sum())
        learning = slice(sample.learning_rows)
        spreads = np.sqrt(x.take_rows(learning).gram(sample.rows.weight[learning], full=False).squares)
        scale = np.where(rules.is_scaled & standardization & (spreads > 0), spreads, 1.0) * rules.penalty_factor**0.5
        return cls(tuple(terms), slots, x, entries, None if (scale == 1).all() else scale, is_required=True)

    @property
    def name(self) -> str:
        return self.terms[0].spelling if self.terms else ""

    def axes(self, residuals: Residuals) -> Axes:
        """Sum the residuals along the features. A few that overlap are first rotated into directions that do not."""
        x, by_row = self.x, residuals.curvatures
        inverse = np.ones(x.width) if self.scale is None else 1 / np.where(self.scale > 0, self.scale, np.inf)
        gradients = -x.rmatvec(residuals.slopes) * inverse
        totals = by_row.sum(axis=1, keepdims=True)
        if x.width <= _MOST_ROTATED and self.entries > x.rows:
            scatter = x.gram(by_row.sum(axis=0)).scatter * np.outer(inverse, inverse)
            values, rotation = np.linalg.eigh(scatter)
            return Axes(gradients @ rotation, totals / totals.sum() * values * (values > 1e-10 * values[-1]), rotation)
        curvatures = x.mapped(np.square).rmatvec(by_row)
        if self.scale is not None:
            curvatures = np.maximum(curvatures - x.rmatvec(by_row) ** 2 / totals, 0) * inverse**2
        return Axes(gradients, curvatures, None)

    def proposed(self, residuals: Residuals) -> tuple["Component", float]:
        """Return the component with the strength that the residuals ask for and a first step, and its log evidence."""
        axes = self.axes(residuals)
        evidence = evidence_for(axes.gradients, axes.curvatures, residuals.noise)
        if axes.rotation is None:  # Row sums bound the joint curvature from above, so the step cannot overshoot.
            joint = self.x.rmatvec(residuals.curvatures * self.x.matvec(np.ones(self.x.width)))
            step = axes.gradients / (joint + evidence.strength)
        else:
            step = (axes.gradients / (axes.curvatures + evidence.strength)) @ axes.rotation.T
        return replace(self, strength=evidence.strength, coefficients=step), evidence.log_evidence

    def reviewed(self, residuals: Residuals) -> tuple["Component", float]:
        """Move the strength towards what the fitted coefficients call for, and return the log evidence too."""
        assert self.coefficients is not None
        axes = self.axes(residuals)
        sizes = self.coefficients if self.scale is None else self.coefficients * self.scale
        if axes.rotation is not None:
            sizes = sizes @ axes.rotation
        curvatures = axes.curvatures
        evidence = evidence_for((curvatures + self.strength) * sizes, curvatures, residuals.noise)
        if self.is_pinned or not sizes.any():
            return self, evidence.log_evidence
        freedom = float((curvatures / (curvatures + self.strength)).sum())
        wanted = min(residuals.noise * freedom / float((sizes**2).sum()), _STRONGEST * float(curvatures.max()))
        strength = float(np.clip(wanted, self.strength / _MOST_CHANGE, self.strength * _MOST_CHANGE))
        return replace(self, strength=strength), evidence.log_evidence
