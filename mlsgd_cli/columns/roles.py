"""Which columns are read and as what: first by the settings and the schema, and then by the census of all rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.core import InputError, Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data import Column, Kind, Origin, Schema, Selection
from mlsgd_cli.settings.columns import ColumnOptions, Offset
from mlsgd_cli.settings.fitting import ClassWeights

DEFAULT_LABEL, DEFAULT_VECTOR = "label", "features"
# What pandas, Dask and readr call a column that came without a name.
_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)*(_[xy])?|__index_level_\d+__|__null_dask_index__|\.\.\.\d+")
HOLD_DATES = f"hold dates ({flag('term')} 'date(COLUMN)' uses one)"
_LABEL_HINT = f"Name the label column with {flag('label-col')}."
_LEFT_OUT = {Kind.DATE: HOLD_DATES, Kind.NESTED: "are nested or binary", Kind.UNNAMED: "have no name"}


class LabelFloor(NamedTuple):
    """The lower bound of an algorithm's labels: they lie above zero, or from zero up."""

    algorithm: str
    allows_zero: bool

    @property
    def reason(self) -> str:
        legal = "from 0 up" if self.allows_zero else "above 0 (tweedie takes zeros too)"
        return f"is not a label for {self.algorithm}, which needs a number {legal}"


@dataclass(frozen=True)
class Roles:
    features: tuple[Column, ...]
    label: str | None = None
    classifies: bool = False
    weight: str | None = None
    kept: tuple[str, ...] = ()
    booleans: frozenset[str] = frozenset()  # Numbers that are written true and false.
    undecided: frozenset[str] = frozenset()  # Text that may yet prove to be numbers, booleans or dates.
    complete: frozenset[str] = frozenset()  # Numbers and labels in which a gap is refused.
    units: Mapping[str, str] | None = None  # When scoring: the currency or percent sign that numbers had in training.
    offset: Offset | None = None
    label_floor: LabelFloor | None = None
    class_weights: ClassWeights = ()

    @property
    def offset_column(self) -> str | None:
        return self.offset.column if self.offset else None

    @property
    def is_scoring(self) -> bool:
        return self.units is not None

    def named(self, kind: Kind) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column.name for column in self.features if column.kind is kind))

    def selection(self, schema: Schema) -> Selection:
        hint = "Every file needs the columns that the model uses."
        if self.features and self.features[0].name.startswith("_c"):
            hint = f"If the file has no header, add {flag('no-header')}."
        numbers, texts, vectors = (
            {name: schema.require(name, hint) for name in self.named(kind)}
            for kind in (Kind.NUMBER, Kind.TEXT, Kind.VECTOR)
        )
        for name, position in vectors.items():
            if schema.columns[position].kind is not Kind.VECTOR:
                raise InputError(f"{schema.source}: column {quoted(name)} does not hold vectors or lists of numbers.")
        texts |= {name: numbers.pop(name) for name in self.booleans}
        hint = f"It is one of the {flag('id-cols')} or {flag('keep-cols')}."
        verbatim = {name: schema.require(name, hint) for name in self.kept}
        if self.label is not None:
            position = schema.require(self.label, _LABEL_HINT)
            is_plain = schema.columns[position].kind not in (Kind.VECTOR, Kind.NESTED)
            as_class = verbatim if is_plain else texts  # As text, a binary label is decoded and a nested one refused.
            (as_class if self.classifies else numbers)[self.label] = position
        if self.weight is not None:
            numbers[self.weight] = schema.require(self.weight, f"Check {flag('weight-col')}.")
        if self.offset:
            hint = f"It is the model's {self.offset.flag}. predict {flag('no-offset')} scores without it."
            numbers[self.offset.column] = schema.require(self.offset.column, hint)
        return Selection(numbers, texts, vectors, verbatim)


def check_one_family(schemas: Sequence[Schema]) -> None:
    if other := next((s for s in schemas if (s.format == "libsvm") != (schemas[0].format == "libsvm")), None):
        raise InputError(
            f"{schemas[0].source} is {schemas[0].format} and {other.source} is {other.format}. "
            f"libsvm cannot be read together with tables; if the guess is wrong, give {flag('format')}."
        )


def training_roles(
    schemas: Sequence[Schema],
    options: ColumnOptions,
    classifies: bool,
    refuse_gaps: bool,
    reporter: Reporter,
    claimed: Collection[str] = (),
) -> Roles:
    """Give each column its role in training. The `claimed` ones are used elsewhere, and are no plain features.

    The first file names the columns, and the others may hold them in any order.
    """
    check_one_family(schemas)
    schema = schemas[0]
    if options.num_features is not None and schema.format != "libsvm":
        raise SettingError(f"{flag('num-features')} applies to libsvm input only.")

    def one(option: str, name: str | None) -> list[Column]:
        return [schema.columns[schema.require(name, f"Check {option}.")]] if name else []

    def resolve(option: str, names: Sequence[str], taken: Collection[Column] = ()) -> list[Column]:
        """Find the columns that names and patterns stand for. Only a pattern passes over those that are `taken`."""
        found = ((name, column) for name in names for column in schema.matching(name, f"Check {option}."))
        return list(dict.fromkeys(c for name, c in found if c not in taken or schema.find(name) is not None))

    label = schema.columns[schema.require(options.label_col or DEFAULT_LABEL, _LABEL_HINT)]
    weight, ids = one(flag("weight-col"), options.weight_col), resolve(flag("id-cols"), options.id_cols)
    offset = options.offset
    offsets = one(offset.flag, offset.column) if offset else []
    reserved = [label, *weight, *ids, *resolve(flag("drop-cols"), options.drop_cols)]
    categorical = resolve(flag("categorical-cols"), options.categorical_cols, reserved)
    vector = one(flag("vector-col"), options.vector_col)
    if vector and vector[0].kind is not Kind.VECTOR:
        raise InputError(
            f"{schema.source}: {flag('vector-col')} {quoted(vector[0].name)} does not hold vectors or lists."
        )
    telling = tied_to_label(schema, options)
    chosen = list(dict.fromkeys([*vector, *resolve(flag("feature-cols"), options.feature_cols, reserved + telling)]))
    if clash := [column.name for column in [*chosen, *categorical] if column in reserved]:
        raise SettingError(f"{listing(clash)} cannot be a feature and also the label, weight, an id or dropped.")
    if weight == [label]:
        raise SettingError(f"{flag('weight-col')} names the label column.")
    if offset and offsets == [label]:
        raise SettingError(f"{offset.flag} names the label column.")

    elsewhere = [column for column in schema.columns if column.name in claimed]
    if unused := [column for column in telling if column not in reserved + chosen + elsewhere + offsets]:
        reporter.warn(
            f"Left out columns that would give the label away, since {flag('compute')} ties them to it: "
            f"{listing(column.name for column in unused)}. {flag('feature-cols')} or a term can name one."
        )
    columns = chosen or _default_features(schemas, reserved + elsewhere + offsets + unused, categorical, reporter)
    categorical = [column for column in categorical if column not in unused]
    columns, categorical = ([column for column in some if column not in elsewhere] for some in (columns, categorical))
    if stray := [column.name for column in categorical if column not in columns or column.kind is Kind.VECTOR]:
        raise SettingError(
            f"{flag('categorical-cols')} names {listing(stray)}, which is not among the plain feature columns."
        )
    categorical += [column for column in columns if column.is_categorical]
    features = tuple(
        Column(column.name, Kind.TEXT) if column in categorical or column.kind in _LEFT_OUT else column
        for column in columns
    )
    declared = {column.name for column in categorical}
    return Roles(
        features,
        label.name,
        classifies,
        weight[0].name if weight else None,
        undecided=frozenset(column.name for column in features if column.kind is Kind.TEXT) - declared,
        complete=frozenset(column.name for column in [label, *features] if refuse_gaps),
        offset=replace(offset, column=offsets[0].name) if offset else None,
    )


def tied_to_label(schema: Schema, options: ColumnOptions) -> list[Column]:
    """List the columns that a computed label reads, and those that are computed from the label or from these."""
    position = schema.find(options.label_col or DEFAULT_LABEL)
    if position is None:
        return []

    def sources(column: Column) -> frozenset[str]:
        return frozenset([column.name]) if column.sources is None else column.sources

    label = schema.columns[position]
    return [column for column in schema.columns if column is not label and sources(column) & sources(label)]


def _is_index(column: Column) -> bool:
    return column.origin is Origin.INDEX or _INDEX_NAME.fullmatch(column.name) is not None


def _default_features(
    schemas: Sequence[Schema], reserved: list[Column], categorical: list[Column], reporter: Reporter
) -> list[Column]:
    schema = schemas[0]
    others = [column for column in schema.columns if column not in reserved]
    position = schema.find(DEFAULT_VECTOR)
    if position is not None and (vector := schema.columns[position]).kind is Kind.VECTOR and vector in others:
        if unused := [column.name for column in others if column is not vector]:
            reporter.warn(f"The features are the vectors in {quoted(vector.name)}. Not used: {listing(unused)}.")
        return [vector]
    index = [c for c in others if _is_index(c) and c.kind is not Kind.UNNAMED and c not in categorical]
    if index:
        reporter.warn(
            f"Left out the saved index: {listing(c.name for c in index)}. {flag('feature-cols')} can name it."
        )
        others = [column for column in others if column not in index]
    for kind, reason in (_LEFT_OUT | {Kind.VECTOR: f"hold lists ({flag('vector-col')} uses one)"}).items():
        if names := [column.name for column in others if column.kind is kind and column not in categorical]:
            reporter.warn(f"Left out columns that {reason}: {listing(names)}.")
    for other in schemas[1:]:
        names = [column.name for column in other.columns if column.kind is not Kind.UNNAMED and not _is_index(column)]
        if extra := [name for name in names if schema.find(name) is None]:
            raise InputError(
                f"{other.source} has columns that {schema.source} lacks: {listing(extra)}. "
                f"Say which to use with {flag('feature-cols')}."
            )
    return [column for column in others if column.kind in (Kind.NUMBER, Kind.TEXT) or column in categorical]


def misread_as_numbers(roles: Roles, census: Census) -> list[str]:
    return [name for name in roles.named(Kind.NUMBER) if not census.is_numeric(name)]


def settled_roles(roles: Roles, census: Census, options: ColumnOptions, reporter: Reporter) -> Roles:
    """Settle which features are numbers, which are text and which are left out, and refuse their faults."""
    columns, booleans, left_out = [], set(), dict[str, list[str]]()
    for column in roles.features:
        name, is_undecided = column.name, column.name in roles.undecided
        if is_undecided and not census.filled(name) and census.counts[Finding.GAP_WORD, name]:
            columns.append(column)
        elif (is_undecided or column.kind is Kind.NUMBER) and not census.filled(name):
            left_out.setdefault("have no values", []).append(name)
        elif is_undecided and census.share(Finding.DATE, name) >= 0.9 and not options.feature_cols:
            left_out.setdefault(HOLD_DATES, []).append(name)
        elif is_undecided and census.is_numeric(name):
            columns.append(Column(name, Kind.NUMBER))
            if census.share(Finding.BOOLEAN, name) == 1:
                booleans.add(name)
        else:
            columns.append(column)
            share = partial(census.share, column=name)
            words = share(Finding.WORD) + share(Finding.BOOLEAN) - share(Finding.UNIT)
            if is_undecided and words < 0.5:
                fault = census.faults[Finding.WORD, name]
                reporter.warn(
                    f"Column {quoted(name)} looks like numbers, but is taken as text because of cells such as "
                    f"{quoted(fault.value)} ({fault.place}). See {flag('null-value')} and {flag('categorical-cols')}."
                )
    for reason, names in left_out.items():
        reporter.warn(f"Left out columns that {reason}: {listing(names)}.")
    numbers = [column.name for column in columns if column.kind is Kind.NUMBER]
    census.refuse_faults(set(numbers))
    census.refuse_mixed_units([roles.label, roles.weight, roles.offset_column])
    return replace(roles, features=tuple(columns), booleans=frozenset(booleans))
