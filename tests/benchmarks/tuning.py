"""`tune` against the cross-validating estimators of glum and scikit-learn, on the same penalties."""

import numpy as np
import pyarrow.parquet as pq
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from support import weights

from benchmarks.measure import peer, show, timed

_FOLDS, _L1_SHARE = 5, 0.5
_LOOSE = 1e-3  # The peers' tolerance: ten times their default, and their held-out scores are no worse for it.


def against_peers(bench):
    table, path = pq.read_table(bench.workloads.get("dense.parquet")), bench.scratch / "fifth.parquet"
    pq.write_table(table[: len(table) // 5], path, row_group_size=100_000)
    held_out = table[len(table) // 5 :].to_pandas()
    y, x = held_out.pop("label"), held_out.to_numpy()

    flags = "--elastic-net-param", _L1_SHARE, "--folds", _FOLDS, "--metric", "logLoss"
    commands = {"mlsgd": bench.fit(path, *flags, verb="tune")}
    strengths = [setting["regParam"] for setting in timed(commands["mlsgd"]).result["results"]]
    for name in "glum_path", "sklearn_path":
        commands[name] = peer(name, path, bench.scratch / f"{name}.npy", strengths, _L1_SHARE, _FOLDS, _LOOSE)
    runs, rows = bench.compare(commands), []
    for name, run in runs.items():
        fitted = (weights(bench.model) if name == "mlsgd" else np.load(bench.scratch / f"{name}.npy"))[0]
        scores = expit(x @ fitted[:-1] + fitted[-1])
        cost = f"{run.seconds:.1f}", f"{run.seconds / runs['mlsgd'].seconds:.1f}x"
        rows.append([name, *cost, f"{log_loss(y, scores):.5f}", f"{roc_auc_score(y, scores):.5f}"])
    headings = "Tool", "Seconds", "Against mlsgd", "Held-out log loss", "Held-out AUC"
    show(f"tune, {_FOLDS} folds x {len(strengths)} penalties on {len(table) // 5:,} rows", headings, rows)
