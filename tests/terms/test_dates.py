"""Layouts, centuries and zones, against Python's datetime and pandas."""

import json
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import LINEAR, METADATA, PROMPTLY, TIGHT, predictions, refusal, result, run, train, write, write_table

import mlsgd
from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.zones import offsets_at

LEAST_SQUARES = *LINEAR, *TIGHT
HOUR = "--term", "hour(t)"
DENVER = "America/Denver"


def visits(zone=None, year=2023, rows=600):
    """The label is the local hour, so a fit to `hour(t)` gives back the hour that it read."""
    seconds = np.random.default_rng(0).integers(0, 365 * 86400, rows)
    when = pd.Series(pd.Timestamp(year, 1, 1) + pd.to_timedelta(seconds, "s"))
    when = in_zone(when.dt.tz_localize("UTC"), zone) if zone else when
    return pd.DataFrame({"t": when, "label": when.dt.hour})


def in_zone(instants, zone):
    """Given a name, pandas 2 would take pytz, which knows no daylight saving after 2037."""
    return instants.dt.tz_convert(ZoneInfo(zone) if isinstance(zone, str) else zone)


def written(table, layout):
    return table.assign(t=table.t.dt.strftime(layout))


def moved(table, zone):
    return table.assign(t=in_zone(table.t, zone))


def gives_labels(table, name="new.csv"):
    assert_allclose(predictions(write_table(table, name)).prediction, table.label, atol=1e-4)


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        ("[07/Nov/2023:17:05:09 -0700]", "2023-11-07T17:05:09-07:00"),
        ("7/Nov/2023:17:05:09", "2023-11-07T17:05:09"),
        ("Tue, 07 Nov 2023 17:05:09 GMT", "2023-11-07T17:05:09Z"),
        ("Tue, 7 Nov 2023 17:05:09 +0530 (IST)", "2023-11-07T17:05:09+05:30"),
        ("Tuesday, 07-Nov-23 17:05:09 GMT", "2023-11-07T17:05:09Z"),
        ("Tue Nov  7 17:05:09 2023", "2023-11-07T17:05:09"),
        ("Tue Nov 07 17:05:09 +0000 2023", "2023-11-07T17:05:09Z"),
        ("Tue Nov 07 2023 17:05:09 GMT-0700 (Mountain Standard Time)", "2023-11-07T17:05:09-07:00"),
        ("Nov 07, 23", "2023-11-07"),
        ("Nov  7 2023", "2023-11-07"),
        ("Tuesday, November 7, 2023 5:05\u202fPM", "2023-11-07T17:05"),
        ("2023-11-07T17", "2023-11-07T17:00"),
        ("17:05:09.25", "1970-01-01T17:05:09.25"),
        ("12:05 a.m.", "1970-01-01T00:05"),
        ("5pm", "1970-01-01T17:00"),
        *((cell, None) for cell in ("Nov 07 23:10:15", "7 Nov 23:10:15", "09:00-12:00", "16:9", "24:00", "13:05 PM")),
        *((cell, None) for cell in ("31/Nov/2023:17:05:09", "Feb 29, 23", "Tue, 07 Nov 2023 17:05:09 CST")),
    ],
)
def test_a_cell_is_read_as_it_is_meant_or_not_at_all(cell, meaning):
    dates = read_dates(pa.array([cell, "soon"]), None)
    assert list(dates.is_unreadable) == [meaning is None, True]
    if meaning:
        when = datetime.fromisoformat(meaning)
        assert dates.seconds[0] == when.replace(tzinfo=UTC).timestamp()
        assert dates.instants[0] == when.replace(tzinfo=when.tzinfo or UTC).timestamp()


@pytest.mark.parametrize("layout", ["%d/%b/%Y:%H:%M:%S +0900", "%a, %d %b %Y %H:%M:%S GMT", "%H:%M:%S", "%-I:%M %p"])
def test_hours_are_learned_from_logs_and_clocks(layout):
    train(write_table(table := written(visits(), layout)), *LEAST_SQUARES, *HOUR)
    gives_labels(table)


def test_a_clock_has_an_hour_and_a_trend_and_no_calendar():
    table = visits()
    train(write_table(table.assign(t=table.t.dt.time), "data.parquet"), *LEAST_SQUARES, "--term", "date(t)")
    assert result("inspect", "model")["terms"] == ["hour(t)", "trend(t)"]
    gives_labels(written(table, "%I:%M:%S %p"))
    gives_labels(table)
    assert "times of day" in refusal("train", "data.parquet", "-o", "other", *LEAST_SQUARES, "--term", "weekday(t)")
    train(write_table(written(table, "%-H%M")), *LEAST_SQUARES, *HOUR, "--date-format", "%H%M")
    gives_labels(written(table, "%-H%M"))


def test_a_clock_does_not_pass_for_a_day_in_1970():
    train(write_table(visits()), *LEAST_SQUARES, "--term", "weekday(t)")
    write("mixed.csv", "t,label\n2023-01-05 10:00,1\n17:05,2\n")
    assert "line 3" in refusal("predict", "model", "mixed.csv")
    assert "line 3" in refusal("train", "mixed.csv", "-o", "other", *LEAST_SQUARES, *HOUR)
    clocks = write_table(written(visits(), "%H:%M"), "clocks.csv")
    assert "both dates and times" in refusal("train", "data.csv", clocks, "-o", "other", *LEAST_SQUARES, *HOUR)


@pytest.mark.parametrize("way", ["piped", "headerless"])
@pytest.mark.parametrize(
    ("layout", "mark"), [("%-m/%-d/%Y %-I:%M %p", ","), ("%Y-%m-%d %H:%M", "\t"), ("%a %H:%M", "\t")]
)
def test_a_time_in_the_first_cell_is_not_libsvm(layout, mark, way):
    table = written(visits(), layout).assign(x=lambda table: 2 * table.label)
    text = table.to_csv(index=False, sep=mark, header=way == "piped")
    if way == "piped":
        found = train("-", *LEAST_SQUARES, "--drop-cols", "t", stdin=text.encode())
    else:
        found = train(
            write("data.txt", text), *LEAST_SQUARES, "--no-header", "--label-col", "_c1", "--drop-cols", "_c0"
        )
    assert (found["rows"], found["features"]) == (600, 1)


def test_pairs_that_look_like_times_are_still_libsvm():
    assert train(write("data.txt", "1 1:25\n0 2:30 3:1\n1 3:45\n"))["features"] == 3


@pytest.mark.parametrize("zone", [DENVER, "Australia/Lord_Howe", "Africa/Casablanca", "Europe/Dublin"])
def test_offsets_are_those_of_zoneinfo(zone):
    rng = np.random.default_rng(0)
    around_a_change = 1699171200 + np.arange(-2, 3)
    instants = np.concatenate([rng.integers(-6e10, 25e10, 100), rng.integers(16e8, 23e8, 2000), around_a_change])
    want = [datetime.fromtimestamp(at, ZoneInfo(zone)).utcoffset().total_seconds() for at in instants.tolist()]
    assert_array_equal(offsets_at(zone, instants.astype(float)), want)


@pytest.mark.parametrize("zone", [DENVER, "UTC", timezone(timedelta(hours=5, minutes=30))], ids=str)
def test_later_times_are_converted_to_the_zone_of_training(zone):
    train(write_table(visits(zone), "data.parquet"), *LEAST_SQUARES, *HOUR)
    for table in visits(zone, 2024), visits(zone, 2041):
        gives_labels(table, "new.parquet")
        gives_labels(moved(table, "Asia/Tokyo"), "new.parquet")
        gives_labels(moved(table, "Europe/London"))
        gives_labels(table.assign(t=table.t.dt.tz_localize(None)))
    model, elsewhere = mlsgd.load("model"), moved(table, "Asia/Tokyo")
    for data in elsewhere, pl.from_pandas(elsewhere), elsewhere.astype({"t": "category"}):
        assert_allclose(model.predict(data)["prediction"], table.label, atol=1e-4)
    pq.write_table(pa.table(table), "spark.parquet", use_deprecated_int96_timestamps=True)
    assert_allclose(predictions("spark.parquet").prediction, table.label, atol=1e-4)


@pytest.mark.parametrize("year", [1850, 2041])
def test_a_zone_holds_in_far_years(year):
    train(write_table(table := visits(DENVER, year, 3000), "data.parquet"), *LEAST_SQUARES, *HOUR)
    gives_labels(table, "new.parquet")


def test_a_model_without_a_zone_reads_the_clock_as_written():
    train(write_table(visits()), *LEAST_SQUARES, *HOUR)
    gives_labels(visits(DENVER))
    gives_labels(visits(DENVER, 2041), "new.parquet")
    assert "no time zone" in run("predict", "model", "new.parquet").stderr


def test_a_typed_column_is_converted_to_the_one_offset_of_the_training_text():
    train(write_table(table := visits("UTC")), *LEAST_SQUARES, *HOUR)
    gives_labels(moved(table, DENVER), "new.parquet")
    gives_labels(visits(DENVER))


def test_training_files_in_two_zones_share_the_first(engine_flags):
    table = visits(DENVER)
    files = write_table(table[:300], "a.parquet"), write_table(moved(table[300:], "UTC"), "b.parquet")
    found = train(*files, *LEAST_SQUARES, *HOUR, *engine_flags)
    assert any("converted" in warning for warning in found["warnings"])
    gives_labels(table)


def test_a_stream_keeps_the_zone_of_its_first_batch():
    for folder, zone in ("same", DENVER), ("moved", "Asia/Tokyo"):
        Path(folder).mkdir()
        write_table(visits(DENVER), f"{folder}/1.parquet")
        write_table(moved(visits(DENVER, 2024), zone), f"{folder}/2.parquet")
        run("stream", folder, "-o", f"{folder}-model", *PROMPTLY, *LINEAR, *HOUR)
    assert result("inspect", "same-model")["coefficients"] == result("inspect", "moved-model")["coefficients"]


def test_an_unknown_saved_zone_is_refused():
    train(write_table(visits(DENVER), "data.parquet"), *LEAST_SQUARES, *HOUR)
    path = Path("model", METADATA)
    path.write_text(json.dumps(json.loads(path.read_text())).replace(DENVER, "Mars/Olympus"))
    assert "Mars/Olympus" in refusal("predict", "model", "data.parquet")


def births(first, last, rows=500):
    """The label is the date itself, in years."""
    days = np.random.default_rng(0).integers(0, 365 * (last - first + 1), rows)
    when = pd.Series(pd.Timestamp(first, 1, 1) + pd.to_timedelta(days, "D"))
    return pd.DataFrame({"t": when, "label": (when - pd.Timestamp(2000, 1, 1)).dt.days / 365})


TREND = *LEAST_SQUARES, "--term", "trend(t)"


@pytest.mark.parametrize("layout", ["%-m/%-d/%y", "%d-%b-%y", "%b %d, %y"])
@pytest.mark.parametrize(("first", "last"), [(1950, 2004), (1925, 1985), (1975, 2030), (2022, 2023)])
def test_short_years_stay_together(layout, first, last):
    found = train(write_table(written(births(first, last), layout)), *TREND)
    assert any(f"{first} to {last}" in warning for warning in found["warnings"]) == (first < 1969)
    gives_labels(births(first, last))
    gives_labels(written(births(first - 5, last + 5), layout))
    run("predict", "model", write("gap.csv", "t,x\n,1\n"), "-o", "gap.parquet")
    assert pd.read_parquet("gap.parquet").prediction[0] == pytest.approx(births(first, last).label.mean())


def test_short_years_are_placed_by_the_full_years_of_training():
    train(write_table(table := births(1940, 2000)), *TREND)
    gives_labels(written(table, "%d-%b-%y"))


def test_a_stray_1970_does_not_move_the_century():
    table = pd.concat([births(2020, 2024), births(1970, 1970, 3)])
    train(write_table(written(table, "%d-%b-%y")), *TREND)
    gives_labels(table)


def test_a_year_that_comes_first_does_not_pass_for_a_day():
    table = births(2022, 2023)
    assert "--date-format" in refusal("train", write_table(written(table, "%y-%b-%d")), "-o", "model", *TREND)
    train("data.csv", *TREND, "--date-format", "%y-%b-%d")
    gives_labels(table)
    monthly = pd.DataFrame({"t": pd.date_range("2005-01-01", "2023-12-01", freq="MS")})
    monthly["label"] = (monthly.t - monthly.t[0]).dt.days / 365
    train(write_table(written(monthly, "%d-%b-%y")), *TREND)
    gives_labels(monthly)


def test_a_layout_is_not_applied_to_a_typed_column():
    table = births(2022, 2023)
    train(write_table(written(table, "%Y-%d-%m")), *TREND, "--date-format", "%Y-%d-%m")
    gives_labels(table.assign(t=table.t.dt.date), "new.parquet")
