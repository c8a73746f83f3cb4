"""What a filter, computed columns and folds add to a plain fit."""

from benchmarks.measure import show
from benchmarks.race import TASKS

_EXPRESSIONS = {
    "A filter and two products": ("m2 * m3", "m4 * m5"),
    "A filter and two ratios": ("m2 / m3", "m4 / m5"),
}


def cost_of_expressions(bench):
    plain = bench.workloads.get("dense.csv"), "--reg-param", 1e-4
    commands = {"Neither": bench.fit(*plain)}
    for name, (first, second) in _EXPRESSIONS.items():
        commands[name] = bench.fit(
            *plain, "--where", "m1 <> 0", "--compute", f"a = {first}", "--compute", f"b = {second}"
        )
    runs = bench.compare(commands)
    rows = [[name, f"{run.seconds:.1f}", f"{run.seconds / runs['Neither'].seconds:.2f}x"] for name, run in runs.items()]
    show("--where and --compute on dense.csv", ("Expressions", "Seconds", "Against neither"), rows)


def cost_of_folds(bench):
    rows = []
    for task in (task for task in TASKS if not bench.tasks or task.name in bench.tasks):
        plain = bench.workloads.get(task.workload), *task.flags
        one, five = bench.compare({1: bench.fit(*plain), 5: bench.fit(*plain, "--folds", 5)}).values()
        rows.append([task.name, f"{one.seconds:.1f}", f"{five.seconds:.1f}", f"{five.seconds / one.seconds:.1f}x"])
    show("train --folds 5", ("Task", "Seconds, one fit", "With five folds", "Ratio"), rows)
