"""Real SQL engines. Each is a function that runs a query on an Arrow table, which it calls `rows`."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from support import run

from mlsgd_cli.export.dialects.registry import dialect_named
from mlsgd_cli.export.sql import select
from mlsgd_cli.export.translation import Translator

_POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "int8": "int2",
    "bool": "boolean",
    "date32[day]": "date",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _tuples(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def as_frame(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def duckdb_session(zone=None):
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    if zone:
        database.execute(f"SET TimeZone = '{zone}'")
    return database


@contextmanager
def spark_in_zone(spark, zone):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        yield
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


def spark_query(spark, query):
    found = spark.sql(query)
    return pd.DataFrame(list(map(tuple, found.collect())), columns=found.columns)


def connected(request, name, execute):
    """An engine's function of a query and rows. That of a server gets the fixture of its name first."""
    return partial(execute, request.getfixturevalue(name)) if name in ("postgres", "spark") else execute


def exported_sql(dialect, *flags, model="model"):
    """The query that scores the table `rows`."""
    run("export", model, "--dialect", dialect, "--table", "rows", "-o", "score.sql", "--overwrite", *flags)
    return Path("score.sql").read_text("utf-8")


def on_duckdb(query, table):
    with duckdb_session() as database:
        database.from_arrow(table).create("rows")
        return as_frame(database.execute(query))


def on_sqlite(query, table):
    dated = [column.cast(pa.string()) if pa.types.is_temporal(column.type) else column for column in table.columns]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f'CREATE TABLE "rows" ({", ".join(map(quoted, table.column_names))})')
        marks = ", ".join("?" * table.num_columns)
        database.executemany(f'INSERT INTO "rows" VALUES ({marks})', _tuples(pa.table(dated, table.column_names)))
        return as_frame(database.execute(query))


def in_spark(spark, table):
    pq.write_table(table, path := tempfile.mkstemp(".parquet", "rows", Path.cwd())[1], coerce_timestamps="us")
    return spark.read.parquet(path)


def on_spark(spark, query, table):
    in_spark(spark, table).createOrReplaceTempView("rows")
    return spark_query(spark, query)


def on_postgres(address, query, table):
    def column(field):
        kind = "timestamp" if pa.types.is_timestamp(field.type) else _POSTGRES_TYPES.get(str(field.type), "text")
        return f"{quoted(field.name)} {'numeric' if pa.types.is_decimal(field.type) else kind}"

    with psycopg.connect(address) as database, database.cursor() as cursor:
        cursor.execute(f'CREATE TEMPORARY TABLE "rows" ({", ".join(map(column, table.schema))})')
        with cursor.copy('COPY "rows" FROM STDIN') as copy:
            for row in _tuples(table):
                copy.write_row(row)
        return as_frame(cursor.execute(query))


def postgres_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH."""
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]  # noqa: PTH207
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def postgres_server(programs):
    """Yields a new server's address. It refuses to run as root, and another user cannot enter pytest's folders."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="mlsgd-postgres-") as folder:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        if user:
            shutil.chown(folder, user)
        password = Path(folder, "password")
        password.write_text(secret := os.urandom(16).hex())
        run("initdb", "-U", "tests", "-E", "UTF8", "--no-locale", "--no-sync", "-A", "md5", f"--pwfile={password}")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"host=127.0.0.1 port={port} user=tests password={secret} dbname=postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def encoded_by_sql(term, table):
    """The dense features that a fitted term's `expressions` give on DuckDB."""
    translate = Translator(dialect_named("duckdb"), ())
    parts = [translate(part) for entry in term.expressions() for part in (entry.slot, entry.value)]
    query = select(translate.dialect, '"rows"', [(f"c{number}", part) for number, part in enumerate(parts)])
    found, x = on_duckdb(query, table).to_numpy(float), np.zeros((len(table), term.size))
    for slots, values in zip(found.T[::2], found.T[1::2], strict=True):
        rows = np.flatnonzero(~np.isnan(slots))
        x[rows, slots[rows].astype(int)] += values[rows]
    return x
