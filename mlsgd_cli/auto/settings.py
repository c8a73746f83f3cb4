"""Writing the chosen model as the settings that a user could have given."""

import math
from dataclasses import replace
from statistics import median

from mlsgd_cli.auto.choice import Choice
from mlsgd_cli.auto.residuals import Residuals
from mlsgd_cli.auto.sample import SearchSample
from mlsgd_cli.core import matching_names
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.terms import Cross, Levels, Term, spelled
from mlsgd_cli.terms.request import Request
from mlsgd_cli.terms.rules import rules_that_apply

MOST_LEVELS = 100_000
_MOST_ITERATIONS = 300
_LOSS_PER_COEFFICIENT = 0.003  # In log likelihood. The noise in the rows costs each coefficient 0.5.
_TOLERANCES = 3e-4, 1e-2


def as_settings(
    job: TrainJob, request: Request, choice: Choice, residuals: Residuals, sample: SearchSample, l2_divisor: float
) -> TrainJob:
    """The job that trains this model without a search. Its solver divides the L2 term by `l2_divisor`."""
    options, l1_share = rules_that_apply(list(choice.strengths), job.columns), job.params.elastic_net_param
    noise_ratio = sample.noise_ratio(residuals.values)
    noise = residuals.noise * noise_ratio

    def for_all_rows(strength: float) -> float:
        """The regParam for all the training rows. L1 takes that of a Laplace prior with the same variance."""
        ridge = strength * noise_ratio
        l1_part = l1_share / math.sqrt(2 * ridge * noise) if l1_share and noise else 0.0
        return 1 / ((1 - l1_share) / (ridge * l2_divisor) + l1_part or 1.0)

    own = {term: strength for term, strength in choice.strengths.items() if strength}
    reg_param = job.params.reg_param or _rounded(for_all_rows(choice.common_strength or median(own.values() or [1.0])))
    factors = {term.spelling: _rounded(for_all_rows(strength) / reg_param) for term, strength in own.items()}
    terms = sorted(choice.strengths, key=lambda term: len(term.columns))
    requested = {term.spelling for term in request.terms}
    lines = [term for term in terms if term.spelling == spelled(term.columns[0])]
    added = [term for term in terms if term.spelling not in requested and term not in lines]
    displaced = {term.columns[0] for term in added if term.replaces_plain}
    # A column that is named here has its plain encoding, unless a term takes its place.
    features = [term.columns[0] for term in terms if term in lines or term.replaces_plain]
    features = [name for name in request.plain if name in features] or features[:1] or list(request.plain[:1])
    chosen = replace(
        options,
        feature_cols=tuple(features) if set(features) != set(request.plain) else options.feature_cols,
        categorical_cols=tuple(name for text in options.categorical_cols for name in matching_names(text, features)),
        term=(*options.term, *(t.spelling for t in lines if t.columns[0] in displaced), *(t.spelling for t in added)),
        pure_crosses=options.pure_crosses or any(isinstance(term, Cross) for term in added),
        penalty_factor=(*options.penalty_factor, *((name, factor) for name, factor in factors.items() if factor != 1)),
        max_categories=options.max_categories if "max_categories" in job.given else _max_categories(added),
    )
    params = replace(job.params, reg_param=reg_param)
    if added and "tol" not in job.given:
        params = replace(params, tol=_tolerance(choice.freedom, noise, residuals.losses.learning))
    if added and "max_iter" not in job.given:
        params = replace(params, max_iter=_MOST_ITERATIONS)
    return without_search(replace(job, columns=chosen, params=params))


def without_search(job: TrainJob) -> TrainJob:
    return replace(job, auto=False, max_crosses=None, max_bins=None)


def _tolerance(freedom: float, noise: float, loss: float) -> float:
    """Stop a fit of many terms where the rest of the way is far smaller than the noise in its rows."""
    lowest, highest = _TOLERANCES
    wanted = _LOSS_PER_COEFFICIENT * freedom * noise / loss if loss > 0 else lowest
    return float(f"{min(max(wanted, lowest), highest):.1g}")


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _max_categories(terms: list[Term]) -> int:
    sizes = [inner.size or MOST_LEVELS for term in terms for inner in term.everything() if isinstance(inner, Levels)]
    return MOST_LEVELS if 2 * max(sizes, default=0) > ColumnOptions.max_categories else ColumnOptions.max_categories
