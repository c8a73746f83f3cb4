"""The same fit from memory, from spill files and on a Dask cluster."""

import psutil
from cluster import Cluster

from benchmarks.measure import show, timed, typical

_LIMIT = "300MB"
_COPIES = 5  # Of each file, so that the input is several times the limit.
_FEW, _MANY = 5, 45  # The cost of an iteration is the difference between runs of these lengths.


def from_disk(bench):
    rows = []
    for name in "dense.csv", "sparse.libsvm", "clicks.csv":
        path = bench.workloads.get(name)
        copies = [bench.scratch / f"{number}-{name}" for number in range(_COPIES * (2 if name == "clicks.csv" else 1))]
        for copy in copies:
            copy.symlink_to(path)
        fit = bench.fit(*copies, "--reg-param", 1e-2, "--max-categories", 1000)
        memory, disk = bench.compare(
            {"memory": fit, "disk": [*fit, "--memory-limit", _LIMIT, "--spill-dir", bench.scratch]}
        ).values()
        figures = (f"{run.seconds:.1f} s, {run.megabytes:.0f} MB" for run in (memory, disk))
        size = len(copies) * path.stat().st_size / 2**20
        rows.append([f"{name} x {len(copies)}", f"{size:.0f}", *figures, f"{disk.seconds / memory.seconds:.2f}x"])
    show("Larger than memory", ["Input", "MB", "In memory", f"--memory-limit {_LIMIT}", "Time"], rows)


def _loopback_bytes():
    return sum(card.bytes_sent for name, card in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))


def _iteration(bench, *args):
    """The milliseconds and the kilobytes on the network of one pass. A fixed step makes exactly one an iteration."""
    costs = []
    for iterations in _FEW, _MANY:
        before = _loopback_bytes()
        fit = bench.fit(*args, "--solver", "sgd", "--step-size", 0.001, "--tol", 0, "--max-iter", iterations)
        run = typical([timed(fit) for _ in range(bench.runs)])
        costs.append((1000 * run.stages["fitting"], (_loopback_bytes() - before) / bench.runs / 1024))
    return [(many - few) / (_MANY - _FEW) for few, many in zip(*costs, strict=True)]


def on_a_cluster(bench):
    wholes, passes = [], []
    with Cluster(bench.scratch) as cluster:
        cluster.add_workers(2)
        for name in "dense.csv", "sparse.libsvm":
            path = bench.workloads.get(name)
            engines = {"local": ("--threads", 2), "joined": cluster.flags, "own": ("--engine", "dask", "--workers", 2)}
            runs = bench.compare({key: bench.fit(path, "--reg-param", 1e-2, *flags) for key, flags in engines.items()})
            wholes.append([name, *(f"{run.seconds:.1f} ({run.stages['reading']:.1f})" for run in runs.values())])
            local, _ = _iteration(bench, path, *engines["local"])
            remote, kilobytes = _iteration(bench, path, *cluster.flags)
            passes.append([name, *(f"{figure:,.0f}" for figure in (local, remote, remote - local, kilobytes))])
    show("Dask: seconds of a run (of its reading)", ["Input", "2 threads", "2 running workers", "--workers 2"], wholes)
    show("Dask: one iteration", ["Input", "Local ms", "Dask ms", "Overhead ms", "KB moved"], passes)
