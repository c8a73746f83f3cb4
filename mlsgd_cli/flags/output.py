"""What a run writes and says."""

from mlsgd_cli.flags import values
from mlsgd_cli.flags.flag import Flag, switch


def output(metavar: str, help: str, required: bool = True) -> Flag:
    return Flag("output", values.OUTPUT, help, metavar=metavar, short="o", required=required, in_python=False)


MODEL_OUTPUT = output("MODEL", "The model folder to write.")
OVERWRITE = switch("overwrite", "Replace outputs that exist.")
REPORT = Flag("report", values.OUTPUT, "Also write a page of charts (extra 'report').", metavar="FILE.html")
TAG = Flag("tag", values.pair("KEY=VALUE", values.TEXT), "A note to save with the model. Repeatable.", repeats=True)

EVERY_COMMAND = [
    Flag("config", values.PATH, "Take flags from this file. The command line wins.", metavar="FILE.toml"),
    switch("json", "Print the result as JSON.", in_python=False),
    switch("quiet", "No progress or notices on stderr.", short="q", in_python=False),
    switch("debug", "Show the time of each stage, and the traceback of an error.", in_python=False),
]
