"""What monitoring costs: the summary that `train` saves, and the memory of `evaluate`'s breakdowns and of `drift`."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from support import command

from benchmarks.measure import show, timed, typical
from benchmarks.race import chosen_tasks

# The command, with a stopwatch on the two steps that make the summary. A difference of two runs would be mostly noise.
_WATCHED = """
import sys, time
from mlsgd_cli.cli import main, process
process.configure_process()
from mlsgd_cli.fitting import final_fit
from mlsgd_cli.prepare import build

def watch(module, name):
    work = getattr(module, name)
    def watched(*args):
        began, result = time.perf_counter(), work(*args)
        print(f"Time: {name} {time.perf_counter() - began:.4f} s", file=sys.stderr)
        return result
    setattr(module, name, watched)

watch(build, "profile_columns")
watch(final_fit, "with_scores")
main.main()
"""


def cost_of_the_summary(bench):
    rows = []
    for task in chosen_tasks(bench):
        arguments = bench.fit(bench.workloads.get(task.workload), *task.flags)[1:]
        run = typical([timed([sys.executable, "-c", _WATCHED, *arguments]) for _ in range(bench.runs)])
        own = run.stages["profile_columns"] + run.stages["with_scores"]
        rows.append([task.name, f"{run.seconds:.2f}", f"{own:.3f}", f"{own / (run.seconds - own):.1%}"])
    show("The summary for drift", ["Task", "Seconds of `train`", "Of those, the summary", "It adds"], rows)


def _labelled(path, rows):
    """Few columns, so that what is kept for each row stands out."""
    rng = np.random.default_rng(7)
    columns = {f"m{number}": rng.normal(size=rows) for number in range(4)}
    label = columns["m0"] + columns["m1"] + rng.logistic(size=rows) > 0
    table = pa.table(columns | {"region": rng.integers(50, size=rows), "label": label.astype(np.int8)})
    pyarrow.parquet.write_table(table, path, row_group_size=100_000)
    return path


def memory_of_breakdowns(bench):
    sizes = [round(rows * bench.workloads.scale) for rows in (1_000_000, 10_000_000)]
    paths, champion = [_labelled(bench.scratch / f"{rows}.parquet", rows) for rows in sizes], bench.scratch / "champion"
    timed(command("train", paths[0], "-o", champion, "--drop-cols", "m1"))
    timed(bench.fit(paths[0]))
    jobs = {
        "`evaluate`": ["evaluate"],
        "with `--deciles`": ["evaluate", "--deciles"],
        "with `--by`, 50 values": ["evaluate", "--by", "region"],
        "with `--champion`": ["evaluate", "--champion", champion],
        "`drift --by`": ["drift", "--by", "region"],
    }
    rows = []
    for name, (verb, *flags) in jobs.items():
        runs = bench.compare({path: command(verb, bench.model, path, *flags, "--json") for path in paths}).values()
        rows.append([name, *(f"{run.megabytes:,.0f} MB, {run.seconds:.1f} s" for run in runs)])
    show("Memory of evaluate and drift", ["Command", *(f"{size:,} rows" for size in sizes)], rows)
