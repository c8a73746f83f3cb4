"""One step of a stream: score a batch, then learn from it. The state is never changed in place."""

from dataclasses import replace
from functools import partial

import numpy as np

from mlsgd_cli.columns.cells import read_cells
from mlsgd_cli.columns.labels import Labels, declared_labels, labels_so_far, weighted_classes
from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.columns.roles import DEFAULT_LABEL, Roles
from mlsgd_cli.core import InputError, flag, listing
from mlsgd_cli.core.limits import MAX_CLASSES
from mlsgd_cli.data import Batch, Summable
from mlsgd_cli.diagnostics.huge_cells import warn_about_huge_cells
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.encoding import check_coefficient_count, unfitted_model
from mlsgd_cli.prepare.survey import learn_design, survey_input
from mlsgd_cli.prepare.training_set import fit_record
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.settings import row_settings
from mlsgd_cli.scoring.measuring import assess, tally
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader
from mlsgd_cli.settings.jobs import StreamJob
from mlsgd_cli.streaming.state import StreamState
from mlsgd_cli.training.coordinates import Coordinates
from mlsgd_cli.training.fit import memory_needed
from mlsgd_cli.training.online import BatchUpdate, InitialFit


def learn_batch(
    runtime: Runtime, source: Input, job: StreamJob, state: StreamState | None
) -> tuple[StreamState, Assessment]:
    """Return the state after the batch, and how the model did on the batch before it learned from it."""
    is_fitted = state is not None
    state = _with_labels_seen(runtime, source, job, state) if state else _first_state(runtime, source, job)
    params, width = job.train.params, state.model.design.width
    check_coefficient_count(1, width)
    runtime.engine.reserve(*memory_needed(width, 0, params))
    model = _with_formulas(_at_full_width(state.model, job), source, job)
    if model.labels and state.only_label is None:
        weighted_classes(params.class_weights, model.labels)
    extra = ExtraColumns(labelled=True, weight_col=model.weight_col, class_weights=params.class_weights)
    reader = ModelReader.of(model, source, extra, runtime.reporter)
    blocks, _ = reader.load(runtime, source)
    total = blocks.aggregate(tally, model)
    if not total.rows:
        raise source.empty_error()

    so_far = model.training if state.learner else {"batches": 0, "rows": model.training.get("rows", 0)}
    rules, coordinates = model.slot_rules, Coordinates(model.slot_rules.bases)
    # Smooth terms learn a smooth change to the heights that the stream began with, which need not be smooth themselves.
    learned_so_far = coordinates.to_heights(state.learner.coefficients[0]) if state.learner else 0
    fixed = (model.weights.coefficients - learned_so_far) * rules.has_basis
    update = BatchUpdate(
        coordinates.view(blocks, fixed), width, replace(params, seed=params.seed + so_far["batches"]), rules
    )
    learner = state.learner or update.first_learner(_initial_fit(model) if is_fitted else None)
    warn_about_huge_cells(update.huge_cells(learner), model, runtime.reporter)
    learner, solution = update.apply(learner, job.half_life, runtime.reporter)
    training = fit_record(so_far["rows"] + total.rows, solution) | {"batches": so_far["batches"] + 1}
    coefficients = fixed + coordinates.to_heights(solution.coefficients)
    weights = Weights(model.weights.columns, coefficients, solution.intercepts, 1 / learner.scaling.factor)
    share = total.rows / training["rows"] if state.learner else 1.0
    learned = replace(model, weights=_with_means(weights, model.weights, blocks, share), training=training)
    return StreamState(learned, learner, state.only_label), assess(total, model, source.schemas[0].source)


def _with_means(weights: Weights, before: Weights, batch: Summable[Block], share: float) -> Weights:
    """Update the running means of the features. `share` is the batch's part of all the rows so far."""
    moments, offset_sum = batch.aggregate(_feature_and_offset_sums)
    means, mean_offset = moments.mean, offset_sum / moments.weight
    if before.means is not None:
        means = before.means + share * (means - before.means)
        mean_offset = before.mean_offset + share * (mean_offset - before.mean_offset)
    return replace(weights, means=means, mean_offset=mean_offset)


def _feature_and_offset_sums(block: Block) -> tuple[Moments, float]:
    return block.x.gram(block.weight, full=False), 0.0 if block.offset is None else float(block.weight @ block.offset)


def _initial_fit(model: Model) -> InitialFit:
    weights = model.weights
    assert weights.spreads is not None
    if not np.isfinite(weights.intercepts).all():
        raise InputError("The model was trained on one class and is certain of it, so a stream cannot move it.")
    is_plain = ~model.slot_rules.has_basis
    start = weights.coefficients * is_plain, weights.intercepts
    return InitialFit(start, weights.spreads * is_plain, model.training.get("rows"))


def _at_full_width(model: Model, job: StreamJob) -> Model:
    """Return the model under this run's settings, with a coefficient for every feature, as any may come to matter."""
    weights, options, columns = model.weights, job.train.columns, np.arange(model.design.width)
    spreads = np.zeros(len(weights.columns)) if weights.spreads is None else weights.spreads
    family = family_of(job.train.params)
    return replace(
        model,
        family=family,
        params=job.train.params.by_spark_name(family.own_settings) | {"halfLife": job.half_life},
        offset=options.offset or model.offset,
        weights=replace(weights, spreads=spreads).widened(columns),
        rule=job.train.rule or model.rule,
        label_col=options.label_col or model.label_col,
        weight_col=options.weight_col or model.weight_col,
        id_cols=options.id_cols or model.id_cols,
        inference=None,
        provenance=None,
        errors=None,
        latest=None,
    )


def _with_formulas(model: Model, source: Input, job: StreamJob) -> Model:
    """Save this run's filter and computed columns, which a run that resumes the stream then takes over."""
    settings = {name: value for name, value in (model.settings or {}).items() if name not in ("where", "compute")}
    settings |= row_settings(replace(job.train.rows, compute=source.computed.definitions))
    computed = source.computed if source.given else model.computed
    return replace(model, computed=computed, settings=None if model.settings is None else settings)


def _first_state(runtime: Runtime, source: Input, job: StreamJob) -> StreamState:
    """Learn the classes and the terms from the first batch, by the same steps as `train`."""
    train = job.train
    labels = only_label = None
    if job.classes:
        labels = declared_labels(job.classes, train.columns.positive_label, runtime.reporter)
    elif family_of(train.params).classifies:
        labels, only_label = _labels(runtime, source, job, train.columns.label_col or DEFAULT_LABEL, {})
    survey = survey_input(runtime, source, train, labels=labels)
    design = learn_design(survey, runtime.reporter)
    survey.rows.discard()
    return StreamState(unfitted_model(survey, design, train, runtime.reporter), None, only_label)


def _with_labels_seen(runtime: Runtime, source: Input, job: StreamJob, state: StreamState) -> StreamState:
    """Give the second class its real name when it first occurs. That may make it the positive one."""
    model, first = state.model, state.only_label
    if first is None or model.labels is None or state.learner is None:
        return state
    labels, only_label = _labels(runtime, source, job, model.label_col, {first: 1})
    learner = state.learner
    if labels.names.index(first) != model.labels.names.index(first):
        learner = learner.with_classes_swapped()
    coefficients, intercepts = learner.coefficients
    coefficients = Coordinates(_at_full_width(model, job).slot_rules.bases).to_heights(coefficients)
    weights = Weights(np.arange(model.design.width), coefficients, intercepts)
    return StreamState(replace(model, labels=labels, weights=weights), learner, only_label)


def _labels(
    runtime: Runtime, source: Input, job: StreamJob, column: str, earlier: dict[str, int]
) -> tuple[Labels, str | None]:
    roles = Roles((), column, classifies=True)
    counts = runtime.engine.scan(source.splits(roles), partial(_label_counts, roles))
    seen = counts.most_frequent() if counts is not None else {}
    if not seen:
        raise source.empty_error()
    labels, only_label = labels_so_far(earlier | seen, job.train.columns.positive_label, runtime.reporter)
    if len(labels.names) > 2:
        raise InputError(
            f"{source.schemas[0].source}: the labels are {listing(earlier | seen, 6)}, and a stream fits two classes. "
            f"To predict a number, use {flag('algorithm', 'linear')}."
        )
    return labels, only_label


def _label_counts(roles: Roles, batch: Batch) -> LevelCounts:
    cells = read_cells(roles, batch)
    assert isinstance(cells.label, Coded)
    return LevelCounts.of(cells.label, cells.weight > 0, MAX_CLASSES)
