"""`train` against the fastest peer of each task, from file to saved model, at equal accuracy."""

import shutil
import sys
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.special import kl_div, log_softmax
from support import TIGHT, result, weights

from benchmarks.measure import peer, show, timed
from benchmarks.peers import read, read_one_hot

_CLOSE_ENOUGH = 1e-5
_TOLERANCES = 1e-2, 1e-3, 1e-4
_RIVALS = {
    "snap_ml": "Snap ML",
    "glum_poisson": "glum",
    "liblinear": "LIBLINEAR",
    "sklearn_lbfgs": "scikit-learn, L-BFGS",
    "sklearn_cholesky": "scikit-learn, Cholesky",
    "spark": "Spark",
}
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
    def has_levels(self):
        return self.name in ("nested", "clicks", "claims")

    @property
    def flags(self):
        penalty = "--algorithm", self.algorithm, "--reg-param", self.strength, "--elastic-net-param", self.l1_share
        if self.has_levels:
            return *penalty, "--max-categories", 1_000_000, "--no-standardization"
        return (*penalty, "--no-fit-intercept", "--no-standardization") if self.is_sparse else penalty

    def objective(self, x, y, fitted):
        coefficients = fitted[:, :-1]
        margins = x @ coefficients.T + fitted[:, -1]
        if self.algorithm == "linear":
            losses = (margins[:, 0] - y) ** 2 / 2
        elif self.algorithm == "poisson":
            losses = kl_div(y, np.exp(margins[:, 0]))
        else:
            by_class = margins if len(fitted) > 1 else margins * [0, 1]
            losses = -log_softmax(by_class, axis=1)[np.arange(len(y)), y.astype(int)]
        sizes = np.abs(coefficients if self.is_sparse or self.has_levels else coefficients * x.std(axis=0, ddof=1))
        return losses.mean() + self.strength * (self.l1_share * sizes + (1 - self.l1_share) / 2 * sizes**2).sum()


TASKS = [
    Task("nested", "nested.csv", "logistic", 1e-5, 0, "snap_ml"),
    Task("clicks", "clicks.csv", "logistic", 1e-5, 0, "snap_ml"),
    Task("claims", "claims.parquet", "poisson", 1e-5, 0, "glum_poisson"),
    Task("dense-l2", "dense.csv", "logistic", 1e-4, 0, "glum"),
    Task("dense-enet", "dense.parquet", "logistic", 1e-3, 0.5, "glum"),
    Task("sparse-l2", "sparse.libsvm", "logistic", 1e-5, 0, "liblinear"),
    Task("sparse-l1", "sparse.libsvm", "logistic", 1e-5, 1, "liblinear"),
    Task("multiclass", "multiclass.parquet", "logistic", 1e-4, 0, "sklearn_lbfgs"),
    Task("regression", "regression.parquet", "linear", 0, 0, "sklearn_cholesky"),
]


def chosen_tasks(bench):
    return [task for task in TASKS if not bench.tasks or task.name in bench.tasks]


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


def _is_installed(task):
    if task.rival == "snap_ml" and not find_spec("snapml"):
        print("Skipping Snap ML, which is not installed.")
        return False
    return not task.is_sparse or has_liblinear()


def _weights_by_name(model, names):
    places = {name: place for place, name in enumerate(result("inspect", model)["featureNames"])}
    return weights(model)[:, [*(places[name] for name in names), -1]]


def _loosest(command_at, gap):
    """The loosest tolerance that does the job. If none does, the loosest that comes about as near as any."""
    gaps = {}
    for tol in _TOLERANCES:
        timed(command_at(tol))
        gaps[tol] = gap()
        if gaps[tol] <= _CLOSE_ENOUGH:
            return command_at(tol)
    return command_at(next(tol for tol in gaps if gaps[tol] <= 2 * min(gaps.values())))


def _contest(bench, task):
    """Each contender's typical run and its gap from the optimum, and the megabytes of the matrix."""
    path, saved = bench.workloads.get(task.workload), bench.scratch / "rival.npy"
    x, y, *names = (read_one_hot if task.has_levels else read)(str(path))
    commands = {"mlsgd": bench.fit(path, *task.flags)}
    loaders = {"mlsgd": partial(_weights_by_name if names else weights, bench.model, *names)}
    timed(bench.fit(path, *task.flags, *TIGHT))
    optimum = task.objective(x, y, loaders["mlsgd"]())

    def gap(name):
        return task.objective(x, y, loaders[name]()) / optimum - 1

    def rival(tol):
        if task.is_sparse:
            return liblinear_train(task, path, len(y), tol, saved)
        return peer(task.rival, path, saved, task.strength, task.l1_share, tol)

    if _is_installed(task):
        loaders[task.rival] = partial(_liblinear_weights if task.is_sparse else np.load, saved)
        commands[task.rival] = _loosest(rival, partial(gap, task.rival))
    if bench.spark and not task.has_levels:
        from_spark = bench.scratch / "spark.npy"
        commands["spark"] = peer("spark", path, from_spark, task.strength, task.l1_share, task.algorithm)
        loaders["spark"] = partial(np.load, from_spark)
    if names:  # A number takes 8 bytes, and a level 4.
        size = 4 * (x.nnz + len(y) * sum("=" not in name for name in names[0]))
    else:
        size = 12 * x.nnz if task.is_sparse else x.nbytes
    return {name: (run, gap(name)) for name, run in bench.compare(commands).items()}, size / 2**20


def _short(gap):
    return f"{max(gap, 0):.0e}".replace("e-0", "e-").replace("0e+00", "0")


def against_peers(bench):
    results, on_spark, stages = [], [], []
    for task in chosen_tasks(bench):
        outcomes, matrix = _contest(bench, task)
        ours, our_gap = outcomes.pop("mlsgd")
        for name, (run, gap) in outcomes.items():
            row = [task.name, _RIVALS.get(name, name), *ours.beside(run), f"{_short(our_gap)} / {_short(gap)}"]
            print(*row, sep=", ", file=sys.stderr)  # The tables come only at the end.
            if name == "spark":  # The JVM's memory is not seen from here.
                on_spark.append([task.name, *row[2:4], row[5]])
            else:
                results.append(row)
        split = (f"{ours.stages[stage]:.2f}" for stage in _STAGES)
        stages.append([task.name, *split, ours.result["iterations"], f"{matrix:.0f}", f"{ours.megabytes:.0f}"])
    headings = ["Task", "Peer", "Seconds, mlsgd / peer", "Speed-up", "Peak MB, mlsgd / peer", "Gap, mlsgd / peer"]
    show("train", headings, results)
    if on_spark:
        show("Spark", ["Task", "Seconds, mlsgd / Spark", "Speed-up", "Gap, mlsgd / Spark"], on_spark)
    show("Where the time goes", ["Task", *map(str.capitalize, _STAGES), "Iterations", "Matrix MB", "Peak MB"], stages)
