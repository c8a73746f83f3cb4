"""Writes mlsgd/_keywords.py from the flags, for editors and type checkers. Run: make keywords"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from mlsgd_cli.flags.commands import flags_of

PACKAGE = Path(__file__).parent.parent / "mlsgd"
TARGET = PACKAGE / "_keywords.py"
HEAD = '''"""Each call's keywords, for editors and type checkers. `make keywords` writes this file from the flags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

import mlsgd
from mlsgd._data import Data, Location
'''


def annotation(flag):
    one = flag.value.annotation
    kinds = [one, "bool"] if flag.bare else [one]
    if flag.is_list and one != "Data":
        kinds += [f"Sequence[{one}]"]
    if flag.value.keyed:
        kinds += [f"Mapping[str, {flag.value.keyed.annotation}]"]
    return " | ".join([*kinds, "None"])


def source():
    """Keywords that several calls share are declared once, in a base class named for those calls."""
    calls = {name.title(): flags_of(name) for name in ("train", "tune", "predict", "evaluate", "drift", "export")}
    calls["Estimator"] = [flag for flag in calls["Train"] if flag.in_estimators]
    users, bodies = defaultdict(list), defaultdict(list)
    for name, flags in calls.items():
        for flag in filter(lambda flag: flag.in_python, flags):
            users[f"    {flag.keyword}: {annotation(flag)}"].append(name)
    for line, names in users.items():
        bodies[tuple(names)].append(line)
    shared = sorted(names for names in bodies if len(names) > 1)
    classes = [(f"_{''.join(names)}", ["TypedDict"], bodies[names]) for names in shared]
    for name in calls:
        bases = [f"_{''.join(names)}" for names in shared if name in names]
        classes.append((f"{name}Keywords", bases, bodies[name,] or ["    pass"]))
    blocks = ("\n".join([f"class {name}({', '.join(bases)}, total=False):", *body]) for name, bases, body in classes)
    return "\n\n".join([HEAD, *(f"{block}\n" for block in blocks)])


if __name__ == "__main__":
    TARGET.write_text(source())
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", TARGET], check=True)
