"""JSON lines give the model of the same table as CSV."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import (
    LINEAR,
    PROMPTLY,
    RIDGE,
    TIGHT,
    coefficients,
    fit,
    notices,
    predictions,
    refusal,
    result,
    ridge_of_csv,
    run,
    train,
    write,
)

import mlsgd
from mlsgd_cli.io.formats import jsonl
from mlsgd_cli.io.json_lines.respelling import with_scalars_quoted, without_python_constants

ROWS = 3000  # Past the head of the file.
_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": _rng.normal(size=ROWS).round(3),
        "user.plan": _rng.choice(["free", "paid", 'é "q"'], ROWS),
        "user.seats": _rng.integers(1, 9, ROWS),
        "on": _rng.random(ROWS) < 0.5,
    }
)
TABLE["label"] = (TABLE.x + TABLE["user.seats"] + TABLE.on + _rng.normal(size=ROWS)).round(3)
RECORDS = TABLE.to_dict("records")


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def nested(record):
    rest = {key: value for key, value in record.items() if "." not in key}
    return rest | {"user": {"plan": record["user.plan"], "seats": record["user.seats"]}}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(jsonl, "CHUNK_BYTES", 50_000)


TEXT = lines(RECORDS)
FORMS = {
    "flat.jsonl": TEXT,
    "nested.ndjson": lines(map(nested, RECORDS), ensure_ascii=False),
    "both spellings.jsonl": lines([*RECORDS[:2000], *map(nested, RECORDS[2000:])]),
    "part-0.json": "\ufeff" + TEXT.replace("\n", "\r\n\r\n").rstrip(),
    "packed.jsonl.gz": gzip.compress(TEXT.encode()),
    "numbers in quotes.jsonl": lines(
        record | {"x": str(record["x"])} if record["on"] else record for record in RECORDS
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_model_of_the_csv(name):
    train(write(name, FORMS[name]), *RIDGE)
    assert coefficients() == ridge_of_csv(pd.DataFrame(RECORDS))
    assert_allclose(predictions(name).prediction, predictions("flat.csv").prediction)


@pytest.mark.parametrize("late", [{"bonus": 5.5}, {"user.seats": 2.5}, {"x": "N/A"}, {"user.plan": 7}, {"x": None}])
@pytest.mark.parametrize("piped", [False, True])
def test_a_key_or_a_type_may_first_come_late(late, piped):
    records = [*RECORDS[:-9], *(record | late for record in RECORDS[-9:])]
    records[-1] = records[-1] | {key: 1 for key in late if key == "bonus"}
    data, stdin = ("-", lines(records).encode()) if piped else (write("data.jsonl", lines(records)), b"")
    train(data, *RIDGE, stdin=stdin)
    assert coefficients() == ridge_of_csv(pd.DataFrame(records))
    assert_allclose(predictions(data, stdin=stdin).prediction, predictions("flat.csv").prediction)


def test_part_files_share_their_keys_on_a_cluster_too(cluster):
    records = [
        {key: value for key, value in record.items() if key != "x" or at > 2900} for at, record in enumerate(RECORDS)
    ]
    write("t/a.jsonl", lines(records[:50]))
    write("t/b.jsonl", lines(records[50:]))
    train("t", *RIDGE, *cluster.flags)
    assert coefficients() == ridge_of_csv(pd.DataFrame(records))


def test_a_key_absent_from_all_lines_is_a_gap_when_scoring():
    train(write("data.jsonl", TEXT), *RIDGE)
    done = run("predict", "model", "-", stdin=b'{"x": 1, "on": true}\n')
    assert "no line has 'user.plan', 'user.seats'" in done.stderr
    assert done.stdout == run("predict", "model", write("gaps.csv", "x,on,user.plan,user.seats\n1,true,,\n")).stdout
    assert "no column" in refusal("predict", "model", "-", stdin=b'{"other": 1}\n')


def test_dates_and_long_ids_keep_their_spelling():
    extra = [{"id": 2**70 + at, "small": at, "day": "2024-01-01"} for at in range(50)]
    train(write("data.jsonl", lines(map(dict.__or__, RECORDS, extra))), *RIDGE, "--id-cols", "id,small,day")
    first = json.loads(run("predict", "model", "data.jsonl", "--output-format", "jsonl").stdout.splitlines()[1])
    assert (first["id"], first["small"], first["day"]) == (str(2**70 + 1), 1, "2024-01-01")


@pytest.mark.parametrize("first", [0, 2900])
@pytest.mark.parametrize("key", ["x", "user.plan", "user.seats", "on", "label"])
def test_the_nan_of_python_is_a_gap(key, first):
    def with_gaps(gap):
        spelled = (record | {"user.plan": 'NaN \\", NaN'} if record["x"] > 1 else record for record in RECORDS)
        return [record | {key: gap} if at >= first and at % 7 == 0 else record for at, record in enumerate(spelled)]

    with_nan = with_gaps(np.nan)
    train(write("data.jsonl", lines(map(nested, with_nan))), *RIDGE)
    train(write("nulls.jsonl", lines(with_gaps(None))), *RIDGE, model="nulls")
    assert coefficients() == pytest.approx(coefficients("nulls"), abs=1e-6)
    assert 'user.plan=NaN \\", NaN' in coefficients()
    piped = predictions("-", stdin=lines(with_nan).encode())
    assert_allclose(piped.prediction, predictions("nulls.jsonl").prediction)


def test_the_infinity_of_python_is_infinite():
    def with_x(value):
        return [*RECORDS[:-9], *(record | {"x": value} for record in RECORDS[-9:])]

    data = write("data.jsonl", lines(with_x(np.inf)))
    train(data, *RIDGE, "--null-value", "inf")
    assert coefficients() == ridge_of_csv(pd.DataFrame(with_x(None)))
    train(data, *RIDGE, "--id-cols", "x")
    assert list(predictions(data).x) == [record["x"] for record in with_x(np.inf)]
    vectors = lines({"features": [1.5, row["x"]], "label": row["label"]} for row in with_x(-np.inf))
    assert "line 2992, column 'features'" in refusal("train", write("vectors.jsonl", vectors), "-o", "other", *RIDGE)


LONG_IDS = [612345678901234500 + at % 3 for at in range(1500)]


@pytest.mark.parametrize("other", [None, np.nan, -1.5])
@pytest.mark.parametrize("start", ["ids", "others", "late ids"])
def test_long_ids_keep_their_digits_beside_other_values(other, start):
    orders = {"ids": LONG_IDS + [other] * 1500, "others": [other, *LONG_IDS], "late ids": [other] * 2990 + LONG_IDS[:9]}
    ids = orders[start]
    labels = [10 * (value % 3) if isinstance(value, int) else -5 for value in ids]
    text = lines({"pad": "-" * 99, "shop": {"id": id_}, "label": y} for id_, y in zip(ids, labels, strict=True))
    train(write("data.jsonl", text), *LINEAR, "--categorical-cols", "shop.id", *TIGHT)
    assert_allclose(predictions("data.jsonl").prediction, labels, atol=1e-4)
    assert_allclose(predictions("-", stdin=text.encode()).prediction, labels, atol=1e-4)
    run("predict", "model", "data.jsonl", "--keep-cols", "shop.id", "-o", "scores.csv")
    kept = pd.read_csv("scores.csv", dtype=str)["shop.id"]
    assert set(kept.dropna()) - {"-1.5"} == set(map(str, LONG_IDS))


def test_a_large_double_stays_a_number():
    extra = [{"mass": 1e20 * at, "id": LONG_IDS[at]} for at in range(50)]
    train(write("data.jsonl", lines(map(dict.__or__, RECORDS * 2, extra * 99))), *RIDGE, "--id-cols", "mass,id")
    first = json.loads(run("predict", "model", "data.jsonl", "--output-format", "jsonl").stdout.splitlines()[1])
    assert (first["mass"], first["id"]) == (1e20, LONG_IDS[1])


@pytest.mark.parametrize("number", [1, 2900])
def test_half_a_surrogate_pair_in_utf16_is_refused_by_number(number):
    text = lines(RECORDS[: number - 1]) + '{"user.plan": "\ud83d"}\n' + lines(RECORDS[number:])
    data = write("data.jsonl", text.replace("\n", "\r\n").encode("utf-16", "surrogatepass"))
    assert f"line {number} is not utf-16" in refusal("train", data, "-o", "model", *RIDGE, "--encoding", "utf-16")


def test_lists_of_numbers_are_vectors_and_other_lists_are_left_out():
    vectors = lines({"features": [row["x"], row["user.seats"]], "label": row["label"]} for row in RECORDS)
    plain = write("plain.csv", TABLE[["x", "user.seats", "label"]].to_csv(index=False))
    assert_allclose(fit(write("vectors.jsonl", vectors), *RIDGE), fit(plain, *RIDGE), atol=1e-7)
    odd = lines(record | {"tags": [1, "a", {"b": []}] if record["on"] else 5} for record in RECORDS)
    assert "nested or binary: 'tags'" in notices(train(write("odd.jsonl", odd), *RIDGE))
    assert coefficients() == ridge_of_csv(pd.DataFrame(RECORDS))


def test_a_key_may_hold_an_object_early_and_lists_later():
    text = lines(record | {"tags": [1] if at else {"b": 2}} for at, record in enumerate(RECORDS))
    train(write("data.jsonl", text), *RIDGE, "--drop-cols", "tags*")
    assert coefficients() == ridge_of_csv(pd.DataFrame(RECORDS))


FAULTS = {
    '{"x": 1, "lab': "line {} is not one whole JSON object",
    '{"x": 1} {"x": 2}': "line {} is not one whole",
    '{"x":\n1}': "line {} is not one whole",
    "null": "line {}: it is not an object",
    "[1]": "line {}: it is not an object",
    '{"x": 1, "x": 2}': "line {}: the key 'x' occurs twice",
    '{"x": "oops", "label": 1}': "line {}, column 'x': 'oops'",
    '{"x": 1e999, "label": 1}': "line {}",
    '{"user.plan": "\udce9"}': "line {} is not UTF-8",
    '{"x": -Infinity, "label": 1}': "line {}, column 'x': '-inf' is not finite",
    '{"x": 1Infinity, "label": 1}': "line {} is not one whole",
    r'{"user.plan": "a\ud83d"}': r"line {}: \ud83d is half of a surrogate pair",
    r'{"user.plan": "\ude00a"}': r"line {}: \ude00 is half of a surrogate pair",
    r'{"note\ud83d": 1}': r"line {}: \ud83d is half of a surrogate pair",
    '{"x": ' + "[" * 100_000 + "]" * 100_000 + "}": "line {}: values are nested",
    json.dumps(dict.fromkeys(range(10_001), 1)): "line {}: The objects have over 10,000",
}


@pytest.mark.parametrize("number", [2, 2900])
@pytest.mark.parametrize("line", FAULTS, ids=lambda line: ascii(line[:20]))
def test_a_malformed_line_is_refused_by_number(line, number):
    text = lines(RECORDS[: number - 1]) + line + "\n" + lines(RECORDS[number:])
    data = write("data.jsonl", text.encode(errors="surrogateescape"))
    assert FAULTS[line].format(number) in refusal("train", data, "-o", "model", *RIDGE)


def test_other_json_is_refused_with_the_fix():
    assert "jq -c" in refusal("train", write("all.json", json.dumps(RECORDS[:9])), "-o", "model")
    assert "jq -c" in refusal("train", write("pretty.json", json.dumps(RECORDS[:9], indent=1)), "-o", "model")


def test_every_command_and_python_read_it():
    write("landing/a.jsonl", lines(RECORDS[:2000]))
    write("landing/b.jsonl", lines({"x": row["x"], "label": row["label"]} for row in RECORDS[2000:]))
    run("stream", "landing", "-o", "from_files", *LINEAR, *PROMPTLY)
    run("stream", "-", "-o", "from_pipe", *LINEAR, stdin=TEXT.encode())
    assert [result("inspect", model)["rows"] for model in ("from_files", "from_pipe")] == [ROWS, ROWS]
    assert result("evaluate", "from_pipe", "landing/a.jsonl")["metrics"]["rmse"] < 1.1
    assert result("tune", "landing", "-o", "tuned", *LINEAR, "--folds", 2)["rows"] == ROWS
    assert len(mlsgd.train("landing", algorithm="linear").predict("landing")) == ROWS


@given(st.dictionaries(st.text('a"\\:é 1', max_size=4), st.integers() | st.text('a"\\: 1', max_size=8)), st.booleans())
def test_quoting_changes_only_the_scalars_under_one_key(record, escaped):
    text = with_scalars_quoted(json.dumps(record, ensure_ascii=escaped).encode(), ["a", "é"])
    assert json.loads(text) == {key: str(value) if key in ("a", "é") else value for key, value in record.items()}


_TRICKY = st.lists(st.sampled_from(["NaN", "Infinity", '"', "\\", ": ", "é"]), max_size=4).map("".join)


@given(st.dictionaries(_TRICKY, _TRICKY | st.just(np.nan)), st.booleans())
def test_only_a_bare_nan_becomes_null(record, escaped):
    text = without_python_constants(json.dumps(record, ensure_ascii=escaped).encode())
    assert json.loads(text) == {key: value if isinstance(value, str) else None for key, value in record.items()}
