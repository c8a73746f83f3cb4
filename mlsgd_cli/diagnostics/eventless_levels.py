"""The warning about levels whose labels are all zero under a log link."""

import numpy as np

from mlsgd_cli.core import Reporter, flag, listing
from mlsgd_cli.data import Bools, Floats, Ints, Summable
from mlsgd_cli.diagnostics.feature_names import recognisable_names
from mlsgd_cli.matrix import Block, Matrix
from mlsgd_cli.model import Model
from mlsgd_cli.terms import Numeric, Vector
from mlsgd_cli.training.summary import Summary

_NEARLY_NOTHING = 0.1  # Of the rate of all rows.
_ROUND_OFF = 1e-9


def warn_of_eventless_levels(
    model: Model, data: Summable[Block], summary: Summary, reporter: Reporter, *, is_penalised: bool
) -> None:
    """Name the levels whose counts or amounts are all zero, and whose coefficients have no optimum under a log link.

    A penalty is the cure, so under one only those that are still predicted nearly nothing are named.
    """
    floor = model.family.label_floor
    events = float(summary.label.mean[0]) * summary.weight
    if not (floor and floor.allows_zero and events):
        return
    event_means = data.aggregate(_sums_over_events) / events
    is_always_one = np.isclose(event_means, 1, rtol=_ROUND_OFF, atol=0) & _are_columns(model)
    places = np.flatnonzero(
        ((event_means == 0) | is_always_one) & (summary.features.squares > 0) & ~model.slot_rules.has_basis
    )
    if not len(places):
        return
    constant = float(model.family.best_constant(summary.label_sums)[0])
    sums = data.aggregate(_sums_of_other_rows, model, places, is_always_one[places], constant)
    above, below, their_events, predicted, at_one_rate = sums
    is_eventless = ((above > 0) != (below > 0)) & (their_events == 0)
    named = places[is_eventless & ((predicted < _NEARLY_NOTHING * at_one_rate) | (not is_penalised))]
    names = recognisable_names(model.design, model.weights.columns[named])
    names = [f"{name} other than 1" if is_always_one[at] else name for name, at in zip(names, named, strict=True)]
    if names:
        reporter.warn(
            f"Every label is 0 in the training rows with {listing(dict.fromkeys(names), 12)}, so the fit "
            f"takes their rate towards 0. Merge such levels with others, or raise {flag('reg-param')}."
        )


def _are_columns(model: Model) -> Bools:
    """Mark the features that are columns of numbers. One of 0 and 1 has two levels, but a feature for only one."""
    design = model.design
    is_column = np.array([isinstance(term, Numeric | Vector) for term in design.terms])
    return np.asarray(is_column[design.owners(model.weights.columns)])


def _sums_over_events(block: Block) -> Floats:
    return block.x.rmatvec(block.weight * block.y)


def _sums_of_other_rows(block: Block, model: Model, places: Ints, is_one: Bools, constant: float) -> Floats:
    """Sum, for each feature, over the rows in which it differs from its value among the events, which is 0 or 1."""
    predicted = model.family.mean(model.margins(block.x, block.offset))
    at_one_rate = np.exp(constant + (np.zeros(len(block.y)) if block.offset is None else block.offset))
    by_row = block.weight * np.array([block.y, predicted, at_one_rate])
    sums = np.zeros((5, len(places)))
    for chosen, usual in (~is_one, 0), (is_one, 1):
        x = block.x.take_columns(places[chosen])
        if usual:
            x = Matrix.dense(x.to_dense() - usual)
        above = x.mapped(lambda values: values > 0).rmatvec(block.weight)
        below = x.mapped(lambda values: values < 0).rmatvec(block.weight)
        sums[:, chosen] = [above, below, *x.nonzero_weights(by_row)]
    return sums
