"""import mlsgd: the same answers as the command, from tables in memory."""

import copy
import inspect
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from support import CHURN, HOLDOUT, frame, make_data, predictions, result, weights, write

import mlsgd
from mlsgd._data import arrow_table

pytestmark = pytest.mark.filterwarnings("ignore::mlsgd.Notice")
SETTINGS = {"label_col": "Churn", "id_cols": ["customerID"], "reg_param": 0.01}


@pytest.fixture(scope="module")
def churn():
    return pd.read_csv(CHURN[0], na_values=[" ", ""], keep_default_na=False)


def spelled(printed):
    """The command's JSON, with the flags of these tests' notices as keywords."""
    keywords = {"--missing error": "missing='error'", "--unseen error": "unseen='error'", "--reg-param": "reg_param"}
    warnings = [re.sub("|".join(keywords), lambda named: keywords[named[0]], text) for text in printed["warnings"]]
    return printed | {"warnings": warnings}


@pytest.mark.parametrize(
    "form", [lambda table: table, pa.table, pl.DataFrame, lambda table: [table[:700], table[700:]]]
)
def test_a_table_gives_the_model_that_its_file_gives(churn, churn_model, form):
    mlsgd.train(form(churn), **SETTINGS).save("saved")
    assert_allclose(weights("saved"), weights(churn_model), rtol=1e-6)


def test_a_model_answers_as_the_commands_do(churn_model):
    model = mlsgd.load(churn_model)
    assert_frame_equal(model.predict(HOLDOUT, raw=True), predictions(HOLDOUT, "--raw", model=churn_model))
    assert model.evaluate(HOLDOUT, threshold=0.3) == spelled(
        result("evaluate", churn_model, HOLDOUT, "--threshold", 0.3)
    )
    shown = result("inspect", churn_model)
    assert model.inspect() == shown
    assert model.coefficients.coefficient.to_dict() == dict(
        zip(shown["featureNames"], *shown["coefficients"], strict=True)
    )
    assert repr(model).startswith("<mlsgd.Model: logistic model of 'Churn'; classes 'No', 'Yes';")


def test_tune_answers_as_the_command_does():
    table = frame(*make_data("multiclass"))
    table.to_parquet("data.parquet")
    model = mlsgd.tune(table, reg_param=[1, 0.01], folds=3)
    assert model.result == spelled(result("tune", "data.parquet", "-o", "model", "--reg-param", "1,0.01", "--folds", 3))
    assert list(model.coefficients) == list(model.intercepts.index) == ["0", "1", "2", "3"]


def test_predictions_lie_on_the_index_and_ids_keep_their_type():
    table = frame(*make_data()).set_axis(pd.Index([f"row {n % 7}" for n in range(400)], name="twice"))
    table = table.assign(label=table.label == 1, month=pd.period_range("2000-01", periods=400, freq="M"))
    scored = mlsgd.train(table, id_cols="month").predict(table[::-1])
    assert scored.index.equals(table.index[::-1])
    assert_array_equal(scored.month, table.month[::-1])
    assert_array_equal(scored.prediction, scored.probability > 0.5, strict=True)


def test_categorical_nullable_and_date_types_keep_their_meaning():
    x, y = make_data(columns=2)
    table = frame(x, y, zip=pd.Categorical([10, 20, None, 20] * 100), when=pd.date_range("2024-01-01", periods=400))
    table["count"] = pd.array([1, None, 5, 2, 3] * 80, "Int64")
    with pytest.warns(mlsgd.Notice) as notices:
        model = mlsgd.train(table, reg_param=0.1)
    assert list(model.coefficients.index) == ["x0", "x1", "zip=(missing)", "zip=10", "zip=20", "count"]
    assert "'when'" in str(notices[0].message)
    assert "missing='error'" in str(notices[-1].message)
    assert notices[0].filename == __file__
    assert_allclose(
        model.predict(table).probability, model.predict(table.assign(count=[1, 2.75, 5, 2, 3] * 80)).probability
    )


def test_doubles_are_not_copied():
    table = pd.DataFrame({"x": np.arange(1000.0)})
    assert np.shares_memory(arrow_table(table)["x"].to_numpy(), table.x.to_numpy())


def test_a_model_survives_pickling_and_starts_another(churn):
    model = mlsgd.train(churn, **SETTINGS)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(churn), model.predict(churn))
    assert mlsgd.train(churn, **SETTINGS, initial_model=model).result["iterations"] < model.result["iterations"]


@pytest.mark.parametrize(
    ("keywords", "kind", "said"),
    [
        ({"reg_param": -1}, mlsgd.UsageError, "Invalid value for reg_param"),
        ({"reg_parm": 1}, mlsgd.UsageError, "Did you mean 'reg_param'"),
        ({"output": "model"}, mlsgd.UsageError, "save()"),
        ({"min": {"accuracy": 0.5}}, mlsgd.UsageError, "validation_fraction"),
        ({"label_col": "--tol"}, mlsgd.DataError, "no column '--tol'"),
        ({"label_col": "x0"}, mlsgd.DataError, "algorithm='linear'"),
    ],
)
def test_errors_spell_settings_as_keywords(keywords, kind, said):
    with pytest.raises(ValueError, match=said.replace("()", r"\(\)")) as raised:
        mlsgd.train(frame(*make_data()), **keywords)
    assert raised.type is kind


def test_a_failed_gate_raises_with_the_result(churn):
    with pytest.raises(mlsgd.GateError, match="areaUnderROC") as raised:
        mlsgd.train(churn[:1500], **SETTINGS, validation=churn[1500:], min={"areaUnderROC": 0.99})
    assert pickle.loads(pickle.dumps(raised.value)).result["validationRows"] == 500


def test_what_is_no_table_and_an_output_in_use_are_refused(churn_model):
    with pytest.raises(mlsgd.UsageError, match="estimators take arrays"):
        mlsgd.train(np.eye(3))
    with pytest.raises(mlsgd.UsageError, match="overwrite=True"):
        mlsgd.load(churn_model).save(churn_model)


def test_a_settings_file_serves_python_too(churn):
    config = write("job.toml", 'label-col = "Churn"\nquiet = true\n[train]\nid-cols = ["customerID"]\nreg-param = 1\n')
    assert mlsgd.train(churn, config=config, reg_param=0.01).result == mlsgd.train(churn, **SETTINGS).result


def test_threads_get_the_same_model():
    table = frame(*make_data(rows=5000))
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: mlsgd.train(table).coefficients, range(4)))
    assert all(fit.equals(mlsgd.train(table).coefficients) for fit in fits)


def test_help_shows_the_keywords():
    assert inspect.signature(mlsgd.train).parameters["max_iter"].default == 100
    assert "output" not in inspect.signature(mlsgd.Model.predict).parameters


def test_the_process_is_left_as_it_was_and_pandas_loads_only_when_needed():
    script = f"""
import csv, logging, os, signal, sys, threading, warnings
import matplotlib, numpy, pyarrow, scipy.linalg, scipy.sparse, scipy.special, threadpoolctl
matplotlib.rcParams["font.size"] = 31
def state():
    return (dict(os.environ), logging.root.manager.disable, list(logging.root.handlers), list(sys.meta_path),
            [signal.getsignal(number) for number in signal.valid_signals()], csv.field_size_limit(), numpy.geterr(),
            pyarrow.cpu_count(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
            matplotlib.rcParams["font.size"])
before = state()
import mlsgd
assert not {{"pandas", "click", "sklearn"}} & set(sys.modules)
def work():
    mlsgd.train({str(CHURN[0])!r}, **{SETTINGS}, report="report.html").save("model")
thread = threading.Thread(target=work)
thread.start()
thread.join()
assert len(mlsgd.load("model").predict({str(HOLDOUT)!r})) == 500
assert state() == before, [pair for pair in zip(state(), before) if pair[0] != pair[1]]
"""
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout == done.stderr == ""


def spoil(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            spoil(inner)
        value.clear()
    elif isinstance(value, pd.DataFrame | pd.Series):
        value.iloc[:] = value.iloc[::-1].to_numpy()


def test_editing_what_a_model_hands_out_leaves_it_as_it_was():
    table = frame(*make_data(rows=100, columns=3))
    model = mlsgd.train(table, term=["bins(x0, 2)"], drop_cols=["x2"], standard_errors=True, tag={"a": "b"})
    before = pickle.dumps(model)
    for name, member in vars(mlsgd.Model).items():
        if isinstance(member, property):
            spoil(getattr(model, name))
    for handed_out in model.inspect(), model.evaluate(table), model.drift(table), model.predict(table):
        spoil(handed_out)
    assert pickle.dumps(model) == before
    assert copy.copy(model).settings["drop_cols"] == copy.deepcopy(model).settings["drop_cols"] == ["x2"]
