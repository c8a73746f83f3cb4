"""A real Dask scheduler and real workers, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from distributed import Client
from support import wait_until

DASK = Path(sys.executable).with_name("dask")
ON_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster(AbstractContextManager):
    def __init__(self, folder):
        self._folder, self._processes = folder, []

    def __enter__(self):
        card = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        self.address = json.loads(card.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        self.flags = "--engine", "dask", "--scheduler", self.address
        return self

    def __exit__(self, *_):
        self.client.close(timeout=5)
        for process in self._processes:
            process.kill()
            process.wait()

    def add_workers(self, count, **environment):
        wanted = len(self.client.nthreads()) + count
        flags = "--no-nanny", "--nthreads", "1", "--local-directory", self._folder
        workers = [self._start("worker", self.address, *flags, **environment) for _ in range(count)]
        self.client.wait_for_workers(wanted, timeout=120)
        return workers

    def _start(self, *args, **environment):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
        self._processes.append(
            subprocess.Popen([DASK, *args, *ON_LOOPBACK], cwd=self._folder, env=environment, **quiet)
        )
        return self._processes[-1]
