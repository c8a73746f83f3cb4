"""A run imports only what it uses."""

import subprocess
import sys

import pytest
from support import CHURN, SAMPLES

NEVER = {
    "pandas",
    "rich",
    "matplotlib",
    "sklearn",
    "distributed",
    "sqlglot",
    "scipy.linalg",
    "scipy.special",
}


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("arguments", "used", "unused"),
    [
        (["--help"], "click", {"numpy", "pyarrow"}),
        (["train", *CHURN, "-o", "model"], "pyarrow", {"scipy", "unittest"}),
        (["train", SAMPLES / "spam.libsvm", "-o", "model"], "pyarrow", {"scipy"}),
    ],
)
def test_a_run_leaves_other_libraries_alone(arguments, used, unused):
    lines = python("-v", "-m", "mlsgd_cli", *arguments).stderr.splitlines()
    imported = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert used in imported
    assert not imported & (NEVER | unused)
