"""--term and its flags through the command, against the same features made with pandas and scikit-learn."""

import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge
from sklearn.preprocessing import SplineTransformer
from sklearn.utils import murmurhash3_32
from support import (
    LINEAR,
    PROMPTLY,
    RIDGE,
    SAMPLES,
    TIGHT,
    coefficients,
    contents,
    fit,
    predictions,
    refusal,
    result,
    run,
    terms,
    train,
    write,
)

from mlsgd_cli.kernels.murmur import SEED


def made_up(rows=701, seed=0, path="data.csv"):
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9000, rows), "h")
    table = pd.DataFrame({"x": rng.lognormal(size=rows), "town": rng.choice([*"abcde"], rows), "when": when})
    table["label"] = np.sin(2 * np.log(table.x)) + (table.town == "a") * (when.hour > 11) + rng.normal(0, 0.3, rows)
    table.to_csv(path, index=False)
    return table


def ridge(features, old, new):
    return Ridge(0.01 * len(old), solver="svd").fit(features(old), old.label).predict(features(new))


def hot(values, levels):
    return np.equal.outer(np.asarray(values), np.asarray(levels)) * 1.0


def hats(table, old):
    knots = np.quantile(old.x, np.linspace(0, 1, 8))[:, None]
    return SplineTransformer(degree=1, knots=knots).fit(old[["x"]]).transform(table[["x"]])


@pytest.mark.parametrize(
    ("spelling", "features"),
    [
        ("spline(x)", hats),
        ("bins(x, [0.5, 1, 2])", lambda table, _: hot(np.digitize(table.x, [0.5, 1, 2]), range(4))),
        ("bins(x, 4)", lambda table, old: hot(np.digitize(table.x, old.x.quantile([0.25, 0.5, 0.75])), range(4))),
        ("log1p(x)", lambda table, old: np.log1p(table[["x"]]) / np.log1p(old.x).std()),
        ("weekday(when)", lambda table, _: hot(table.when.dt.day_of_week, range(7))),
        ("day(when)", lambda table, _: hot(table.when.dt.day, range(32))),
        ("month(when)", lambda table, _: hot(table.when.dt.month, range(13))),
        ("trend(when)", lambda table, old: ((table.when - old.when[0]) / old.when.std()).to_numpy()[:, None]),
        ("hour(when):town", lambda t, _: hot(t.when.dt.hour * 5 + t.town.map("abcde".index), range(120))),
    ],
)
def test_a_term_scores_as_the_features_made_by_hand(spelling, features):
    old, new = made_up().assign(one=1), made_up(seed=1, path="new.csv").assign(one=1)
    old.to_csv("data.csv", index=False)
    new.to_csv("new.csv", index=False)
    train("data.csv", *RIDGE, "--feature-cols", "one", "--term", spelling)
    assert_allclose(predictions("new.csv").prediction, ridge(lambda table: features(table, old), old, new), atol=1e-6)


def test_text_is_scikit_learns_tf_idf():
    table = pd.read_csv(SAMPLES / "tickets.csv").assign(label=lambda t: (t.pop("team") == "login") * 1.0)
    table[:300].to_csv("data.csv", index=False)
    table[300:400].to_csv("new.csv", index=False)
    train("data.csv", *RIDGE, "--term", "text(message, 2)")
    words = TfidfVectorizer(ngram_range=(1, 2)).fit(table.message[:300])
    want = ridge(lambda rows: words.transform(rows.message).toarray(), table[:300], table[300:400])
    assert_allclose(predictions("new.csv").prediction, want, atol=1e-5)
    assert coefficients()['message has "password"'] > 0
    assert train("data.csv", *RIDGE, "--term", "text(message)", "--max-words", 7)["features"] == 7


def test_slots_are_murmur_hashes_and_a_stream_learns_a_late_level():
    first, later = "a,b,label\n" + "oslo,x,0\nrome,y,0\n" * 20, "a,b,label\n" + "łódź city,x,9\n" * 20
    files = write("1.csv", first), write("2.csv", later)
    run(
        "stream", *files, "-o", "model", *LINEAR, "--reg-param", 0.01, *terms("hash(a, 10)", "hash(a:b, 12)"), *PROMPTLY
    )
    keys, found = [murmurhash3_32(text, SEED, positive=True) for text in ("łódź city", "x")], coefficients()
    assert found[f"hash(a, 10)[{keys[0] % 2**10}]"] > 1
    assert found[f"hash(a:b, 12)[{murmurhash3_32(struct.pack('<II', *keys), SEED, positive=True) % 2**12}]"] > 1


def test_a_term_replaces_its_column_unless_it_is_a_cross_or_missing():
    made_up()
    train("data.csv", *RIDGE, *terms("bins(`x`, [1, 2.5])", "missing(town)", "x:town", "date(wh*)"))
    saved = result("inspect", "model")
    dates = [f"{part}(when)" for part in ("hour", "weekday", "day", "month", "trend")]
    assert saved["terms"] == ["town", "bins(x, [1, 2.5])", "missing(town)", "x:town", *dates]
    assert {"x < 1", "x in [1, 2.5)", "x >= 2.5", "weekday(when)=Mon", "x:town=a"} < set(saved["featureNames"])
    listed = [line.split("\t")[1] for line in run("inspect", "model", "--top", 200).stdout.splitlines()]
    assert listed[(at := listed.index("x < 1")) : at + 3] == ["x < 1", "x in [1, 2.5)", "x >= 2.5"]


def test_monotone_bins_are_isotonic_regression_and_a_spline_never_turns():
    table = made_up().assign(x=lambda t: t.x.clip(0, 7).round())
    table[["x", "label"]].to_csv("data.csv", index=False)
    train("data.csv", *LINEAR, *TIGHT, "--term", "bins(x, [1, 2, 3, 4, 5, 6, 7])", "--increasing", "x")
    assert_allclose(
        predictions("data.csv").prediction, IsotonicRegression().fit_transform(table.x, table.label), atol=1e-6
    )
    table = made_up()
    train("data.csv", *RIDGE, "--feature-cols", "x", "--term", "spline(x, 20)", "--decreasing", "x")
    steps = np.diff(predictions("data.csv").prediction[table.x.argsort()])
    assert steps.max() <= 1e-12 < -steps.min()


def test_a_penalty_factor_multiplies_one_part_and_levels_can_go_unscaled():
    table = made_up()

    def features(rows):
        return np.column_stack([rows.x / table.x.std() * 1e5, hot(rows.town, [*"abcde"]) / 3])

    factors = "--penalty-factor", "x=0", "--penalty-factor", "t*=9"
    train("data.csv", *RIDGE, "--drop-cols", "when", "--no-standardize-levels", *factors)
    assert_allclose(predictions("data.csv").prediction, ridge(features, table, table), atol=1e-6)


def test_the_model_is_the_same_for_any_threads_files_or_workers(cluster):
    table, flags = made_up(9000), (*RIDGE, *terms("spline(x, 30)", "hour(when):town", "hash(town:bins(x), 8)"))
    want = fit("data.csv", *flags, "--threads", 1, model="one")
    train("data.csv", *flags, "--threads", 3)
    assert contents("model") == contents("one")
    for number, rows in enumerate([slice(10), slice(10, 6000), slice(6000, None)]):
        table[rows].to_csv(f"part{number}.csv", index=False)
    assert_allclose(fit("part*.csv", *flags, *cluster.flags), want, atol=1e-7)


def test_times_are_read_by_the_wall_clock_and_an_open_order_is_asked_for():
    rows = "t,label\n2024-03-01T23:00:00-08:00,1\n2024-03-01T05:00:00Z,0\n"
    train(write("data.csv", rows), *RIDGE, "--term", "hour(t)")
    assert coefficients()["hour(t)=23"] > 0 > coefficients()["hour(t)=5"]
    arguments = write("data.csv", "t,label\n03/04/2024,1\n05/06/2024,0\n"), *RIDGE, "--term", "month(t)"
    assert "--date-format" in refusal("train", *arguments, "-o", "other")
    train(*arguments, "--date-format", "%d/%m/%Y")
    assert coefficients()["month(t)=4"] > 0


@pytest.mark.parametrize(
    ("spelling", "code", "said"),
    [
        ("spline(x", 2, "character 9"),
        ("splin(x)", 2, "Did you mean 'spline'"),
        ("__import__('os')", 2, "no function"),
        ("bins(x, [2, 1])", 2, "ascend"),
        ("hash(x, 40)", 2, "24 bits"),
        ("spline(label)", 2, "label column"),
        ("log(whem)", 1, "Did you mean 'when'"),
        ("log(x)", 1, "line 3"),
        ("hour(when)", 1, "line 4"),
    ],
)
def test_a_bad_term_or_cell_is_pointed_at(spelling, code, said):
    write("data.csv", "x,when,label\n1,2024-01-01,1\n0,2024-01-02,0\n2,2024-02-31,1\n")
    assert said in refusal("train", "data.csv", "-o", "model", "--term", spelling, code=code)


def test_the_report_draws_curves_bars_and_heat_maps():
    made_up().rename(columns={"x": "$x^{$"}).to_csv("data.csv", index=False)
    spellings = terms("spline(`$x^{$`)", "hour(when):town", "spline(trend(when), 3)", "hash(town:day(when), 4)")
    train("data.csv", *RIDGE, *spellings, "--report", "report.html")
    run("evaluate", "model", "data.csv", "--report", "again.html")
    for page in "report.html", "again.html":
        effects = Path(page).read_text().partition(">Effects<")[2].partition("Largest coefficients")[0]
        counts = [effects.count(part) for part in ("<svg", 'class="histogram"', 'class="heat"', "<td title")]
        assert counts == [2, 1, 1, 120]
