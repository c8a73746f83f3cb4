"""Writes the stub of Python's keywords, and compiles mlsgd_cli/kernels if there is a C compiler."""

import compileall
import os
import shlex
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GeneratedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # As pip does for a wheel. Under PYTHONDONTWRITEBYTECODE each run would compile.
            compileall.compile_dir(Path(self.root, "mlsgd_cli"), quiet=1)
        self._write_keywords(build_data)
        self._compile_kernels(version, build_data)

    def _write_keywords(self, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from mlsgd_cli.settings.stub import keywords_stub

        Path(self.root, "mlsgd/_keywords.pyi").write_text(keywords_stub())
        build_data["artifacts"].append("/mlsgd/_keywords.pyi")

    def _compile_kernels(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "mlsgd_cli/kernels")
        source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.[ch]")))
        library = folder / f"kernels-{zlib.crc32(source):08x}.so"
        fresh = library.with_name(f"fresh-{os.getpid()}.so")  # A run in progress may have the library mapped.
        compiler = shlex.split(os.environ.get("CC") or "cc")
        try:
            subprocess.run([*compiler, "-O3", "-fPIC", "-shared", "-o", fresh, *folder.glob("*.c")], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"mlsgd will run on Arrow and numpy alone, which is slower: {error}")
            return
        for older in folder.glob("kernels-*.so"):
            older.unlink()
        fresh.replace(library)
        if version != "editable":
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}
            build_data["artifacts"].append(f"/{library.relative_to(self.root).as_posix()}")
