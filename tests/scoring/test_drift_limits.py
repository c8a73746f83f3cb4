"""A limit of drift for each column, and --against."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import PROMPTLY, SAMPLES, notices, refusal, result, run, terms, train, write_table


def weather(seed, warmth, rows=2000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"temp_low": rng.normal(warmth, 4, rows), "price": rng.normal(10, 2, rows)}).round(2)
    table["temp_high"], table["shop"] = (table.temp_low + rng.normal(8, 1, rows)).round(2), rng.choice(["a", "b"], rows)
    return table.assign(w=rng.integers(0, 3, rows), label=1 * (rng.logistic(table.price - 10) > 0))


@pytest.fixture
def july():
    train(write_table(pd.concat([weather(0, 3), weather(1, 22)])), "--weight-col", "w")
    return write_table(weather(2, 22), "july.csv")


def gates(data, *limits, code=0, flag="--max"):
    flags = [part for limit in limits for part in (flag, limit)]
    found = result("drift", "model", data, *flags, *(["--by", "shop"] if flag != "--max" else []), code=code)["gates"]
    return [(gate.get("column"), gate["passed"]) for gate in found]


@pytest.mark.parametrize("flag", ["--max", "--max-each"])
def test_the_last_limit_that_names_a_column_takes_the_general_ones_place(july, flag):
    assert gates(july, "psi=0.25", code=3, flag=flag) == [(None, False)]
    assert gates(july, "psi:TEMP*=20", "psi=0.25", flag=flag) == [("TEMP*", True), (None, True)]
    assert gates(july, "psi:temp*=20", "psi:temp_low=1", code=3, flag=flag) == [("temp*", True), ("temp_low", False)]
    assert gates(july, "psi:temp_low=1", "psi:temp*=20", flag=flag) == [("temp*", True)]
    assert gates(july, "psi=0.25", "missingShare:temp*=1", code=3, flag=flag) == [(None, False), ("temp*", True)]


def test_the_score_has_a_limit_of_its_own_and_a_misspelt_column_is_refused(july):
    cents = write_table(weather(3, 22).assign(price=lambda rows: 100 * rows.price), "cents.csv")
    assert "psi of the score" in refusal("drift", "model", cents, "--max", "psi=0.25", "--max", "psi:*=99", code=3)
    assert gates(cents, "psi=0.25", "psi:*=99", "psi:score=99") == [("*", True), ("score", True)]
    assert "Did you mean 'price'" in refusal("drift", "model", july, "--max", "psi:prize=1", code=2)
    assert "no metric 'spi'" in refusal("drift", "model", july, "--max", "spi:price=1", code=2)


def test_against_the_training_rows_is_the_same_as_the_saved_summary(july, engine_flags):
    train("data.csv", "--weight-col", "w", *terms("hash(shop)"))
    today, training = Path(july).resolve(), Path("data.csv").resolve()
    saved, again = (
        result("drift", "model", today),
        result("drift", "model", today, "--against", training, *engine_flags),
    )
    assert (again["columns"], again["score"]) == (saved["columns"], saved["score"])


def test_against_serves_a_model_without_a_summary_and_takes_a_filter_of_its_own():
    years = pd.concat([weather(0, 3).assign(month=1), weather(1, 22).assign(month=7), weather(2, 22).assign(month=19)])
    run("stream", write_table(years), "-o", "model", "--drop-cols", "month", *PROMPTLY)
    flags = "drift", "model", "data.csv", "--where", "month = 19", "--max", "psi=0.1"
    assert "--against" in refusal(*flags)
    found = result(*flags, "--against", "data.csv", "--against-where", "month = 7", "--report", "page.html")
    assert found["columns"][0]["psi"] > 0
    assert "In --against: --where kept 2,000 of 6,000 rows" in notices(found)
    assert "'temp_" in refusal(*flags, "--against", "data.csv", "--against-where", "month = 1", code=3)


def test_against_takes_vectors():
    train(spam := SAMPLES / "spam.libsvm", "--reg-param", 0.01)
    found = result("drift", "model", spam, "--against", "-", stdin=spam.read_bytes())
    assert [column["psi"] for column in found["columns"]] == [0] * 100


def test_against_leaves_what_is_unseen_to_the_model_and_names_its_own_filter():
    shops = pd.DataFrame({"shop": np.resize([f"A{number}" for number in range(50)], 400), "label": np.arange(400) % 2})
    train(old := write_table(shops), "--term", "hash(shop)", "--reg-param", 0.1)
    new = write_table(shops.assign(shop="B" + shops.shop), "new.csv")
    assert result("drift", "model", new, "--against", new)["columns"][0]["unseenShare"] == pytest.approx(1)
    assert result("drift", "model", old, "--against", new)["columns"][0]["unseenShare"] == 0
    assert "chance alone" in run("drift", "model", old, "--against", write_table(shops[:1], "one.csv")).stderr
    assert "--against-where is true" in refusal("drift", "model", old, "--against", new, "--against-where", "label = 2")
