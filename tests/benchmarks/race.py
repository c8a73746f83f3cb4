"""`train` against the fastest peer of each task, from file to saved model, at equal accuracy."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from support import TIGHT, weights

from benchmarks.measure import peer, show, timed
from benchmarks.peers import read

_CLOSE_ENOUGH = 1e-5
_TOLERANCES = 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6
_STAGES = "start-up", "reading", "fitting", "measuring", "saving"


@dataclass(frozen=True)
class Task:
    name: str
    workload: str
    algorithm: str
    strength: float
    l1_share: float
    rival: str

    @property
    def is_sparse(self):
        return self.workload.endswith(".libsvm")

    @property
    def flags(self):
        penalty = "--algorithm", self.algorithm, "--reg-param", self.strength, "--elastic-net-param", self.l1_share
        return (*penalty, "--no-fit-intercept", "--no-standardization") if self.is_sparse else penalty

    def objective(self, x, y, fitted):
        coefficients = fitted[:, :-1]
        margins = x @ coefficients.T + fitted[:, -1]
        if self.algorithm == "linear":
            losses = (margins[:, 0] - y) ** 2 / 2
        else:
            by_class = margins if len(fitted) > 1 else margins * [0, 1]
            losses = -log_softmax(by_class, axis=1)[np.arange(len(y)), y.astype(int)]
        sizes = np.abs(coefficients if self.is_sparse else coefficients * x.std(axis=0, ddof=1))
        return losses.mean() + self.strength * (self.l1_share * sizes + (1 - self.l1_share) / 2 * sizes**2).sum()


TASKS = [
    Task("dense-l2", "dense.csv", "logistic", 1e-4, 0, "glum"),
    Task("dense-enet", "dense.parquet", "logistic", 1e-3, 0.5, "glum"),
    Task("sparse-l2", "sparse.libsvm", "logistic", 1e-5, 0, "liblinear"),
    Task("sparse-l1", "sparse.libsvm", "logistic", 1e-5, 1, "liblinear"),
    Task("multiclass", "multiclass.parquet", "logistic", 1e-4, 0, "sklearn_lbfgs"),
    Task("regression", "regression.parquet", "linear", 0, 0, "sklearn_cholesky"),
]


def has_liblinear():
    if not (found := shutil.which("liblinear-train")):
        print("Skipping LIBLINEAR: liblinear-train is not installed (on Debian, it is in liblinear-tools).")
    return bool(found)


def liblinear_train(task, path, rows, tol, output):
    solver, cost = 6 if task.l1_share else 0, 1 / task.strength / rows
    return ["liblinear-train", "-q", "-s", solver, "-c", cost, "-e", tol, path, output]


def _liblinear_weights(output):
    """LIBLINEAR's coefficients favour whichever label it lists first."""
    lines = Path(output).read_text().splitlines()
    first_label = next(line.split()[1] for line in lines if line.startswith("label"))
    coefficients = np.array(lines[lines.index("w") + 1 :], float)
    return np.append(coefficients if first_label == "1" else -coefficients, 0)[None]


def _contest(bench, task):
    """Each contender's typical run and objective, the optimum, and the megabytes of the numeric matrix."""
    path, saved = bench.workloads.get(task.workload), bench.scratch / "rival.npy"
    x, y = read(str(path))
    objective = partial(task.objective, x, y)
    timed(bench.fit(path, *task.flags, *TIGHT))
    optimum = objective(weights(bench.model))
    commands, loaders = {"mlsgd": bench.fit(path, *task.flags)}, {"mlsgd": partial(weights, bench.model)}
    if not task.is_sparse or has_liblinear():
        loaders[task.rival] = partial(_liblinear_weights if task.is_sparse else np.load, saved)
        for tol in _TOLERANCES:  # The rival keeps the loosest one that does the job.
            if task.is_sparse:
                commands[task.rival] = liblinear_train(task, path, len(y), tol, saved)
            else:
                commands[task.rival] = peer(task.rival, path, saved, task.strength, task.l1_share, tol)
            timed(commands[task.rival])
            if objective(loaders[task.rival]()) <= optimum * (1 + _CLOSE_ENOUGH):
                break
    if bench.spark:
        from_spark = bench.scratch / "spark.npy"
        commands["spark"] = peer("spark", path, from_spark, task.strength, task.l1_share, task.algorithm)
        loaders["spark"] = partial(np.load, from_spark)
    runs = bench.compare(commands)
    outcomes = {name: (run, objective(loaders[name]())) for name, run in runs.items()}
    return outcomes, optimum, (12 * x.nnz if task.is_sparse else x.nbytes) / 2**20


def against_peers(bench):
    results, stages = [], []
    for task in TASKS:
        outcomes, optimum, matrix = _contest(bench, task)
        ours = outcomes["mlsgd"][0]
        for name, (run, objective) in outcomes.items():
            memory = "" if name == "spark" else f"{run.megabytes:.0f}"  # The JVM's is not seen from here.
            times = f"{run.seconds:.2f}", f"{run.seconds / ours.seconds:.1f}x"
            results.append([task.name, name, *times, memory, f"{objective:.9f}", f"{objective / optimum - 1:.0e}"])
        split = (f"{ours.stages[stage]:.2f}" for stage in _STAGES)
        stages.append([task.name, *split, ours.result["iterations"], f"{matrix:.0f}"])
    show("train", ["Task", "Tool", "Seconds", "Against mlsgd", "Peak MB", "Objective", "Gap"], results)
    show("Seconds of each stage", ["Task", *_STAGES, "Iterations", "Matrix MB"], stages)
