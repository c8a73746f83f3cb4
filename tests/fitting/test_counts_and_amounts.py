"""The log-link families and offsets, against scikit-learn and the formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance
from support import (
    LINEAR,
    PROMPTLY,
    TIGHT,
    fit,
    metadata_of,
    predictions,
    refusal,
    result,
    run,
    train,
    weights,
    write,
    write_csv,
)

import mlsgd

POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}
X = ["age", "density", "power"]
EXPOSED = "--exposure-col", "years", "--weight-col", "w"


def policies(algorithm="poisson", rows=1500, path="data.csv"):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 90, rows), "density": rng.lognormal(5, 1, rows).round()})
    table = table.assign(power=rng.normal(90, 20, rows).round(), years=rng.uniform(0.05, 1, rows).round(2))
    mean = table.years * np.exp(1 - 0.02 * table.age + 2e-4 * table.density + 0.004 * table.power)
    counts = rng.poisson(mean)
    labels = {"poisson": counts, "gamma": rng.gamma(2, 500 * mean), "tweedie": rng.gamma(2 * counts, 400).round(2)}
    table = table.assign(w=rng.integers(1, 4, rows), label=labels[algorithm])
    table.to_csv(path, index=False)
    return table


def peer_means(table, power, columns=X):
    """An exposure is the same as a rate for a label, under a weight."""
    x = pd.get_dummies(table[columns], dtype=float, drop_first=True)
    x = (x - x.mean()) / x.std()
    peer = TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky", tol=1e-10, max_iter=500)
    peer.fit(x, table.label / table.years, table.w * table.years ** (2 - power))
    return peer.predict(x) * table.years


def d2_of_rates(table, means, power):
    weight = table.w * table.years ** (2 - power)
    return d2_tweedie_score(table.label / table.years, means / table.years, sample_weight=weight, power=power)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
@pytest.mark.parametrize(("algorithm", "power"), POWERS.items())
def test_the_fit_and_its_metrics_are_scikit_learns(algorithm, power, solver):
    table = policies(algorithm)
    want, how = peer_means(table, power), {"sample_weight": table.w, "power": power}
    metrics = train("data.csv", "--algorithm", algorithm, "--solver", solver, *EXPOSED, *TIGHT)["metrics"]
    assert metrics["deviance"] == pytest.approx(mean_tweedie_deviance(table.label, want, **how))
    assert metrics["d2"] == pytest.approx(d2_of_rates(table, want, power))
    assert result("evaluate", "model", "data.csv", "--weight-col", "w")["metrics"] == pytest.approx(metrics)
    scores = predictions("data.csv", "--raw")
    assert_allclose(scores.prediction, want, rtol=1e-5)
    assert_allclose(scores.margin, np.log(want), atol=1e-5)


def fleets(truck_rate, rows=4000):
    """Exposures differ a hundredfold, and trucks are insured the most briefly."""
    rng = np.random.default_rng(0)
    is_truck = rng.random(rows) < 0.3
    years = (100 ** rng.random(rows) / np.where(is_truck, 9, 1)).round(3)
    table = pd.DataFrame({"kind": np.where(is_truck, "truck", "van"), "years": years, "w": rng.integers(0, 3, rows)})
    return table.assign(label=rng.poisson(years * np.where(is_truck, truck_rate, 1)))


@pytest.mark.parametrize("algorithm", ["poisson", "tweedie"])
@pytest.mark.parametrize("offset", [("--exposure-col", "years"), ("--offset-col", "far")])
def test_d2_gives_no_credit_for_the_exposure(offset, algorithm):
    table = fleets(1)
    table.assign(far=np.log(table.years) + 40).to_parquet("data.parquet", row_group_size=700)
    flags = "--algorithm", algorithm, "--feature-cols", "kind", "--weight-col", "w", *offset
    found = train("data.parquet", *flags)["metrics"]["d2"]
    means, power = predictions("data.parquet").prediction, POWERS[algorithm]
    assert found == pytest.approx(d2_of_rates(table, means, power), abs=1e-9)
    assert abs(found) < 0.005
    segments = result("evaluate", "model", "data.parquet", "--weight-col", "w", "--by", "w")["segments"]
    own = table.w == 1
    assert segments[0]["metrics"]["d2"] == pytest.approx(d2_of_rates(table[own], means[own], power), abs=1e-9)


@pytest.mark.parametrize("rate", [0, 3])
def test_rows_of_one_rate_have_no_d2(rate):
    (table := policies()).assign(label=rate * table.years).to_csv("flat.csv", index=False)
    train("data.csv", "--algorithm", "poisson", *EXPOSED)
    assert result("evaluate", "model", "flat.csv")["metrics"]["d2"] is None


def test_deciles_rank_by_rate_and_hold_equal_exposure():
    (table := fleets(3)).to_parquet("data.parquet", row_group_size=700)
    train("data.parquet", "--algorithm", "poisson", *EXPOSED, *TIGHT)
    found = pd.DataFrame(result("evaluate", "model", "data.parquet", "--deciles", "--weight-col", "w")["deciles"])
    years, claims = ((table.w * table[name]).groupby(table.kind).sum() for name in ("years", "label"))
    trucks = np.clip(10 * years.truck / years.sum() - np.arange(10), 0, 1)  # Their share of each tenth.
    rates = trucks * claims.truck / years.truck + (1 - trucks) * claims.van / years.van
    assert_allclose(found[["predicted", "actual"]].T, [rates, rates], rtol=1e-6)
    assert_allclose(found.lift, rates / (claims.sum() / years.sum()))
    assert found.rows.sum() == np.count_nonzero(table.w)


def test_rows_without_exposure_change_no_figure():
    table = policies()
    train("data.csv", "--algorithm", "poisson", *EXPOSED)
    train("data.csv", "--algorithm", "poisson", *EXPOSED, "--reg-param", 1, model="old")
    pd.concat([table, table[:100].assign(years=0, label=0)]).to_csv("idle.csv", index=False)
    found, expected = (
        result("evaluate", "model", data, "--deciles", "--champion", "old") for data in ("idle.csv", "data.csv")
    )
    assert found["metrics"] == pytest.approx(expected["metrics"])
    assert found["champion"]["gain"]["deviance"] == pytest.approx(expected["champion"]["gain"]["deviance"])
    assert_allclose(pd.DataFrame(found["deciles"]), pd.DataFrame(expected["deciles"]))
    assert result("drift", "model", "idle.csv")["rows"] == len(table) + 100


def test_a_flat_tariff_has_no_lift():
    fleets(3).to_csv("data.csv", index=False)
    train("data.csv", "--algorithm", "poisson", *EXPOSED, "--reg-param", 1000, "--elastic-net-param", 1)
    assert_allclose([decile["lift"] for decile in result("evaluate", "model", "data.csv", "--deciles")["deciles"]], 1)


def test_scoring_needs_the_exposure_unless_told_otherwise():
    table = policies()
    train("data.csv", "--algorithm", "poisson", *EXPOSED)
    table[X].to_csv("quotes.csv", index=False)
    assert "--no-offset" in refusal("predict", "model", "quotes.csv")
    assert_allclose(
        predictions("quotes.csv", "--no-offset").prediction * table.years, predictions("data.csv").prediction
    )
    assert result("inspect", "model")["exposureCol"] == "years"
    assert result("drift", "model", "quotes.csv")["score"]["psi"] < 1e-6


def test_an_offset_in_least_squares_is_taken_off_the_label():
    table = policies()
    table.assign(label=table.label - table.years).drop(columns="years").to_csv("less.csv", index=False)
    want = fit("less.csv", *LINEAR, model="less")
    assert_allclose(fit("data.csv", *LINEAR, "--offset-col", "years"), want)
    assert_allclose(predictions("data.csv").prediction, predictions("less.csv", model="less").prediction + table.years)


def test_an_offset_in_a_logit_leaves_no_slope():
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(500, 2)), rng.normal(1, 2, 500)
    y = (rng.random(500) < expit(x[:, 0] + offset)).astype(int)
    fitted = fit(write_csv(x, y, prior=offset), "--offset-col", "prior", *TIGHT)[0]
    shares = expit(x @ fitted[:2] + fitted[2] + offset)
    assert_allclose((shares - y) @ np.column_stack([x, np.ones(500)]), 0, atol=1e-4)
    assert_allclose(predictions("data.csv").probability, shares)


@pytest.mark.parametrize(
    ("algorithm", "row", "said"),
    [
        ("poisson", "1,1,-1", "from 0 up"),
        ("gamma", "1,1,0", "above 0"),
        ("poisson", "1,0,1", "exposure"),
        ("poisson", "1,-2,1", "not an exposure"),
        ("poisson", "1,,1", "not an exposure"),
    ],
)
def test_a_value_outside_its_range_is_refused_by_line(algorithm, row, said):
    good = "x,years,label\n1,1,2\n2,0.5,3\n3,1,5\n"
    flags = "--algorithm", algorithm, "--exposure-col", "years"
    train(write("good.csv", good + "4,,\n"), *flags)
    bad = write("bad.csv", f"{good}{row}\n")
    for command in ("train", bad, "-o", "other", *flags), ("evaluate", "model", bad):
        message = refusal(*command)
        assert "line 5" in message
        assert said in message


def test_a_gap_in_an_offset_is_refused_when_scoring():
    train(write("good.csv", "x,o,label\n1,1,2\n2,0,3\n3,1,5\n"), *LINEAR, "--offset-col", "o")
    assert "line 3" in refusal("predict", "model", write("new.csv", "x,o\n1,1\n2,NA\n"))


@pytest.mark.parametrize(
    "flags",
    [
        "--algorithm linear --exposure-col e",
        "--algorithm poisson --exposure-col e --offset-col o",
        "--family multinomial --offset-col o",
        "--family multinomial --increasing x",
        "--algorithm poisson --variance-power 1.2",
        "--algorithm tweedie --variance-power 2",
        "--algorithm gamma --class-weights 0=2",
        "--algorithm poisson --threshold 0.5",
    ],
)
def test_a_pairing_that_cannot_work_is_refused_before_reading(flags):
    assert "absent.csv" not in refusal("train", "absent.csv", "-o", "model", *flags.split(), code=2)


def test_a_stream_ends_near_the_fit_to_all_rows_and_keeps_its_loss():
    table = policies("tweedie", 6000)
    flags = "--algorithm", "tweedie", "--variance-power", 1.3, *EXPOSED
    best = train("data.csv", *flags, model="whole")["metrics"]["deviance"]
    for start in range(0, 6000, 1000):
        table[start : start + 1000].to_csv(f"{start}.csv", index=False)
        run("stream", f"{start}.csv", "-o", "model", *PROMPTLY, *(() if start else flags))
    assert result("evaluate", "model", "data.csv", "--weight-col", "w")["metrics"]["deviance"] == pytest.approx(
        best, 1e-3
    )
    for other in ("--variance-power", 1.6), ("--offset-col", "years"):
        assert "began with" in refusal("stream", "data.csv", "-o", "model", *other, code=2)


def test_tune_chooses_by_deviance_and_holds_out_with_the_exposure():
    table = policies()
    table[:300].to_csv("held.csv", index=False)
    flags = "--algorithm", "poisson", *EXPOSED, "--reg-param", "100,0.001", "--folds", 2, "--validation", "held.csv"
    found = result("tune", "data.csv", "-o", "model", *flags, "--max", "deviance=2")
    assert (found["metric"], found["best"]["regParam"]) == ("deviance", 0.001)
    assert found["best"]["mean"] == pytest.approx(found["metrics"]["deviance"], rel=0.03)
    want = mean_tweedie_deviance(
        table.label[:300], predictions("held.csv").prediction, sample_weight=table.w[:300], power=1
    )
    assert found["validation"]["deviance"] == pytest.approx(want)


def test_a_champion_of_another_family_is_held_to_the_same_deviance():
    table = policies("tweedie")
    train("data.csv", "--algorithm", "poisson", *EXPOSED, model="champion")
    train("data.csv", "--algorithm", "tweedie", "--drop-cols", "years,w")
    found = result("evaluate", "model", "data.csv", "--champion", "champion", "--deciles", "--by", "w")
    theirs, ours = (predictions("data.csv", model=name).prediction for name in ("champion", "model"))
    assert found["champion"]["metrics"]["deviance"] == pytest.approx(
        mean_tweedie_deviance(table.label, theirs, power=1.5)
    )
    gain = found["champion"]["gain"]["deviance"]
    assert gain["low"] < gain["value"] < gain["high"] < 0
    assert found["deciles"][0]["predicted"] == pytest.approx(ours.nlargest(150).mean())
    own = table.w == 1
    assert found["segments"][0]["metrics"]["d2"] == pytest.approx(
        d2_tweedie_score(table.label[own], ours[own], power=1.5)
    )


def test_python_and_a_cluster_fit_the_same_model(cluster):
    table = policies()
    want = fit("data.csv", "--algorithm", "poisson", *EXPOSED)
    assert_allclose(fit("data.csv", "--algorithm", "poisson", *EXPOSED, *cluster.flags), want, rtol=1e-12)
    model = mlsgd.train(table, algorithm="poisson", exposure_col="years", weight_col="w")
    assert_allclose(model.coefficients.coefficient, weights()[0, :-1], rtol=1e-9)
    assert_allclose(model.predict(table, no_offset=True).prediction * table.years, predictions("data.csv").prediction)


@pytest.mark.parametrize("algorithm", POWERS)
@pytest.mark.parametrize("trouble", ["zeros", "amounts", "exposures", "quiet levels", "huge cell"])
def test_the_defaults_reach_the_optimum_on_awkward_data(algorithm, trouble):
    table, rng, columns = policies(algorithm), np.random.default_rng(1), X
    least = 1.0 if algorithm == "gamma" else 0.0
    if trouble == "zeros":
        table.loc[rng.random(1500) < 0.9, "label"] = least
    elif trouble == "amounts":
        table["label"] = np.where(table.label > 0, (10 ** rng.uniform(0, 7, 1500)).round(), 0)
    elif trouble == "exposures":
        table.loc[::20, "years"] = 1e-6
    elif trouble == "quiet levels":
        table, columns = table.assign(town=[f"t{n}" for n in rng.zipf(1.5, 1500) % 60]), [*X, "town"]
        table.loc[table.town.isin(["t3", "t9"]), "label"] = least
    else:
        table.loc[table.label.idxmin(), "age"] = 999_999_999
    table.to_csv("data.csv", index=False)
    found = train("data.csv", "--algorithm", algorithm, *EXPOSED)
    assert found["converged"]
    assert found["objective"] <= (1 + 1e-5) * least_objective(table, POWERS[algorithm], columns)


def least_objective(table, power, columns):
    """By scipy, from our own fit and from nothing."""
    x = pd.get_dummies(table[columns], dtype=float)
    scale = x.quantile(0.9).clip(lower=1).to_numpy()
    x, y = np.column_stack([x / scale, np.ones(len(x))]), table.label.to_numpy()
    shares, offset = (table.w / table.w.sum()).to_numpy(), np.log(table.years.to_numpy())

    def value_and_gradient(point):
        means = np.exp(np.clip(x @ point + offset, -200, 200))
        value = mean_tweedie_deviance(y, means, sample_weight=shares, power=power) / 2
        return value, (shares * (means - y) * means ** (1 - power)) @ x

    starts = weights()[0] * np.append(scale, 1), np.zeros(x.shape[1])
    return min(minimize(value_and_gradient, start, jac=True, options={"maxiter": 150}).fun for start in starts)


@pytest.mark.parametrize("power", [1.2, 1.8])
def test_the_saved_baseline_is_the_best_constant_beside_an_offset(power):
    rng = np.random.default_rng(0)
    years = rng.lognormal(size=300)
    y = rng.gamma(2, years) * (rng.random(300) < 0.7)
    flags = "--algorithm", "tweedie", "--variance-power", power, "--exposure-col", "years"
    train(write_csv(rng.normal(size=(300, 1)), y, years=years), *flags)
    best = minimize_scalar(lambda constant: mean_tweedie_deviance(y, years * np.exp(constant), power=power)).x
    saved = metadata_of()["mlsgd"]
    assert saved["profile"]["baseline"] == pytest.approx([best], abs=1e-5)
