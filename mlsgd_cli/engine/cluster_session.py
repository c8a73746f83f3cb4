"""Starting or joining a Dask cluster, and waiting on it without hanging when it falls apart."""

from __future__ import annotations  # Older releases of Dask cannot subscript Future.

import logging
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm.core import CommClosedError

from mlsgd_cli import __version__
from mlsgd_cli.core import ResourceError, SettingError, SharedContext, flag, variables_restored
from mlsgd_cli.data import Result
from mlsgd_cli.engine.resources import usable_cores
from mlsgd_cli.settings.running import EngineOptions

_CONNECT_SECONDS = 5
_NO_WORKER_SECONDS = 10  # Long enough for a nanny to restart the only worker.
_POLL_SECONDS = 1
_LOOPBACK = "127.0.0.1"


class ClusterSession:
    def __init__(self, options: EngineOptions) -> None:
        with ExitStack() as stack:
            target = options.scheduler or stack.enter_context(_local_cluster(options))
            self.client = _joined(target)
            stack.callback(self.client.close, timeout=_CONNECT_SECONDS)
            self._name = f"The Dask cluster at {options.scheduler}" if options.scheduler else "The Dask cluster"
            self._require_workers()
            self._require_our_version()
            self._stack = stack.pop_all()

    def close(self) -> None:
        with suppress(OSError):  # The work is done, or has failed for a better reason.
            self._stack.close()

    def on_each_worker(
        self, function: Callable[..., Any], *args: Any, workers: list[str] | None = None
    ) -> dict[str, Any]:
        """Run a function on each worker, for its result or exception by address. Dead workers are left out."""
        with self._explained():
            answers: dict[str, Any] = self.client.run(function, *args, workers=workers, on_error="return")
        return {address: answer for address, answer in answers.items() if not isinstance(answer, OSError)}

    def holders(self, keys: Sequence[Any]) -> dict[str, list[Any]]:
        """Divide the keys that are in some worker's memory among those workers, by address."""
        assert self.client.scheduler is not None
        with self._explained():
            places = self.client.sync(self.client.scheduler.who_has, keys=list(keys))
        by_worker: dict[str, list[Any]] = {}
        for key, addresses in places.items():
            if addresses:
                by_worker.setdefault(min(addresses), []).append(key)
        return by_worker

    def result(self, future: Future[Result]) -> Result:
        return self._while_workers_live(lambda: future.result(_POLL_SECONDS))

    def finish(self, future: Future[Any]) -> None:
        """Wait for a result that stays on its worker."""
        self._while_workers_live(lambda: future.exception(_POLL_SECONDS))
        if future.status == "error":
            self.result(future)

    def _while_workers_live(self, attempt: Callable[[], Result]) -> Result:
        while True:
            with self._explained(), suppress(TimeoutError):
                return attempt()
            self._require_workers()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ResourceError(
                f"{self._name} lost several workers to one partition. They probably ran out of memory."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise ResourceError(f"{self._name} is gone: the connection to its scheduler was lost.") from error

    def _require_workers(self) -> None:
        deadline = time.monotonic() + _NO_WORKER_SECONDS
        with self._explained():
            while self.client.status != "running" or not self.client.nthreads():
                if self.client.status != "running":
                    raise CommClosedError
                if time.monotonic() > deadline:
                    raise ResourceError(f"{self._name} has no workers. Start some with: dask worker ADDRESS")
                time.sleep(0.1)

    def _require_our_version(self) -> None:
        # The function is from the standard library, so that it runs where mlsgd is missing.
        question = pkgutil.resolve_name, "mlsgd_cli:__version__"
        found = {f"worker {address}": answer for address, answer in self.on_each_worker(*question).items()}
        try:
            found["scheduler"] = self.client.run_on_scheduler(*question)
        except ImportError as error:
            found["scheduler"] = error
        for place, version in found.items():
            if version != __version__:
                raise version_mismatch(place, version if isinstance(version, str) else None, __version__)


def version_mismatch(place: str, found: str | None, wanted: str) -> ResourceError:
    return ResourceError(
        f"The Dask {place} has {f'mlsgd {found}' if found else 'no mlsgd'}, and this is mlsgd {wanted}. "
        "Install the same version on the scheduler and on every worker."
    )


def _joined(target: str | LocalCluster) -> Client:
    try:
        return Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ResourceError(
            f"Cannot reach a Dask scheduler at {target} ({error}). Check {flag('scheduler')} and Dask's TLS settings."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise SettingError(f"Cannot use {flag('scheduler')} {target}: {error}") from error


@SharedContext
def _local_settings() -> Iterator[None]:
    settings = {
        "distributed.scheduler.work-stealing": False,  # A stolen task would drag its blocks along.
        "distributed.worker.profile.enabled": False,
        "distributed.nanny.pre-spawn-environ.PYTHONWARNINGS": "ignore",
    }
    # A nanny hands these variables to its worker by setting them here.
    with (
        dask.config.set(settings),
        variables_restored(["PYTHONHASHSEED", *dask.config.get("distributed.nanny.pre-spawn-environ")]),
    ):
        yield


@contextmanager
def _local_cluster(options: EngineOptions) -> Iterator[LocalCluster]:
    workers = options.workers or usable_cores()
    with (
        _local_settings,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=options.threads or max(1, usable_cores() // workers),
            memory_limit=options.memory_limit or "auto",
            local_directory=str(options.spill_dir) if options.spill_dir else None,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL + 1,
        ) as cluster,
    ):
        yield cluster
