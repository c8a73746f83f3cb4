"""--standard-errors: leave out the features that others fix, fit, and say how sure each coefficient is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.block import Block, Flags, Floats, Ints
from mlsgd_cli.core.dataset import Summable, View
from mlsgd_cli.core.errors import DataError, UsageError, listing, quoted
from mlsgd_cli.core.limits import MAX_STANDARD_ERRORS
from mlsgd_cli.core.names import folded, nearest
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.diagnostics.naming import recognisable_names
from mlsgd_cli.families.checks import check_inference
from mlsgd_cli.fitting.holdout import training_blocks
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.training_set import TrainingSet, narrowed
from mlsgd_cli.runtime import Runtime
from mlsgd_cli.training.fit import Trainer
from mlsgd_cli.training.inference import Optimum
from mlsgd_cli.training.redundancy import are_redundant, row_moments
from mlsgd_cli.training.summary import summarise


@dataclass(frozen=True)
class Fixed:
    """The features that are held at zero."""

    references: tuple[str, ...]
    aliased: tuple[str, ...]
    positions: Ints  # Of all features, these included,
    means: Floats  # and their means.

    def restored_to(self, model: Model) -> Model:
        """A report shows a reference level beside the others."""
        return replace(model, weights=replace(model.weights.widened(self.positions), means=self.means))


def without_redundant(runtime: Runtime, prepared: TrainingSet, job: TrainJob) -> tuple[TrainingSet, Fixed]:
    blank, data = prepared.blank, training_blocks(prepared)
    positions = blank.weights.columns
    check_inference(job, blank.family)
    if len(positions) > MAX_STANDARD_ERRORS:
        raise DataError(
            f"--standard-errors takes up to {MAX_STANDARD_ERRORS:,} coefficients, and there are {len(positions):,}."
        )
    square = 8 * (len(positions) + 1) ** 2
    runtime.engine.reserve(8 * square + (4 << 20), 3 * square)
    rows, names = data.aggregate(row_moments), blank.design.names(positions.tolist())
    asked = [_feature(column, level, names) for column, level in job.reference]
    is_reference = _references(blank, rows.mean, names, asked)
    order = np.lexsort([is_reference, blank.design.owners(positions)])  # A reference is the last of its term.
    is_fixed = are_redundant(rows, order, job.params.fit_intercept)
    summary = summarise(data, len(positions), blank.family, blank.classes, gram=False)
    if (is_fixed & ~is_reference).any() and (tails := summary.tails(data)).huge.any():
        # Two columns with a huge cell in one row look alike, whatever their other rows hold.
        ordinary = View(data, tails.only(tails.huge > 0).without_far_rows)
        is_fixed &= are_redundant(ordinary.aggregate(row_moments), order, job.params.fit_intercept)
    is_aliased = is_fixed & ~is_reference & ((rows.squares > 0) | (rows.mean != 0))
    references, aliased = (tuple(names[at] for at in np.flatnonzero(f)) for f in (is_fixed & is_reference, is_aliased))
    if unmet := [name for name in asked if name not in references]:
        runtime.reporter.warn(f"No intercept or other feature stands for {listing(unmet)}, so it is no reference.")
    if aliased:
        shown = dict.fromkeys(recognisable_names(blank.design, positions[is_aliased]))
        runtime.reporter.warn(f"These features duplicate earlier ones, and get the coefficient 0: {listing(shown)}.")
    kept = np.arange(1) if is_fixed.all() else np.flatnonzero(~is_fixed)
    weights = Weights(positions[kept], blank.weights.coefficients[:, kept], blank.weights.intercepts)
    fixed = Fixed(references, aliased, positions, summary.features.mean)
    blocks = prepared.blocks.transform(narrowed, None, kept)
    return replace(prepared, blank=replace(blank, weights=weights), blocks=blocks), fixed


def _feature(column: str, level: str, names: Sequence[str]) -> str:
    own = {name[len(column) + 1 :]: name for name in names if folded(name[: len(column) + 1]) == f"{folded(column)}="}
    if level not in own:
        levels = f"Its levels are {listing(own)}." if own else "That is no column of levels."
        raise UsageError(f"--reference: {quoted(column)} has no level {quoted(level)}.{nearest(level, own)} {levels}")
    return own[level]


def _references(blank: Model, shares: Floats, names: Sequence[str], asked: Sequence[str]) -> Flags:
    """The commonest or the asked feature of each one-hot term, and those of crosses that hold such a one."""
    design, positions, chosen = blank.design, blank.weights.columns, set(asked)
    owners = design.owners(positions)
    for number, term in enumerate(design.terms):
        own = np.flatnonzero(owners == number)
        factors = {factor for at in own for factor in term.factor_names(int(positions[at]) - design.starts[number])}
        if term.is_one_hot and len(own) and not factors & chosen:
            chosen.add(names[own[shares[own].argmax()]])
    slots = zip(owners.tolist(), (positions - np.array(design.starts)[owners]).tolist(), names, strict=True)
    return np.array([not chosen.isdisjoint([name, *design.terms[at].factor_names(slot)]) for at, slot, name in slots])


def with_inference(
    model: Model, kind: str, fixed: Fixed, data: Summable[Block], trainer: Trainer, reporter: Reporter
) -> Model:
    weights = model.weights
    if not np.isfinite(weights.intercepts).all():
        raise DataError("Every training row has the same label, so there are no standard errors.")
    optimum = Optimum(data, trainer.summary, trainer.scaling, model.family, (weights.coefficients, weights.intercepts))
    found, is_separated = optimum.inference(kind, weights.columns)
    positions, intercept = weights.columns[is_separated[:-1]], ["(intercept)"] * int(is_separated[-1])
    if separated := model.design.names(positions.tolist()) + intercept:
        shown = dict.fromkeys(recognisable_names(model.design, positions) + intercept)
        cause = "separate some rows perfectly" if model.training["converged"] else "had not settled when the fit ended"
        reporter.warn(
            f"These features {cause}, so they have no standard errors or p-values: {listing(shown, 12)}. "
            "Under separation a coefficient has no finite optimum: merge or drop such levels."
        )
    inference = replace(found, references=fixed.references, aliased=fixed.aliased, separated=tuple(separated))
    return replace(model, inference=inference)
