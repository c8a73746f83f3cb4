"""`effects`: the table alone gives the model's scores, and its counts are those of pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from by_hand import by_hand, effects
from numpy.testing import assert_allclose
from shell import on_a_terminal
from support import (
    CHURN,
    LINEAR,
    MLSGD,
    PROMPTLY,
    SAMPLES,
    SAVED_MODELS,
    notices,
    predictions,
    refusal,
    result,
    run,
    terms,
    train,
    write,
    write_table,
)

import mlsgd


def rows_of(seed, count=500):
    """x and town have gaps in training. z has them only in other rows, which also have new towns and wider numbers."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(0, 1 + seed, count).round(2),
            "z": rng.gamma(2, 1 + seed, count).round(2) + 0.01,
            "n": rng.integers(0, 5 + seed, count).astype(float),
            "town": rng.choice(["a", "b", "c", "new"][: 3 + seed], count),
            "on": rng.random(count) < 0.3,
            "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 2000 * (1 + seed), count), "h"),
            "note": [" ".join(rng.choice(["late", "broken", "fine", "very"], 3)) for _ in range(count)],
            "w": rng.integers(0, 4, count),
        }
    )
    table["label"] = np.sin(table.x) + np.log(table.z) * (table.town == "a") + table.n % 2 + rng.normal(size=count)
    for column in ["x", "town", "n", *(["z", "t", "note"] if seed else [])]:
        table.loc[rng.random(count) < 0.1, column] = None
    return table


RECIPES = {
    "plain": [],
    "merged": terms("spline(x, 4)", "smooth(x)", "bins(z, 4)", "bins(z, [1, 2.5])", "missing(x)", "missing(town)"),
    "unmergeable": terms("x", "spline(x, 5)", "bins(x, 3)", "z", "bins(z, 3)", "missing(note)"),
    "levels of numbers": terms("levels(n)", "smooth(n)", "levels(w)", "bins(w, [2])"),
    "monotone": [*terms("spline(x, 5)", "bins(z, 5)"), "--increasing", "x,z"],
    "quantities": terms("log(z)", "spline(log1p(z), 4)", "date(t)", "spline(trend(t), 3)"),
    "words": terms("text(note)", "missing(note)"),
    "crosses": terms("town:bins(z, 3)", "spline(z, 3):spline(x, 3)", "town:z", "weekday(t):trend(t)", "x:missing(n)"),
    "true or false": terms("on:town", "on:z"),
    "pure crosses": [*terms("smooth(x)", "smooth(x, 4):smooth(z, 4):town", "log(z):levels(n)"), "--pure-crosses"],
    "auto": ["--auto"],
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_table_gives_the_margin_and_places_every_row(recipe):
    dropped = [] if recipe == "auto" else ["--drop-cols", "note", "--reg-param", 0.01]
    train(
        write_table(rows_of(0), na_rep="NA" if recipe == "levels of numbers" else ""),
        *LINEAR,
        *RECIPES[recipe],
        *dropped,
    )
    new = write_table(rows_of(1), "new.csv", na_rep="NA" if recipe == "levels of numbers" else "")
    rows = pd.read_csv(new).assign(town=pd.read_csv(new, keep_default_na=False, na_values=[""]).town)
    table = effects(new, "--report", "page.html")
    assert_allclose(by_hand(table, rows), predictions(new).prediction, atol=1e-9)
    for _, card in table[table.kind != "word"].groupby("column"):
        by_kind = card.groupby(card.kind.replace({"level": "other", "cell": "other"})).rows.sum()
        assert set(by_kind.drop("missing", errors="ignore") + by_kind.get("missing", 0)) == {len(rows)}
    assert table.column[1] in Path("page.html").read_text()


def test_one_columns_terms_become_one_set_of_rows():
    train(write_table(rows_of(0)), *LINEAR, *RECIPES["merged"], "--feature-cols", "x,z")
    table = effects()
    bins, knots = table[table.kind == "bin"], table[table.kind == "knot"].value.astype(float)
    assert table.column.dropna().unique().tolist() == ["x", "z", "town"]
    assert bins.to.tolist()[:-1] == bins["from"].tolist()[1:] == sorted(set(bins.to.dropna()))
    assert {1, 2.5} < set(bins.to)
    assert knots.tolist() == sorted(set(knots))
    assert list(table) == ["column", "kind", "value", "from", "to", "effect"]


@pytest.mark.parametrize("recipe", ["merged", "monotone"])
def test_columns_are_ranked_by_the_spread_of_their_whole_effect(recipe):
    train(
        data := write_table(rows_of(0, 3000)), *LINEAR, *RECIPES[recipe], "--feature-cols", "x,z,n", "--reg-param", 1e-3
    )
    spreads = predictions(data, "--contributions").filter(like="contribution_").std().drop("contribution_base")
    lines = [line.split("\t") for line in run("inspect", "model").stdout.splitlines() if line.startswith("Terms")][1:]
    assert list(dict.fromkeys(float(line[-1]) for line in lines)) == pytest.approx(sorted(spreads)[::-1], rel=0.1)
    assert effects().column.dropna().unique().tolist() == [name[13:] for name in spreads.sort_values().index[::-1]]


@pytest.mark.parametrize(
    "saved", sorted(SAVED_MODELS.glob("v*/*/metadata")), ids=lambda path: "-".join(path.parts[-3:-1])
)
def test_every_saved_model_has_a_table(saved):
    model = saved.parent
    found = result("effects", model, "--report", "page.html")
    assert found["effects"][0]["effect"] == result("inspect", model)["intercepts"][0]
    if model.name == "binomial":
        rows = model.with_name("rows.csv")
        margins = predictions(rows, "--raw", model=model).margin
        cells = pd.read_csv(rows, keep_default_na=False, na_values=[""], dtype={"Paperless": str})
        cells["Paperless"] = cells.Paperless == "true"
        assert_allclose(by_hand(effects(model=model), cells), margins, atol=1e-9)


def test_a_pipeline_that_spark_saved_is_scored_by_its_table(spark):
    from pyspark.ml import Pipeline, feature, regression

    table = rows_of(0)[["z", "n", "town", "label"]].fillna({"town": "b", "n": -1})
    stages = [
        feature.StringIndexer(inputCol="town", outputCol="code", handleInvalid="keep"),
        feature.OneHotEncoder(inputCol="code", outputCol="hot"),
        feature.Imputer(inputCol="n", outputCol="filled", missingValue=-1.0),
        feature.VectorAssembler(inputCols=["z", "filled", "code", "hot"], outputCol="features"),
        regression.LinearRegression(regParam=0.1),
    ]
    fitted = Pipeline(stages=stages).fit(spark.createDataFrame(table))
    fitted.save(str(Path("model").resolve()))
    table.loc[::7, "town"] = "new"
    theirs = [row.prediction for row in fitted.transform(spark.createDataFrame(table)).collect()]
    assert_allclose(by_hand(effects(write_table(table), "--report", "page.html"), table), theirs)


def test_many_classes_have_a_table_each():
    table = rows_of(0).assign(label=lambda rows: pd.qcut(rows.label, 3, labels=["low", "mid", "high"]))
    train(data := write_table(table), *terms("spline(x, 3)", "town:bins(z, 2)"), "--feature-cols", "x,town")
    scored = predictions(data, "--raw")
    for name, own in effects(data).groupby("class"):
        assert_allclose(by_hand(own, table), scored[f"margin_{name}"], atol=1e-9)
        towns, truth = own[own.kind == "level"], (table.label == name).groupby(table.town).mean()
        assert_allclose(
            [towns.actual, towns.predicted], [truth, scored[f"probability_{name}"].groupby(table.town).mean()]
        )


def test_a_rating_table_has_rates_by_exposure_and_weight(engine_flags):
    policies = pd.read_csv(SAMPLES / "policies.csv").assign(w=lambda rows: rows.power % 3)
    flags = "--algorithm", "poisson", "--label-col", "claims", "--exposure-col", "years", "--feature-cols", "area,age"
    train(
        SAMPLES / "policies.csv", *flags, *terms("bins(age, [25, 70])"), "--standard-errors", "--reference", "area=Town"
    )
    policies.loc[::10, "claims"] = None
    data = Path(write_table(policies)).resolve()
    table = effects(data, "--weight-col", "w", "--where", "bonus > 0", *engine_flags)
    used = policies.assign(predicted=predictions(data).prediction).query("bonus > 0 and w > 0").dropna(subset="claims")
    for kind, groups in ("level", used.area), ("bin", np.digitize(used.age, [25, 70])):
        sums, own = (
            used[["claims", "predicted", "years"]].mul(used.w, axis=0).groupby(groups).sum(),
            table[table.kind == kind],
        )
        assert own.rows.tolist() == used.groupby(groups).size().tolist()
        assert_allclose([own.actual, own.predicted], [sums.claims / sums.years, sums.predicted / sums.years])
    assert table.set_index("value").relativity["Town"] == 1
    rates = predictions(data, "--no-offset").prediction
    assert_allclose(np.exp(by_hand(table.assign(log=np.log(table.relativity)), policies, "log")), rates)
    assert "one unit of 'years'" in notices(result("effects", "model"))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_points_add_up_to_the_scaled_log_odds(family):
    table = rows_of(0).assign(label=lambda rows: 1 * (rows.label > 1))
    steps = terms("bins(x, 4)", "bins(z, 3)", "town:bins(z, 2)")
    train(data := write_table(table), *steps, "--feature-cols", "x,z,town,on", "--family", family, "--reg-param", 0.01)
    card, bad = effects("--points", "600,50,20"), predictions(data).iloc[:, -1]
    assert card.points.dtype == int
    assert np.abs(by_hand(card, table, "points") - (600 + 20 * np.log2((1 - bad) / bad / 50))).max() <= 3


def test_information_values_are_the_textbooks():
    train(*CHURN, *terms("bins(Tenure, [6, 24])"))
    churn, found = pd.read_csv(CHURN[0]), result("effects", "model", CHURN[0])["informationValue"]

    def information(groups):
        shares = pd.crosstab(groups, churn.Churn, normalize="columns")
        return ((shares.No - shares.Yes) * np.log(shares.No / shares.Yes)).sum()

    assert found["Contract"] == pytest.approx(information(churn.Contract))
    assert found["Tenure"] == pytest.approx(information(np.digitize(churn.Tenure, [6, 24])))
    assert found["MonthlyCharges"] == pytest.approx(information(pd.qcut(churn.MonthlyCharges, 10)), rel=0.1)


@pytest.mark.parametrize(
    ("flags", "points", "reason"),
    [
        ([], "600,50,20", "all steps"),
        (["--algorithm", "svm"], "600,50,20", "logistic"),
        (["--feature-cols", "Contract", "--offset-col", "SupportCalls"], "600,50,20", "offset"),
        (["--feature-cols", "Contract"], "600,50", "BASE,ODDS,DOUBLE"),
        (["--feature-cols", "Contract"], "600,0,20", "above 0"),
    ],
)
def test_points_are_refused_unless_they_can_be_right(flags, points, reason):
    train(*CHURN, *flags)
    assert reason in refusal("effects", "model", "--points", points, code=2)


def test_hashes_and_vectors_are_left_out_with_a_notice():
    train(*CHURN, *terms("hash(Region)"))
    assert "'hash(Region)'" in notices(result("effects", "model"))
    assert "Region" not in set(effects().column)
    run("stream", SAMPLES / "spam.libsvm", "-o", "model", "--overwrite", *PROMPTLY)
    assert effects(SAMPLES / "spam.libsvm")[["kind", "rows"]].to_numpy().tolist() == [["base", 800]]


def test_text_stays_text_in_a_spreadsheet_a_page_and_on_a_terminal():
    levels = ["=1+1", "<b>[red]x", "-5", "\x1b[2J"]
    train(write_table(pd.DataFrame({"@c": levels * 5, "label": range(20)})), *LINEAR)
    table = effects("--escape-formulas", "--report", "page.html")
    assert (set(table.column.dropna()), set(table.value.dropna())) == ({"'@c"}, {"'=1+1", *levels[1:]})
    assert "<b>[red]" not in Path("page.html").read_text()
    drawn = on_a_terminal(f"{MLSGD} effects model data.csv")
    assert "<b>[red]x" in drawn
    assert "\x1b" not in drawn
    assert "█" in drawn


def test_without_labels_there_are_rows_and_scores_and_python_gives_the_same_table():
    train(*CHURN)
    tomorrow = SAMPLES / "churn_tomorrow.csv"
    table = effects(tomorrow)
    assert table.actual.isna().all()
    assert table.predicted[0] == pytest.approx(predictions(tomorrow).probability.mean())
    run("effects", "model", CHURN[0], "-o", "table.parquet")
    with pytest.warns(mlsgd.Notice):
        frame = mlsgd.load("model").effects(str(CHURN[0]))
    pd.testing.assert_frame_equal(frame, pd.read_parquet("table.parquet"))
    assert frame.attrs["informationValue"]["Contract"] > 0.1
    assert "rows" not in mlsgd.load("model").effects()
    assert "no rows" in refusal("effects", "model", write("empty.csv", CHURN[0].read_text().partition("\n")[0]))


def test_true_and_false_are_steps_with_names_of_their_own():
    table = rows_of(0).assign(label=lambda rows: (rows.label > 1 + rows.on).astype(int))
    train(data := write_table(table), "--feature-cols", "on,town", "--term", "on:town", "--reg-param", 0.01)
    assert "on=true and town=a" in effects("--points", "600,50,20").value.tolist()
    train(data, "--feature-cols", "on", model="plain")
    reasons = predictions(data, "--reasons", 1, "--reasons-by", "feature", model="plain").reason_1
    assert reasons.fillna("").tolist() == np.where(table.on, "", "on=false").tolist()


def test_what_the_table_cannot_say_gets_a_notice_and_an_unseen_cell_counts_once():
    table = rows_of(0).astype({"n": object})
    table.loc[::9, "n"] = "NA"
    train(write_table(table), *LINEAR, *terms("text(note):town", "n", "levels(n)"), "--reg-param", 0.01)
    printed = run("effects", "model", write_table(table.assign(town="new"), "new.csv")).stderr
    assert "share of the text, which the table does not give: 'note:town'" in printed
    assert "the table has the commonest: 'n'" in printed
    assert "('town': 500)" in printed
