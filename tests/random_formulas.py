"""Seeded random expressions, each beside SQL in which DuckDB's own functions give what the manual says."""

import re

import numpy as np
import pyarrow as pa

WORDS = ["ab", "Ab", "a_b", "a%", "o'w", "b\\a", "é*[x]?", "zebra", None]


def random_table(seed, rows=60):
    """Halves and quarters are exact in binary, so ties and rounding go the same way in every engine."""
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return pa.array(values, mask=rng.random(rows) < 0.15)

    start = np.datetime64("2024-01-25T00:00:00", "us")
    times = {name: with_gaps(start + rng.integers(0, 40, rows) * np.timedelta64(6, "h")) for name in ("t", "date")}
    texts = {name: pa.array(rng.choice(np.array(WORDS, object), rows), pa.string()) for name in ("s", "odd name")}
    numbers = {"a": with_gaps(rng.integers(-3, 6, rows)), "b": with_gaps(rng.integers(-12, 12, rows) / 4)}
    return pa.table({"id": np.arange(rows), **numbers, **texts, **times})


# Ours, and DuckDB's if that differs. N, T, D and B stand for a number, a text, a date and a truth.
NUMBERS = [
    *(f"(N {operator} N)" for operator in "+-*"),
    ("(N / N)", "({0} / nullif({1}, 0))"),
    "(- N)",
    "abs(N)",
    "floor(N)",
    "round(N)",
    "round(N, 1)",
    ("round(ln(N), 6)", "round(ln(CASE WHEN {0} > 0 THEN {0} END), 6)"),
    ("round(sqrt(N), 6)", "round(sqrt(CASE WHEN {0} >= 0 THEN {0} END), 6)"),
    "round(exp(least(N, 5)), 6)",
    ("round(power(N, b), 6)", "round(CASE WHEN isfinite(power({0}, b)) THEN power({0}, b) END, 6)"),
    ("length(T)", "CAST(length({0}) AS DOUBLE)"),
    ("days_between(D, D)", "((epoch({1}) - epoch({0})) / 86400)"),
    ("B", "CAST({0} AS DOUBLE)"),
]
TEXTS = ["lower(T)", "substr(T, 2)", "substr(T, 1, 2)", "substr(T, abs(a) + 1, 1)"]
ANY_TYPE = [
    "coalesce(X, X)",
    "nullif(X, X)",
    "least(X, X)",
    "greatest(X, X, X)",
    "CASE WHEN B THEN X WHEN B THEN X END",
    "CASE a WHEN 1 THEN X ELSE X END",
]
TRUTHS = [
    *(f"({kind} {operator} {kind})" for kind in "NTD" for operator in ("=", "<>", "<", ">=")),
    *(f"({kind} IS {negation}NULL)" for kind in "NTD" for negation in ("", "NOT ")),
    "(B AND B)",
    "(B OR B)",
    "(NOT B)",
    "(N IN (0, 1, -2))",
    "(T NOT IN ('ab', 'o''w'))",
    "(N BETWEEN N AND N)",
    *(f"(T {like})" for like in ("LIKE 'a%'", "NOT LIKE '_b'", "LIKE '%\\a'", "LIKE '_*[x]?'")),
]
LEAVES = {
    "N": [("a", "CAST(a AS DOUBLE)"), "b", "b", ("2", "2e0"), ("0", "0e0"), ("0.5", "0.5e0")],
    "T": ["s", "s", ("`odd name`", '"odd name"'), "'ab'"],
    "D": ["t", ("date", '"date"'), "t", ("DATE '2024-01-31'", "TIMESTAMP '2024-01-31'")],
    "B": ["(b > 0)", "(s = 'ab')"],
}


def random_formula(rng, kind, depth):
    """Our spelling and DuckDB's."""
    choices = {"N": NUMBERS + ANY_TYPE, "T": TEXTS + ANY_TYPE, "D": ANY_TYPE, "B": TRUTHS}[kind]
    choices = choices if depth else LEAVES[kind]
    chosen = choices[rng.integers(len(choices))]
    ours, theirs = chosen if isinstance(chosen, tuple) else (chosen, None)
    pieces = re.split(r"\b([NTDBX])\b", ours)
    operands = [random_formula(rng, own.replace("X", kind), rng.integers(depth)) for own in pieces[1::2]]
    template = "".join("{}" if at % 2 else piece for at, piece in enumerate(pieces))
    ours = template.format(*(own for own, _ in operands))
    return ours, (theirs or template).format(*(own for _, own in operands))
