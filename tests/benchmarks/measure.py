"""Timing whole processes, and printing tables."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from support import command

from benchmarks.workloads import Workloads

# A child's peak memory begins at its parent's size, so a small process starts each command.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    stages: dict[str, float]  # From --debug. Start-up is whatever the other stages leave of the whole.
    output: str

    @property
    def result(self):
        return json.loads(self.output)

    def beside(self, other):
        """Both times, their ratio, and both peaks."""
        times, peaks = f"{self.seconds:.1f} / {other.seconds:.1f}", f"{self.megabytes:,.0f} / {other.megabytes:,.0f}"
        return times, f"{other.seconds / self.seconds:.1f}x", peaks


def timed(arguments, stdin=None):
    done = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *map(str, arguments)], stdin=stdin, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{done.stderr[-2000:]}")
    seconds, peak = map(float, done.stderr.split()[-2:])
    stages = {name: float(value) for name, value in re.findall(r"^Time: (\S+) ([\d.]+) s", done.stderr, re.MULTILINE)}
    stages["start-up"] = seconds - sum(value for name, value in stages.items() if name != "start-up")
    return Run(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10), stages, done.stdout)


def typical(runs):
    stages = {name: median(run.stages[name] for run in runs) for name in runs[0].stages}
    return Run(median(run.seconds for run in runs), max(run.megabytes for run in runs), stages, runs[-1].output)


@dataclass(frozen=True)
class Bench:
    workloads: Workloads
    scratch: Path
    runs: int
    spark: bool
    tasks: tuple[str, ...] = ()  # Of the race. None for all.

    @property
    def model(self):
        return self.scratch / "model"

    def fit(self, *args, verb="train"):
        return command(verb, *args, "-o", self.model, "--overwrite", "--json", "--debug")

    def compare(self, commands, repeats=1):
        """The commands take turns, so that a slow spell of the machine falls on all of them."""
        rounds = [[timed(arguments) for arguments in commands.values()] for _ in range(self.runs * repeats)]
        return dict(zip(commands, map(typical, zip(*rounds, strict=True)), strict=True))


def peer(name, *args):
    return [sys.executable, Path(__file__).with_name("peers.py"), name, json.dumps(args, default=str)]


def show(title, headings, rows):
    """As Markdown, to go into docs/performance.md as it is."""
    print(f"\n## {title}\n", f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", sep="\n")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
