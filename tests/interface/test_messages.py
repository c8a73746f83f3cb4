"""A message marks the settings that it names, so that the command spells them as flags and Python as keywords."""

import ast
import re
from pathlib import Path

import pytest
from support import run

import mlsgd
import mlsgd_cli
from mlsgd._errors import as_keywords
from mlsgd_cli.core.errors import InputError
from mlsgd_cli.core.wording import as_flags, flag, quoted
from mlsgd_cli.settings.commands import COMMANDS, settings_for

SOURCE = Path(mlsgd_cli.__file__).parent
SETTINGS = [setting for command in COMMANDS for setting in settings_for(command)]


def code(node):
    """The nodes of a module, but for docstrings and the help of settings."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not is_docstring and called(node) not in ("setting", "switch", "repeatable", "pick"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from code(child)


def called(node):
    return getattr(node.func, "id", None) if isinstance(node, ast.Call) else None


def spells_a_flag(node):
    if isinstance(node, ast.JoinedStr):
        return "--{" in ast.unparse(node)
    return isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]", str(node.value))


@pytest.fixture(scope="module")
def nodes():
    """Those of every module that Python's calls can reach."""
    paths = [path for path in SOURCE.rglob("*.py") if path.parent != SOURCE / "cli"]
    return [(path.relative_to(SOURCE), node) for path in paths for node in code(ast.parse(path.read_text()))]


def test_settings_are_spelled_for_each_client():
    message = f"Add {flag('no-header')}, {flag('auto')}, {flag('max-iter', 5)}, {flag('solver', 'sgd')}, {flag('tol')}."
    assert as_flags(message) == "Add --no-header, --auto, --max-iter 5, --solver sgd, --tol."
    assert as_keywords(message) == "Add header=False, auto=True, max_iter=5, solver='sgd', tol."


def test_a_users_text_is_never_respelled():
    with pytest.raises(mlsgd.DataError, match=r"rows --no-header\.csv"):
        mlsgd.train("rows --no-header.csv")
    assert as_keywords(quoted(flag("auto"))) == quoted(flag("auto"))


def test_the_page_spells_the_setting_in_a_failed_gate():
    Path("rows.csv").write_text("x,label\n1,0\n2,1\n3,0\n4,1\n")
    Path("negatives.csv").write_text("x,label\n1,0\n3,0\n")
    deciding = "--validation", "negatives.csv", "--choose-threshold", "f1"
    run("train", "rows.csv", "-o", "model", *deciding, "--report", "report.html", code=3)
    assert "--choose-threshold needs both classes" in Path("report.html").read_text()


def test_an_error_is_spelled_in_a_workers_log():
    """Dask logs the repr of a task's error."""
    assert repr(InputError(f"Add {flag('no-header')}.")) == "InputError('Add --no-header.')"


def test_no_message_names_a_flag_as_bare_text(nodes):
    bare = [f"{path}:{node.lineno}" for path, node in nodes if spells_a_flag(node) and path != Path("core/wording.py")]
    assert bare == [], "Name the setting with flag()."


def test_every_setting_that_a_message_names_exists(nodes):
    names = {setting.name for setting in SETTINGS} | {f"no-{s.name}" for s in SETTINGS if s.default is True}
    named = {getattr(node.args[0], "value", None) for _, node in nodes if called(node) == "flag"}
    literal = {name for name in named if isinstance(name, str)}
    assert "reg-param" in literal
    assert literal <= names
