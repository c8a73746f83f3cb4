"""Runs a shell script whose `mlsgd` is served by this process, so that no line waits for the libraries to load."""

import json
import os
import pty
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, suppress

from support import run_on_channels

# Hands over its folder, arguments and three channels, and exits with the code that comes back.
_CLIENT = """
import _socket, json, os, struct, sys
server = _socket.socket(fileno=int(os.environ["MLSGD_TEST_SOCKET"]))
channels = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2)
server.sendmsg([json.dumps([os.getcwd(), *sys.argv[1:]]).encode()], [channels])
sys.exit(server.recv(1)[0])
"""


def script(page, language="sh"):
    """Joins the code blocks that a page of the manual has in one language."""
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def run_script(commands):
    """Runs them in bash, which must succeed, and returns all that it printed. Only one `mlsgd` may run at a time."""
    ours, theirs = socket.socketpair()
    function = 'mlsgd() { "$MLSGD_TEST_PYTHON" -IS -c "$MLSGD_TEST_CLIENT" "$@"; }\n'
    variables = {"SOCKET": str(theirs.fileno()), "PYTHON": sys.executable, "CLIENT": _CLIENT}
    with ours, tempfile.TemporaryFile("w+") as output:
        with theirs:
            shell = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", function + commands],
                env=os.environ | {f"MLSGD_TEST_{name}": value for name, value in variables.items()},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        ours.settimeout(300)
        while _serve_one_command(ours):
            pass
        code = shell.wait()
        output.seek(0)
        printed = output.read()
    assert code == 0, printed[-3000:]
    return printed


def _serve_one_command(connection):
    """Returns False once the shell has ended."""
    request, descriptors, _, _ = socket.recv_fds(connection, 1 << 16, 3)
    if not request:
        return False
    folder, *arguments = json.loads(request)
    with ExitStack() as stack, chdir(folder):
        channels = [
            stack.enter_context(os.fdopen(descriptor, mode, encoding="utf-8"))
            for descriptor, mode in zip(descriptors, "rww", strict=True)
        ]
        code = run_on_channels(arguments, *channels)
    connection.send(bytes([code]))
    return True


def on_a_terminal(commands):
    """All that the commands print on a terminal without colours."""
    screen, device = pty.openpty()
    settings = os.environ | {"TERM": "dumb", "COLUMNS": "120"}
    with subprocess.Popen(["bash", "-euc", commands], stdout=device, stderr=device, env=settings) as shell:
        os.close(device)
        printed = b""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):  # Linux ends a terminal with an error.
            while more := output.read(4096):
                printed += more
    assert shell.returncode == 0, printed.decode()
    return printed.decode()
