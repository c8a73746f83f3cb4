"""The manual shows the output that its commands really give, and the demo shows what it says."""

import os
import re
from pathlib import Path

import pytest
from shell import on_a_terminal, run_script, script
from support import MLSGD, ROOT, SAMPLES

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@pytest.fixture(autouse=True)
def as_in_the_checkout(in_empty_folder, monkeypatch):
    Path("sample_data").symlink_to(SAMPLES)
    monkeypatch.setenv("PATH", f"{MLSGD.parent}{os.pathsep}{os.environ['PATH']}")


def words_and_numbers(line):
    return NUMBER.sub("#", line).split(), [float(number) for number in NUMBER.findall(line)]


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/credit.md"])
def test_a_page_shows_its_real_output_in_order(name):
    printed = map(words_and_numbers, on_a_terminal(script(ROOT / name)).splitlines())
    shown = [line for line in script(ROOT / name, "text").splitlines() if line.strip() not in ("", "...")]
    assert shown
    for line in shown:
        words, numbers = words_and_numbers(line)
        assert (words, pytest.approx(numbers, rel=1e-3)) in printed, line


def test_the_demo_shows_a_curve_and_a_cross_in_few_digits():
    printed = run_script("source sample_data/demo.sh")
    rentals = {name: int(count) for name, count in re.findall(r"^  (\S+ \S+) +(\d+)  #", printed, re.MULTILINE)}
    assert rentals["4 C"] < rentals["20 C"] > rentals["28 C"]
    assert rentals["Wed 08:00"] > 2 * rentals["Wed 14:00"]
    assert rentals["Sat 14:00"] > 2 * rentals["Sat 08:00"]
    assert not re.search(r"\.\d{4}", printed)
