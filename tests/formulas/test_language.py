"""What an expression computes, against DuckDB and through every export, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from engines import connected, exported_sql, in_spark, on_duckdb, on_postgres, on_spark, on_sqlite
from numpy.testing import assert_allclose
from random_formulas import random_formula, random_table
from support import LINEAR, editing_metadata, notices, predictions, refusal, result, run, terms, train, write

ENGINES = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres, "spark": on_spark}


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param, connected(request, request.param, ENGINES[request.param])


def computing(formulas):
    return [part for name, formula in formulas.items() for part in ("--compute", f"{name} = {formula}")]


def computed(data, formulas, *flags):
    """The columns that the formulas give, from a model that has saved them."""
    label = "--compute", "label = id", "--feature-cols", "id"
    train(data, *LINEAR, *label, *computing(formulas), *flags)
    run("predict", "model", data, "--keep-cols", ",".join(formulas), "-o", "out.parquet", "--overwrite")
    return pd.read_parquet("out.parquet")


def some_formulas(seed, count):
    rng = np.random.default_rng(seed)
    return {f"z{number}": random_formula(rng, "NNTB"[number % 4], 4) for number in range(count)}


def assert_same(ours, theirs, formula):
    if ours.dtype == float:
        assert_allclose(ours, theirs.astype(float), rtol=1e-9, atol=1e-12, err_msg=formula)
    else:
        assert ours.fillna("(gap)").tolist() == theirs.fillna("(gap)").tolist(), formula


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions_equal_duckdb(seed):
    table, formulas = random_table(seed), some_formulas(seed, 60)
    (pq.write_table if seed % 2 else pyarrow.csv.write_csv)(table, data := "rows.parquet" if seed % 2 else "rows.csv")
    ours = computed(data, {name: own for name, (own, _) in formulas.items()})
    selected = ", ".join(f"{sql} AS {name}" for name, (_, sql) in formulas.items())
    theirs = on_duckdb(f"SELECT {selected} FROM rows ORDER BY id", table)
    for name, (formula, _) in formulas.items():
        assert_same(ours[name], theirs[name], formula)


def test_random_filters_keep_the_rows_that_duckdb_does():
    table, rng = random_table(0), np.random.default_rng(0)
    pq.write_table(table, "rows.parquet")
    computed("rows.parquet", {"z": "a"})
    for ours, theirs in (random_formula(rng, "B", 3) for _ in range(25)):
        kept = predictions("rows.parquet", "--where", ours, "--keep-cols", "id").id
        assert kept.tolist() == on_duckdb(f"SELECT id FROM rows WHERE {theirs} ORDER BY id", table).id.tolist(), ours


def test_random_expressions_survive_each_dialect(engine):
    dialect, execute = engine
    table, formulas = random_table(7), {name: own for name, (own, _) in some_formulas(7, 32).items()}
    pq.write_table(table, "rows.parquet")
    ours = computed("rows.parquet", formulas)
    theirs = execute(exported_sql(dialect, "--keep-cols", ",".join(["id", *formulas])), table).sort_values("id")
    for name, formula in formulas.items():
        assert_same(ours[name], theirs[name], formula)


def model_of_every_use():
    """Computed columns as a line, a curve, levels of text and of numbers, a date, a cross and an exposure."""
    table = random_table(3, 300)
    pq.write_table(table, "rows.parquet")
    formulas = {
        "b": "nullif(b, 0.25) * 2",
        "ratio": "a / b",
        "initial": "substr(s, 1, 1)",
        "size": "round(a / 2)",
        "last": "greatest(t, date)",
        "years": "1 + coalesce(abs(a), 0)",
        "label": "floor(id / 40) + coalesce(ratio > 1, 0)",
    }
    uses = terms("spline(ratio, 4)", "levels(size)", "weekday(last)", "trend(last)", "initial:b", "missing(b)")
    flags = "--algorithm", "poisson", "--exposure-col", "years", "--feature-cols", "b,initial", "--reg-param", 0.01
    train("rows.parquet", *computing(formulas), *uses, *flags, "--null-value", 2, "--folds", 3)
    return table, predictions("rows.parquet", "--interval", 0.8)


def test_terms_of_computed_columns_and_intervals_score_alike_in_sql(engine):
    dialect, execute = engine
    table, ours = model_of_every_use()
    theirs = execute(exported_sql(dialect, "--keep-cols", "id", "--interval", 0.8), table).sort_values("id")
    assert_allclose(theirs[ours.columns].astype(float), ours, rtol=1e-9, atol=1e-12)


def test_a_spark_pipeline_takes_the_raw_table(spark):
    from pyspark.ml import PipelineModel

    def scores(table):
        run("export", "model", "-o", "pipeline", "--overwrite")
        scored = PipelineModel.load(str(Path("pipeline").resolve())).transform(in_spark(spark, table))
        return [row.prediction for row in scored.orderBy("id").collect()]

    table, ours = model_of_every_use()
    assert_allclose(scores(table), ours.prediction, rtol=1e-9)
    formulas = {name: own for name, (own, _) in some_formulas(11, 16).items()}
    train("rows.parquet", *LINEAR, *computing(formulas), "--label-col", "id", "--feature-cols", "z*", "--reg-param", 1)
    assert_allclose(scores(table), predictions("rows.parquet").prediction, rtol=1e-9)


def test_the_ends_of_each_domain_are_alike_everywhere(engine):
    dialect, execute = engine
    expected = {
        "round(x * 2.5)": 3,
        "round(-2.5 * x)": -3,
        "round(1250 * x, -2)": 1300,
        "round(0.49999999999999994 * x)": 0,
        "floor(1e300 * x)": 1e300,
        "7 * x / 2": 3.5,
        "exp(800 * x)": None,
        "exp(-800 * x)": 0,
        "power(-8 * x, 0.5)": None,
        "power(-2 * x, 3)": -8,
        "power(x - 1, -1)": None,
        "power(x - 1, 0)": 1,
        "power(10 * x, 400)": None,
        "length(substr('abc', x - 1))": None,
        "length(substr('abc', 9 * x, 1e12))": 0,
        "least(x, NULL, 3)": 1,
        " + ".join(["x"] * 300): 300,
        "- " * 55 + "x": -1,
    }
    table = pa.table({"id": [0, 1], "x": [1.0, 1.0]})
    pq.write_table(table, "rows.parquet")
    formulas = {f"z{number}": formula for number, formula in enumerate(expected)}
    wanted = np.array([*expected.values()], float)
    assert_allclose(computed("rows.parquet", formulas).loc[0, list(formulas)].astype(float), wanted)
    theirs = execute(exported_sql(dialect, "--keep-cols", ",".join(formulas)), table)
    assert_allclose(theirs.loc[0, list(formulas)].astype(float), wanted)


def test_cells_are_read_as_features_are():
    rows = """id,pay,share,day,seen,code,on,note
0,"$1,200",12%,03/04/2024,5 Jan 2024,3.0,True,NA
1,NA,-,25/04/2024,7 Jan 2024,12.0,FALSE,late
"""
    formulas = {
        "z0": "pay * share",
        "z1": "days_between(seen, day)",
        "z2": "code = '3'",
        "z3": "on AND seen < day",
        "z4": "note IS NULL",
        "z5": "pay IS NULL",
        "z6": "day >= '2024-04-10'",
        "z7": "code > '4'",
    }
    found = computed(write("rows.csv", rows), formulas)[list(formulas)]
    assert_allclose(found, [[144, 89, 1, 1, 0, 0, 0, 0], [np.nan, 109, 0, 0, 0, 1, 1, 1]])
    # One day's rows do not show the order of day and month, and the model remembers it.
    today = write("today.csv", "\n".join(rows.splitlines()[:2]))
    assert predictions(today, "--keep-cols", "z1", "--where", "day > DATE '2024-04-01'").z1.tolist() == [89]
    other = write("euros.csv", rows.replace("$1,200", "€1,200"))
    assert "line 2, column 'pay'" in refusal("predict", "model", other, "--keep-cols", "z0")


def test_gaps_that_formulas_make_are_counted_unless_they_are_dealt_with():
    data = write("rows.csv", "x,y,label\n1,0,1\n-1,2,2\n,0,3\n4,1,5\n")
    formulas = {"ratio": "x / y", "logged": "ln(x)", "safe": "coalesce(x / y, 0)"}
    assert "made a gap of 2 values ('logged': 1, 'ratio': 1)" in notices(train(data, *LINEAR, *computing(formulas)))


@pytest.mark.parametrize(
    ("text", "code", "reason"),
    [
        ("x % 2 = 0", 2, "'%'"),
        ("log(x) > 0", 2, "'ln'"),
        ("cast(x AS int) > 0", 2, "'cast'"),
        ("x > (SELECT 1)", 2, "SELECT"),
        ("s ILIKE 'a'", 2, "ILIKE"),
        ("s || 'a' = 'b'", 2, "'||'"),
        ("x > 0; DROP TABLE t", 2, "';'"),
        ("x --1 > 0", 2, "comments"),
        ("x > 0 AND", 2, "ends too soon"),
        ("x > 0) OR (x < 0", 2, "never opened"),
        ("s = 'a", 2, "never closed"),
        ("", 2, "empty"),
        ("0 < x < 5", 2, "BETWEEN"),
        ("x = NULL", 2, "IS NULL"),
        ("x IS TRUE", 2, "IS TRUE"),
        ("t.x > 0", 2, "double quotes"),
        ("abs(x, 1) > 0", 2, "takes 1 argument"),
        ("round(x, x) > 0", 2, "whole number"),
        ("day > DATE '2024-02-30'", 2, "not a date"),
        ("x > 1e999", 2, "finite"),
        ("(" * 21 + "x" + ")" * 21, 2, "20 deep"),
        ("- " * 4000 + "x", 2, "--where"),
        ("x" + " - x" * 70, 2, "60 operations deep"),
        ("x + " * 6000 + "x", 2, "20,000"),
        ("z > 0", 1, "no column 'z'"),
        ('s = "a"', 1, "single quotes"),
        ("s > 5 OR x > 0", 1, "'s' holds words"),
        ("x = 'many'", 1, "numbers of 'x'"),
        ("x > 'many'", 1, "numbers of 'x'"),
        ("lower(s) > 5", 1, "'s' is text"),
        ("day - 1 > 0", 1, "days_between"),
        ("days_between(s, day) > 0", 1, "line 2, column 's'"),
        ("s = ''", 1, "IS NULL"),
        ("x > 9", 1, "no rows for which --where is true"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_computed_is_refused_by_name(text, code, reason):
    data = write("rows.csv", "x,s,day,label\n1,a,2024-01-01,0\n2,b,2024-01-02,1\n")
    assert reason in refusal("train", data, "-o", "model", "--where", text, code=code)


def test_definitions_that_double_each_other_are_refused_before_they_grow():
    doubling = computing({f"z{number + 1}": f"z{number} + z{number}" for number in range(50)})
    data = write("rows.csv", "z0,label\n1,0\n2,1\n")
    assert "10,000 parts" in refusal("train", data, "-o", "model", *doubling, code=2)
    assert "NAME = EXPR" in refusal("train", data, "-o", "model", "--compute", "z0 >= 1", code=2)


def test_a_column_may_have_the_name_of_a_keyword():
    data = write("rows.csv", 'id,show,order,date,"end","a""b"\n0,1,2,3,4,5\n1,1,2,3,4,5\n')
    assert computed(data, {"z": 'show + order * date - "end" + "a""b"'}).z.tolist() == [8, 8]


@pytest.mark.parametrize("damage", [{"function": "eval"}, {"type": "text"}, {"operands": []}])
def test_a_damaged_formula_is_reported(damage):
    train(write("rows.csv", "x,label\n1,0\n2,1\n"), "--compute", "z = 1 / x")
    assert result("inspect", "model")["computed"] == ["z = 1 / x"]
    with editing_metadata() as metadata:
        metadata["mlsgd"]["computed"]["formulas"]["z"] |= damage
    assert "damaged" in refusal("predict", "model", "rows.csv")
