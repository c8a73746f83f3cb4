"""The settings of SQL."""

from mlsgd_cli.settings.scoring import ExportOptions
from mlsgd_cli.settings.setting import pick

SQL = pick(ExportOptions, "dialect", "table")
