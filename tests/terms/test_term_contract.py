"""What every kind of term must do. A new kind needs an example here, or the first test fails."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from engines import encoded_by_sql
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core.record import Record
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.data.batch import Column, Kind, NumberStyle
from mlsgd_cli.data.dataset import add_all
from mlsgd_cli.data.expr import Inexpressible
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.store.schema import described_term, restored_term
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.kinds import KINDS
from mlsgd_cli.terms.learn import learn_terms
from mlsgd_cli.terms.syntax import parse_terms
from mlsgd_cli.terms.term import Findings

ROWS = 150
EXAMPLES = [
    *("x", "town", "v", "levels(town)", "spline(x, 5)", "bins(x, 4)", "bins(x, [1, 2])", "log(x)", "log1p(x)"),
    *("missing(x)", "missing(town)", "hash(town, 4)", "hash(town:bins(x, 3), 5)", "text(note)", "text(note, 2)"),
    *("hour(when)", "weekday(when)", "day(when)", "month(when)", "trend(when)", "spline(trend(when), 3)"),
    *("x:town", "spline(x, 3):weekday(when):town", "text(note):town", "+spline(x, 5)", "+bins(x, 4)"),
    *(
        "smooth(x)",
        "smooth(x, 5, rough)",
        "+smooth(x, 5)",
        "smooth(x, 4):town",
        "smooth(x, 4):smooth(trend(when), 3):x",
    ),
    *("chars(note)", "smooth(x, 3):text(note)"),
]
each_example = pytest.mark.parametrize("spelling", EXAMPLES)


def made_up():
    rng = np.random.default_rng(0)
    columns = {
        "x": rng.lognormal(size=ROWS).round(1) + 0.1,
        "town": rng.choice([*"abcdefghijkl"], ROWS),
        "note": [" ".join(rng.choice(["Red", "fox", "ran", "żółw", "far!"], n)) for n in rng.integers(0, 5, ROWS)],
        "when": (np.datetime64("2023-12-20T00:00") + rng.integers(0, 10**5, ROWS).astype("m8[m]")).astype(str),
    }
    return pa.table({name: pa.array(values, mask=rng.random(ROWS) < 0.1) for name, values in columns.items()})


TABLE, VECTORS = made_up(), np.random.default_rng(0).normal(size=(ROWS, 3))
WEIGHTS = np.arange(ROWS) % 4 * 1.0


def frame(rows=slice(None)):
    table = TABLE[rows]
    texts = {name: Coded.of(table[name].combine_chunks(), ()) for name in ("town", "note", "when")}
    numbers, census = table["x"].to_numpy()[:, None], Census()
    census.note(Finding.GAP, "x", np.isnan(numbers).sum())
    return Frame(
        Cells(
            numbers,
            ("x",),
            texts,
            {"v": Matrix.dense(VECTORS[rows])},
            None,
            WEIGHTS[rows],
            NumberStyle(),
            census,
            "",
            {},
        )
    )


class Frames(list):
    def aggregate(self, function, *args):
        return add_all(function(own, *args) for own in self)


def fitted(spelling, cuts=()):
    """A leading + holds it increasing."""
    kinds = {"x": Kind.NUMBER, "v": Kind.VECTOR} | dict.fromkeys(["town", "note", "when"], Kind.TEXT)
    census, options = Census(), ColumnOptions(increasing=("x",) * spelling.startswith("+"))
    census.widths["v"] = {3: ""}
    columns = {name: Column(name, kind) for name, kind in kinds.items()}
    findings = Findings(columns, frozenset(), frozenset("x"), census, False, options, ReadOptions())
    frames = Frames(frame(slice(*ends)) for ends in zip([0, *cuts], [*cuts, ROWS], strict=True))
    (term,) = learn_terms([], parse_terms(spelling.lstrip("+")), findings, frames, Reporter())
    return term


def encoded(term, rows=slice(None)):
    return term.encode(frame(rows)).to_dense()


def test_every_kind_has_an_example():
    assert {inner.kind for spelling in EXAMPLES for inner in fitted(spelling).everything()} == set(KINDS)


@each_example
@settings(max_examples=4)
@given(cuts=st.sets(st.integers(1, ROWS - 1), min_size=1, max_size=4).map(sorted))
def test_summaries_merge_in_any_split(spelling, cuts):
    assert_allclose(encoded(fitted(spelling, cuts)), encoded(fitted(spelling)), atol=1e-12)


@each_example
def test_dense_and_sparse_blocks_hold_the_same(spelling):
    term, wide = fitted(spelling), fitted("hash(when, 12)")
    alone, beside = (Design(terms).encode(frame()) for terms in [(term,), (term, wide)])
    assert beside.size < beside.rows * beside.width
    assert_array_equal(beside.to_dense()[:, : term.size], encoded(term))
    assert_array_equal(alone.to_dense(), encoded(term))
    assert_array_equal(encoded(term, slice(40, 41)), encoded(term)[40:41])


@each_example
def test_it_is_what_it_says_it_is(spelling):
    term = fitted(spelling)
    x = encoded(term)[WEIGHTS > 0]
    assert term.spelling == spelling.lstrip("+")
    assert len({term.name(slot) for slot in range(term.size)}) == term.size
    assert np.isfinite(x).all()
    assert not term.is_one_hot or np.allclose(x.sum(axis=1), 1)
    assert not term.is_indicator or ((x >= 0) & (x <= 1 + 1e-12)).all()


@each_example
def test_it_survives_saving(spelling):
    term = replace(fitted(spelling), penalty_factor=0.5)
    restored = restored_term(Record(json.loads(json.dumps(described_term(term)))))
    assert (restored.spelling, restored.penalty_factor, restored.is_scaled) == (term.spelling, 0.5, term.is_scaled)
    assert_array_equal(encoded(restored), encoded(term))


@each_example
def test_its_expression_equals_its_encoding_or_is_refused(spelling):
    term = fitted(spelling)
    if spelling == "v" or "hash" in spelling or "note" in spelling:
        with pytest.raises(Inexpressible):
            term.expressions()
    else:
        assert_allclose(encoded_by_sql(term, TABLE), encoded(term), atol=1e-9)
