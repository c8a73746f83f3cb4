"""--where and --compute beside the other features. The truth is the same table prepared in pandas."""

import gzip
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import (
    LINEAR,
    PROMPTLY,
    RIDGE,
    SAMPLES,
    coefficients,
    config_of,
    contents,
    notices,
    peak_megabytes,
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
from mlsgd.sklearn import Classifier, Regressor

CLOSED = "--where", "status <> 'open'"
DERIVED = "--compute", "income = nullif(income, -1)", "--compute", "burden = debt / income"
BAD = "--compute", "bad = days_late >= 90", "--label-col", "bad"
COLUMNS = ["loan", "home", "income", "debt", "status", "days_late"]


@pytest.fixture
def loans():
    """The open loans hold what no fit could take: words for numbers, a level of their own and no label."""
    table = pd.read_csv(SAMPLES / "loans.csv")[COLUMNS][::4].astype({"debt": str, "days_late": str})
    table.loc[table.status == "open", ["debt", "home", "days_late"]] = "pending", "unknown", "n/k"
    return table


def prepared(loans):
    table = loans[loans.status != "open"].astype({"debt": int, "days_late": int})
    table["income"] = table.income.mask(table.income == -1)
    return table.assign(burden=table.debt / table.income, bad=1 * (table.days_late >= 90)).drop(columns="days_late")


FIT = "--id-cols", "loan", "--drop-cols", "status", "--reg-param", 0.01


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "gz", "pipe", "folders"])
def test_a_raw_table_gives_the_model_of_a_prepared_one(loans, form):
    wanted = train(write_table(prepared(loans), "prepared.csv"), *FIT, "--label-col", "bad", model="prepared")
    data, text = [f"raw.{form}"], loans.to_csv(index=False).encode()
    if form == "jsonl":
        loans.to_json(data[0], orient="records", lines=True)
    elif form == "folders":
        loans.to_parquet(data[0], partition_cols=["status"])
    elif form == "parquet":
        write_table(loans, data[0])
    else:
        write(data[0], gzip.compress(text) if form == "gz" else text)
        data = ["-"] if form == "pipe" else data
    found = train(*data, *CLOSED, *DERIVED, *BAD, *FIT, stdin=text)
    assert found["rows"] == wanted["rows"]
    assert coefficients() == pytest.approx(coefficients("prepared"), rel=1e-5)
    assert f"--where kept {wanted['rows']:,} of 1,500 rows" in notices(found)


def test_dask_filters_and_computes(loans, engine_flags):
    raw = Path(write_table(loans, "raw.csv")).resolve()
    train(write_table(prepared(loans), "prepared.csv"), *FIT, "--label-col", "bad", model="prepared")
    train(raw, *CLOSED, *DERIVED, *BAD, *FIT, *engine_flags)
    assert coefficients() == pytest.approx(coefficients("prepared"), rel=1e-5)
    found = result("evaluate", "model", raw, *CLOSED, *engine_flags)["metrics"]
    assert found == pytest.approx(result("evaluate", "prepared", "prepared.csv")["metrics"])


def test_scoring_takes_the_raw_table_without_the_labels_inputs_or_the_filter(loans):
    train(write_table(loans, "raw.csv"), *CLOSED, *DERIVED, *BAD, *FIT)
    closed = loans[loans.status != "open"]
    new = write_table(closed.drop(columns="days_late").assign(status="open"), "new.csv")
    scored = predictions(new, "--keep-cols", "burden")
    assert_allclose(scored.burden, prepared(loans).burden)
    assert predictions(new, "--where", "burden > 0.5").loan.tolist() == scored.loan[scored.burden > 0.5].tolist()
    assert max(column["psi"] for column in result("drift", "model", new)["columns"]) < 0.01
    assert "no column 'days_late'" in refusal("evaluate", "model", new)
    assert "The model computes 'burden' from it" in refusal(
        "predict", "model", write("x.csv", "loan,home,income\n1,a,2")
    )
    assert result("export", "model", "-o", "pipeline")["inputCols"] == ["home", "income", "debt"]


def test_an_error_gives_the_line_of_the_file(loans):
    row = np.flatnonzero(loans.status != "open")[-1]
    loans.iloc[row, COLUMNS.index("debt")] = "oops"
    data = write_table(loans, "raw.csv")
    for flags in (), DERIVED:
        assert f"line {row + 2}, column 'debt': 'oops'" in refusal(
            "train", data, "-o", "m", *CLOSED, *flags, *BAD, *FIT
        )


def test_a_bad_cell_matters_only_where_the_result_depends_on_it(loans):
    data, count = write_table(loans, "raw.csv"), len(prepared(loans))
    flags = *BAD, "--feature-cols", "income"
    for where in "debt > 0 AND status <> 'open'", "debt <> 'pending' AND debt > 0":
        assert train(data, "--where", where, *flags)["rows"] == count
    assert "'pending' is not a number" in refusal("train", data, "-o", "other", "--where", "debt > 0", *flags)
    label = "label = CASE WHEN status <> 'open' THEN days_late END"
    assert train(data, "--compute", label, *LINEAR, "--feature-cols", "income")["rows"] == count


def test_what_is_tied_to_the_label_is_a_feature_only_by_name(loans):
    data = write_table(loans[["status", "income", "days_late"]], "raw.csv")
    flags = *CLOSED, *BAD, "--compute", "months = days_late / 30", "--drop-cols", "status", "--reg-param", 0.1
    assert "'days_late', 'months'" in notices(train(data, *flags))
    assert set(coefficients()) == {"income", "(intercept)"}
    for more in ["--feature-cols", "*"], terms("spline(*)"), ["--auto"]:
        train(data, *flags, *more)
        assert all("income" in term for term in result("inspect", "model")["terms"])
    train(data, *flags, "--feature-cols", "months")
    assert "months" in coefficients()


def test_a_definition_given_again_is_applied_once_and_a_new_one_comes_first():
    data = write("rows.csv", "x,label\n100,1\n300,3\n")
    train(data, *RIDGE, "--compute", "x = x / 100")
    wanted = predictions(data).prediction
    assert_allclose(predictions(data, "--compute", "x=x/100").prediction, wanted)
    assert_allclose(predictions(write("renamed.csv", "cents\n100\n300"), "--compute", "x = cents").prediction, wanted)


def test_the_validation_file_is_filtered_and_the_champion_computes_its_own_columns(loans):
    data = write_table(loans, "raw.csv")
    old = train(data, *CLOSED, *BAD, *FIT, "--compute", "income = income / 1000", model="old")
    new = train(data, *CLOSED, *DERIVED, *BAD, *FIT, "--validation", data, "--champion", "old")
    assert new["validationRows"] == new["rows"]
    assert new["champion"]["metrics"] == pytest.approx(old["metrics"])
    judged = result(
        "evaluate", "model", data, *CLOSED, "--champion", "old", "--compute", "big = debt > 1e4", "--by", "big"
    )
    assert judged["champion"]["metrics"] == pytest.approx(old["metrics"])
    assert [segment["value"] for segment in judged["segments"]] == ["0", "1"]


def test_the_settings_train_the_same_model(loans):
    data = write_table(loans, "raw.csv")
    train(data, *CLOSED, "--where", "debt > 500", *DERIVED, *BAD, *FIT, "--validation-fraction", 0.2, "--refit")
    assert Path(config_of()).read_text().startswith("[train]")
    train(data, "--config", "job.toml", model="again")
    assert contents("again/data") == contents("model/data")


def test_a_stream_keeps_its_filter_and_columns_when_it_resumes(loans):
    halves = loans[::2], loans[1::2]
    for number, half in enumerate(halves):
        run(
            "stream",
            write_table(prepared(half), f"p{number}.csv"),
            "-o",
            "prepared",
            "--label-col",
            "bad",
            *FIT,
            *PROMPTLY,
        )
    run("stream", "-", "-o", "model", *CLOSED, *DERIVED, *BAD, *FIT, stdin=halves[0].to_csv(index=False).encode())
    write("inbox/new.csv", "loan,home,income,debt,status\nL1,own,100,50,open\n")
    scoring = "--predict", "inbox", "--predict-to", "outbox"
    run("stream", write_table(halves[1], "second.csv"), "-o", "model", *scoring, *PROMPTLY)
    assert coefficients() == pytest.approx(coefficients("prepared"), rel=1e-6)
    assert pd.read_csv("outbox/new.csv").loan.tolist() == ["L1"]


def test_libsvm_is_as_wide_as_the_rows_that_are_kept():
    data = write("rows.libsvm", "3 1:1 9:1\n1 1:2\n2 2:1\n1 1:1 2:3\n")
    found = train(data, "--where", "label < 3", "--compute", "y = label = 2", "--label-col", "y", "--reg-param", 0.1)
    assert (found["rows"], found["features"], found["classes"]) == (3, 2, ["0", "1"])


def test_files_that_lose_all_their_rows_change_nothing(loans):
    parts = [write_table(part, f"{status}.csv") for status, part in loans.groupby("status")]
    flags = *CLOSED, *DERIVED, *BAD, *FIT, *terms("spline(burden)", "home:burden"), "--folds", 2, "--group-col", "loan"
    train(*parts, *flags)
    train(*parts[1:], *flags, model="without")
    assert coefficients() == pytest.approx(coefficients("without"))
    assert run("predict", "model", parts[0], *CLOSED).stdout == "loan,prediction,probability\n"


def test_a_marker_for_gaps_does_not_reach_a_computed_value():
    data = write("rows.csv", "x,y\n1,5\n0,1\n3,1\n2,9\n")
    found = train(data, "--null-value", 0, "--compute", "label = y > 2", "--compute", "z = x - 1", "--reg-param", 1)
    assert found["rows"] == 4
    assert "('x': 1, 'z': 1)" in notices(found)


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
def test_python_keeps_the_index_of_the_rows_that_are_kept(loans):
    definitions = {"burden": "debt / income", "bad": "days_late >= 90"}
    model = mlsgd.train(loans, where=CLOSED[1], compute=definitions, label_col="bad", id_cols="loan", reg_param=0.01)
    closed = loans[loans.status != "open"]
    pd.testing.assert_frame_equal(model.predict(loans, where=CLOSED[1]), model.predict(closed))
    x = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [1.0, 4, 2, 8]})
    fitted = Regressor(compute="ratio = a / b", feature_cols="ratio", where="a < 4", tol=1e-12).fit(x, 3 * x.a / x.b)
    assert_allclose(fitted.predict(x), 3 * x.a / x.b, rtol=1e-5)


def test_scoring_memory_does_not_grow():
    block = "".join(f"{row % 97},{row % 13},{'ab'[row % 2]},{row % 3}\n" for row in range(100_000))
    flags = "--where", "s = 'a' OR x > 9", "--compute", "z = x / y"
    train(write("small.csv", "x,y,s,label\n" + block), *LINEAR, *flags)
    small, large = (
        peak_megabytes(
            "predict", "model", write("rows.csv", "x,y,s,label\n" + block * copies), *flags[:2], "--threads", 1
        )
        for copies in (25, 75)
    )
    assert large < 1.25 * small


def accounts(rows=60):
    x = np.linspace(-1, 1, rows)
    codes = np.resize(["02139", "10001", "00501"], rows)
    return pd.DataFrame({"account": 1234567890123456000 + np.arange(rows), "postcode": codes, "x": x, "label": x**3})


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_bare_name_copies_the_cells_as_they_are(form):
    table = accounts()
    getattr(table, f"to_{form}")(data := f"rows.{form}", index=False)
    renames = "--compute", "id = account", "--compute", "zip = postcode"
    train(data, *LINEAR, *renames, "--id-cols", "id", "--feature-cols", "x,zip", "--categorical-cols", "zip")
    lines = [line.split(",") for line in run("predict", "model", data, "--keep-cols", "zip").stdout.splitlines()[1:]]
    assert [line[:2] for line in lines] == table[["account", "postcode"]].astype(str).to_numpy().tolist()
    run("export", "model", "--dialect", "duckdb", "--table", "rows", "-o", "score.sql")
    with duckdb.connect() as database:
        database.register("rows", table.astype({"postcode": object}))
        scored = database.sql(Path("score.sql").read_text()).df()
    assert scored["id"].tolist() == table.account.tolist()
    assert_allclose(scored.prediction, predictions(data).prediction)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_long_ids_are_compared_by_all_their_digits(form):
    getattr(accounts(), f"to_{form}")(data := f"rows.{form}", index=False)
    train(data, *LINEAR, "--id-cols", "account", "--feature-cols", "x")
    assert predictions(data, "--where", "account = 1234567890123456007").account.tolist() == [1234567890123456007]
    assert "more digits" in refusal("predict", "model", data, "--where", "account > 1234567890123456007")


@pytest.mark.parametrize("test", ["x > 0.2", "x >= 0.7", "x = 0.1", "0.1 >= x", "x <> 0.3", "nullif(x, 0.2) IS NULL"])
def test_single_precision_is_filtered_as_duckdb_does(test):
    pd.DataFrame({"x": np.arange(10, dtype=np.float32) / 10, "label": range(10)}).to_parquet("rows.parquet")
    train("rows.parquet", *LINEAR)
    theirs = duckdb.sql(f"SELECT label FROM 'rows.parquet' WHERE {test}").df()
    assert predictions("rows.parquet", "--where", test, "--keep-cols", "label").label.tolist() == theirs.label.tolist()


def test_a_number_in_quotes_fills_numbers_and_matches_a_decimal_comma():
    data = write("rows.csv", "x;label\n1,5;1\n1,0;2\nNA;4\n2,25;3\n")
    train(data, *LINEAR, "--compute", "x = coalesce(x, '0')")
    assert result("inspect", "model")["features"] == 1
    train(data, *LINEAR, "--overwrite")
    assert predictions(data, "--where", "x IN ('1', '1.5')", "--keep-cols", "label").label.tolist() == [1, 2]


def test_a_champion_of_another_label_is_pointed_out():
    train(data := write_table(accounts()), *LINEAR, "--feature-cols", "x")
    challenge = "train", data, "-o", "new", "--overwrite", *LINEAR, "--feature-cols", "x", "--validation", data
    assert "label" not in run(*challenge, "--champion", "model").stderr
    assert "'label' alike" in run(*challenge, "--champion", "model", "--compute", "label = ln(label + 2)").stderr


def test_a_stream_refuses_another_definition_of_its_column():
    stream = "stream", write_table(accounts()), "-o", "model", *LINEAR, "--feature-cols", "x", "--compute"
    run(*stream, "x = x * 10")
    assert "'x' otherwise" in refusal(*stream, "x = x * 100", code=2)


def test_a_classifiers_expressions_neither_see_its_class_numbers_nor_lose_a_class():
    y = pd.Series(np.repeat([1, 2, 3], 20), name="grade")
    with pytest.raises(mlsgd.UsageError, match="'grade'"):
        Classifier(where="Grade <> 1").fit(accounts()[["x"]], y)
    with pytest.raises(mlsgd.DataError, match="without rows"):
        Classifier(where="x > -0.2", reg_param=0.1).fit(accounts()[["x"]], y)
    with pytest.raises(mlsgd.UsageError, match="SQL"):
        mlsgd.train(accounts(), where=y > 1)
