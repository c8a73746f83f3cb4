"""A table with a column of each type that tools print in their own ways, and those tools' files of it."""

import json
import unicodedata
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

VALUES = {
    "flag": pa.array([True, False, None]),
    "grade": pa.array([1.0, 2.5, -0.001, 1e-7, 3e7, np.nan]),
    "price": pa.array([Decimal("1.50"), Decimal("2.00"), Decimal("0.10"), None], pa.decimal128(6, 2)),
    "share": pa.array([0.1, 0.7, 2.0], pa.float32()),
    "account": pa.array([612345678901234501, 612345678901234502, 7]),
    "shop": pa.array(["café", "한국", "it's", None]),
    "opens": pa.array([time(9, 30), time(13, 0, 5), time(0, 0)]),
    "day": pa.array([date(2024, 2, 29), date(1969, 12, 31)]),
    "seen": pa.array([datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 2, 3, 4, 5, 250000)]),
    "paid": pa.array(
        [datetime(2024, 4, 6, hour, tzinfo=UTC) for hour in (16, 17)], pa.timestamp("us", "America/Denver")
    ),
    "rate": pa.array([0.1, 0.2, 0.3, 0.7], pa.float32()),
}
CODES = [name for name in VALUES if name != "rate"]


def typed_table(seed, rows=120):
    """Each value adds its own amount to the label, so a fit is exact only if every value is told apart and found."""
    rng = np.random.default_rng(seed)
    codes = {name: rng.permutation(rows) % len(values) for name, values in VALUES.items()}
    label = sum(rng.permutation(len(VALUES[name]))[own] for name, own in codes.items()).astype(float)
    return pa.table({"id": range(rows), "label": label} | {name: VALUES[name].take(own) for name, own in codes.items()})


def exact_fit(function):
    """The flags that make a term of each column."""
    terms = [f"--term={function}({name})" for name in CODES] + ["--term=bins(rate, [0.2, 0.3, 0.7])"]
    return "--algorithm", "linear", "--id-cols", "id", "--reg-param", 1e-9, "--tol", 1e-14, "--max-iter", 1000, *terms


def _as_json_lines(table, path):
    """As Python writes it, with its text decomposed as macOS does."""
    lines = "".join(json.dumps(row, default=str, ensure_ascii=False) + "\n" for row in table.to_pylist())
    Path(path).write_text(unicodedata.normalize("NFD", lines), "utf-8")


WRITERS = {
    "arrow.csv": pyarrow.csv.write_csv,
    "pandas.csv": lambda table, path: table.to_pandas().to_csv(path, index=False),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "arrow.parquet": pq.write_table,
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "python.jsonl": _as_json_lines,
    "polars.jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
}


def written_by(writer, table):
    WRITERS[writer](table, writer)
    return writer
