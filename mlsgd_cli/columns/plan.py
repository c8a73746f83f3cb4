"""What each column is, judged by all of its rows."""

from dataclasses import dataclass
from functools import partial

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.roles import HOLD_DATES, Roles
from mlsgd_cli.core.batch import Column, Kind
from mlsgd_cli.core.errors import flag, listing, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.settings.columns import ColumnOptions


def misread_as_numbers(roles: Roles, census: Census) -> list[str]:
    """Name the columns that began with numbers and proved to be text."""
    return [name for name in roles.named(Kind.NUMBER) if not census.is_numeric(name)]


@dataclass(frozen=True)
class ColumnPlan:
    columns: tuple[Column, ...]
    booleans: frozenset[str]


def make_plan(roles: Roles, census: Census, options: ColumnOptions, reporter: Reporter) -> ColumnPlan:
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
    return ColumnPlan(tuple(columns), frozenset(booleans))
