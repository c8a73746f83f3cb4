"""Terms that cannot be made or would be of no use, and files that do not line up with a model."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from support import coefficients, notices, predictions, refusal, run, terms, train, weights, write

from mlsgd_cli.columns import levels

PENALTY = ("--reg-param", 0.1)
TABLE = "x,town,one,blank,marks,when,label\n" + "".join(
    f"{row % 7},{'abc'[row % 3]},5,,?!,2024-01-{row + 1:02},{row % 2}\n" for row in range(20)
)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (terms("log(x:one)"), "takes one column"),
        (terms("log(x, 2)"), "takes nothing after its column"),
        (terms(":".join(["x"] * 7)), "up to 6 parts"),
        (terms("spline(" * 20 + "x" + ")" * 20), "nested too deeply"),
        (terms("bins(x, [1e999])"), "too large"),
        (terms("levels(lab*)"), "matches only columns that are no features"),
        (("--time-col", "label"), "cannot name the label column"),
        (("--increasing", "x", "--decreasing", "x"), "cannot be both"),
        (("--increasing", "town"), "have no order"),
        (("--penalty-factor", "twon=2"), "Did you mean 'town'?"),
    ],
)
def test_a_term_that_cannot_be_made_is_refused_with_the_reason(flags, said):
    assert said in refusal("train", write("data.csv", TABLE), "-o", "model", *PENALTY, *flags, code=2)


@pytest.mark.parametrize(
    ("spelling", "said"),
    [
        ("spline(one)", "has one value or none"),
        ("bins(blank)", "has one value or none"),
        ("log(blank)", "has one value or none"),
        ("spline(one):town", "has one value or none"),
        ("text(marks)", "holds no words"),
        ("missing(x):town", "zero in every row"),
    ],
)
def test_a_useless_term_is_left_out_with_a_notice(spelling, said):
    report = train(write("data.csv", TABLE), *PENALTY, "--feature-cols", "x", *terms(spelling))
    assert said in notices(report)
    assert list(coefficients()) == ["x", "(intercept)"]


def test_the_commonest_level_is_kept_although_counting_has_dropped_it_on_the_way(monkeypatch):
    monkeypatch.setattr(levels, "_MOST_COUNTED", 20)
    monkeypatch.setattr(levels, "_LEAST_WORTH_GROUPING", 0)
    for part in range(12):  # In each file, 30 levels of its own are more common than the one that all files share.
        cells = [f"own{part}-{number}" for number in range(30)] * 6 + ["shared"]
        write(f"data/{part:02}.csv", "id,label\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    write("data/last.csv", "id,label\n" + "runner-up,1\n" * 8)
    train("data", *PENALTY, *terms("levels(id)"), "--max-categories", 1)
    assert list(coefficients()) == ["id=shared", "(intercept)"]


def test_a_headerless_table_must_keep_its_columns_in_place():
    train(write("data.csv", "1,2,0\n2,1,1\n3,5,0\n4,1,1\n"), *PENALTY, "--no-header", "--label-col", "_c2")
    whole = predictions(write("whole.csv", "1,2,0\n"), "--no-header")
    assert whole.equals(predictions(write("unlabelled.csv", "1,2\n"), "--no-header"))
    assert "has 4 columns" in refusal("predict", "model", write("shifted.csv", "9,1,2,0\n"), "--no-header")


def test_vectors_must_all_have_the_models_size():
    def vectors(name, size):
        pq.write_table(pa.table({"features": np.eye(4, size).tolist(), "label": [0, 1, 0, 1]}), name)
        return name

    train(vectors("two.parquet", 2), *PENALTY)
    assert "the model has 2 features" in refusal("predict", "model", vectors("three.parquet", 3))
    assert "and of 2 (two.parquet, row 1)" in refusal("train", "two.parquet", "three.parquet", "-o", "other")
    start = "--initial-model", "model"
    assert "no names to match them by" in refusal("train", "three.parquet", "-o", "other", *start)


def test_a_libsvm_model_starts_a_fit_with_more_features():
    train(write("old.libsvm", "1 1:2\n0 2:1\n1 1:1 2:1\n"), *PENALTY, model="old")
    wider = write("new.libsvm", "1 1:2 3:1\n0 2:1\n1 1:1 2:1\n")
    train(wider, *PENALTY, "--initial-model", "old", "--max-iter", 0)
    assert_allclose(weights(), np.insert(weights("old"), 2, 0, axis=1))
    assert "more than --num-features 2" in refusal("train", wider, "-o", "other", "--num-features", 2)


def test_a_model_with_levels_refuses_libsvm():
    run("train", write("data.csv", TABLE), "-o", "model", *PENALTY, "--feature-cols", "x,town")
    assert "needs a table with its text columns" in refusal("predict", "model", write("data.libsvm", "1 1:2\n"))
