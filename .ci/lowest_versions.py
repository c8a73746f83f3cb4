"""Print pip constraints that hold each dependency of `mlsgd[all]` to the floor that pyproject.toml gives it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]


def pinned(requirements: list[str]) -> Iterator[str]:
    for requirement in requirements:
        if own := re.fullmatch(r"mlsgd\[(.+)\]", requirement):
            for extra in own[1].split(","):
                yield from pinned(PROJECT["optional-dependencies"][extra])
        elif floor := re.fullmatch(r"([\w-]+)(?:\[.+\])?>=([\d.]+)", requirement):
            yield f"{floor[1]}=={floor[2]}"
        else:
            raise SystemExit(f"pyproject.toml: write {requirement} as NAME>=VERSION, so that its floor can be tested.")


print(*pinned([*PROJECT["dependencies"], "mlsgd[all]"]), sep="\n")
