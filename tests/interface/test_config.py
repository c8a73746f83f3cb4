"""Flags from a file, and failures as JSON."""

import pytest
from numpy.testing import assert_array_equal
from support import fit, frame, make_data, predictions, refusal, result, run, strict_json, write

SETTINGS = """
label-col = "y"
threshold = 0.3
drop-cols = ["x0", "label"]
[train]
output = "model"
reg-param = 0.5
standardization = false
validation-fraction = 0.25
min = ["accuracy=0.1", "f1=0"]
[evaluate]
json = true
threshold = 0.6
"""


@pytest.fixture
def data():
    x, y = make_data()
    frame(x, y).assign(y=y).to_csv("data.csv", index=False)
    return "data.csv"


def test_the_file_gives_what_the_flags_give_and_the_command_line_wins(data):
    config = "--config", write("job.toml", "\ufeff" + SETTINGS)
    trained = result("train", data, *config, "--reg-param", 0.01)
    assert [gate["metric"] for gate in trained["gates"]] == ["accuracy", "f1"]
    flags = "--label-col y --drop-cols x0,label --reg-param 0.01 --no-standardization --validation-fraction 0.25"
    assert_array_equal(fit(data, *config, "--reg-param", 0.01), fit(data, *flags.split(), model="other"))
    assert strict_json(run("evaluate", "model", data, *config).stdout)["threshold"] == 0.6
    scored = predictions(data, *config)
    assert (scored.prediction == (scored.probability > 0.3)).all()


@pytest.mark.parametrize("command", ["train", "tune", "predict", "evaluate", "inspect", "export", "stream"])
def test_every_command_refuses_an_unknown_key_with_the_nearest(command):
    arguments = ["model"] * (command in ("predict", "evaluate", "inspect", "export"))
    arguments += ["data.csv"] * (command not in ("inspect", "export"))
    config = write("job.toml", "[tune]\nfold = 3\n")
    assert "Did you mean 'folds'?" in refusal(command, *arguments, "--config", config, code=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[trian]\nseed = 1", "no command 'trian'. Did you mean 'train'?"),
        ("[train]\nmetric = 'f1'", "train has no setting 'metric'"),
        ("reg-param = -1", "job.toml: Invalid value for --reg-param"),
        ("reg-param = [1, 2]", "not list"),
        ("standardization = 3", "not true or false"),
        ("seed = ", "not TOML"),
        ('config = "job.toml"', "no setting 'config'"),
    ],
)
def test_a_bad_file_is_wrong_usage(text, said):
    assert said in refusal("train", "data.csv", "-o", "model", "--config", write("job.toml", text), code=2)


@pytest.mark.parametrize(("flags", "code"), [(["--label-col", "z"], 1), (["--tol", "x"], 2), (["--what"], 2)])
def test_a_failure_is_json_too(data, flags, code):
    done = run("train", data, "-o", "model", "--json", *flags, code=code)
    failure = strict_json(done.stdout)
    assert failure == {"formatVersion": 1, "error": {"exitCode": code, "message": failure["error"]["message"]}}
    assert failure["error"]["message"] in done.stderr
    assert run("train", data, "-o", "model", *flags, code=code).stdout == ""


def test_a_failed_gate_prints_only_its_result_and_a_stream_only_its_batches(data):
    assert not result("train", data, "-o", "m", "--validation", data, "--min", "accuracy=2", code=3)["saved"]
    assert run("stream", data, "-o", "m", "--label-col", "z", "--json", code=1).stdout == ""
