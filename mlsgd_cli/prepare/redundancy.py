"""--standard-errors needs a design of full rank, so the features that others determine are left out of the fit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from mlsgd_cli.core import InputError, SettingError, flag, folded, listing, nearest, quoted
from mlsgd_cli.core.limits import MAX_STANDARD_ERRORS
from mlsgd_cli.data import Bools, Floats, Ints
from mlsgd_cli.diagnostics.feature_names import recognisable_names
from mlsgd_cli.families.checks import check_inference
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.encoding import narrowed
from mlsgd_cli.prepare.training_set import DroppedFeatures, TrainingSet
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.training.dependence import are_redundant, row_moments
from mlsgd_cli.training.summary import summarise


def without_redundant(runtime: Runtime, data: TrainingSet) -> TrainingSet:
    """Drop the reference level of each column of levels, and the features that duplicate earlier ones."""
    job, model, blocks = data.job, data.unfitted, data.training_blocks
    positions = model.weights.columns
    check_inference(job, model.family)
    if len(positions) > MAX_STANDARD_ERRORS:
        raise InputError(
            f"{flag('standard-errors')} takes up to {MAX_STANDARD_ERRORS:,} coefficients, and there are "
            f"{len(positions):,}."
        )
    square = 8 * (len(positions) + 1) ** 2
    runtime.engine.reserve(8 * square + (4 << 20), 3 * square)
    rows = blocks.aggregate(row_moments)
    names = model.design.names(positions.tolist())
    requested = [_feature(column, level, names) for column, level in job.reference]
    is_reference = _references(model, rows.mean, names, requested)
    order = np.lexsort([is_reference, model.design.owners(positions)])  # A reference is the last of its term.
    is_dropped = are_redundant(rows, order, job.params.fit_intercept)
    if (is_dropped & ~is_reference).any() or not np.isfinite(rows.scatter).all():
        # Two columns with a huge cell in one row look alike, whatever their other rows hold.
        tails = summarise(blocks, len(positions), model.family, model.classes, gram=False).tails(blocks)
        if tails.huge.any():
            ordinary = tails.ordinary_rows(blocks)
            is_dropped &= are_redundant(ordinary.aggregate(row_moments), order, job.params.fit_intercept)
    is_aliased = is_dropped & ~is_reference & ((rows.squares > 0) | (rows.mean != 0))
    references = tuple(compress(names, is_dropped & is_reference))
    aliased = tuple(compress(names, is_aliased))
    if unmet := [name for name in requested if name not in references]:
        runtime.reporter.warn(f"No intercept or other feature stands for {listing(unmet)}, so it is no reference.")
    if aliased:
        shown = dict.fromkeys(recognisable_names(model.design, positions[is_aliased]))
        runtime.reporter.warn(f"These features duplicate earlier ones, and get the coefficient 0: {listing(shown)}.")
    kept = np.arange(1) if is_dropped.all() else np.flatnonzero(~is_dropped)
    weights = Weights(positions[kept], model.weights.coefficients[:, kept], model.weights.intercepts)
    left_out = np.setdiff1d(np.arange(len(positions)), kept)
    means = np.zeros(len(positions))
    means[left_out] = blocks.aggregate(_weighted_moments, left_out).mean
    return replace(
        data,
        unfitted=replace(model, weights=weights),
        blocks=data.blocks.transform(narrowed, None, kept),
        dropped=DroppedFeatures(references, aliased, positions, means),
    )


def _weighted_moments(block: Block, columns: Ints) -> Moments:
    return block.x.take_columns(columns).gram(block.weight, full=False)


def _feature(column: str, level: str, names: Sequence[str]) -> str:
    start = len(column) + 1
    by_level = {name[start:]: name for name in names if folded(name[:start]) == f"{folded(column)}="}
    if level not in by_level:
        levels = f"Its levels are {listing(by_level)}." if by_level else "That is no column of levels."
        raise SettingError(
            f"{flag('reference')}: {quoted(column)} has no level {quoted(level)}.{nearest(level, by_level)} {levels}"
        )
    return by_level[level]


def _references(model: Model, shares: Floats, names: Sequence[str], requested: Sequence[str]) -> Bools:
    """Mark the requested or else the commonest feature of each one-hot term, and the crosses' features with it."""
    design, positions, chosen = model.design, model.weights.columns, set(requested)
    owners = design.owners(positions)
    for number, term in enumerate(design.terms):
        places = np.flatnonzero(owners == number)
        factors = {factor for k in places for factor in term.factor_names(int(positions[k]) - design.starts[number])}
        if term.is_one_hot and len(places) and not factors & chosen:
            chosen.add(names[places[shares[places].argmax()]])
    slots = zip(owners.tolist(), (positions - np.array(design.starts)[owners]).tolist(), names, strict=True)
    return np.array([not chosen.isdisjoint([name, *design.terms[k].factor_names(slot)]) for k, slot, name in slots])
