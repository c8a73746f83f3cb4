"""What the report of `effects` shows."""

from collections.abc import Sequence

from mlsgd_cli.effects.table import EffectTable
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.report import charts
from mlsgd_cli.report.effect_panels import column_panels, cross_panels
from mlsgd_cli.report.effect_rows import excerpts
from mlsgd_cli.report.rendering import write_page
from mlsgd_cli.settings.values import Data

_MOST_ROWS, _MOST_TABLES = 60, 200


@charts.house_style
def write_effects_page(output: Output, table: EffectTable, data: Sequence[Data], notices: Sequence[str]) -> None:
    effects = [part.effect for part in table.parts if part.effect]
    panels = {"effects": column_panels(effects), "crosses": cross_panels(effects)}
    tables = excerpts(table, _MOST_ROWS)
    content = {"label": table.model.label_col, "tables": tables[:_MOST_TABLES], "left_out": len(tables[_MOST_TABLES:])}
    write_page(output, "effects.html", data, notices, title="Effects", **panels, **content)
