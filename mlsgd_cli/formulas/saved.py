"""Applying the formulas that a model saved to other files. This needs no parser."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Schema
from mlsgd_cli.data.formula import Formula, Name, Reading, Type, with_columns
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms import Trend
from mlsgd_cli.terms.date_columns import with_scoring_zone


def for_scoring(
    formulas: Mapping[str, Formula], schemas: Sequence[Schema], read: ReadOptions, reporter: Reporter
) -> dict[str, Formula]:
    """Adapt the readings of dates to the layout and the zones of these files, as a term of dates is adapted."""

    def adapted(reading: Name | Reading) -> Formula:
        if not (isinstance(reading, Reading) and reading.type is Type.DATE):
            return reading
        trend = Trend(reading.column, reading.style).for_scoring(schemas[0], read, reporter)
        trend = with_scoring_zone(trend, schemas, reporter)
        assert isinstance(trend, Trend)
        return replace(reading, style=trend.style)

    return {name: with_columns(formula, adapted) for name, formula in formulas.items()}
