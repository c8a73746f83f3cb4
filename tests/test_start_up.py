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
    "unittest",
}


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("arguments", "used", "unused"),
    [
        (["--help"], "click", {"numpy", "pyarrow"}),
        (["train", *CHURN, "-o", "model"], "pyarrow", {"scipy"}),
        (["train", SAMPLES / "spam.libsvm", "-o", "model"], "scipy.sparse._csr", {"numpy.f2py.f2py2e"}),
    ],
)
def test_a_run_leaves_other_libraries_alone(arguments, used, unused):
    lines = python("-v", "-m", "mlsgd_cli", *arguments).stderr.splitlines()
    imported = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert used in imported
    assert not imported & (NEVER | unused)


def test_what_is_put_off_works_when_it_is_wanted():
    script = """
from mlsgd_cli.cli.start_up import shorten_imports
shorten_imports()
import dataclasses, numpy, scipy.sparse
numpy.testing.assert_equal(1, 1)
from numpy.f2py.auxfuncs import isarray
Pair = dataclasses.make_dataclass("Pair", ["a", "b"], frozen=True)
print({Pair(1, 2), Pair(1, 2)}, Pair(1, 2) == Pair(1, 3))
try:
    Pair(1, 2).a = 3
except dataclasses.FrozenInstanceError:
    print("frozen")
"""
    assert python("-c", script).stdout == "{Pair(a=1, b=2)} False\nfrozen\n"
