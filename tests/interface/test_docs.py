"""The manual stays true: its examples run, its links lead somewhere, and its flags are the command's."""

import re
from pathlib import Path

import click
import pytest
from forks import workers_as_forks
from shell import run_script, script
from support import ROOT, SAMPLES

from mlsgd_cli.cli.main import commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS_OF_OTHER_PROGRAMS = {
    "--host",
    "--nworkers",
    "--nthreads",
    "--no-dashboard",
    "--runs",
    "--scale",
    "--spark",
    "--tasks",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def beside_the_samples(in_empty_folder):
    Path("sample_data").symlink_to(SAMPLES)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if script(page) and page.stem not in ("README", "tutorial", "credit")],
    ids=lambda page: page.name,
)
def test_the_commands_run(page):
    keeping_times = 'cp() { command cp -p "$@"; }\n'  # A stream would wait for a new file to settle.
    with workers_as_forks():
        run_script(keeping_times + script(page))


@pytest.mark.filterwarnings("ignore::mlsgd.Notice")
def test_the_python_examples_run():
    exec(script(ROOT / "docs/python.md", "python"), {})
    assert Path("searched/metadata").is_dir()


def test_the_exports_score_in_duckdb_and_spark(spark, capsys):
    page = ROOT / "docs/export.md"
    run_script(script(page))
    exec(script(page, "python"), {"spark": spark})
    assert "predictedLabel" in capsys.readouterr().out


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), (page.name, name)
        assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_every_flag_is_documented_and_every_documented_flag_exists():
    options = [p for command in commands.commands.values() for p in command.params if isinstance(p, click.Option)]
    spellings = [{*option.opts, *option.secondary_opts} for option in options]
    documented = {
        flag for page in PAGES for flag in re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[oh]\b)", page.read_text())
    }
    assert [names for names in spellings if not names & documented] == []
    assert documented - set().union(*spellings) - FLAGS_OF_OTHER_PROGRAMS == {"--help"}
