"""A real Dask scheduler and real workers, each a process on loopback."""

import asyncio
import json
import os
import sys
from contextlib import AbstractContextManager

import dask
from distributed import Client, Scheduler, Worker
from forks import fork
from threadpoolctl import threadpool_limits

_ON_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
# Left as they are, these keep an idle cluster busy with watching itself.
_RESTFUL = {
    "distributed.admin.system-monitor.interval": "1 hour",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.worker.profile.enabled": False,
}


def _serve(folder, make_server):
    async def serve():
        async with make_server() as server:
            await server.finished()

    os.chdir(folder)
    dask.config.set(_RESTFUL)
    asyncio.run(serve())


def _scheduler(folder, card):
    _serve(folder, lambda: Scheduler(port=0, scheduler_file=str(card), **_ON_LOOPBACK))


def _worker(folder, address, other_install):
    if other_install:
        sys.path.insert(0, str(other_install))
        for name in [name for name in sys.modules if name.startswith("mlsgd")]:
            del sys.modules[name]
    threadpool_limits(1)  # As the nanny of `dask worker` arranges.
    _serve(folder, lambda: Worker(address, nthreads=1, local_directory=str(folder), **_ON_LOOPBACK))


class Cluster(AbstractContextManager):
    def __init__(self, folder):
        self._folder, self._workers = folder, []

    def __enter__(self):
        from support import wait_until  # The cluster's processes import this file, and have no use for that one.

        card = self._folder / "scheduler.json"
        self.scheduler = fork(_scheduler, self._folder, card)
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        self.address = json.loads(card.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        self.flags = "--engine", "dask", "--scheduler", self.address
        return self

    def __exit__(self, *_):
        self.client.close(timeout=5)
        for process in *self._workers, self.scheduler:
            process.kill()
            process.join()

    def add_workers(self, count, other_install=None):
        """Starts workers and returns their processes. They take mlsgd from the folder `other_install`, if given."""
        total = len(self.client.nthreads()) + count
        workers = [fork(_worker, self._folder, self.address, other_install) for _ in range(count)]
        self._workers += workers
        self.client.wait_for_workers(total, timeout=120)
        return workers
