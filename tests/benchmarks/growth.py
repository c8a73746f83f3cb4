"""What a run costs before it has any data, and how that grows with rows and threads."""

import sys

from support import CHURN, command

from benchmarks.measure import show
from benchmarks.race import chosen_tasks


def start_up(bench):
    commands = {
        "import click": [sys.executable, "-c", "import click"],
        "mlsgd --help": command("--help"),
        "import sklearn.linear_model": [sys.executable, "-c", "import sklearn.linear_model"],
        "mlsgd train churn.csv": bench.fit(*CHURN),
    }
    runs = bench.compare(commands, repeats=5)
    show("Start-up", ["Command", "Milliseconds"], [[name, f"{1000 * run.seconds:.0f}"] for name, run in runs.items()])


def threads_and_rows(bench):
    rows = []
    for task in chosen_tasks(bench):
        whole, tenth = (bench.workloads.get(task.workload, share) for share in (1, 0.1))
        settings = {"one": (whole, 1), "two": (whole, 2), "tenth": (tenth, 2)}
        commands = {name: bench.fit(path, *task.flags, "--threads", n) for name, (path, n) in settings.items()}
        one, two, small = bench.compare(commands).values()
        ratios = one.stages["fitting"] / two.stages["fitting"], one.seconds / two.seconds, two.seconds / small.seconds
        rows.append([task.name, *(f"{ratio:.2f}x" for ratio in ratios)])
    show("Growth", ["Task", "Fit, 2 threads against 1", "Whole run, 2 against 1", "Time for 10x the rows"], rows)
