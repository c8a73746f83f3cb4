"""Measure mlsgd beside its peers: make bench ARGS="race predict --tasks clicks,claims --runs 5"."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import accuracy, growth, monitoring, race, recipes, scaling, scoring, streaming, terms, tuning
from benchmarks.measure import Bench
from benchmarks.workloads import Workloads
from mlsgd_cli.kernels import library

SECTIONS = {
    "race": race.against_peers,
    "predict": scoring.against_peers,
    "terms": terms.against_peers,
    "accuracy": accuracy.against_peers,
    "start-up": growth.start_up,
    "growth": growth.threads_and_rows,
    "disk": scaling.from_disk,
    "dask": scaling.on_a_cluster,
    "stream": streaming.cost_of_a_batch,
    "tune": tuning.against_peers,
    "expressions": recipes.cost_of_expressions,
    "folds": recipes.cost_of_folds,
    "summary": monitoring.cost_of_the_summary,
    "monitoring": monitoring.memory_of_breakdowns,
}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default: all")
parser.add_argument("--tasks", type=lambda names: tuple(names.split(",")), default=(), help="of the race; default: all")
parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows of every workload")
parser.add_argument("--runs", type=int, default=3, help="of each command; the median counts")
parser.add_argument("--spark", action="store_true", help="race Spark too (needs Java)")
parser.add_argument("--folder", type=Path, default=Path("out/bench"), help="where the workloads are kept")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"no such section: {', '.join(unknown)}")
if unknown := set(options.tasks) - {task.name for task in race.TASKS}:
    parser.error(f"no such task: {', '.join(unknown)}")

workloads = Workloads(options.folder.resolve(), options.scale)
reader = "compiled" if library.is_available() else "Arrow"
print(f"{os.cpu_count()} cores, scale {options.scale:g}, median of {options.runs} runs, {reader} reader")
for name in options.sections or SECTIONS:
    with tempfile.TemporaryDirectory(dir=workloads.folder) as scratch:
        SECTIONS[name](Bench(workloads, Path(scratch), options.runs, options.spark, options.tasks))
