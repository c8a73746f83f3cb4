"""`predict` against its peers, output included."""

import numpy as np
from support import command, weights

from benchmarks.measure import peer, show, timed
from benchmarks.race import TASKS, has_liblinear, liblinear_train


def _commands(bench, task):
    path, output, saved = bench.workloads.get(task.workload), bench.scratch / "scores.csv", bench.scratch / "rival.npy"
    rows = timed(bench.fit(path, *task.flags)).result["rows"]
    commands = {"mlsgd": command("predict", bench.model, path, "-o", output, "--overwrite")}
    if not task.is_sparse:
        np.save(saved, weights(bench.model))
        commands["pandas + scikit-learn"] = peer("sklearn_predict", path, output, saved)
    elif has_liblinear():
        timed(liblinear_train(task, path, rows, 0.1, saved))
        commands["liblinear-predict"] = ["liblinear-predict", "-b", 1, path, saved, output]
    return commands


def against_peers(bench):
    rows = []
    for task in (task for task in TASKS if task.name.endswith("-l2")):
        runs = bench.compare(_commands(bench, task))
        for name, run in runs.items():
            ratio = run.seconds / runs["mlsgd"].seconds
            rows.append([task.workload, name, f"{run.seconds:.2f}", f"{ratio:.1f}x", f"{run.megabytes:.0f}"])
    show("predict", ["Input", "Tool", "Seconds", "Against mlsgd", "Peak MB"], rows)
