"""evaluate --by and --deciles, and the warnings that come with measuring."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from support import LINEAR, frame, make_data, predictions, refusal, result, run, train, write, write_csv

from mlsgd_cli.metrics.deciles import ScoreBands

FLAGS = {"binary": [], "multiclass": [], "linear": LINEAR, "svm": ["--algorithm", "svm"]}


def trained(kind, rows=600):
    table = frame(*make_data(kind.replace("svm", "binary"), rows))
    table.to_csv("train.csv", index=False)
    train("train.csv", *FLAGS[kind])
    rng = np.random.default_rng(1)
    return table.assign(region=rng.choice(["10", "9", "[b]x", ""], rows), w=rng.integers(0, 4, rows))


@pytest.mark.parametrize("kind", FLAGS)
def test_a_segment_measures_as_a_file_of_its_rows_does(kind):
    table = trained(kind).astype({"label": "Float64" if kind == "linear" else "Int64"})
    table.loc[::17, "label"] = None
    table[:250].to_csv("a.csv", index=False)
    table[250:].replace({"region": {"9": "9.0"}}).to_parquet("b.parquet")
    found = result("evaluate", "model", "a.csv", "b.parquet", "--by", "Region", "--weight-col", "w")["segments"]
    assert [(s["column"], s["value"]) for s in found] == [("region", value) for value in ("9", "10", "[b]x", None)]
    for segment in found:
        table[(table.region == (segment["value"] or "")) & (table.w > 0)].to_csv("own.csv", index=False)
        alone = result("evaluate", "model", "own.csv", "--weight-col", "w")
        assert (segment["rows"], segment["metrics"]) == (alone["rows"], pytest.approx(alone["metrics"]))


def test_a_segment_with_one_class_has_no_area_and_fails_its_gate():
    table = trained("binary")
    table.loc[table.index[table.label == 1][:5], "region"] = "tiny"
    table.to_csv("data.csv", index=False)
    evaluate = "evaluate", "model", "data.csv", "--by", "region"
    found = result(*evaluate, "--min-each", "accuracy=0.1", "--max-each", "logLoss=9")
    assert [s["value"] for s in found["segments"] if s["metrics"]["areaUnderROC"] is None] == ["tiny"]
    assert "region=tiny" in found["warnings"][0]
    assert "areaUnderROC of region='tiny' is undefined" in refusal(*evaluate, "--min-each", "areaUnderROC=0", code=3)
    worst = max(s["metrics"]["brier"] for s in found["segments"])
    assert "Segments\tregion\ttiny\t5\tundefined" in run(*evaluate, "--max-each", f"brier={worst}").stdout
    assert result(*evaluate, "--max-each", f"brier={worst - 1e-9}", code=3)["gates"][0]["value"] == worst
    assert "(4 more failed too)" in refusal(*evaluate, "--min-each", "accuracy=2", code=3)


def test_what_cannot_be_segmented_is_refused():
    trained("binary", 1200).to_csv("data.csv", index=False)
    assert "more than 1,000 values" in refusal("evaluate", "model", "data.csv", "--by", "x1")
    assert "Check --by" in refusal("evaluate", "model", "data.csv", "--by", "regoin")
    assert "add --by" in refusal("evaluate", "model", "data.csv", "--min-each", "f1=0", code=2)


def test_scores_made_elsewhere_have_segments_and_deciles():
    scores = write("s.csv", "probability,label,g\n.9,1,a\n.8,0,a\n.7,,b\n.6,0,b\n.1,1,b\n")
    found = result("evaluate", "--scores", scores, "--by", "g", "--deciles")
    assert [(s["value"], s["rows"], s["metrics"]["areaUnderROC"]) for s in found["segments"]] == [
        ("a", 2, 1),
        ("b", 2, 0),
    ]
    assert [(d["predicted"], d["lift"]) for d in found["deciles"]] == [(0.9, 2), (0.8, 0), (0.6, 0), (0.1, 2)]


@pytest.mark.parametrize("kind", FLAGS)
def test_deciles_are_tenths_of_the_sorted_rows(kind):
    table = trained(kind).assign(w=lambda t: t.w + 1)
    table.to_csv("data.csv", index=False)
    scored, actual = predictions("data.csv"), table.label
    score = scored.iloc[:, -1]
    if kind == "multiclass":
        score, actual = scored.filter(like="probability").max(axis=1), scored.prediction == table.label
    expected = []
    for rows in np.split(np.argsort(-score.to_numpy()), 10):
        means = [np.average(values[rows], weights=table.w[rows]) for values in (score, actual)]
        expected.append([60, *means, means[1] / np.average(actual, weights=table.w)])
    found = pd.DataFrame(result("evaluate", "model", "data.csv", "--deciles", "--weight-col", "w")["deciles"])
    assert_allclose(found[["rows", "predicted", "actual", "lift"]], expected, atol=1e-12)


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(0, 1)), min_size=1, max_size=40), st.randoms())
def test_tied_scores_are_shared_whatever_the_order(rows, random):
    def bands(some):
        return ScoreBands.of(*np.array(some, float).reshape(-1, 2).T, np.ones(len(some)))

    shuffled, cut = random.sample(rows, len(rows)), random.randint(0, len(rows))
    found = (bands(shuffled[:cut]) + bands(shuffled[cut:])).deciles()
    assert found == bands(rows).deciles()
    assert sum(decile.rows for decile in found) == len(rows)
    assert sum(decile.rows * decile.actual for decile in found) == pytest.approx(sum(y for _, y in rows))


def test_deciles_of_many_scores_stay_small_and_close():
    scores = np.random.default_rng(0).lognormal(size=400_000)
    parts = [ScoreBands.of(part, part**2, np.ones(len(part))) for part in np.split(scores, 4)]
    total = sum(parts[1:], parts[0])
    assert len(total.lows) <= 1 << 16
    assert_allclose(
        [d.actual for d in total.deciles()], (np.sort(scores)[::-1] ** 2).reshape(10, -1).mean(axis=1), 1e-6
    )


@pytest.mark.parametrize("kind", FLAGS)
def test_a_model_that_loses_to_a_constant_is_warned_of(kind):
    table = trained(kind)
    assert result("evaluate", "model", "train.csv")["warnings"] == []
    table.assign(label=table.label.to_numpy()[::-1]).to_csv("shuffled.csv", index=False)
    assert "worse than always predicting" in result("evaluate", "model", "shuffled.csv")["warnings"][0]
    assert "the hold-out" in train("train.csv", *FLAGS[kind], "--validation", "shuffled.csv")["warnings"][0]


def test_the_constant_is_the_training_mean():
    train(write_csv(np.array([0.0, 1, 2]), [0.0, 1, 2]), *LINEAR)
    for label, is_worse in (1.49, True), (1.51, False):  # The model says 2, and the mean is 1.
        assert bool(result("evaluate", "model", write("new.csv", f"x0,label\n2,{label}\n"))["warnings"]) == is_worse


def test_ignoring_the_models_weights_is_said():
    x, y = make_data()
    train(data := write_csv(x, y, w=np.arange(400) % 3), "--weight-col", "w")
    plain = result("evaluate", "model", data)
    assert "weights in 'w'" in plain["warnings"][0]
    assert plain["metrics"]["logLoss"] == pytest.approx(metrics.log_loss(y, predictions(data).probability))
    assert result("evaluate", "model", data, "--weight-col", "w")["warnings"] == []


def test_the_report_shows_segments_as_text():
    trained("linear").replace({"region": {"9": "<script>"}}).to_csv("data.csv", index=False)
    run("evaluate", "model", "data.csv", "--by", "region", "--champion", "model", "--report", "r.html")
    page = Path("r.html").read_text()
    assert all(part in page for part in ("&lt;script&gt;", "Calibration", "Lift", "Gain over the champion"))
    assert "<script" not in page
