"""What `export` writes, and for which engine."""

from mlsgd_cli.export.dialects.registry import DIALECTS
from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag
from mlsgd_cli.flags.scoring import NO_IDS, SCORE_COLUMNS

FORMAT = Flag(
    "format",
    values.choice("pipeline", "sql"),
    "[default: sql for an output that ends in .sql, else pipeline]",
    field="export_format",
    in_python=False,
    is_namesake=True,
)
SQL = [
    Flag("dialect", values.choice(*DIALECTS), "The engine that will run it (extra 'sql')."),
    Flag("table", values.NAME, "The table or view to score, perhaps as schema.name."),
]
SQL_COLUMNS = [*(flag for flag in SCORE_COLUMNS if flag.name in ("keep-cols", "raw", "no-offset")), NO_IDS]
