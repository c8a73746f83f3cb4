"""A spline whose penalty falls on its bends, or on its slopes, rather than on its heights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mlsgd_cli.columns.quantiles import Quantiles
from mlsgd_cli.core import Record, Reporter
from mlsgd_cli.core.limits import MAX_PIECES
from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.matrix import Grid, Matrix
from mlsgd_cli.terms import priors
from mlsgd_cli.terms.calls import Argument, call, whole_argument
from mlsgd_cli.terms.curve import Curve
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.term import LeftOut, Term

KNOTS = 49
_ROUGH = "rough"
_SPIKE_SHARE, _SPIKE_RATIO = 0.02, 4  # A spike has this share of the rows, and so many times those of its neighbours.


@dataclass(frozen=True)
class Smooth(Spline):
    kind = "smooth"
    functions = ("smooth",)
    saved_fields: ClassVar = Curve.saved_fields | {"rough": "is_rough", "shares": "shares", "spikes": "spikes"}

    is_rough: bool = False  # The penalty falls on the slopes, which suits a curve with steps.
    shares: tuple[float, ...] = ()  # Of the training rows, at each knot and then in any gaps.
    spikes: tuple[int, ...] = ()  # The knots at values such as 0 or 999, whose heights may stand apart.

    @classmethod
    def from_call(cls, function: str, subject: Sequence[Term], argument: Argument) -> list[Term]:
        return [cls.along(subject, requested=whole_argument(argument, 2, MAX_PIECES, "knots"))]

    def with_word(self, word: str) -> Self:
        if word != _ROUGH:
            raise ValueError(f"takes no word but {_ROUGH}")
        return replace(self, is_rough=True)

    @property
    def spelling(self) -> str:
        return call("smooth", self.subject, self.requested, _ROUGH if self.is_rough else None)

    def cuts_for(self, values: Quantiles) -> Floats:
        """Space the knots half by rows, and the rest by distinct values and by distance, so that a long tail gets some.

        The knots of 7 are among those of 13, 25, 49, 97 and 193, since each count halves the steps of the one before.
        """
        count, points = self.requested or KNOTS, values.lows
        if len(points) <= count:
            return np.union1d(points, values.highs[-1:])
        clipped = np.clip(points / 2, *values.at(np.array([0.001, 0.999])) / 2)
        distinct = np.where(values.lows < values.highs, values.counts, 1)
        places = 0.5 * _middles(values.counts) + 0.3 * _middles(distinct)
        places += 0.2 * (clipped - clipped[0]) / (np.ptp(clipped) or 1)
        chosen = np.searchsorted(places, places[0] + np.ptp(places) * (np.arange(count - 1) / (count - 1)))
        if count >= KNOTS:
            chosen = np.append(chosen, _spikes(values)[:, None] + [-1, 0, 1])
        return np.union1d(points[np.clip(chosen, 0, len(points) - 1)], values.highs[-1:])

    def fitted(self, summary: Any, reporter: Reporter) -> Term | LeftOut:
        term, (values, _, gaps) = super().fitted(summary, reporter), summary
        if not isinstance(term, Smooth):
            return term
        below, shares = term.locate(values.lows)
        onward = values.counts * (0.0 if shares is None else shares)
        rows = np.bincount(np.append(below, below + 1), np.append(values.counts - onward, onward), term.pieces + 1)
        rows[term.pieces] = gaps
        spikes = np.flatnonzero(np.isin(term.cuts, values.lows[_spikes(values)]))
        by_slot = rows[: term.pieces + bool(gaps)] / rows.sum()
        return replace(term, shares=tuple(by_slot.tolist()), spikes=tuple(spikes.tolist()))

    def heights(self, pieces: Ints, shares: Floats | None, is_gap: Bools) -> Matrix:
        return Matrix.of(Grid((self.size,), pieces, (shares,)))

    @cached_property
    def covariance(self) -> Floats:
        covariance = priors.random_walk(self.pieces) if self.is_rough else priors.bending_line(self._line())
        apart = covariance.diagonal().max() or 1.0
        covariance = np.pad(covariance, (0, len(self.shares) - self.pieces))
        alone = [*self.spikes, *range(self.pieces, len(covariance))]
        covariance[alone, alone] += apart
        return covariance

    def _line(self) -> Floats:
        """The knots' positions. Far ones are drawn in, lest one wild cell own the line."""
        cuts, passed = np.array(self.cuts), np.cumsum(self.shares[: self.pieces])
        cuts = cuts / (np.abs(cuts).max() or 1.0)
        low, high = cuts[np.searchsorted(passed, np.array([0.01, 0.99]) * passed[-1])]
        return np.asarray(np.clip(cuts, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if low < high else cuts)

    @cached_property
    def bases(self) -> tuple[Floats, ...]:
        if self.direction:  # Its coefficients are rises, so that a plain ridge already falls on the slopes.
            return ()
        shares = np.array(self.shares)
        return (priors.basis_of(priors.centred(self.covariance, shares) + priors.CONSTANT_VARIANCE, shares),)

    @classmethod
    def restored(cls, record: Record) -> Self:
        term = super().restored(record)
        if len(term.shares) != term.pieces + (term.fill is None) or not set(term.spikes) <= set(range(term.pieces)):
            raise ValueError("a curve's shares or spikes do not match its knots")
        return term


def _middles(counts: Ints) -> Floats:
    return np.asarray((counts.cumsum() - counts / 2) / counts.sum())


def _spikes(values: Quantiles) -> Ints:
    padded = np.pad(values.counts, 1)
    stands_out = values.counts >= np.maximum(
        _SPIKE_RATIO * np.maximum(padded[:-2], padded[2:]), _SPIKE_SHARE * values.rows
    )
    return np.flatnonzero(stands_out & (values.lows == values.highs) & (values.counts > 2 * _SPIKE_RATIO))
