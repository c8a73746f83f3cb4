"""--auto: read the input, search a sample of its training rows, and hand back a job that needs no search."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mlsgd_cli.auto.choice import Chooser, Outcome
from mlsgd_cli.auto.columns import VECTOR
from mlsgd_cli.auto.joint import JointSetting
from mlsgd_cli.auto.readings import long_ids, stray_cells
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.settings import MOST_LEVELS, as_settings, without_search
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.roles import tied_to_label
from mlsgd_cli.core import Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data import Kind, Place, Schema
from mlsgd_cli.diagnostics.huge_cells import HugeCells, name_huge_cells
from mlsgd_cli.engine.local import ResidentBlocks
from mlsgd_cli.engine.resources import check_room, usable_cores
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix import Moments
from mlsgd_cli.prepare.auto_summary import AutoSummary, summary_of
from mlsgd_cli.prepare.folds import FoldPlan
from mlsgd_cli.prepare.sampling import FOLDS, draw_sample
from mlsgd_cli.prepare.splits import TooFewRowsError, is_trained_on
from mlsgd_cli.prepare.survey import Survey, divided_anew, request_of, survey_input
from mlsgd_cli.prepare.training_set import FoldRecipe
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms import Curve, Frame, Term
from mlsgd_cli.training.fit import memory_needed

_SEARCH_TOLERANCE, _SEARCH_ITERATIONS = 1e-3, 30
_UNSEARCHED_PENALTY = 0.01


class _Sampled(NamedTuple):
    job: TrainJob
    survey: Survey
    names: list[str]
    sample: SearchSample


class Chosen(NamedTuple):
    job: TrainJob  # With the chosen terms and penalties written out.
    source: Input
    summary: AutoSummary | None
    fold_recipes: list[FoldRecipe]


def choose_terms(
    runtime: Runtime, source: Input, job: TrainJob, plan: FoldPlan, reopen: Callable[[Sequence[str]], Input]
) -> Chosen:
    """Search the training rows, and those of each fold. `reopen` opens the input with further spellings of a gap."""
    if not source.rereadable:
        raise SettingError(f"{flag('auto')} reads its input twice, which a pipe does not allow. Give it a file.")
    try:
        sampled = _sampled(runtime, source, job, plan)
        labels = sampled.survey.labels.names if sampled.survey.labels else ()
        ids = long_ids(sampled.sample, sampled.names)
        strays = stray_cells(sampled.sample, sampled.survey.findings, labels)
        for name, cells in strays.items():
            runtime.reporter.warn(
                f"Among the dates in column {quoted(name)}, these are none and count as gaps: {listing(cells)}."
            )
        if strays:
            source = reopen([cell for cells in strays.values() for cell in cells])
        if ids or strays:
            options = replace(job.columns, categorical_cols=(*job.columns.categorical_cols, *ids))
            sampled.survey.rows.discard()
            sampled = _sampled(runtime, source, replace(job, columns=options), plan)
    except TooFewRowsError as error:
        runtime.reporter.warn(
            f"{flag('auto')} checks its choices on a fifth of the training rows, and so {error.need}. The plain model "
            "is fitted instead."
        )
        return Chosen(_unsearched(job), source, None, [])
    by_fold = divided_anew(sampled.survey, plan, runtime.reporter) if plan.folds > 1 else None
    sampled.survey.rows.discard()
    chosen, summary = _search(runtime, sampled)
    recipes = (
        [_fold_recipe(runtime, sampled, by_fold, fold, plan.folds) for fold in range(plan.folds)] if by_fold else []
    )
    runtime.reporter.finished("searching")
    return Chosen(chosen, source, summary, recipes)


def _unsearched(job: TrainJob) -> TrainJob:
    params = replace(job.params, reg_param=job.params.reg_param or _UNSEARCHED_PENALTY)
    return without_search(replace(job, params=params))


def _sampled(runtime: Runtime, source: Input, job: TrainJob, plan: FoldPlan) -> _Sampled:
    quiet = replace(runtime, reporter=Reporter())  # The fit that follows gives the notices that still hold.
    survey = survey_input(quiet, source, job, FoldPlan(plan.fraction, FOLDS), dates_as_text=True)
    names = _usable_columns(survey, source.schemas[0], job)
    return _Sampled(job, survey, names, _sample_of(survey, names, job))


def _sample_of(survey: Survey, names: Sequence[str], job: TrainJob) -> SearchSample:
    return draw_sample(survey, len(names) or 1, job.params.seed, is_random=not survey.split.inputs)


def _fold_recipe(runtime: Runtime, whole: _Sampled, by_fold: Survey, fold: int, folds: int) -> FoldRecipe:
    """Make one fold's own search, on the cells that were read for the whole."""
    runtime.reporter.progress("Searching the folds", fold, folds)
    quiet, source = replace(runtime, reporter=Reporter()), by_fold.source
    learns_from = partial(is_trained_on, fold, is_by_time=by_fold.split.time is not None)
    try:
        own = divided_anew(by_fold, FoldPlan(folds=FOLDS), quiet.reporter, learns_from)
    except TooFewRowsError:
        job = _unsearched(whole.job)
    else:
        sample = _sample_of(own, whole.names, whole.job)
        own.rows.discard()
        job, _ = _search(quiet, whole._replace(sample=sample))
    request = request_of(job, source.schemas, source.options, by_fold.split, quiet.reporter)
    dated = [inner for term in request.terms for inner in term.everything() if inner.reads_dates]
    census = by_fold.findings.census + by_fold.rows.aggregate(_audit_dates, dated, source.options)
    findings = by_fold.findings._replace(options=job.columns, census=census)
    return FoldRecipe(job, by_fold._replace(request=request, findings=findings))


def _audit_dates(rows: LabelledCells, dated: Sequence[Term], options: ReadOptions) -> Census:
    """Note which orders of day and month the dates allow, as reading them for these terms would have."""
    frame = Frame(rows.cells, Census(), lambda _: Place(rows.cells.source, "part", rows.number + 1))
    for term in dated:
        term.audit(frame, options)
    return frame.census


def _usable_columns(survey: Survey, schema: Schema, job: TrainJob) -> list[str]:
    """List the features, those that a term has taken over, and the --time-col if it holds dates."""
    options, request = job.columns, survey.request
    set_aside = [*options.drop_cols, *options.id_cols, *filter(None, [options.group_col])]
    barred = {column.name for name in set_aside for column in schema.matching(name, "")}
    named = [term.columns[0] for term in request.terms if term.replaces_plain]
    if options.time_col:
        times = (column for column in schema.matching(options.time_col, "") if column.kind is not Kind.NUMBER)
        named += [column.name for column in times if column not in tied_to_label(schema, options)]
    return [name for name in dict.fromkeys([*request.plain, *named]) if name not in barred]


def _search(runtime: Runtime, sampled: _Sampled) -> tuple[TrainJob, AutoSummary]:
    job, survey, names, sample = sampled
    params = job.params
    classes = max(int(sample.rows.y.max()) + 1, 2) if survey.labels else 0
    is_multinomial = survey.labels is not None and family_of(params, len(survey.labels.names)).is_multinomial
    family = family_of(replace(params, family="multinomial") if is_multinomial else params, classes)
    spread = float(np.sqrt(Moments.of(sample.rows.y[:, None], sample.learning_weights).squares[0]))
    l2_divisor = family.objective_unit(params.solver, spread)
    quick = replace(params, solver=family.solvers[0], elastic_net_param=0.0, mini_batch_fraction=1.0)
    quick = replace(quick, tol=_SEARCH_TOLERANCE, max_iter=_SEARCH_ITERATIONS)
    most_levels = job.columns.max_categories if "max_categories" in job.given else MOST_LEVELS
    strength, unit = params.reg_param / l2_divisor or None, family.label_unit(spread)

    def check_memory(width: int) -> None:
        check_room(runtime.engine_options.memory_limit, *memory_needed(width, classes, quick))

    with ThreadPoolExecutor(runtime.engine_options.threads or usable_cores()) as pool:
        setting = JointSetting(
            sample, quick, family.smoothed(spread), classes, partial(ResidentBlocks, pool), check_memory
        )
        chooser = Chooser(
            setting, job, survey.request, survey.findings, strength, most_levels, unit, pool, runtime.reporter
        )
        outcome = chooser.choose(names)
    residuals = Residuals.at(outcome.chosen.margins, setting.family, sample)
    chosen = as_settings(job, survey.request, outcome.chosen, residuals, sample, l2_divisor)
    if vectors := [column.column for column in outcome.columns if column.meaning == VECTOR and job.max_bins]:
        runtime.reporter.warn(f"{flag('max-bins')} cannot cut a vector, so {listing(vectors)} stays linear.")
    _warn_about_curves(outcome, survey, runtime.reporter)
    return chosen, summary_of(outcome, chosen.columns.term[len(job.columns.term) :], sample, family, classes)


def _warn_about_curves(outcome: Outcome, survey: Survey, reporter: Reporter) -> None:
    """Name huge cells and gaps, as a fit does for lines. A curve copes with both, but they may be faults."""
    curved = [term.column for term in outcome.chosen.strengths if isinstance(term, Curve) and not term.parts]
    name_huge_cells({name: HugeCells(*cells) for name, cells in outcome.huge_cells.items() if name in curved}, reporter)
    if with_gaps := [name for name in dict.fromkeys(curved) if survey.findings.census.counts[Finding.GAP, name]]:
        reporter.warn(
            f"Missing numbers get an effect of their own in {listing(with_gaps)}. "
            f"{flag('missing', 'error')} refuses them."
        )
