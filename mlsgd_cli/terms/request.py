"""From --term and the column flags to what has to be read, before any row is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlsgd_cli.columns.date_layouts import layout_of
from mlsgd_cli.columns.roles import DEFAULT_LABEL, Roles, tied_to_label, training_roles
from mlsgd_cli.core import Reporter, SettingError, flag, folded, listing, matching_names, quoted
from mlsgd_cli.data import Column, Kind, Origin, Schema
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.date_columns import with_training_zone
from mlsgd_cli.terms.syntax import parse_terms
from mlsgd_cli.terms.term import Term


@dataclass(frozen=True)
class Request:
    terms: tuple[Term, ...]  # As --term asks for them.
    plain: tuple[str, ...]  # The features that keep their plain encoding.
    roles: Roles  # Of the columns whose cells decide what they are, and of those that must be numbers.
    fixed: tuple[Column, ...]  # Read as a term or a split needs them, whatever they hold.

    @property
    def fixed_numbers(self) -> set[str]:
        return {column.name for column in self.fixed if column.kind is Kind.NUMBER}

    @property
    def reading(self) -> Roles:
        return replace(self.roles, features=self.roles.features + self.fixed)

    def with_text(self, names: Sequence[str]) -> "Request":
        """Read as text some columns that began with numbers and proved to hold words."""
        features = tuple(Column(c.name, Kind.TEXT) if c.name in names else c for c in self.roles.features)
        return replace(self, roles=replace(self.roles, features=features, undecided=self.roles.undecided | set(names)))


def named_columns(options: ColumnOptions, read: ReadOptions) -> list[str | None]:
    """List the columns that terms and splits name. A misspelt term or layout is refused before any input is opened."""
    if read.date_format:
        layout_of(read.date_format)
    terms = [term for text in options.term for term in parse_terms(text)]
    return [options.time_col, options.group_col, *(column for term in terms for column in term.columns)]


def _open_to_patterns(columns: Sequence[Column], schema: Schema, options: ColumnOptions) -> list[Column]:
    """Leave out the columns that have another job. Such a one is a feature only if a term gives its very name."""
    single = options.label_col or DEFAULT_LABEL, options.weight_col, options.time_col, options.group_col
    names = [column.name for column in columns]
    taken = {folded(name) for name in single if name}
    taken |= {folded(name) for given in (*options.id_cols, *options.drop_cols) for name in matching_names(given, names)}
    taken |= {folded(column.name) for column in tied_to_label(schema, options)}
    return [column for column in columns if folded(column.name) not in taken and column.origin is not Origin.INDEX]


def make_request(
    schemas: Sequence[Schema],
    options: ColumnOptions,
    for_splits: Sequence[Column],
    classifies: bool,
    refuse_gaps: bool,
    reporter: Reporter,
) -> Request:
    schema = schemas[0]

    def names(pattern: str) -> list[str]:
        columns = schema.matching(pattern, f"Check {flag('term')}.")
        if schema.find(pattern) is None and not (columns := _open_to_patterns(columns, schema, options)):
            raise SettingError(f"In {flag('term')}, {quoted(pattern)} matches only columns that are no features.")
        if odd := [column.name for column in columns if column.kind in (Kind.VECTOR, Kind.NESTED)]:
            raise SettingError(f"{flag('term')} takes columns of numbers, text or dates, and not {listing(odd)}.")
        return [column.name for column in columns]

    terms = tuple(term for text in options.term for term in parse_terms(text, names))
    terms = tuple(term.mapped(lambda inner: with_training_zone(inner, schemas, reporter)) for term in terms)
    leaves = [inner for term in terms for inner in term.everything() if not inner.parts]
    fixed = tuple(dict.fromkeys([*(column for leaf in leaves for column in leaf.inputs), *for_splits]))
    claimed = {term.columns[0] for term in terms if term.replaces_plain}
    claimed |= {leaf.columns[0] for leaf in leaves if leaf.reads_dates} | {column.name for column in for_splits}
    roles = training_roles(schemas, options, classifies, refuse_gaps, reporter, claimed)
    if any(roles.label in leaf.columns for leaf in leaves):
        raise SettingError(f"{flag('term')} names the label column, {quoted(roles.label)}, which cannot be a feature.")
    if any(roles.label == column.name for column in for_splits):
        raise SettingError(
            f"{flag('time-col')} and {flag('group-col')} cannot name the label column, {quoted(roles.label)}."
        )

    plain = tuple(column.name for column in roles.features)
    declared = {column.name for name in options.categorical_cols for column in schema.matching(name, "")}
    # A bare name in a cross is read as it would be alone, even if it is no feature alone.
    bare = [schema.matching(leaf.columns[0], "")[0] for leaf in leaves if not leaf.inputs]
    declared |= {column.name for column in bare if column.is_categorical}
    more = {c.name: c.kind if c.kind is Kind.NUMBER and c.name not in declared else Kind.TEXT for c in bare}
    features = {column.name: column for column in roles.features}
    features |= {name: Column(name, kind) for name, kind in more.items() if name not in features}
    numbers = {c.name: c for c in fixed if c.kind is Kind.NUMBER and c.name not in declared}
    undecided = roles.undecided | {c.name for c in bare if c.kind is Kind.TEXT and c.name not in declared}
    roles = replace(
        roles,
        features=tuple((features | numbers).values()),
        undecided=undecided - set(numbers),
        complete=roles.complete | ({*features, *(column.name for column in fixed)} if refuse_gaps else set()),
    )
    return Request(terms, plain, roles, fixed)
