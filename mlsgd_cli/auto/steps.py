"""--max-bins: choosing a column's steps on the label, with edges that a person would write."""

import numpy as np

from mlsgd_cli.auto.evidence import sums_by
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.data import Floats
from mlsgd_cli.terms import Bins, Plain, Term

_LEAST_SHARE = 0.02
_SAMPLED_MARGIN = 1.2  # A sample's shares are not quite those of all the rows.
_CANDIDATES = 100
_LEAST_GAIN = 3.0  # In log likelihood, for each class. The best of many useless edges gains about as much.
_ROUNDER = 0.995, 0.998  # An edge of one or two digits is taken in place of one that gains this little more.


def edges_for(
    numbers: Floats, residuals: Residuals, sample: SearchSample, most: int, direction: int
) -> tuple[float, ...]:
    """Split the range where that lowers the loss most, again and again, as a regression tree does."""
    is_known = ~np.isnan(numbers)
    edges, digits = _round_edges(numbers[is_known])
    ranges = np.where(is_known, np.searchsorted(edges, numbers, "right"), len(edges) + 1)

    def below_each_edge(values: Floats) -> Floats:
        sums = sums_by(np.append(ranges, len(edges) + 1), np.pad(values, [(0, 0), (0, 1)]))
        return np.pad(sums[:, :-1].cumsum(axis=1), [(0, 0), (1, 0)])

    rows = below_each_edge(sample.stands_for[None] / sample.training_rows)[0]
    scores, curvatures = below_each_edge(residuals.values), below_each_edge(residuals.curvatures)
    is_whole = sample.frame.rows == sample.training_rows
    least_share = _LEAST_SHARE * (1 if is_whole else _SAMPLED_MARGIN)
    preference = np.append(_ROUNDER[::-1], _ROUNDER[0] ** 2)[digits - 1]
    places, bounds = np.arange(1, len(edges) + 1), [0, len(edges) + 1]
    while len(bounds) <= most and len(edges):
        after = np.searchsorted(bounds, places, "right")
        low, high = np.take(bounds, after - 1), np.take(bounds, after)
        left, right = (
            np.maximum(curvatures[:, b] - curvatures[:, a], 1e-300) for a, b in ((low, places), (places, high))
        )
        rise = (scores[:, high] - scores[:, places]) / right - (scores[:, places] - scores[:, low]) / left
        is_allowed = np.minimum(rows[places] - rows[low], rows[high] - rows[places]) >= least_share
        rise = np.where(is_allowed & (direction * rise >= 0), rise, 0)
        gains = (rise**2 / (1 / left + 1 / right)).sum(axis=0) * preference
        if not gains.max() > 2 * (_LEAST_GAIN + len(scores) - 1) * residuals.noise:
            break
        bounds = sorted([*bounds, int(places[gains.argmax()])])
    return tuple(float(edges[place - 1]) for place in bounds[1:-1])


def halves(column: str, sample: SearchSample) -> Term | None:
    """Two steps, cut at the round edge nearest the median. None if no such edge leaves enough rows to each."""
    numbers = sample.frame.numbers(column)
    known = np.sort(numbers[~np.isnan(numbers)])
    edges = _round_edges(known)[0]
    below = np.searchsorted(known, edges)
    smaller_side = np.minimum(below, len(known) - below)
    if smaller_side.max(initial=0) < _SAMPLED_MARGIN * _LEAST_SHARE * len(numbers):
        return None
    steps = Bins.along([Plain(column)], cuts=(float(edges[smaller_side.argmax()]),), has_given_edges=True)
    return next(iter(sample.fitted([steps])), None)


def is_too_narrow(numbers: Floats) -> bool:
    """Whether the numbers differ only after their third significant digit, so that no round edge parts them."""
    known = numbers[~np.isnan(numbers)]
    edges = _round_edges(known)[0]
    return len(edges) > 0 and not ((edges > known.min()) & (edges <= known.max())).any()


def _round_edges(numbers: Floats) -> tuple[Floats, np.ndarray]:
    """Return edges near the quantiles, and how many significant digits each has, from 1 to 3."""
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return np.empty(0), np.arange(0)
    quantiles = np.quantile(numbers, np.linspace(0, 1, _CANDIDATES + 1), method="lower")
    # The value after a quantile lets a mass, such as of zeros, have a step to itself.
    points = np.union1d(quantiles, distinct[np.minimum(np.searchsorted(distinct, quantiles) + 1, len(distinct) - 1)])
    digits = {float(f"{point:.{count}g}"): count for count in (3, 2, 1) for point in points.tolist()}
    edges = sorted(edge for edge in digits if np.isfinite(edge))
    return np.array(edges), np.array([digits[edge] for edge in edges])
