"""One term in the search, in coordinates where its own Hessian is diagonal and its penalty a plain ridge."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa

from mlsgd_cli.auto.evidence import evidence_for
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix import Grid, Matrix, basis_columns, gram_of_band
from mlsgd_cli.solvers.optimality import minimise_quadratic
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.terms import Cross, Design, Smooth, Term
from mlsgd_cli.terms.cross import encoded_once
from mlsgd_cli.terms.smooth import KNOTS
from mlsgd_cli.terms.surface import pure_basis

DIRECTIONS = 64  # Of a basis, those that are kept at first. The rest vary too little to tell a term's worth by.
MOST_FEATURES = 400  # Of a term that has no basis and is not one-hot.
_ROUGHNESS_COST = 2.5  # In log evidence. A curve that is smooth and has few knots reads better, so it wins a near tie.
_LARGEST_TABLE = 1 << 12


@dataclass(eq=False)
class Component:
    """Its arrays are replaced and never changed, so that a shallow copy is a snapshot."""

    term: Term
    x: Matrix
    basis: Floats | None  # Coordinates x features. None for a one-hot term, whose Hessian is diagonal as it is.
    is_required: bool = False
    is_pinned: bool = False  # The user has set its strength.
    is_refined: bool = False  # It has been offered more knots.
    strength: float = 1.0
    log_evidence: float = 0.0
    coordinates: Floats = field(default_factory=lambda: np.zeros((1, 1)))  # K x r.
    curvatures: Floats = field(default_factory=lambda: np.zeros((1, 1)))  # K x r, along the rotated axes.
    rotation: Floats | None = None  # K x r x r.
    most_variance: float = 1.0  # Of any height, at a strength of 1.

    @classmethod
    def of(cls, term: Term, sample: SearchSample, directions: int = DIRECTIONS, standardization: bool = True) -> Self:
        x = encoded_once(term, sample.frame)
        if isinstance(term, Smooth) and term.bases:
            return cls._on_grid(term, x, [pure_basis(term, term.shares)], directions)
        if term.bases:
            return cls._on_grid(term, x, list(term.bases), directions)
        if term.is_one_hot and not term.is_scaled:
            return cls(term, x, None)
        spreads = np.sqrt(x.gram(sample.learning_weights, full=False).squares)
        is_scaled = term.is_scaled and standardization
        return cls(term, x, np.diag(1 / np.where(is_scaled & (spreads > 0), spreads, 1.0)))

    @classmethod
    def of_surface(cls, parts: tuple[Term, ...], sample: SearchSample, directions: int = DIRECTIONS) -> Self:
        """Make a pure cross."""
        grids = [sample.axis(part) for part in parts]
        bases = [pure_basis(part, sample.shares(part)) for part in parts]
        return cls._on_grid(Cross(parts=parts), Matrix.of(reduce(Grid.crossed, grids)), bases, directions)

    @classmethod
    def _on_grid(cls, term: Term, x: Matrix, bases: list[Floats], directions: int) -> Self:
        # The directions of an axis are in order of their variance over the rows, which falls about as 1 / rank².
        ranks = reduce(
            np.multiply.outer, [np.where(basis.any(axis=0), 1.0 + np.arange(len(basis)), np.inf) for basis in bases]
        )
        parts = term.parts if len(bases) > 1 else [term]
        for axis, part in enumerate(parts):
            if not isinstance(part, Smooth):
                ranks = ranks / np.sqrt(1.0 + np.arange(part.size)).reshape(-1, *[1] * (len(bases) - axis - 1))
        order = ranks.ravel().argsort(kind="stable")[: max(min(directions, np.isfinite(ranks).sum()), 1)]
        basis = basis_columns(bases, order)
        most_variance = float((basis**2).sum(axis=0).max()) if len(bases) > 1 else 0.0
        return cls(term, x, basis, most_variance=most_variance)

    @classmethod
    def of_combinations(cls, parts: tuple[Term, ...], sample: SearchSample) -> Self:
        """Make a cross of one-hot terms, with a feature for each combination."""
        cells: Ints = np.zeros(sample.frame.rows, np.int64)
        width = 1
        for part in parts:
            cells, width = cells * (part.size + 1) + sample.codes(part), width * (part.size + 1)
        if width > _LARGEST_TABLE:
            encoded = pa.array(cells).dictionary_encode()
            cells, width = encoded.indices.to_numpy(), len(encoded.dictionary)
        return cls(Cross(parts=parts), Matrix.one_hot(cells, width), None)

    @property
    def freedom(self) -> Floats:
        """How far the rows, and not the prior, settle each coordinate."""
        return self.curvatures / (self.curvatures + self.strength)

    def diagonalise(self, residuals: Residuals) -> Self:
        """Measure the Hessian. Each step also moves the intercept, so it is that of the centred features."""
        if self.basis is None:
            self.curvatures = self.x.rmatvec(residuals.curvatures)
        else:
            curvatures, self.rotation = np.linalg.eigh(self._hessians(self.basis, residuals.curvatures))
            self.curvatures = np.maximum(curvatures, 0)
        if self.coordinates.shape != self.curvatures.shape:
            self.coordinates = np.zeros_like(self.curvatures)
        return self

    def _hessians(self, basis: Floats, curvatures: Floats) -> Floats:
        grid = self.x.sole_part
        if not isinstance(grid, Grid):
            return np.array([basis @ self.x.gram(own).scatter @ basis.T for own in curvatures])
        grams = (gram_of_band(band, grid.sizes, grid.reaches) for band in grid.band(curvatures))
        sums = grid.rmatvec(curvatures) @ basis.T / np.sqrt(np.maximum(curvatures.sum(axis=1, keepdims=True), 1e-300))
        return np.array(
            [gram.matvec(basis) @ basis.T - np.outer(own, own) for gram, own in zip(grams, sums, strict=True)]
        )

    def _rotated(self, vectors: Floats) -> Floats:
        return vectors if self.rotation is None else (vectors[:, None] @ self.rotation)[:, 0]

    def scores(self, residuals: Residuals) -> Floats:
        """Minus the loss's gradient along the rotated axes, as it would be without this term."""
        sums = self.x.rmatvec(residuals.values)
        if self.basis is None:
            return sums + self.curvatures * self.coordinates
        return self._rotated(sums @ self.basis.T) + self.curvatures * self._rotated(self.coordinates)

    def weigh(self, scores: Floats, noise: float, largest_effect: float) -> Self:
        """Choose the strength by the evidence. A floor keeps a cell with few rows or none from taking a wild value."""
        self.log_evidence, strength = evidence_for(
            scores, self.curvatures, noise, self.most_variance * noise / largest_effect**2
        )
        if isinstance(self.term, Smooth):
            self.log_evidence -= _ROUGHNESS_COST * (self.term.is_rough + 2 * ((self.term.requested or 0) > KNOTS))
        self.strength = self.strength if self.is_pinned else strength
        return self

    def optimum(self, scores: Floats) -> Floats:
        """The coordinates that minimise the quadratic model, with the other terms held."""
        inverse = 1 / (self.curvatures + self.strength)
        if self.rotation is None:  # The intercept takes the levels' mean, which it can at no penalty.
            pulled = self.curvatures * inverse
            mean = (scores * inverse).sum(axis=1) / np.maximum(pulled.sum(axis=1), 1e-300)
            return np.asarray(scores * inverse - mean[:, None] * pulled)
        if self.term.direction:
            return self._monotone_optimum(self.rotation[0], scores[0])[None]
        return (self.rotation @ (scores * inverse)[:, :, None])[:, :, 0]

    def _monotone_optimum(self, rotation: Floats, scores: Floats) -> Floats:
        zeros = np.zeros(len(scores))
        limits = Design((self.term,)).slot_rules(np.arange(self.term.size)).limits
        hessian = rotation * (self.curvatures[0] + self.strength) @ rotation.T
        return minimise_quadratic(zeros, -rotation @ scores, hessian, Penalty(zeros, None, limits))[0]

    def margins(self, coordinates: Floats) -> Floats:
        return self.x.matvec(coordinates if self.basis is None else coordinates @ self.basis)

    def copy(self) -> Self:
        return replace(self)
