"""What a release saved opens in every later one. Beside each saved model are the scores that its release gave."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import PROMPTLY, SAVED_MODELS, predictions, result, run, strict_json, weights

from mlsgd_cli.store.schema import FORMAT_VERSION

VERSIONS = [SAVED_MODELS / f"v{version}" for version in range(1, FORMAT_VERSION + 1)]
MODELS = [(saved, path.name.partition(".")[0]) for saved in VERSIONS for path in sorted(saved.glob("*.scores.csv"))]


@pytest.mark.parametrize(("saved", "name"), MODELS, ids=lambda value: getattr(value, "name", value))
def test_a_saved_model_is_whole_and_scores_as_it_did(saved, name):
    data = next(saved.glob(f"{name}.rows.csv"), saved / ("rows.libsvm" if name == "svm" else "rows.csv"))
    expected = pd.read_csv(saved / f"{name}.scores.csv", dtype={"customerID": str})
    flags = ["--interval", 0.8] if "lower" in expected else []
    pd.testing.assert_frame_equal(predictions(data, *flags, model=saved / name), expected, rtol=1e-12)
    then, now = strict_json((saved / f"{name}.inspect.json").read_text()), result("inspect", saved / name)
    assert {key: now[key] for key in then} == then


@pytest.mark.parametrize("saved", VERSIONS, ids=lambda folder: folder.name)
def test_a_saved_stream_resumes_with_its_earlier_rows_and_its_list_of_files(saved):
    shutil.copytree(saved / "stream", "model")
    files = saved / "rows.csv", saved / "later_rows.csv"
    (line,) = run("stream", *files, "-o", "model", *PROMPTLY, "--json").stdout.splitlines()
    rows = pd.concat(map(pd.read_csv, files))
    assert strict_json(line)["totalRows"] == len(rows)
    x = rows[["Tenure", "SupportCalls"]].assign(one=1)
    np.testing.assert_allclose(weights()[0], np.linalg.lstsq(x, rows["MonthlyCharges"])[0], rtol=1e-5)
