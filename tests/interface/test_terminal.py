"""What people see: help, pipes and terminals."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from support import CHURN, HOLDOUT, PROMPTLY, command, result, run, write

COMMANDS = ["train", "predict", "evaluate", "drift", "inspect", "export", "tune", "stream"]


def on_a_terminal(*args):
    screen, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": ""}
    with subprocess.Popen(command(*args), stdout=device, stderr=device, env=environment) as process:
        os.close(device)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(name):
    assert re.search(rf"Example:\s.*mlsgd {name} ", run(name, "--help").stdout, re.DOTALL)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_short_help_is_one_screen_with_an_example_and_the_common_flags(name):
    short, whole = run(name, "-h").stdout, run(name, "--help").stdout
    assert f"mlsgd {name} " in short.partition("Example:")[2]
    assert 3 <= len(re.findall(r"(?m)^  (-\w, )?--", short)) <= 12
    assert len(short.splitlines()) <= 40
    assert whole.startswith(short.rpartition("\n\n")[0])


def test_help_loads_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *command("--help")], capture_output=True, text=True, check=True
    ).stderr
    assert "click" in imports
    assert not re.search(r"\b(numpy|scipy|pyarrow|rich|pandas)\b", imports)


def test_a_pipe_gets_plain_data_and_quiet_silences_notices():
    loud, quiet = (run("train", *CHURN, "-o", "model", "--overwrite", *flags) for flags in ([], ["--quiet"]))
    assert "Model\trows\t2000\n" in loud.stdout
    assert (quiet.stdout, quiet.stderr) == (loud.stdout, "")
    assert loud.stderr.removeprefix("Notice: ").strip() == result("train", *CHURN, "-o", "other")["warnings"][0]


def test_markup_and_escapes_in_names_stay_text():
    data = write("odd.csv", "[red]x[/],label\n" + "\x1b]0;owned\x07,0\n:smile:,1\n" * 10)
    assert "areaUnderROC" in on_a_terminal("train", data, "-o", "model", "--reg-param", 0.1)
    shown = on_a_terminal("inspect", "model")
    assert "[red]x[/]=:smile:" in shown
    assert "█" in shown
    assert "\x1b]" not in shown + on_a_terminal("predict", "model", data, "--keep-cols", "[red]x[/]")


def test_a_stream_draws_a_table_with_its_trend():
    shown = on_a_terminal("stream", *CHURN, HOLDOUT, "-o", "m", *PROMPTLY)
    assert "logLoss" in shown
    assert "█▁" in shown


def test_the_first_screen_of_help_serves_a_first_run():
    lines = run("train", "--help").stdout.splitlines()
    assert all(f"{flag} " in "".join(lines[:26]) for flag in ("--output", "--label-col", "--validation-fraction"))
    assert sum(line.startswith("  --label-col") for line in lines) == 1
