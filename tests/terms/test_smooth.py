"""smooth(), its crosses, --pure-crosses and chars()."""

import numpy as np
import pandas as pd
import pytest
from engines import exported_sql, on_duckdb
from numpy.testing import assert_allclose
from pyarrow import csv
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from support import LINEAR, PROMPTLY, TIGHT, fit, predictions, refusal, result, run, terms, train, weights, write_table

from mlsgd_cli.terms import surface

ROWS = 1500
ALL = terms(
    "smooth(x)", "smooth(z)", "levels(town)", "smooth(x, 13, rough):smooth(z, 13, rough)", "smooth(z, 7):levels(town)"
)


def wavy(seed=0, rows=ROWS):
    """x and z are correlated, and have a cross."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, rows)
    table = pd.DataFrame({"x": x, "z": 0.6 * x + rng.normal(size=rows), "town": rng.choice([*"abc"], rows)}).round(3)
    return table.assign(label=np.sin(2 * table.x) + 0.3 * table.x * table.z + rng.normal(0, 0.3, rows))


def test_a_rough_curve_is_least_squares_with_a_penalty_on_its_steps():
    rng, knots = np.random.default_rng(0), 12
    x, w = rng.integers(knots, size=400), rng.integers(1, 4, 400)
    table = pd.DataFrame({"x": x, "w": w, "label": np.sin(x) + rng.normal(size=400)})
    train(write_table(table), *LINEAR, "--term", "smooth(x, rough)", "--weight-col", "w", "--reg-param", 0.05, *TIGHT)
    step_variance = 6 * knots / (knots**2 - 1)  # It gives the heights a mean variance of 1.
    rises = x[:, None] > np.arange(knots - 1)
    truth = Ridge(alpha=0.05 * w.sum() / step_variance).fit(rises, table.label, w)
    assert_allclose(predictions("data.csv").prediction, truth.predict(rises), atol=1e-7)


def test_the_penalty_takes_a_curve_from_straight_to_free():
    table = wavy().assign(label=lambda t: t.label + 3 * t.x)
    flags = write_table(table[["x", "label"]]), *LINEAR, "--term", "smooth(x, 100)"
    train(*flags, "--reg-param", 30)
    straight = predictions("data.csv").prediction
    assert np.corrcoef(straight, table.x)[0, 1] > 0.9999
    assert straight.std() > 0.7 * 3 * table.x.std()
    run("tune", *flags, "-o", "model", "--overwrite", "--folds", 3)
    error = predictions("data.csv").prediction - (np.sin(2 * table.x) + 0.18 * table.x**2 + 3 * table.x)
    assert error.std() < 0.1
    assert "keeps these terms smooth" in " ".join(train(*flags)["warnings"])


def test_a_common_value_may_stand_apart_and_a_huge_one_bends_nothing():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(ROWS) < 0.1, 0, rng.uniform(-3, 3, ROWS).round(4))
    x[0] = 1e12
    label = np.minimum(x, 3) + 2 * (x == 0) + rng.normal(0, 0.1, ROWS)
    train(write_table(pd.DataFrame({"x": x, "label": label})), *LINEAR, "--term", "smooth(x)", "--reg-param", 1e-3)
    near = write_table(pd.DataFrame({"x": [-0.05, 0, 0.05, 2]}), "near.csv")
    assert_allclose(predictions(near).prediction, [-0.05, 2, 0.05, 2], atol=0.08)


def test_pure_crosses_hold_no_main_effect_and_predict_as_before(monkeypatch):
    table = wavy()
    flags = write_table(table), *LINEAR, *ALL, "--reg-param", 1e-3, "--pure-crosses"

    def hidden():
        cross = predictions("data.csv", "--contributions")["contribution_x:z"]
        return cross.groupby(pd.qcut(table.x, 6), observed=True).transform("mean").var() / cross.var()

    train(*flags)
    pure, share = predictions("data.csv").prediction, hidden()
    monkeypatch.setattr("mlsgd_cli.fitting.final_fit.purified", lambda model, *_: model)
    train(*flags)
    assert share < 0.02 < 0.1 < hidden()
    assert_allclose(predictions("data.csv").prediction, pure, atol=1e-9)


def test_a_smooth_cross_alone_gives_each_level_its_curve():
    table = wavy().assign(label=lambda t: np.where(t.town == "a", np.sin(t.x), 1 + t.x**2 / 4))
    train(write_table(table[["x", "town", "label"]]), *LINEAR, "--term", "smooth(x):town", "--reg-param", 1e-5)
    assert (predictions("data.csv").prediction - table.label).abs().max() < 0.05


def test_a_cross_that_is_too_wide_to_be_smooth_says_so(monkeypatch):
    monkeypatch.setattr(surface, "_MOST_CELLS", 100)
    report = train(write_table(wavy()), *LINEAR, "--term", "smooth(x):town", "--reg-param", 0.01)
    assert "too wide to be smooth" in " ".join(report["warnings"])


@pytest.mark.parametrize("wide", [(), terms("smooth(x, 25):smooth(z, 49)")])
@pytest.mark.parametrize("family", [LINEAR, ("--label-col", "town", "--elastic-net-param", 0.3)])
def test_threads_dask_and_sql_agree_with_gaps(family, wide, cluster):
    table = wavy(rows=600)
    table.loc[::17, "z"] = np.nan
    files = write_table(table[:300], "a.csv"), write_table(table[300:], "b.csv")
    own = ALL if family is LINEAR else terms("smooth(x)", "smooth(z, 13)", "smooth(x, 7):smooth(z, 7)")
    flags = *files, *family, *own, *wide, "--pure-crosses", "--reg-param", 0.01, "--max-iter", 8
    assert_allclose(fit(*flags, *cluster.flags), fit(*flags, "--threads", 1), atol=1e-7)
    scores = predictions("a.csv").select_dtypes("number")
    assert_allclose(on_duckdb(exported_sql("duckdb"), csv.read_csv("a.csv"))[scores.columns], scores, atol=1e-9)


def test_a_monotone_smooth_curve_never_falls():
    table = wavy().sort_values("x")[["x", "label"]]
    train(write_table(table), *LINEAR, "--term", "smooth(x)", "--increasing", "x", "--reg-param", 1e-3)
    assert np.diff(predictions("data.csv").prediction).min() >= 0 < np.ptp(weights())


def test_a_stream_reaches_the_fit_to_all_rows():
    table = wavy().assign(x=lambda t: t.x.round().clip(-2, 2), z=lambda t: t.z.round().clip(-1, 1))
    files = write_table(table[:700], "a.csv"), write_table(table[700:], "b.csv")
    flags = *LINEAR, *terms("smooth(x)", "smooth(z)", "smooth(x):smooth(z)"), "--drop-cols", "town", "--reg-param", 0.01
    train(*files, *flags, model="whole")
    for count in 1, 2:
        run("stream", *files[:count], "-o", "model", *flags, *PROMPTLY)
    assert_allclose(predictions("a.csv").prediction, predictions("a.csv", model="whole").prediction, atol=5e-3)


def test_a_stream_goes_on_from_a_model_with_pure_crosses():
    train(write_table(wavy()), *LINEAR, *ALL, "--reg-param", 1e-4, "--pure-crosses", model="first")
    later = write_table(wavy(1, 50), "later.csv")
    run("stream", later, "-o", "model", *LINEAR, "--reg-param", 1e-4, "--initial-model", "first", *PROMPTLY)
    moved = predictions("data.csv").prediction - predictions("data.csv", model="first").prediction
    assert 0 < moved.std() < 0.05


def test_standard_errors_are_those_of_a_spline_on_the_same_knots():
    table = wavy().assign(x=lambda t: t.x.round().clip(-1, 1))[["x", "label"]]
    found = []
    for term in "smooth(x)", "spline(x, 3)":
        train(write_table(table), *LINEAR, "--term", term, "--standard-errors")
        found.append(weights())
    assert_allclose(*found, atol=1e-9)
    assert result("inspect", "model")["inference"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (terms("smooth(x, wavy)"), "no word but rough"),
        (terms("spline(x, rough)"), "does not take"),
        (("--term", "smooth(x)", "--bound", "x*=0:"), "Use spline()"),
    ],
)
def test_what_cannot_be_is_refused(flags, said):
    assert said in refusal("train", write_table(wavy()), "-o", "model", *LINEAR, *flags, code=2)


def test_chars_are_scikit_learns_within_words():
    texts = ["Overcharged again", "a refund", "żółw ab1 overcharged", "", "refund refund"] * 3
    label = np.arange(len(texts)) % 5 * 1.0
    train(
        write_table(pd.DataFrame({"note": texts, "label": label})),
        *LINEAR,
        "--term",
        "chars(note)",
        "--reg-param",
        0.1,
        *TIGHT,
    )
    x = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(texts)
    truth = Ridge(alpha=0.1 * len(texts)).fit(x.toarray(), label)
    assert_allclose(predictions("data.csv").prediction, truth.predict(x.toarray()), atol=1e-7)
    assert "cannot be exported" in refusal(
        "export", "model", "--dialect", "duckdb", "--table", "t", "-o", "q.sql", code=2
    )
