"""A pass over a cluster's partitions in one message to each worker. Tasks take several trips through the scheduler."""

import asyncio
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from distributed import Worker

from mlsgd_cli.data import Result
from mlsgd_cli.engine.cluster_session import ClusterSession


class DirectPasses:
    def __init__(self, session: ClusterSession, keys: Sequence[Any]) -> None:
        self._session, self._keys = session, keys
        self._by_worker: dict[str, list[Any]] = {}

    def results(self, function: Callable[[Any], Result]) -> list[Result] | None:
        """Return `function(partition)` for each, or None if one has moved, is lost or fails. Tasks deal with those."""
        self._by_worker = self._by_worker or self._session.holders(self._keys)
        answers = self._session.on_each_worker(
            _on_own_partitions, function, self._by_worker, workers=[*self._by_worker]
        )
        found: dict[Any, Result] = {}
        for answer in answers.values():
            found |= pickle.loads(answer) if isinstance(answer, bytes) else {}
        if len(found) < len(self._keys):
            self._by_worker = {}
            return None
        return [found[key] for key in self._keys]


async def _on_own_partitions(
    function: Callable[[Any], Result], by_worker: Mapping[str, Sequence[Any]], dask_worker: Worker
) -> bytes:
    """Pickle the results by key. Dask would take a collection apart, and send each array by itself."""
    threads = asyncio.Semaphore(dask_worker.state.nthreads)  # A spilled partition is loaded only when its turn comes.

    async def run(key: Any) -> tuple[Any, Result]:
        async with threads:
            partition = dask_worker.data[key]
            return key, await asyncio.get_running_loop().run_in_executor(dask_worker.executor, function, partition)

    return pickle.dumps(dict(await asyncio.gather(*map(run, by_worker[dask_worker.address]))), 5)
