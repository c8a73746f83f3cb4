"""--auto: read the input, search a sample of its training rows, and hand back a job that needs no search."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlsgd_cli.auto.choice import Choice, Chooser
from mlsgd_cli.auto.columns import LEVELS, NUMBER, VECTOR
from mlsgd_cli.auto.fits import Fitter, SampleFit
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.auto.search import kind_of
from mlsgd_cli.auto.settings import MOST_LEVELS, as_settings
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.core import Reporter, SettingError, flag
from mlsgd_cli.data import Kind, Schema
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
from mlsgd_cli.terms import Design

_SEARCH_TOLERANCE, _SEARCH_ITERATIONS = 1e-4, 30


@dataclass(frozen=True)
class AutoSummary:
    """What --auto chose, and how that did on the checking rows beside the plain model."""

    meanings: dict[str, str]  # What each column was taken for.
    terms: dict[str, list[str]]  # Those that were added: levels, curves, words and crosses.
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
        return {"readings": self.meanings, "terms": self.terms, **sizes, **scores}


def choose_terms(runtime: Runtime, source: Input, job: TrainJob) -> tuple[TrainJob, AutoSummary]:
    """Return the job with the chosen terms and penalties written out, and what to tell the user of the search."""
    if not source.rereadable:
        raise SettingError(f"{flag('auto')} reads its input twice, which a pipe does not allow. Give it a file.")
    options, params = job.columns, job.params
    try:
        quiet = replace(runtime, reporter=Reporter())  # The fit that follows gives the notices that still hold.
        survey = survey_input(quiet, source, job, FOLDS, dates_as_text=True)
    except TooFewRowsError as error:
        raise SettingError(
            f"{flag('auto')} checks its choices on a fifth of the training rows, and so {error.need}."
        ) from error
    names = _usable_columns(survey, source.schemas[0], job)
    sample = draw_sample(survey, len(names) or 1, params.seed, is_random=not (options.time_col or options.group_col))
    survey.rows.discard()

    classes = len(survey.labels.names) if survey.labels else 0
    family = family_of(params, classes)
    spread = float(np.sqrt(Moments.of(sample.rows.y[:, None], sample.frame.cells.weight).squares[0]))
    l2_divisor = family.objective_unit(params.solver, spread)
    quick = replace(params, solver=family.solvers[0], reg_param=1.0, elastic_net_param=0.0, mini_batch_fraction=1.0)
    quick = replace(quick, tol=_SEARCH_TOLERANCE, max_iter=_SEARCH_ITERATIONS)
    with ThreadPoolExecutor(runtime.engine_options.threads or usable_cores()) as pool:
        fitter = Fitter(sample, quick, family.smoothed(spread), classes, partial(ResidentBlocks, pool))
        most_levels = options.max_categories if "max_categories" in job.given else MOST_LEVELS
        strength = params.reg_param / l2_divisor or None
        chooser = Chooser(
            fitter, survey.request, survey.findings, params.standardization, strength, most_levels, runtime.reporter
        )
        choice = chooser.choose(names, [feature for feature, _ in params.bound])
    chosen = as_settings(job, survey.request, choice.chosen, sample, l2_divisor) if choice.chosen.components else job
    runtime.reporter.finished("searching")
    added: dict[str, list[str]] = {"levels": [], "curves": [], "words": [], "crosses": []}
    for term in (component.terms[0] for component in choice.chosen.components if not component.is_common):
        if term.spelling in chosen.columns.term[len(options.term) :]:
            added[kind_of(term)].append(term.spelling)
    return chosen, _summary(choice, added, sample, family, survey.labels)


def _usable_columns(survey: Survey, schema: Schema, job: TrainJob) -> list[str]:
    """List the features, those that a term has taken over, and the --time-col if it holds dates."""
    options, request = job.columns, survey.request
    set_aside = [*options.drop_cols, *options.id_cols, *filter(None, [options.group_col])]
    barred = {column.name for name in set_aside for column in schema.matching(name, "")}
    named = [term.columns[0] for term in request.terms if term.replaces_plain]
    if options.time_col:
        named += [column.name for column in schema.matching(options.time_col, "") if column.kind is not Kind.NUMBER]
    return [name for name in dict.fromkeys([*request.plain, *named]) if name not in barred]


def _summary(
    choice: Choice, terms: dict[str, list[str]], sample: SearchSample, family: Family, labels: Labels | None
) -> AutoSummary:
    classes = len(labels.names) if labels else 0
    metric = "logLoss" if family.has_probabilities else family.tuning_metric(classes)
    checking = np.arange(sample.learning_rows, sample.frame.rows)

    def score(fit: SampleFit) -> float | None:
        """Measure a fit through a model that passes the fit's margins on unchanged."""
        count = len(fit.intercepts)
        model = Model(family, Design(()), Weights(np.arange(count), np.eye(count), np.zeros(count)), labels)
        block = replace(sample.rows, x=Matrix.dense(fit.margins.T), offset=None).take(checking)
        return assess(tally(block, model), model, "The search").metrics[metric]

    plain, chosen = score(choice.plain), score(choice.chosen)
    return AutoSummary(choice.meanings, terms, sample.frame.rows, len(checking), metric, plain, chosen)
