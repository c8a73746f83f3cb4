"""Moving what a pure cross still holds of its columns' main effects into those columns' own terms.

Its prior keeps them out only if the columns are independent. The rest is found by least squares on the training rows,
as in Hooker's functional ANOVA (2007). No training row's margin changes.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, Summable
from mlsgd_cli.matrix import Block, Grid, gram_of_band
from mlsgd_cli.model import Model
from mlsgd_cli.terms import Smooth, Spline, Surface, Term

_RIDGE = 0.01  # Of each slot's weight. Columns that are much alike would otherwise trade large opposite effects.
_PRIOR_ROWS = 2


class _Host(NamedTuple):
    """The main effect that can take over any function of one of a cross's axes."""

    axis: int
    place: slice  # Among the model's coefficients.
    heights: Floats  # The axis's slots x the host's.


def purified(model: Model, data: Summable[Block], rows: int) -> Model:
    design, weights = model.design, model.weights
    bounds = np.searchsorted(weights.columns, design.starts).tolist()
    spans = zip(design.terms, bounds, bounds[1:], strict=False)
    whole = [(term, slice(start, end)) for term, start, end in spans if end - start == term.size]
    crosses = [(term, place) for term, place in whole if isinstance(term, Surface) and term.is_pure]
    if not crosses:
        return model
    coefficients = weights.coefficients.copy()
    total, bands = data.aggregate(_bands, [place.start for _, place in crosses])
    for (cross, place), band in zip(crosses, bands, strict=True):
        hosts = [host for axis, part in enumerate(cross.parts) if (host := _host(axis, part, whole))]
        if not hosts or band.sum() < total * (1 - 1e-9):  # Rows of a level that was cut have no part in the cross.
            continue
        slots = np.indices(cross.shape).reshape(len(cross.shape), -1)
        additive = np.vstack([slots[host.axis] == np.arange(len(host.heights))[:, None] for host in hosts]) * 1.0
        reaches = tuple(3 if isinstance(part, Spline) and part.pieces > 1 else 1 for part in cross.parts)
        weighted = gram_of_band(band, cross.shape, reaches).matvec(additive)
        gram = weighted @ additive.T
        gram += np.diag(_RIDGE * gram.diagonal() + _PRIOR_ROWS * total / rows)
        effects = np.linalg.solve(gram, weighted @ coefficients[:, place].T).T
        coefficients[:, place] -= effects @ additive
        by_host = np.split(effects, np.cumsum([len(host.heights) for host in hosts[:-1]], dtype=int), axis=1)
        for host, own in zip(hosts, by_host, strict=True):
            coefficients[:, host.place] += own @ host.heights
    return replace(model, weights=replace(weights, coefficients=coefficients))


def _host(axis: int, part: Term, terms: Sequence[tuple[Term, slice]]) -> _Host | None:
    for term, place in terms:
        if isinstance(part, Smooth) and isinstance(term, Smooth):
            if term.subject == part.subject and not term.direction and set(part.cuts) <= set(term.cuts):
                heights = np.zeros((part.size, term.size))
                heights[: part.pieces, : term.pieces] = [
                    np.interp(term.cuts, part.cuts, hat) for hat in np.eye(part.pieces)
                ]
                heights[part.pieces :, term.pieces :] = 1
                return _Host(axis, place, heights)
        elif term.spelling == part.spelling and term.size == part.size and not term.direction:
            return _Host(axis, place, np.eye(part.size))
    return None


def _bands(block: Block, starts: Sequence[int]) -> tuple[float, tuple[Floats, ...]]:
    grids = {place.start: part for part, place in block.x.parts if isinstance(part, Grid) and isinstance(place, slice)}
    return float(block.weight.sum()), tuple(grids[start].band(block.weight[None])[0] for start in starts)
