"""Dates in exported SQL, on tables as each engine itself loads them, in a session whose zone is not the data's."""

import sqlite3
from contextlib import closing
from datetime import timedelta, timezone
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
import pytest
from engines import connected, duckdb_session, exported_sql, spark_in_zone
from numpy.testing import assert_allclose
from support import LINEAR, predictions, refusal, train, write_table

SESSION, DENVER = "Asia/Tokyo", "America/Denver"


def in_duckdb(query, path, kind):
    with duckdb_session(SESSION) as database:
        if path.endswith("parquet"):
            database.read_parquet(path).create("rows")
        else:
            database.read_csv(path, sep=",", header=True, all_varchar=kind == "text").create_view("rows")
        return database.execute(query).fetchall()


def as_text(path):
    table = pd.read_parquet(path) if path.endswith("parquet") else pd.read_csv(path, dtype={"t": str}, na_filter=False)
    return [(at, None if pd.isna(t) or t == "" else str(t)) for at, t in zip(table.id, table.t, strict=True)]


def in_sqlite(query, path, kind):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE "rows" (id INTEGER, t TEXT)')
        database.executemany('INSERT INTO "rows" VALUES (?, ?)', as_text(path))
        return database.execute(query).fetchall()


def in_postgres(address, query, path, kind):
    with psycopg.connect(address) as database, database.cursor() as cursor:
        cursor.execute(f"SET TimeZone = '{SESSION}'; CREATE TEMPORARY TABLE \"rows\" (id int, t {kind})")
        with cursor.copy('COPY "rows" FROM STDIN') as copy:
            for row in as_text(path):
                copy.write_row(row)
        return cursor.execute(query).fetchall()


def in_spark(spark, query, path, kind):
    path = str(Path(path).resolve())
    with spark_in_zone(spark, SESSION):
        read_csv = partial(spark.read.csv, header=True, inferSchema=kind != "text")
        (spark.read.parquet if path.endswith("parquet") else read_csv)(path).createOrReplaceTempView("rows")
        return spark.sql(query).collect()


class Engine:
    def __init__(self, name, execute):
        self.name, self.execute = name, execute

    def scores(self, path, kind):
        """`kind` is PostgreSQL's type for the column. The others choose their own, unless it is text."""
        rows = self.execute(exported_sql(self.name), path, kind)
        return [score for _, score in sorted(rows, key=lambda row: int(row[0]))]

    def agrees(self, path, kind):
        assert_allclose(self.scores(path, kind), predictions(path).prediction, rtol=1e-9, atol=1e-9)


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "spark"])
def engine(request):
    engines = {"duckdb": in_duckdb, "sqlite": in_sqlite, "postgres": in_postgres, "spark": in_spark}
    return Engine(request.param, connected(request, request.param, engines[request.param]))


def times(zone=None, first="2022-01-01", days=700):
    milliseconds = np.random.default_rng(0).integers(0, days * 86_400_000, 200)
    when = pd.Series(pd.Timestamp(first) + pd.to_timedelta(milliseconds, "ms")).astype("M8[us]")
    return (when.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else when).mask(milliseconds % 20 == 0)


def stored(cells, name="new.csv", **options):
    table = pd.DataFrame({"id": range(len(cells)), "t": pd.Series(cells).reset_index(drop=True)})
    table["label"] = np.random.default_rng(1).normal(size=len(table))
    return write_table(table, name, **options)


def fit(path, *flags):
    train(path, *LINEAR, "--reg-param", 0.01, "--id-cols", "id", "--term", "date(t)", *flags)


@pytest.mark.parametrize("zone", [DENVER, timezone(timedelta(hours=5, minutes=30))], ids=str)
def test_a_zoned_column_is_read_in_the_models_zone(zone, engine):
    fit(stored(times(zone), "old.parquet"))
    twice_half_past_one = ["2023-11-05 07:30", "2023-11-05 08:30"]
    far = ["1850-07-01 12:00", "2041-07-01 06:30", "2777-07-01 06:30", "9999-12-31 17:00"]
    odd = pd.Series(np.array([*twice_half_past_one, *far], "M8[us]")).dt.tz_localize("UTC")
    engine.agrees(stored(pd.concat([times("UTC"), odd]), "new.parquet"), "timestamptz")
    engine.agrees(stored(times("Europe/London")), "timestamptz")
    engine.agrees(stored(["2023-06-22T17:07:58Z", "2023-06-22 17:07-0330", "2023-06-22 17:07", "2023-06-22"]), "text")


def test_sparks_own_timestamps_are_instants(spark):
    fit(path := stored(times("UTC"), "old.parquet", use_deprecated_int96_timestamps=True))
    Engine("spark", partial(in_spark, spark)).agrees(path, "timestamptz")


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_text_with_one_offset_may_be_loaded_as_instants(zone, engine):
    fit(path := stored(times(zone)))
    engine.agrees(path, "timestamptz")


def test_text_with_several_offsets_must_stay_text(engine):
    fit(path := stored(times(DENVER)))
    engine.agrees(path, "text")
    if engine.name != "sqlite":
        with pytest.raises(Exception, match="t has lost the offsets"):
            engine.scores(path, "timestamptz")


def test_types_without_a_zone(engine):
    fit(path := stored(times()))
    engine.agrees(path, "timestamp")
    engine.agrees(stored(times(), "new.parquet"), "timestamp")
    engine.agrees(stored(times().dt.date, "new.parquet"), "date")


def test_times_of_day(engine):
    fit(path := stored(times().dt.strftime("%H:%M:%S")))
    engine.agrees(path, "time")
    engine.agrees(stored(["5:07 PM", "12:00 am", "17:07", "17:07:58.25", "2023-06-22 17:07:58", "NaT"]), "text")
    if engine.name != "spark":  # Its TIME type is new, and off by default.
        engine.agrees(stored(times().dt.time, "new.parquet"), "time")


def test_layouts_and_short_years(engine):
    fit(stored(times(first="1950-01-01", days=20_000).dt.strftime("%d-%b-%y")))
    cells = ["2023-06-22  17:07:58", "2024-02-29T7:05", "2016-12-31 23:59:60", "1900-03-01", "2023-06-22 05:07 PM"]
    if engine.name != "sqlite":
        cells += ["07-Nov-55", "29-Feb-00", "Nov 07, 23", "[07/Nov/2023:17:05:09 -0700]", "Tue Nov  7 17:05:09 2023"]
        cells += ["Tue, 07 Nov 2023 17:05:09 GMT", "Nov 7, 2023, 5:05\u202fPM", "2023-11-07T17", "20231107.0"]
    engine.agrees(stored(cells), "text")


def test_what_is_no_date_fails_by_name(engine):
    fit(stored(times()))
    cells = ["2023-02-30 10:00:00", "1900-02-29", "2023-04-31", "2023-13-01", "2023-06-00", "2023-06-22 24:00"]
    cells += ["2023-06-22 13:00 PM", "2023-06-22 10:60", "2023-06-22 10:00 soon", "31 Jun 2023", "17:05"]
    for cell in cells[:2] if engine.name == "spark" else cells:  # It takes seconds to plan each.
        refusal("predict", "model", path := stored(["2023-06-22", cell]))
        with pytest.raises(Exception, match="t is not a date"):
            engine.scores(path, "text")


def test_seconds_since_1970(engine):
    fit(path := stored(list(range(1_600_000_000, 1_700_000_000, 999_983))), "--date-format", "%s")
    engine.agrees(path, "bigint")
    with pytest.raises(Exception, match="t is not a date"):
        engine.scores(stored([1_600_000_000_000]), "bigint")


def test_a_layout_that_looks_like_iso_is_for_text_alone(engine):
    fit(path := stored(times().dt.strftime("%Y-%d-%m")), "--date-format", "%Y-%d-%m")
    if engine.name == "sqlite":
        assert "%Y-%d-%m" in refusal("export", "model", "--dialect", "sqlite", "--table", "t", "-o", "q.sql", code=2)
        return
    engine.agrees(path, "text")
    engine.agrees(stored(times().dt.date, "new.parquet"), "date")
