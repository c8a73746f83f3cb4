"""Terms against the same features and fit in pandas and scikit-learn, from file to model."""

from benchmarks.measure import peer, show

_STRENGTH = 1e-5
_CURVES, _CROSSES = [f"m{number}" for number in range(8)], [("m0", "m1"), ("m2", "m3")]
_HASHED_CROSSES = [("t2", "t5"), ("t4", "t9")]
_JOBS = {
    "8 splines and 2 crosses": (
        "curves.csv",
        [*(f"spline({name})" for name in _CURVES), *(f"spline({a}):spline({b})" for a, b in _CROSSES)],
        ("sklearn_splines", _CROSSES),
    ),
    "20 hashed columns and 2 crosses": (
        "clicks.csv",
        ["hash(t*)", *(f"hash({a}:{b})" for a, b in _HASHED_CROSSES)],
        ("sklearn_hashing", _HASHED_CROSSES),
    ),
    "Words and pairs": ("messages.csv", ["text(message, 2)"], ("sklearn_text", ())),
}


def against_peers(bench):
    rows = []
    for title, (workload, terms, (rival, crosses)) in _JOBS.items():
        path, flags = bench.workloads.get(workload), (part for term in terms for part in ("--term", term))
        commands = {"mlsgd": bench.fit(path, "--reg-param", _STRENGTH, *flags)}
        ours, theirs = bench.compare(commands | {"peer": peer(rival, path, _STRENGTH, crosses)}).values()
        rows.append([title, *ours.beside(theirs), f"{ours.result['objective']:.5f} / {float(theirs.output):.5f}"])
    headings = "Terms", "Seconds, mlsgd / peer", "Speed-up", "Peak MB, mlsgd / peer", "Objective, mlsgd / peer"
    show("Terms", headings, rows)
