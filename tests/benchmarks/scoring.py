"""`predict` against its peers, output included."""

import pickle

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import command, weights

from benchmarks.measure import peer, show, timed
from benchmarks.race import chosen_tasks, has_liblinear, liblinear_train


def _estimator(task, path, fitted):
    """With mlsgd's coefficients. Both sort a column's levels."""
    estimator = LogisticRegression()
    estimator.coef_, estimator.intercept_, estimator.classes_ = fitted[:, :-1], fitted[:, -1], np.arange(2)
    if not task.has_levels:
        return estimator
    rows = pd.read_csv(path, engine="pyarrow").drop(columns="label")
    return make_pipeline(OneHotEncoder(handle_unknown="ignore").fit(rows), estimator)


def _commands(bench, task):
    path, output, saved = bench.workloads.get(task.workload), bench.scratch / "scores.csv", bench.scratch / "rival"
    rows = timed(bench.fit(path, *task.flags)).result["rows"]
    saved.write_bytes(pickle.dumps(_estimator(task, path, weights(bench.model))))
    commands = {
        "mlsgd": command("predict", bench.model, path, "-o", output, "--overwrite"),
        "pandas and scikit-learn": peer("sklearn_predict", path, output, saved),
    }
    if task.is_sparse and has_liblinear():
        timed(liblinear_train(task, path, rows, 0.1, saved.with_suffix(".txt")))
        commands["`liblinear-predict`"] = ["liblinear-predict", "-b", 1, path, saved.with_suffix(".txt"), output]
    return commands


def against_peers(bench):
    rows = []
    for task in (task for task in chosen_tasks(bench) if task.name in ("dense-l2", "sparse-l2", "clicks")):
        runs = bench.compare(_commands(bench, task))
        ours = runs.pop("mlsgd")
        rows += [[task.workload, name, *ours.beside(run)] for name, run in runs.items()]
    show("predict", ["Input", "Peer", "Seconds, mlsgd / peer", "Speed-up", "Peak MB, mlsgd / peer"], rows)
