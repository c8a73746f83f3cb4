"""Matching a model's features to the columns of the files that it is to score."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mlsgd_cli.columns.roles import DEFAULT_VECTOR, Roles, check_one_family
from mlsgd_cli.core import InputError, Reporter, counted, flag, listing, quoted
from mlsgd_cli.data import Kind, Origin, Schema
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.date_columns import with_scoring_zone
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.vector import Vector

_NOT_IN_THE_FILE = Origin.FOLDER, Origin.COMPUTED


def bind(
    design: Design,
    schemas: Sequence[Schema],
    options: ReadOptions,
    label: str,
    others: Collection[str],
    reporter: Reporter,
) -> Design:
    """Adapt the terms to these files. `others` are the columns that the caller reads for other purposes."""
    check_one_family(schemas)
    features = design.terms
    if schemas[0].format == "libsvm":
        features = (_as_libsvm(design, schemas[0], options.index_base, reporter),)
    elif design.lone_vector:
        features = _as_table(design.lone_vector, schemas[0], label, others, reporter)
    elif design.headerless_columns and not options.header:
        for schema in schemas:
            _check_positions(design.headerless_columns, schema, label)

    def adapted(term: Term) -> Term:
        return with_scoring_zone(term.for_scoring(schemas[0], options, reporter), schemas, reporter)

    return replace(design, terms=tuple(term.mapped(adapted) for term in features))


def scoring_roles(design: Design, base: Roles, refuse_gaps: bool) -> Roles:
    """Add the design's columns to `base`, which names the label, the weight and the kept columns."""
    numerics = [term for term in design.everything if isinstance(term, Numeric)]
    complete = {term.column for term in numerics if term.fill is None}
    if refuse_gaps:
        complete |= {column.name for column in design.inputs if column.kind is Kind.NUMBER}
        complete |= {base.label} if base.label else set()
    return replace(
        base,
        features=design.inputs,
        booleans=frozenset(term.column for term in numerics if term.boolean),
        complete=frozenset(complete),
        units=design.units,
    )


def _as_libsvm(design: Design, schema: Schema, index_base: int | None, reporter: Reporter) -> Vector:
    vector = design.lone_vector
    if vector is None:
        if not all(isinstance(feature, Numeric) for feature in design.terms):
            raise InputError(f"{schema.source} is libsvm, but the model needs a table with its text columns.")
        reporter.warn("libsvm has no column names, so its indices are taken as the model's columns in order.")
    saved = vector.index_base if vector else None
    return Vector(DEFAULT_VECTOR, design.width, index_base=next(b for b in (index_base, saved, 1) if b is not None))


def _as_table(
    vector: Vector, schema: Schema, label: str, others: Collection[str], reporter: Reporter
) -> tuple[Term, ...]:
    for name in vector.column, DEFAULT_VECTOR:
        if (position := schema.find(name)) is not None and (found := schema.columns[position]).kind is Kind.VECTOR:
            if vector.slot_names and found.slot_names and vector.slot_names != found.slot_names:
                raise InputError(
                    f"{schema.source}: the vectors in {quoted(name)} hold {listing(found.slot_names, 8)}, "
                    f"but the model was trained on {listing(vector.slot_names, 8)}."
                )
            return (replace(vector, column=name, index_base=None),)
    if vector.slot_names:
        return tuple(Numeric(name) for name in vector.slot_names)
    for skipped in [label, *others], [label]:
        positions = {schema.find(name) for name in skipped}
        columns = [column for at, column in enumerate(schema.columns) if at not in positions]
        columns = [c for c in columns if c.kind is not Kind.UNNAMED and c.origin not in _NOT_IN_THE_FILE]
        if len(columns) == 1 and columns[0].kind is Kind.VECTOR:
            return (replace(vector, column=columns[0].name, index_base=None),)
        if len(columns) == vector.size:
            names = [column.name for column in columns]
            reporter.warn(f"The model has no column names, so it takes these in order: {listing(names, 8)}.")
            return tuple(map(Numeric, names))
    raise InputError(
        f"{schema.source}: the model has {counted(vector.size, 'feature')} and no column names, so it needs that many "
        f"columns beside the label. There are {len(columns):,}: {listing(column.name for column in columns)}. "
        f"Set others aside with {flag('label-col')} or {flag('drop-cols')}."
    )


def own_columns(schema: Schema) -> int:
    return sum(column.origin not in _NOT_IN_THE_FILE for column in schema.columns)


def _check_positions(expected: int, schema: Schema, label: str) -> None:
    """Refuse a headerless table with a column more or less, which would silently shift the others."""
    found = own_columns(schema)
    if found != expected and not (found == expected - 1 and label == f"_c{found}"):
        raise InputError(
            f"{schema.source} has {counted(found, 'column')}, and the model was trained on {expected:,} without a "
            "header. Keep every column in its place; the label's cells may be empty."
        )
