"""Exported SQL and pipelines, on real engines, against `predict`."""

from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import connected, exported_sql, in_spark, on_duckdb, on_postgres, on_spark, on_sqlite
from numpy.testing import assert_allclose
from support import LINEAR, SAMPLES, SAVED_MODELS, contents, refusal, result, run, terms, train, write

import mlsgd

ODD_LEVELS = [
    "it's; -- \\",
    'a "b"',
    "${x} __THIS__ {0}",
    "tab\there\r\nthen",
    "NULL",
    "żółw 🐢",
    "",
    " North\u00a0",
    "%s ?",
]
NUMBER, TEXT = "select", 'the "odd" `one`.{0}'
CURVES = ["spline(select, 40)", "spline(select, 3)", "bins(amount, 30)", "log(size)", "log1p(size)", "missing(amount)"]
CROSSES = ["spline(select, 5):spline(amount, 4):flag", "bins(size, [1, 2.5]):town:code", "size:town", "missing(town)"]
SMOOTH = [
    "smooth(select)",
    "smooth(select, 7, rough):smooth(amount, 7, rough):flag",
    "smooth(size, 13):town",
    "town:flag",
]
DATES = ["date(when)", "weekday(day):hour(when)", "month(day)"]


def made_up(rows, seed):
    rng = np.random.default_rng(seed)

    def gappy(values, kind=None):
        return pa.array(values, kind, mask=rng.random(rows) < 0.1)

    x, size = rng.normal(size=rows), rng.lognormal(size=rows)
    when = np.datetime64("1969-06-01") + rng.integers(0, 4e10, rows).astype("m8[ms]")
    signal = np.sin(2 * x) + np.log(size) / 2 + rng.normal(size=rows) / 2
    return pa.table(
        {
            "id": np.arange(rows),
            NUMBER: x,
            "amount": gappy(rng.integers(0, 200, rows) * 0.1),  # Many lie on an edge, and are not short decimals.
            "size": gappy(size),
            "flag": gappy(rng.random(rows) < 0.4),
            TEXT: gappy(rng.choice(ODD_LEVELS, rows)),
            "town": gappy([f"{'aZéß東'[n % 5]}{n}" for n in rng.integers(0, 150, rows)]),
            "code": gappy(rng.integers(-3, 40, rows) * 10**6),
            "when": gappy(when),
            "day": gappy(when.astype("M8[D]") + 20_000),
            "yes": np.where(signal > 0, "it's so", "no"),
            "kind": np.digitize(signal, [-0.5, 0, 0.7]),
            "value": signal,
        }
    )


def changed(table, **columns):
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


def later_rows():
    """Rows with NaN, unseen levels, and values far enough out to overflow exp."""
    table = made_up(300, 1)
    x, size, town = table[NUMBER].to_pylist(), table["size"].to_pylist(), table["town"].to_pylist()
    x[:4], size[4:7], town[7:10] = [None, np.nan, 1e9, -1e9], [1e12, 1e-300, np.nan], ["", "new", "~"]
    return changed(table, select=x, size=size, town=town)


MODELS = {}  # Each is trained once, for all the engines.


def fitted(label, *flags, table=None):
    key = label, flags, table and table.to_string(preview_cols=3)
    if key not in MODELS:
        pq.write_table(table or made_up(600, 0), "old.parquet")
        others = "--drop-cols", ",".join({"yes", "kind", "value"} - {label}), "--categorical-cols", "code"
        common = "--label-col", label, "--id-cols", "id", "--reg-param", 0.01, "--max-iter", 5
        train("old.parquet", *common, *(() if table else others), *flags)
        MODELS[key] = contents("model")
    for name, content in MODELS[key].items():
        write(f"model/{name}", content)


def expected(table, *flags, model="model"):
    pq.write_table(table, "new.parquet")
    run("predict", model, "new.parquet", "-o", "scores.parquet", "--overwrite", *flags)
    return pd.read_parquet("scores.parquet")


def by_sql(dialect, execute, table, *flags, model="model"):
    return execute(exported_sql(dialect, *flags, model=model), table)


def by_pipeline(spark, table, *flags, model="model"):
    """The scores of the exported pipeline in Spark, under the names that predict gives them."""
    from pyspark.ml import PipelineModel

    run("export", model, "-o", "pipeline", "--overwrite", *flags)
    scored = PipelineModel.load(str(Path("pipeline").resolve())).transform(in_spark(spark, table))
    assert scored.columns[: table.num_columns] == table.column_names
    rows, like = scored.collect(), expected(table, *flags, model="pipeline")
    found = {name: [row[name] for row in rows] for name in like.columns.intersection(scored.columns)}
    if "predictedLabel" in scored.columns:
        found["prediction"] = pd.Series([row.predictedLabel for row in rows]).astype(like.prediction.dtype)
        for prefix, vector in ("probability", "probability"), ("margin", "rawPrediction"):
            names = [name for name in like.columns if name.startswith(prefix)]
            found |= {name: [row[vector][at - len(names)] for row in rows] for at, name in enumerate(names)}
    return pd.DataFrame(found)[like.columns]


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "spark", "spark-pipeline"])
def score(request):
    """Exports the model, and scores a table with it."""
    name = request.param
    if name == "spark-pipeline":
        return partial(by_pipeline, request.getfixturevalue("spark"))
    engines = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres, "spark": on_spark}
    return partial(by_sql, name, connected(request, name, engines[name]))


def check(score, table, *flags, model="model"):
    want, got = expected(table, *flags, model=model), score(table, *flags, model=model)
    assert list(got.columns) == list(want.columns)
    for name in want.columns:
        if want[name].dtype == float:
            assert_allclose(got[name].astype(float), want[name], rtol=1e-9, atol=1e-9, err_msg=name)
        else:
            assert list(got[name]) == list(want[name])


@pytest.mark.parametrize(
    ("label", "flags"),
    [
        ("yes", [*terms(*CURVES, *CROSSES, *DATES), "--threshold", 0.3, "--null-value", 0.5, "--null-value", "Z1"]),
        ("kind", [*terms("spline(amount, 20)", "spline(amount):town"), "--thresholds", "1,2,1,0.5"]),
        ("kind", [*terms(*SMOOTH), "--pure-crosses"]),
        ("yes", ["--algorithm", "svm", "--elastic-net-param", 1]),
        ("value", [*LINEAR, *terms("spline(amount)", "bins(size, 4)"), "--increasing", "amount,size"]),
    ],
    ids=["terms", "classes", "smooth", "svm", "monotone"],
)
def test_scores_equal_predicts(label, flags, score):
    fitted(label, *flags)
    check(score, later_rows())


@pytest.mark.parametrize(
    ("label", "flags"),
    [("kind", ("--algorithm", "poisson", "--exposure-col", "years")), ("yes", ("--offset-col", "years"))],
    ids=["exposure", "offset"],
)
def test_an_offset_and_a_link_are_applied(label, flags, score):
    table = made_up(100, 0).select(["id", NUMBER, label]).append_column("years", [np.linspace(0.1, 2, 100)])
    fitted(label, *flags, table=table)
    check(score, table)
    check(score, changed(table, years=np.arange(100.0) % 3))
    if score.func is by_sql:
        check(score, table.drop_columns("years"), "--no-offset", "--raw")
        with pytest.raises(Exception, match="years is a gap"):
            score(changed(table, years=pa.nulls(100, pa.float64())))


def test_a_code_matches_its_level_however_it_is_typed_or_spelled(score):
    spellings = {
        "whole": ["1", "20", "30000000", "-4"],
        "padded": ["1", "01", "007", "1.5"],
        "truth": ["True", "False", "True", ""],
        "long": ["9007199254740993", "9007199254740992", "12E3", "0.1"],
    }
    columns = {name: values * 10 for name, values in spellings.items()}
    table = pa.table(columns | {"id": range(40), "value": [1.0, 5.0, 2.0, 9.0] * 10})
    fitted("value", *LINEAR, "--categorical-cols", ",".join(spellings), table=table)
    cells = [
        "1",
        "1.0",
        "01",
        "+20",
        "20.00",
        "7",
        "1.50",
        "3.0E7",
        "TRUE",
        "0",
        "12000",
        "9007199254740994",
        "0.10",
        "1x",
    ]
    check(score, pa.table({"id": range(len(cells))} | dict.fromkeys(spellings, cells)))
    typed = {
        "whole": [1.0, 20.0, 3e7, None],
        "padded": [Decimal("1.00"), Decimal("7.00"), Decimal("1.50"), None],
        "truth": [True, False, None, True],
        "long": [9007199254740993, 9007199254740992, 12000, None],
    }
    if score.args[0] == "sqlite":  # It has no decimals.
        typed["padded"] = [1.0, 7.0, 1.5, None]
    check(score, pa.table({"id": range(4)} | typed))


def test_dates_are_read_from_text_by_the_wall_clock(score):
    table = made_up(300, 0).select(["id", "when", "value"])
    written = pd.Series(table["when"].to_pandas()).dt.strftime("%d/%m/%Y %I:%M %p")
    fitted("value", *LINEAR, "--term", "date(when)", table=changed(table, when=pa.array(written)))
    cells = ["2024-03-31T23:30:15.25+02:00", "1969-12-31 23:59Z", " 2024-02-29 ", "", None, "NA"]
    if score.args[0] != "sqlite":
        cells += ["03/04/2024 12:05 AM", "3/4/69 1:05 pm", "5 Jan 2024", "March 3, 2021 17:00", "20240105", "2024/1/5"]
    check(score, pa.table({"id": range(len(cells)), "when": cells}))
    check(score, pa.table({"id": [0, 1], "when": [date(2024, 4, 3), None]}))
    for unreadable in "soon", "13/13/2024":
        with pytest.raises(Exception, match=r"(?i)date"):
            score(pa.table({"id": [0], "when": [unreadable]}))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [("size", -1.0, "logarithm of size"), (NUMBER, "12 kg", "12 kg"), (NUMBER, np.inf, "overflows")],
)
def test_what_predict_refuses_is_an_error(column, cell, message, score):
    fitted("value", *LINEAR, "--term", "log(size)")
    table = changed(later_rows()[20:21], **{column: [cell]})
    pq.write_table(table, "bad.parquet")
    refusal("predict", "model", "bad.parquet")
    with pytest.raises(Exception, match=message):
        score(table)


def test_a_wide_model_stays_inside_the_limits(score):
    rng = np.random.default_rng(0)
    width = 45 if "spark" in str(score.args[0]).lower() else 1200  # Spark has no limit, and takes long to plan.
    columns = {f"x{number}": rng.integers(0, 9, 4000, np.int8) for number in range(width)}
    codes = {name: [f"{name}{n}" for n in rng.integers(0, 3000, 4000)] for name in "ab"}
    table = pa.table(columns | codes | {"id": range(4000), "value": rng.normal(size=4000)})
    flags = *LINEAR, "--max-iter", 1, "--categorical-cols", "a,b", "--max-categories", 3000
    fitted("value", *flags, *terms("a:b"), table=table)
    check(score, table[:50])


@pytest.mark.parametrize("labels", [[1, 1], [0, 0], [2, 2], [0, 3]])
def test_classes_that_are_certain_or_never_occurred(labels, score):
    table = pa.table(
        {"id": range(8), "x": np.arange(8.0), "kind": labels * 4 if labels != [0, 3] else [0, 3, 4, 0] * 2}
    )
    fitted("kind", table=table)
    check(score, table)


def test_the_scoring_flags_shape_the_query():
    fitted("kind")
    duckdb = partial(by_sql, "duckdb", on_duckdb)
    check(duckdb, later_rows(), "--raw", "--no-ids", "--keep-cols", "town,value", "--thresholds", "1,1,9,1")


@pytest.mark.parametrize("name", ["binomial", "multinomial", "pipeline"])
def test_a_released_model_exports(name):
    saved = SAVED_MODELS / "v1"
    table = pa.Table.from_pandas(pd.read_csv(saved / "rows.csv"))
    check(partial(by_sql, "duckdb", on_duckdb), table, "--no-ids", model=saved / name)


def test_what_cannot_be_exported_is_refused_with_the_reason():
    to_sql = "--dialect", "postgres", "--table", "t", "-o", "score.sql"
    train(SAMPLES / "spam.libsvm", "--reg-param", 0.1)
    assert "The term 'features' cannot be exported" in refusal("export", "model", *to_sql, code=2)
    assert "--dialect" in refusal("export", "model", "-o", "score.sql", code=2)
    assert "looks like a file" in refusal("export", "model", "-o", "table.csv", code=2)
    assert not Path("table.csv").exists()
    assert "--format sql only" in refusal("export", "model", "--table", "t", "-o", "pipeline", code=2)
    x = np.random.default_rng(0).normal(size=(20, 900))
    table = pa.table({f"x{n}": column for n, column in enumerate(x.T)} | {"id": range(20), "yes": [0, 1] * 10})
    fitted("yes", "--term", "spline(x*, 3)", "--max-iter", 1, table=table)
    assert "allows 1,600" in refusal("export", "model", *to_sql, code=2)
    assert not Path("score.sql").exists()


@pytest.mark.parametrize(
    ("given", "written"),
    [("Shop.Orders", '"shop"."orders"'), ('"Orders"', '"Orders"'), ("my table", '"my table"'), ("a; --", '"a; --"')],
)
def test_a_table_is_named_as_in_sql(given, written, churn_model):
    assert f"FROM {written} AS" in mlsgd.load(churn_model).to_sql(dialect="postgres", table=given)


def test_python_writes_the_same_exports(churn_model):
    model = mlsgd.load(churn_model)
    assert result("export", churn_model, "--dialect", "sqlite", "--table", "t", "-o", "a.sql")["format"] == "sql"
    assert model.to_sql(dialect="sqlite", table="t") == Path("a.sql").read_text()
    model.to_pipeline("pipeline")
    assert mlsgd.load("pipeline").inspect() == model.inspect()
