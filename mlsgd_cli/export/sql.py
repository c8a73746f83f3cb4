"""One SELECT that returns what `predict` writes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlsgd_cli import __version__
from mlsgd_cli.core import Reporter, SettingError, listing
from mlsgd_cli.data.expr import Inexpressible
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.fragment import Sql, case, sql
from mlsgd_cli.export.margins import products, total, with_offset
from mlsgd_cli.export.plan import QueryPlan
from mlsgd_cli.export.translation import Translator
from mlsgd_cli.families.links import LARGEST_EXPONENT, Link
from mlsgd_cli.metrics.intervals import Intervals
from mlsgd_cli.model import Model
from mlsgd_cli.settings.scoring import ScoreOptions

_MOST_EXPONENT = 690.0  # PostgreSQL refuses a result that overflows, and one that underflows.


def scoring_sql(
    model: Model, dialect: Dialect, table: str, options: ScoreOptions, intervals: Intervals | None, reporter: Reporter
) -> str:
    translate = Translator.of(model, dialect, options.kept(model.id_cols))
    kept = [(name, translate.dialect.column(name)) for name in options.kept(model.id_cols)]
    columns = [*kept, *_scores(model, translate, options, intervals).items()]
    names = output_names([name for name, _ in columns], dialect, reporter)
    aliased = [(dialect.identifier(name), column) for name, (_, column) in zip(names, columns, strict=True)]
    return f"-- Written by mlsgd {__version__} for {dialect.name}.\n{select(dialect, dialect.table(table), aliased)}"


def select(dialect: Dialect, table: str, columns: Sequence[tuple[str, Sql]]) -> str:
    """Select these named columns. Arrays are written out at each use if sharing them takes too many columns."""
    aliases, outputs = zip(*columns, strict=True)
    for names_arrays in dialect.shares_arrays, False:
        plan = QueryPlan(outputs, names_arrays=names_arrays)
        if dialect.most_columns is None or plan.width <= dialect.most_columns:
            return plan.statement(table, aliases, dialect.fence)
    raise SettingError(
        f"Scoring this model takes {plan.width:,} columns at once, and {dialect.name} allows "
        f"{dialect.most_columns:,}. DuckDB and Spark have no such limit."
    )


def _scores(model: Model, translate: Translator, options: ScoreOptions, intervals: Intervals | None) -> dict[str, Sql]:
    family, intercepts = model.family, model.weights.intercepts
    sums = with_offset(products(model, translate), None if options.no_offset else model.offset, translate)
    margins = _shifted(sums, intercepts.tolist(), translate)
    if model.labels is None:
        mean = _mean(family.link, margins[0], translate)
        if model.offset and model.offset.is_exposure:
            mean = sql("CASE WHEN {0} = {1} THEN {2} ELSE {3} END", margins[0], *map(translate, (-np.inf, 0.0)), mean)
        return (
            {"prediction": mean}
            | (_ends(mean, intervals, translate) if intervals else {})
            | ({"margin": margins[0]} if options.raw else {})
        )
    probabilities: list[Sql] = []
    if family.has_probabilities:
        # An infinite intercept, from a class that is certain or never occurred, would give no difference to take.
        finite = _shifted(sums, np.clip(intercepts, -1e300, 1e300).tolist(), translate)
        probabilities = _softmax(finite, translate) if model.multinomial else [_mean(family.link, finite[0], translate)]
    scores = {"prediction": _decision(model, probabilities or margins, translate)}
    suffixes = [f"_{name}" for name in model.labels.names] if model.multinomial else [""]
    scores |= {f"probability{suffix}": share for suffix, share in zip(suffixes, probabilities, strict=False)}
    if options.raw or not probabilities:
        scores |= {f"margin{suffix}": margin for suffix, margin in zip(suffixes, margins, strict=True)}
    return scores


def _ends(prediction: Sql, intervals: Intervals, translate: Translator) -> dict[str, Sql]:
    """Write the ends of the interval, as `Intervals.around` finds them."""
    dialect = translate.dialect
    at = dialect.bucket(prediction, intervals.knots.tolist())
    lower, upper = (
        sql("({2} + {3} * ({0} - {1}))", prediction, *(dialect.at(at, part.tolist()) for part in end))
        for end in (intervals.lower, intervals.upper)
    )
    floored = "CASE WHEN {0} < 0 AND {1} >= {2} THEN {3} ELSE {0} END"
    lower = sql(floored, lower, prediction, translate(intervals.floor_from), translate(0.0))
    return {"lower": lower, "upper": dialect.largest([lower, upper])}


def _shifted(sums: Sequence[Sql], intercepts: Sequence[float], translate: Translator) -> list[Sql]:
    return [sql("({0} + {1})", own, translate(intercept)) for own, intercept in zip(sums, intercepts, strict=True)]


def _exp(exponent: Sql, translate: Translator) -> Sql:
    return sql("exp({0})", translate.clipped(exponent, -_MOST_EXPONENT, _MOST_EXPONENT))


def _mean(link: Link, margin: Sql, translate: Translator) -> Sql:
    """Invert the link, as `Link.mean` does."""
    match link.name:
        case "identity":
            mean = margin
        case "log":
            mean = sql("exp({0})", translate.clipped(margin, -_MOST_EXPONENT, LARGEST_EXPONENT))
        case "logit":
            mean = sql("(1 / (1 + {0}))", _exp(sql("(0 - {0})", margin), translate))
        case "cloglog":
            mean = sql("(1 - {0})", _exp(sql("(0 - {0})", _exp(margin, translate)), translate))
        case _:
            raise Inexpressible(f"engines do not agree on the inverse of its {link.name} link")
    return translate.clipped(mean, link.least, link.most) if np.isfinite(link.least) else mean


def _softmax(margins: Sequence[Sql], translate: Translator) -> list[Sql]:
    largest = translate.dialect.largest(margins)
    shares = [_exp(sql("({0} - {1})", margin, largest), translate) for margin in margins]
    whole = total(shares)
    return [sql("({0} / {1})", share, whole) for share in shares]


def _decision(model: Model, scores: Sequence[Sql], translate: Translator) -> Sql:
    """Choose the label, as `Model.decide` does."""
    assert model.labels is not None
    labels = [translate.dialect.literal(label) for label in model.labels.typed]
    if not model.multinomial or model.rule.threshold is not None:
        return case([(sql("{0} > {1}", scores[-1], translate(float(model.threshold))), labels[-1])], labels[0])
    if cuts := model.rule.thresholds:
        # A class with a threshold of zero wins unless its probability has underflowed, which here is to stay tiny.
        scores = [
            sql("({0} / {1})", score, translate(float(cut)))
            if cut
            else sql("CASE WHEN {0} > {1} THEN {2} ELSE 0 END", score, translate(1e-299), translate(1e308))
            for score, cut in zip(scores, cuts, strict=True)
        ]
    return case(list(zip(scores, labels, strict=True)), labels[0], translate.dialect.largest(scores))


def output_names(names: Sequence[str], dialect: Dialect, reporter: Reporter) -> list[str]:
    """Name the outputs. Those that the engine would cut to the same name are made to end in their column's number."""
    if twice := _repeated(names, names):
        raise SettingError(
            f"The output would have two columns named {listing(twice)}. Leave it out of the kept columns."
        )
    limit = dialect.longest_name
    if limit is None:
        if alike := _repeated(names, [name.lower() for name in names]):
            reporter.warn(f"{dialect.name} ignores case, so a query on this one cannot tell {listing(alike)} apart.")
        return list(names)
    clashing = set(_repeated(names, [_cut(name, limit) for name in names]))
    numbered = {
        name: f"{_cut(name, limit - len(f'_{number}'))}_{number}"
        for number, name in enumerate(names, 1)
        if name in clashing
    }
    if numbered:
        shown = "; ".join(f"{short} is {name}" for name, short in list(numbered.items())[:10])
        more = "; ..." if len(numbered) > 10 else ""
        reporter.warn(
            f"{dialect.name} keeps {limit} bytes of a name, so these end in their column's number: {shown}{more}."
        )
    return [numbered.get(name, name) for name in names]


def _repeated(names: Sequence[str], keys: Sequence[str]) -> list[str]:
    counts = Counter(keys)
    return list(dict.fromkeys(name for name, key in zip(names, keys, strict=True) if counts[key] > 1))


def _cut(name: str, limit: int) -> str:
    return name.encode()[:limit].decode(errors="ignore")
