"""train --auto, on tables whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import (
    LINEAR,
    SAMPLES,
    coefficients,
    config_of,
    contents,
    make_data,
    predictions,
    refusal,
    result,
    run,
    train,
    write_csv,
)

import mlsgd


def curved(rows=2000, seed=0, path="data.csv"):
    """A curve, a cross and a column of noise. The best possible RMSE is 0.5."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.uniform(-2, 2, rows).round(3) for name in ("x", "z", "noise")})
    table["town"] = rng.choice([*"abcd"], rows)
    table["label"] = np.sin(2 * table.x) + table.z * np.where(table.town == "a", 1.5, -0.5) + rng.normal(0, 0.5, rows)
    table.to_csv(path, index=False)
    return table


def chosen_terms():
    return result("inspect", "model")["terms"]


def test_it_finds_the_curve_and_the_cross_and_its_settings_replay():
    curved()
    curved(seed=1, path="new.csv")
    found = train("data.csv", *LINEAR, "--auto", "--validation", "new.csv")
    assert found["validation"]["rmse"] < 0.53
    assert found["auto"]["chosen"] < 0.5 * found["auto"]["plain"]
    assert found["auto"]["dropped"] == [{"column": "noise", "reason": "no effect was found"}]
    assert {"smooth(x)", "levels(town)"} <= set(chosen_terms())
    assert len(found["auto"]["terms"]["crosses"]) == 1
    assert "auto" not in train("data.csv", "--config", config_of(), model="again")
    assert contents("again/data") == contents("model/data")


@pytest.mark.parametrize(("kind", "rows"), [("binary", 300), ("linear", 300), ("multiclass", 2000), ("linear", 3000)])
def test_it_does_no_harm_where_the_truth_is_linear(kind, rows):
    samples, ratios = 5 if rows < 1000 else 1, []  # The luck of one small sample moves a loss by 1%.
    x, y = make_data(kind, samples * rows + 20_000)
    flags, metric = (LINEAR, "rmse") if kind == "linear" else ((), "logLoss")
    flags = *flags, "--validation", write_csv(x[-20_000:], y[-20_000:], "new.csv")
    for start in range(0, samples * rows, rows):
        data = write_csv(x[start : start + rows], y[start : start + rows])
        plain = train(data, *flags)["validation"][metric]
        ratios.append(train(data, *flags, "--auto")["validation"][metric] / plain)
        assert len(chosen_terms()) <= 6
    assert np.mean(ratios) < 1.005


def test_columns_are_read_as_a_person_would():
    rng, tickets = np.random.default_rng(0), pd.read_csv(SAMPLES / "tickets.csv")
    shop, when = (
        rng.integers(0, 30, 1000),
        pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9000, 1000), "h"),
    )
    label = rng.normal(size=30)[shop] + (when.day_of_week > 4) + (tickets.team == "login") + rng.normal(0, 0.3, 1000)
    columns = {"row": range(1000), "shop": 7001 + 13 * shop, "when": when, "message": tickets.message, "label": label}
    pd.DataFrame(columns).to_csv("data.csv", index=False)
    readings = train("data.csv", *LINEAR, "--auto")["auto"]["readings"]
    assert readings == {"row": "row ids", "shop": "codes", "when": "date", "message": "words"}
    assert {"levels(shop)", "weekday(when)", "text(message, 2)"} <= set(chosen_terms())


def test_a_column_that_gives_the_label_away_is_named():
    table = curved(600)
    table.assign(refund=(3 * table.label).round(1)).to_csv("data.csv", index=False)
    (warning,) = [said for said in train("data.csv", *LINEAR, "--auto")["warnings"] if "label away" in said]
    assert "'refund'" in warning


def test_it_keeps_what_the_user_has_set():
    table = curved()
    own = "--term", "bins(noise, 3)", "--increasing", "x", "--bound", "z=0.25:", "--reg-param", 0.02
    train("data.csv", *LINEAR, "--auto", *own)
    assert result("inspect", "model")["params"]["regParam"] == 0.02
    assert [term for term in chosen_terms() if "z" in term] == ["z"]
    assert "bins(noise, 3)" in chosen_terms()
    assert coefficients()["z"] == 0.25
    table.assign(x=np.sort(table.x), z=0, noise=0, town="a").to_csv("new.csv", index=False)
    assert np.diff(predictions("new.csv").prediction).min() >= -1e-12


def test_the_hold_out_threads_and_workers_play_no_part(cluster):
    table = curved().assign(t=range(2000))
    flags = *LINEAR, "--auto", "--time-col", "t", "--validation-fraction", 0.2
    table.to_csv("data.csv", index=False)
    train("data.csv", *flags, "--threads", 1, model="first")
    table.loc[1600:, ["label", "x"]] *= -50
    table.to_csv("other.csv", index=False)
    train("other.csv", *flags, "--threads", 3)
    assert contents("model/data") == contents("first/data")
    train("other.csv", *flags, *cluster.flags)
    assert_allclose(predictions("data.csv"), predictions("data.csv", model="first"), atol=1e-9)


def test_it_serves_counts_with_an_exposure_quantiles_and_libsvm():
    columns = "--label-col", "claims", "--feature-cols", "age,area,power,bonus", "--exposure-col", "years"
    train(SAMPLES / "policies.csv", "--algorithm", "poisson", *columns, "--auto")
    assert any(term.startswith("smooth(age") for term in chosen_terms())
    curved()
    assert train("data.csv", "--algorithm", "quantile", "--quantile", 0.9, "--auto")["metrics"]["pinball"] < 0.1
    spam = SAMPLES / "spam.libsvm", "--validation-fraction", 0.3
    assert train(*spam, "--auto")["validation"]["logLoss"] < train(*spam, "--reg-param", 1e-3)["validation"]["logLoss"]


def test_what_it_cannot_search_gets_the_plain_model_or_is_refused():
    curved(3)
    assert "a fifth" in train("data.csv", *LINEAR, "--auto")["warnings"][0]
    assert "--auto" in refusal("train", "data.csv", "-o", "other", *LINEAR, "--max-bins", 4, code=2)
    assert "pipe" in refusal("train", "-", "-o", "other", "--auto", stdin=Path("data.csv").read_bytes(), code=2)


def test_a_penalty_that_is_chosen_on_a_sample_suits_all_the_rows(monkeypatch):
    """With effects of variance 1 and noise of variance 4, the best ridge penalty on the mean loss is 4 / rows."""
    monkeypatch.setattr("mlsgd_cli.auto.sample._MOST_ROWS", 2000)
    monkeypatch.setattr("mlsgd_cli.auto.sample._LEAST_ROWS", 2000)
    rng, rows = np.random.default_rng(0), 40_000
    shop = rng.integers(0, 100, rows)
    label = rng.normal(size=100)[shop] + rng.normal(0, 2, rows)
    pd.DataFrame({"shop": [f"s{n}" for n in shop], "label": label}).to_csv("data.csv", index=False)
    train("data.csv", *LINEAR, "--auto")
    model = mlsgd.load("model")
    assert chosen_terms() == ["levels(shop)"]
    factor = float(model.settings.get("penalty_factor", ["=1"])[0].partition("=")[2])
    assert 0.3 < model.settings["reg_param"] * factor / (4 / rows) < 3


def test_a_search_of_a_sample_gives_a_model_of_all_the_rows(monkeypatch):
    monkeypatch.setattr("mlsgd_cli.auto.sample._MOST_ROWS", 1500)
    monkeypatch.setattr("mlsgd_cli.auto.sample._LEAST_ROWS", 1500)
    curved(seed=1, path="new.csv")
    table = curved(30_000)
    table.assign(label=table.label + 0.02 * table.noise).to_csv("data.csv", index=False)
    found = train("data.csv", *LINEAR, "--auto", "--validation", "new.csv")
    assert (found["auto"]["rows"], found["rows"], found["auto"]["dropped"]) == (1500, 30_000, [])
    assert found["validation"]["rmse"] < 0.51


@pytest.mark.parametrize("most", [0, 1])
def test_it_adds_no_more_crosses_than_asked(most):
    table = curved()
    table.assign(label=table.label + table.x * table.noise).to_csv("data.csv", index=False)
    assert len(train("data.csv", *LINEAR, "--auto", "--max-crosses", most)["auto"]["terms"]["crosses"]) == most


def test_steps_have_round_edges_enough_rows_and_their_direction():
    table = curved(4000)
    table["label"] += 2 * (table.noise > 0.5) + 3 * (table.x > 1.99) + (table.z - table.z.median()).abs()
    table.loc[::9, "x"] = np.nan
    table.to_csv("data.csv", index=False)
    train("data.csv", *LINEAR, "--auto", "--max-bins", 4, "--max-crosses", 0, "--decreasing", "z")
    assert "bins(noise, [0.5])" in chosen_terms()
    parts = predictions("data.csv", "--contributions").round(9)
    shares = parts.contribution_x[table.x.notna()].value_counts() / len(table)
    assert len(shares) == 4
    assert shares.min() >= 0.02
    assert parts.contribution_x[0] not in shares
    by_z = parts.contribution_z[table.z.argsort()]
    assert by_z.is_monotonic_decreasing
    assert by_z.nunique() > 1


def test_the_terminal_and_the_report_show_each_column_in_order():
    curved().rename(columns={"x": "<x>"}).to_csv("data.csv", index=False)
    printed = run("train", "data.csv", "-o", "model", *LINEAR, "--auto", "--report", "report.html").stdout
    _, first, *others = (line.split("\t") for line in printed.splitlines() if line.startswith("Effects"))
    assert [first[1], first[3], first[5]] == ["<x>", "-1.999", "1.998"]
    assert first[4].index("▁") < 10 < first[4].index("█", 5)
    assert {row[1] for row in others} == {"z", "town"}
    assert "left out\tnoise: no effect was found" in printed
    effects, _, crosses = Path("report.html").read_text().partition(">Effects<")[2].partition(">Crosses<")
    assert (effects.count("<svg"), effects.count('class="histogram"'), crosses.count("linear-gradient")) == (2, 1, 4)
    assert "<x>" not in effects


def test_a_rule_for_a_column_that_is_left_out_goes_with_it():
    curved()
    found = train("data.csv", *LINEAR, "--auto", "--increasing", "noise", "--penalty-factor", "noise=1")
    assert [entry["column"] for entry in found["auto"]["dropped"]] == ["noise"]


def test_a_term_may_go_unpenalised():
    curved()
    train("data.csv", *LINEAR, "--auto", "--penalty-factor", "noise=0")
    assert '"noise=0.0"' in Path(config_of()).read_text()
