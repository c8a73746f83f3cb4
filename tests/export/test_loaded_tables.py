"""Exported SQL on tables as each engine loads them from a file, with the types that it picks."""

import csv
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import psycopg
import pytest
from engines import as_frame, connected, duckdb_session, exported_sql, quoted, spark_in_zone, spark_query
from numpy.testing import assert_allclose
from support import CHURN, EXACT, SAMPLES, predictions, refusal, result, train, write
from typed_table import exact_fit, typed_table, written_by

FLAGS = *EXACT, "--id-cols", "id"
ZONE = "Australia/Adelaide"  # Of the sessions. Both instants of the typed table are half past two there.


def in_duckdb(query, path, make="create_view"):
    with duckdb_session(ZONE) as database:
        read = database.read_csv if Path(path).suffix == ".csv" else database.read_parquet
        getattr(read(str(path)), make)("rows")
        return as_frame(database.execute(query))


def in_sqlite(query, path):
    """Every cell is text, as after its shell's .import."""
    names, *rows = csv.reader(Path(path).read_text("utf-8").splitlines())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f'CREATE TABLE "rows" ({", ".join(f"{quoted(name)} TEXT" for name in names)})')
        database.executemany(f'INSERT INTO "rows" VALUES ({", ".join("?" * len(names))})', rows)
        return as_frame(database.execute(query))


def in_postgres(address, query, path):
    """It guesses no types, so its table gets those that DuckDB guesses."""
    sniffed = duckdb.read_csv(str(path))
    types = ({"DOUBLE": "float8", "HUGEINT": "float8"}.get(str(kind), kind) for kind in sniffed.types)
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(sniffed.columns, types, strict=True))
    with psycopg.connect(address, options=f"-c TimeZone={ZONE}") as database, database.cursor() as cursor:
        cursor.execute(f'CREATE TEMPORARY TABLE "rows" ({columns})')
        with cursor.copy('COPY "rows" FROM STDIN (FORMAT csv, HEADER)') as copy:
            copy.write(Path(path).read_bytes())
        return as_frame(cursor.execute(query))


def in_spark(spark, query, path):
    with spark_in_zone(spark, ZONE):
        spark.read.csv(str(Path(path).resolve()), header=True, inferSchema=True).createOrReplaceTempView("rows")
        return spark_query(spark, query)


def queried(dialect, execute, path, *flags):
    return execute(exported_sql(dialect, *flags), path)


@pytest.fixture(params=["duckdb-view", "duckdb-table", "sqlite", "postgres", "spark"])
def score(request):
    """Exports the model, and scores a file with it."""
    dialect = request.param.partition("-")[0]
    engines = {
        "duckdb-view": in_duckdb,
        "duckdb-table": partial(in_duckdb, make="create"),
        "sqlite": in_sqlite,
        "postgres": in_postgres,
        "spark": in_spark,
    }
    return partial(queried, dialect, connected(request, dialect, engines[request.param]))


def coded(cells):
    """A file in which each cell has its own label."""
    return write("data.csv", "id,code,label\n" + "".join(f'{n},"{cell}",{n * n}\n' for n, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("training", "scored", "terms"),
    [
        (CHURN, "churn_tomorrow.csv", ["spline(Tenure)", "bins(TotalCharges)", "missing(TotalCharges)"]),
        (("rentals.csv", "--label-col", "rentals", "--algorithm", "poisson"), "rentals.csv", ["date(time)"]),
        (("clicks.csv", "--label-col", "click"), "clicks.csv", ["levels(site)", "levels(campaign)"]),
    ],
    ids=["churn", "rentals", "clicks"],
)
def test_the_samples_score_as_in_predict(training, scored, terms, score):
    train(SAMPLES / training[0], *training[1:], "--reg-param", 0.01, *(f"--term={term}" for term in terms))
    want, got = predictions(SAMPLES / scored), score(SAMPLES / scored)
    assert_allclose(sorted(got.iloc[:, -1]), sorted(want.iloc[:, -1]), rtol=1e-9)


@pytest.mark.parametrize(
    ("seed", "trained_on", "loaded"), [(0, "python.jsonl", "pandas.csv"), (1, "arrow.parquet", "polars.csv")]
)
def test_a_typed_table_scores_the_same_in_every_engine(seed, trained_on, loaded, score):
    table = typed_table(seed)
    if score.args[0] == "spark":  # It loads a time of day as a timestamp of today, which the query refuses.
        words = [f"at {time}" for time in table["opens"].to_pylist()]
        table = table.drop_columns("opens").append_column("opens", [words])
    train(written_by(trained_on, table), *exact_fit("levels"))
    assert_allclose(score(written_by(loaded, table)).prediction, table["label"], atol=1e-4)


def test_a_typed_table_scores_the_same_from_parquet():
    table = typed_table(2)
    train(written_by("pandas.csv", table), *exact_fit("levels"))
    got = queried("duckdb", in_duckdb, written_by("arrow.parquet", table))
    assert_allclose(got.prediction, table["label"], atol=1e-4)


@pytest.mark.parametrize("cells", [["Yes", "No"], ["t", "f"], ["1.50", "2", "NaN"], ["cafe\u0301", "piñata"]], ids=str)
def test_levels_are_found_in_the_type_that_the_engine_picks(cells, score):
    train(coded(cells), *FLAGS, "--term", "levels(code)")
    assert_allclose(score("data.csv").prediction, [n * n for n in range(len(cells))], atol=1e-5)


@pytest.mark.parametrize(
    "cells",
    [
        ["Yes", "yes", "No"],
        ["04/13/2024", "03/05/2024"],
        ["9:30", "13:00"],
        [f"{10**20 + n}" for n in (1, 2)],
        ["Yes", "true", "No"],
        [f"{10**20 + n}" for n in (0, 1)],
        ["1e3", "2E5"],
    ],
    ids=str,
)
def test_a_type_that_hides_the_levels_is_refused_by_name(cells, score):
    train(coded(cells), *FLAGS, "--term", "levels(code)")
    try:
        got = score("data.csv").prediction
    except Exception as error:
        assert "code must be loaded as text" in str(error)
    else:
        assert_allclose(got, [n * n for n in range(len(cells))], atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2023-06-22 06:30", "2023-06-23 07:00"], "TIMESTAMPTZ"),
        (["2023-06-22 06:30:00-06:00", "2023-06-23 07:00:00-06:00"], "TIMESTAMP"),
        ([f"{letter}0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11" for letter in "AB"], "UUID"),
        (["0x1F", "0x2A"], "BIGINT"),
    ],
)
def test_a_declared_type_that_hides_the_levels_is_refused_by_name(cells, kind):
    def in_typed_table(query, path):
        with duckdb_session() as database:
            database.read_csv(path, dtype={"code": kind}).create("rows")
            return as_frame(database.execute(query))

    train(coded(cells), *FLAGS, "--term", "levels(code)")
    with pytest.raises(duckdb.Error, match="code must be loaded as text"):
        queried("duckdb", in_typed_table, "data.csv")


def test_dates_that_an_engine_may_guess_otherwise_get_a_notice():
    train(coded(["6/22/55", "1/2/03", "5/5/85"]), *FLAGS, "--term", "trend(code)")
    (notice,) = result("export", "model", "-o", "pipeline")["warnings"]
    assert "as text: 'code'" in notice


def test_a_flag_is_a_number(score):
    train(write("data.csv", "id,x,flag,label\n0,0.5,true,3\n1,0.5,false,5\n2,1.5,true,4\n"), *FLAGS)
    assert_allclose(score("data.csv").prediction, [3, 5, 4], atol=1e-5)


def test_levels_that_are_one_number_get_a_notice():
    train(coded(["1", "01", "2"]), *FLAGS, "--term", "levels(code)")
    (notice,) = result("export", "model", "-o", "pipeline")["warnings"]
    assert "'01', '1' cannot be told apart" in notice


@pytest.mark.parametrize("term", ["spline(code)", "bins(code, 2)", "bins(log(code), 2)"])
def test_infinity_is_refused_as_in_predict(term, score):
    train(coded([1, 2, 3]), *FLAGS, "--term", term)
    refusal("predict", "model", coded([1.5, "Infinity"]))
    with pytest.raises(Exception, match=r"code is not (finite|a number)"):
        score("data.csv")


def test_markers_of_gaps_among_numbers_are_gaps(score):
    if score.args[0] == "postgres":
        pytest.skip("its COPY takes one marker, and its numbers need a numeric type")
    train(coded([1, 2, "NA", " ", "-", " 3 "]), *FLAGS, "--term", "missing(code)")
    assert_allclose(score("data.csv").prediction, predictions("data.csv").prediction)


def test_long_names_of_classes_stay_apart(postgres):
    names = [f"{'é' * 30} {end}" for end in "abc"]
    rows = "".join(f"{n},{n % 3 + n % 2},{names[n % 3]}\n" for n in range(30))
    train(write("data.csv", "id,x,label\n" + rows), "--id-cols", "id", "--reg-param", 0.1)
    got = queried("postgres", partial(in_postgres, postgres), "data.csv")
    assert [name[-3:] for name in got.columns[2:]] == ["é_3", "é_4", "é_5"]
    assert_allclose(got.iloc[:, 2:], predictions("data.csv").iloc[:, 2:])
    (notice,) = result("export", "model", "--dialect", "postgres", "--table", "t", "-o", "again.sql")["warnings"]
    assert f"{got.columns[4]} is probability_{names[2]}" in notice
