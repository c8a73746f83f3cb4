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
from mlsgd_cli.columns.census import Finding
from mlsgd_cli.core import Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data import Kind, Schema
from mlsgd_cli.diagnostics.huge_cells import HugeCells, name_huge_cells
from mlsgd_cli.engine.local import ResidentBlocks
from mlsgd_cli.engine.resources import check_room, usable_cores
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import Moments
from mlsgd_cli.prepare.auto_summary import AutoSummary, summary_of
from mlsgd_cli.prepare.sampling import FOLDS, draw_sample
from mlsgd_cli.prepare.splits import TooFewRowsError
from mlsgd_cli.prepare.survey import Survey, survey_input
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Curve
from mlsgd_cli.training.fit import memory_needed

_SEARCH_TOLERANCE, _SEARCH_ITERATIONS = 1e-3, 30
_UNSEARCHED_PENALTY = 0.01


class _Sampled(NamedTuple):
    job: TrainJob
    survey: Survey
    names: list[str]
    sample: SearchSample


def choose_terms(
    runtime: Runtime, source: Input, job: TrainJob, reopen: Callable[[Sequence[str]], Input]
) -> tuple[TrainJob, Input, AutoSummary | None]:
    """Return the job with the chosen terms and penalties written out, its input, and what to tell the user.

    `reopen` opens the input again, with further values that stand for gaps.
    """
    if not source.rereadable:
        raise SettingError(f"{flag('auto')} reads its input twice, which a pipe does not allow. Give it a file.")
    try:
        sampled = _sampled(runtime, source, job)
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
            sampled = _sampled(runtime, source, replace(job, columns=options))
    except TooFewRowsError as error:
        runtime.reporter.warn(
            f"{flag('auto')} checks its choices on a fifth of the training rows, and so {error.need}. The plain model "
            "is fitted instead."
        )
        params = replace(job.params, reg_param=job.params.reg_param or _UNSEARCHED_PENALTY)
        return without_search(replace(job, params=params)), source, None
    chosen, summary = _search(runtime, sampled)
    runtime.reporter.finished("searching")
    return chosen, source, summary


def _sampled(runtime: Runtime, source: Input, job: TrainJob) -> _Sampled:
    quiet = replace(runtime, reporter=Reporter())  # The fit that follows gives the notices that still hold.
    survey = survey_input(quiet, source, job, FOLDS, dates_as_text=True)
    names = _usable_columns(survey, source.schemas[0], job)
    is_random = not (job.columns.time_col or job.columns.group_col)
    sample = draw_sample(survey, len(names) or 1, job.params.seed, is_random=is_random)
    survey.rows.discard()
    return _Sampled(job, survey, names, sample)


def _usable_columns(survey: Survey, schema: Schema, job: TrainJob) -> list[str]:
    """List the features, those that a term has taken over, and the --time-col if it holds dates."""
    options, request = job.columns, survey.request
    set_aside = [*options.drop_cols, *options.id_cols, *filter(None, [options.group_col])]
    barred = {column.name for name in set_aside for column in schema.matching(name, "")}
    named = [term.columns[0] for term in request.terms if term.replaces_plain]
    if options.time_col:
        named += [column.name for column in schema.matching(options.time_col, "") if column.kind is not Kind.NUMBER]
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
