"""--auto: read the input, search a sample of its training rows, and hand back a job that needs no search."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlsgd_cli.auto import columns
from mlsgd_cli.auto.choice import Choice, Chooser, Outcome
from mlsgd_cli.auto.columns import LEVELS, NUMBER, VECTOR
from mlsgd_cli.auto.joint import JointSetting
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.settings import MOST_LEVELS, as_settings
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core import Reporter, SettingError, flag
from mlsgd_cli.data import Kind, Schema
from mlsgd_cli.diagnostics.huge_cells import HugeCells, name_huge_cells
from mlsgd_cli.engine.local import ResidentBlocks
from mlsgd_cli.engine.resources import usable_cores
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import Matrix, Moments
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.prepare.sampling import FOLDS, draw_sample
from mlsgd_cli.prepare.splits import TooFewRowsError
from mlsgd_cli.prepare.survey import Survey, survey_input
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.scoring.measuring import assess, tally
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Design, Term, Text

_SEARCH_TOLERANCE, _SEARCH_ITERATIONS = 1e-3, 30
_UNSEARCHED_PENALTY = 0.01
_LEAST_INEXACT = 2.0**53
_REASONS = {
    columns.ROW_NAME: "each row has a value of its own",
    columns.EMPTY: "it has one value or none",
    columns.UNCLEAR_DATE: "its dates cannot all be read without doubt",
}


@dataclass(frozen=True)
class AutoSummary:
    """What --auto chose, and how that did on the checking rows beside the plain model."""

    meanings: dict[str, str]  # What each column was taken for.
    terms: dict[str, list[str]]  # Those that were added: levels, curves, words and crosses.
    dropped: dict[str, str]  # Why each column is in no term.
    rows: int
    checking_rows: int
    metric: str
    plain: float | None
    chosen: float | None

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that were not taken at face value, grouped by what they were taken for."""
        by_meaning: dict[str, list[str]] = {}
        for column, meaning in self.meanings.items():
            if meaning not in (NUMBER, LEVELS, VECTOR):
                by_meaning.setdefault(meaning, []).append(column)
        return by_meaning

    def fields(self) -> dict[str, Any]:
        sizes = {"rows": self.rows, "checkingRows": self.checking_rows}
        scores = {"metric": self.metric, "plain": self.plain, "chosen": self.chosen}
        dropped = [{"column": column, "reason": reason} for column, reason in self.dropped.items()]
        return {"readings": self.meanings, "terms": self.terms, "dropped": dropped, **sizes, **scores}


def choose_terms(runtime: Runtime, source: Input, job: TrainJob) -> tuple[TrainJob, AutoSummary | None]:
    """Return the job with the chosen terms and penalties written out, and what to tell the user of the search."""
    if not source.rereadable:
        raise SettingError(f"{flag('auto')} reads its input twice, which a pipe does not allow. Give it a file.")
    try:
        survey, names, sample = _sampled(runtime, source, job)
        if long_ids := _long_ids(sample, names):
            job = replace(
                job, columns=replace(job.columns, categorical_cols=(*job.columns.categorical_cols, *long_ids))
            )
            survey, names, sample = _sampled(runtime, source, job)
    except TooFewRowsError as error:
        runtime.reporter.warn(
            f"{flag('auto')} checks its choices on a fifth of the training rows, and so {error.need}. The plain model "
            "is fitted instead."
        )
        params = replace(job.params, reg_param=job.params.reg_param or _UNSEARCHED_PENALTY)
        return replace(job, params=params, auto=False, max_crosses=None, max_bins=None), None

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
    with ThreadPoolExecutor(runtime.engine_options.threads or usable_cores()) as pool:
        setting = JointSetting(sample, quick, family.smoothed(spread), classes, partial(ResidentBlocks, pool))
        chooser = Chooser(
            setting, job, survey.request, survey.findings, strength, most_levels, unit, pool, runtime.reporter
        )
        outcome = chooser.choose(names)
    residuals = Residuals.at(outcome.chosen.margins, setting.family, sample)
    chosen = as_settings(job, survey.request, outcome.chosen, residuals, sample, l2_divisor)
    if not outcome.chosen.is_plain:  # A line gets this notice from its own fit.
        name_huge_cells({name: HugeCells(*cells) for name, cells in outcome.huge_cells.items()}, runtime.reporter)
    runtime.reporter.finished("searching")
    return chosen, _summary(outcome, chosen.columns.term[len(job.columns.term) :], sample, family, classes)


def _sampled(runtime: Runtime, source: Input, job: TrainJob) -> tuple[Survey, list[str], SearchSample]:
    quiet = replace(runtime, reporter=Reporter())  # The fit that follows gives the notices that still hold.
    survey = survey_input(quiet, source, job, FOLDS, dates_as_text=True)
    names, is_random = (
        _usable_columns(survey, source.schemas[0], job),
        not (job.columns.time_col or job.columns.group_col),
    )
    sample = draw_sample(survey, len(names) or 1, job.params.seed, is_random=is_random)
    survey.rows.discard()
    return survey, names, sample


def _long_ids(sample: SearchSample, names: list[str]) -> list[str]:
    """Find the columns of repeated integers that are too long for a double to tell apart. They must be read as text."""
    numbers = {name: sample.frame.numbers(name) for name in names if name in sample.frame.positions}
    long = {name: own for name, own in numbers.items() if _LEAST_INEXACT <= np.fmax.reduce(np.abs(own)) < 2.0**64}
    return [
        name
        for name, own in long.items()
        if 2 * np.count_nonzero(np.abs(own) >= _LEAST_INEXACT) > len(own) and 2 * len(np.unique(own)) < len(own)
    ]


def _usable_columns(survey: Survey, schema: Schema, job: TrainJob) -> list[str]:
    """List the features, those that a term has taken over, and the --time-col if it holds dates."""
    options, request = job.columns, survey.request
    set_aside = [*options.drop_cols, *options.id_cols, *filter(None, [options.group_col])]
    barred = {column.name for name in set_aside for column in schema.matching(name, "")}
    named = [term.columns[0] for term in request.terms if term.replaces_plain]
    if options.time_col:
        named += [column.name for column in schema.matching(options.time_col, "") if column.kind is not Kind.NUMBER]
    return [name for name in dict.fromkeys([*request.plain, *named]) if name not in barred]


def _summary(outcome: Outcome, added: Sequence[str], sample: SearchSample, family: Family, classes: int) -> AutoSummary:
    labels = Labels(tuple(map(str, range(classes)))) if classes else None
    metric = "logLoss" if family.has_probabilities else family.tuning_metric(classes)
    checking = np.arange(sample.learning_rows, sample.frame.rows)

    def score(choice: Choice) -> float | None:
        """Measure a choice through a model that passes its margins on unchanged."""
        count = len(choice.margins)
        model = Model(family, Design(()), Weights(np.arange(count), np.eye(count), np.zeros(count)), labels)
        block = replace(sample.rows, x=Matrix.dense(choice.margins.T), offset=None).take(checking)
        return assess(tally(block, model), model, "The search").metrics[metric] if len(checking) else None

    terms: dict[str, list[str]] = {"levels": [], "curves": [], "words": [], "crosses": []}
    for term in outcome.chosen.strengths:
        if term.spelling in added:
            terms[_heading(term)].append(term.spelling)
    used = {column for term in outcome.chosen.strengths for column in term.columns}
    meanings = {column.column: column.meaning for column in outcome.columns}
    dropped = {
        name: _REASONS.get(meaning, "no effect was found") for name, meaning in meanings.items() if name not in used
    }
    scores = score(outcome.plain), score(outcome.chosen)
    return AutoSummary(meanings, terms, dropped, sample.frame.rows, len(checking), metric, *scores)


def _heading(term: Term) -> str:
    if len(term.parts) > 1:
        return "crosses"
    if isinstance(term, Text):
        return "words"
    return "curves" if term.has_order else "levels"
