"""The settings that say what a run writes and prints."""

from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.core import Location
from mlsgd_cli.settings.setting import setting, switch
from mlsgd_cli.settings.values import OUTPUT, PATH


@dataclass(frozen=True)
class OutputOptions:
    output: Location | None = setting(
        None, OUTPUT, "The model folder to write.", metavar="MODEL", short="o", required=True, in_python=False
    )
    overwrite: bool = switch("Replace outputs that exist.", in_estimators=False)
    report: Location | None = setting(
        None, OUTPUT, "Also write a page of charts (extra 'report').", metavar="FILE.html", in_estimators=False
    )


@dataclass(frozen=True)
class CommonOptions:
    config: Path | None = setting(
        None, PATH, "Take flags from this file. The command line wins.", metavar="FILE.toml", in_estimators=False
    )
    json: bool = switch("Print the result as JSON.", in_python=False)
    quiet: bool = switch("No progress or notices on stderr.", short="q", in_python=False)
    debug: bool = switch("Show the time of each stage, and the traceback of an error.", in_python=False)
