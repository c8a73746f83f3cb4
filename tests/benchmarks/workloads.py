"""Seeded inputs. Each is written the first time that it is asked for."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

_NEIGHBOUR_CORRELATION = 0.8


@dataclass(frozen=True)
class Workloads:
    folder: Path
    scale: float

    def __post_init__(self):
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, name, share=1.0):
        """`name` is a workload and a format, such as dense.csv. `share` of its rows are made."""
        make, rows = _WORKLOADS[Path(name).stem]
        rows = round(rows * self.scale * share)
        path = self.folder / f"{rows}-{name}"
        if not path.exists():
            unfinished = self.folder / "unfinished"
            _WRITERS[path.suffix](make(np.random.default_rng(7), rows), str(unfinished))
            unfinished.rename(path)
        return path


def _measurements(rng, rows, count):
    """Columns that each follow their neighbour, in standard form and in units from hundredths to thousands."""
    units, origins = rng.permutation(np.geomspace(0.05, 2000, count)), rng.normal(0, 2, count)
    standard = rng.standard_normal((count, rows))
    for before, column in pairwise(standard):
        column[:] = _NEIGHBOUR_CORRELATION * before + (1 - _NEIGHBOUR_CORRELATION**2) ** 0.5 * column
    raw = ((standard + origins[:, None]) * units[:, None]).round(4)
    return standard.T, {f"m{number}": column for number, column in enumerate(raw)}


def _effects(rng, count, share, size):
    return rng.laplace(0, size, count) * (rng.random(count) < share)


def _yes_or_no(rng, margins):
    return (margins + rng.logistic(size=len(margins)) > 0).astype(np.int8)


def _dense(rng, rows):
    effects = _effects(rng, 50, 0.6, 0.3)
    standard, columns = _measurements(rng, rows, 50)
    return pa.table(columns | {"label": _yes_or_no(rng, standard @ effects - 0.8)})


def _regression(rng, rows):
    standard, columns = _measurements(rng, rows, 50)
    return pa.table(columns | {"label": standard @ _effects(rng, 50, 1, 1) + rng.normal(100, 3, rows)})


def _multiclass(rng, rows):
    standard, columns = _measurements(rng, rows, 100)
    utilities = standard @ _effects(rng, 1000, 0.6, 0.2).reshape(100, 10) + rng.gumbel(size=(rows, 10))
    return pa.table(columns | {"label": utilities.argmax(axis=1)})


def _zipf(rng, levels, count):
    shares = 1 / np.arange(1, levels + 1)
    return rng.choice(levels, count, p=shares / shares.sum())


def _ids(rng, count):
    return pa.array([f"k{key:07x}" for key in rng.integers(16**7, size=count)])


def _categories(rng, rows, sizes, spread):
    """Text columns whose levels follow Zipf's law, and each row's sum of their effects."""
    columns, margins = {}, np.zeros(rows)
    for number, size in enumerate(sizes.round().astype(int)):
        drawn = _zipf(rng, size, rows)
        columns[f"t{number}"] = _ids(rng, size).take(drawn)
        margins += rng.normal(0, spread, size)[drawn]
    return columns, margins - margins.mean()


def _clicks(rng, rows):
    columns, margins = _categories(rng, rows, np.geomspace(4, 100_000, 20), 0.25)
    return pa.table(columns | {"label": _yes_or_no(rng, margins - 3)})


def _nested(rng, rows):
    """Five chains, such as ad, campaign, advertiser and trade. In 99 rows of 100 a level fixes the next column's."""
    columns, margins = {}, np.zeros(rows)
    for chain, finest in enumerate([300, 2000, 8000, 30_000, 100_000]):
        drawn, finer = np.arange(rows), rows
        for link, size in enumerate(np.geomspace(finest, 8, 4).round().astype(int)):
            drawn = _zipf(rng, size, finer)[drawn]
            if link:
                is_stray = rng.random(rows) < 0.01
                drawn[is_stray] = rng.integers(size, size=is_stray.sum())
            columns[f"t{chain}_{link}"] = _ids(rng, size).take(drawn)
            margins += rng.normal(0, 0.25, size)[drawn]
            finer = size
    return pa.table(columns | {"label": _yes_or_no(rng, margins - margins.mean() - 2)})


def _claims(rng, rows):
    columns, margins = _categories(rng, rows, np.geomspace(3, 300, 10), 0.15)
    standard, _ = _measurements(rng, rows, 10)
    numbers = {f"m{number}": column.round(4) for number, column in enumerate(standard.T)}
    counts = rng.poisson(np.exp(margins + standard @ _effects(rng, 10, 1, 0.07) - 2))
    return pa.table(numbers | columns | {"label": counts})


def _bent(rng, rows, count=50):
    """Lines, four curves and two crosses."""
    z, columns = _measurements(rng, rows, count)
    curves = np.sin(2 * z[:, 0]) + np.abs(z[:, 2]) - (z[:, 4] > 1) + np.tanh(3 * z[:, 6])
    crosses = 0.6 * z[:, 0] * z[:, 1] + np.sign(z[:, 2]) * z[:, 3]
    return pa.table(columns | {"label": _yes_or_no(rng, z @ _effects(rng, count, 0.4, 0.2) + curves + crosses - 2)})


def _messages(rng, rows):
    """About 14 words each, drawn by Zipf's law from 30,000."""
    words = pa.array(["".join(rng.choice([*"etaoinshrdlucmfw"], length)) for length in rng.integers(3, 10, 30_000)])
    shares, starts = 1 / np.arange(2, len(words) + 2), np.append(0, np.cumsum(3 + rng.poisson(11, rows)))
    drawn = rng.choice(len(words), starts[-1], p=shares / shares.sum())
    margins = np.add.reduceat(_effects(rng, len(words), 0.3, 1.2)[drawn], starts[:-1])
    texts = pyarrow.compute.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), words.take(drawn)), " ")
    return pa.table({"message": texts, "label": _yes_or_no(rng, margins - np.median(margins))})


def _sparse(rng, rows):
    """Documents of about 55 words, drawn by Zipf's law from 100,000."""
    words = 100_000
    frequencies, effects = rng.permutation(1 / np.arange(1, words + 1)), _effects(rng, words, 0.15, 1.2)
    document = np.repeat(np.arange(rows, dtype=np.int32), rng.poisson(55, rows))
    word = rng.choice(words, len(document), p=frequencies / frequencies.sum()).astype(np.int32)
    x = sparse.csr_array((np.ones(len(word)), (document, word)), shape=(rows, words))
    x.data = rng.integers(1, 2**6, x.nnz) / 2**6  # Short in decimal and exact in binary, so that no digits trail.
    margins = x @ effects
    return x, _yes_or_no(rng, margins - np.median(margins))


_WORKLOADS = {
    "dense": (_dense, 1_000_000),
    "regression": (_regression, 1_000_000),
    "multiclass": (_multiclass, 200_000),
    "clicks": (_clicks, 1_000_000),
    "nested": (_nested, 1_000_000),
    "claims": (_claims, 2_000_000),
    "sparse": (_sparse, 500_000),
    "bent": (_bent, 1_250_000),
    "curves": (partial(_bent, count=8), 1_000_000),
    "messages": (_messages, 200_000),
}
_WRITERS = {
    ".csv": pyarrow.csv.write_csv,
    ".parquet": lambda table, path: pyarrow.parquet.write_table(table, path, row_group_size=100_000),
    ".libsvm": lambda data, path: dump_svmlight_file(*data, path, zero_based=False),
}
