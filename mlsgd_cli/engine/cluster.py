"""The engine for many machines. A partition stays on the worker that read it. If it is lost, it is read again."""

from __future__ import annotations  # Older releases of Dask cannot subscript Future.

import math
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Generic

from dask.task_spec import DataNode, Task, TaskRef
from distributed import Future

import mlsgd_cli
from mlsgd_cli.core import Reporter, ResourceError, flag
from mlsgd_cli.data import Batch, Dataset, Item, Result, Split, add_all
from mlsgd_cli.engine.block_store import StoredItem
from mlsgd_cli.engine.cluster_session import ClusterSession, version_mismatch
from mlsgd_cli.engine.direct_passes import DirectPasses
from mlsgd_cli.engine.merging import merge_tree, partition_numbers
from mlsgd_cli.engine.resources import check_room
from mlsgd_cli.settings.running import EngineOptions

_MOST_DIRECT_BYTES = 32 << 20  # Of all partitions' sums. More would crowd the scheduler, which passes them on.


class ClusterEngine:
    def __init__(self, options: EngineOptions, reporter: Reporter) -> None:
        if options.scheduler and (options.threads or options.spill_dir):
            reporter.warn(
                f"Running workers keep their own settings: {flag('threads')} and {flag('spill-dir')} do not reach them."
            )
        self._options, self._reporter = options, reporter
        self.depth = options.aggregation_depth
        self.session = ClusterSession(options)

    def close(self) -> None:
        self.session.close()

    def reserve(self, solver_bytes: int, sum_bytes: int) -> None:
        check_room(self._options.memory_limit, solver_bytes, sum_bytes)

    def check_files(self, sizes: Mapping[Path, int]) -> None:
        for address, path in self.session.on_each_worker(_first_different, dict(sizes)).items():
            if path:
                raise ResourceError(
                    f"The Dask worker {address} cannot see {path}, or sees a different file there. "
                    "Input and output must lie at the same path on every machine."
                )

    def each_partition(
        self, splits: Sequence[Split], function: Callable[[int, Iterator[Batch]], Result]
    ) -> list[Result]:
        """Return `function(number, batches)` for each partition, in order."""
        return [self.session.result(future) for future in self._read(splits, function)]

    def load(self, splits: Sequence[Split], parse: Callable[[Batch], Item]) -> Dataset[Item]:
        return ClusterDataset(self, self._read(splits, partial(_parsed, parse)))

    def scan(self, splits: Sequence[Split], summarise: Callable[[Batch], Result]) -> Result | None:
        sums: list[Result] = self.each_partition(splits, partial(_summarised, summarise))
        return add_all(sums)

    def _read(self, splits: Sequence[Split], function: Callable[[int, Iterator[Batch]], Any]) -> list[Future[Any]]:
        partitions = defaultdict[int, list[Split]](list)
        for number, split in zip(partition_numbers(splits), splits, strict=True):
            partitions[number].append(split)
        reads = [partial(_read, mlsgd_cli.__version__, function, *partition) for partition in partitions.items()]
        futures = self.submit("read", [(read,) for read in reads])
        for done, future in enumerate(futures, 1):  # In order, so that the error raised is the first in the input.
            self.session.finish(future)
            self._reporter.progress("Reading", done, len(futures), f"{done} of {len(futures)} partitions")
        return futures

    def submit(self, name: str, calls: Iterable[tuple[Any, ...]]) -> list[Future[Any]]:
        """Start `function(*arguments)` for each `(function, *arguments)`."""
        graph = _Graph()
        return graph.start(self.session, [graph.add(name, *call) for call in calls])


class ClusterDataset(Generic[Item]):
    def __init__(self, engine: ClusterEngine, partitions: list[Future[Any]]) -> None:
        self._engine, self._partitions = engine, partitions
        self._direct = DirectPasses(engine.session, [future.key for future in partitions])
        # A solver repeats one pass with new coefficients, so the length of a message tells the size of its sums.
        self._sum_bytes: dict[int, int] = {}

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        message, count = pickle.dumps((function, args), 5), len(self._partitions)
        is_small = count * self._sum_bytes.get(len(message), math.inf) <= _MOST_DIRECT_BYTES
        total: Result
        if is_small and (sums := self._direct.results(partial(_sum, broadcast=message))):
            total = merge_tree(sums, count, self._engine.depth, add_all)
        else:
            total = self._by_tasks(message)
            self._sum_bytes[len(message)] = StoredItem(total).size
        return total

    def _by_tasks(self, message: bytes) -> Any:
        """Add up through the scheduler's tasks, which merge on the workers and read lost partitions again."""
        graph, session = _Graph(), self._engine.session
        broadcast = graph.add("broadcast", message)
        sums = (graph.add("sum", _sum, partition, broadcast) for partition in self._partitions)
        count, depth = len(self._partitions), self._engine.depth
        root = merge_tree(sums, count, depth, lambda parts: graph.add("merge", _merge, *parts))
        return session.result(graph.start(session, [root])[0])

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return [result for results in self._each(partial(_results, function, args)) for result in results]

    def _each(self, function: Callable[[_Partition], Result]) -> list[Result]:
        futures = self._engine.submit("collect", [(function, partition) for partition in self._partitions])
        return [self._engine.session.result(future) for future in futures]

    def transform(
        self, function: Callable[..., Result], each: Sequence[Any] | None, *args: Any, keep: bool = False
    ) -> Dataset[Result]:
        sizes = self._each(len)
        remaining = iter(each or [None] * sum(sizes))
        steps = [partial(_transformed, function, list(islice(remaining, size)), args) for size in sizes]
        futures = self._engine.submit("transform", zip(steps, self._partitions, strict=True))
        if not keep:
            self.discard()
        for future in futures:
            self._engine.session.finish(future)
        return ClusterDataset(self._engine, futures)

    def discard(self) -> None:
        self._partitions = []


class _Graph:
    """Tasks that go to the scheduler in one message."""

    def __init__(self) -> None:
        self._token = uuid.uuid4().hex
        self._nodes: dict[Any, Task | DataNode] = {}

    def add(self, name: str, content: Callable[..., Any] | bytes, *args: TaskRef) -> TaskRef:
        """Add a call of a function, or bytes for other tasks to take."""
        key = f"mlsgd_{name}-{self._token}", len(self._nodes)
        self._nodes[key] = DataNode(key, content) if isinstance(content, bytes) else Task(key, content, *args)
        return TaskRef(key)

    def start(self, session: ClusterSession, wanted: Sequence[TaskRef]) -> list[Future[Any]]:
        return list(session.client.get(self._nodes, [task.key for task in wanted], sync=False)) if wanted else []


# What follows runs on the workers.


@dataclass(frozen=True)
class _Partition:
    items: list[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __sizeof__(self) -> int:
        """Report the bytes of its arrays, by which Dask places tasks and decides to spill."""
        return sum(StoredItem(item).size for item in self.items)


def _first_different(sizes: Mapping[Path, int]) -> Path | None:
    return next((path for path, size in sizes.items() if not path.is_file() or path.stat().st_size != size), None)


def _read(version: str, function: Callable[[int, Iterator[Batch]], Result], number: int, splits: list[Split]) -> Result:
    if version != mlsgd_cli.__version__:
        raise version_mismatch("worker that joined late", mlsgd_cli.__version__, version)
    return function(number, (batch for split in splits for piece in split.pieces() for batch in piece.batches()))


def _parsed(parse: Callable[[Batch], Any], _: int, batches: Iterator[Batch]) -> _Partition:
    return _Partition([parse(batch) for batch in batches])


def _summarised(summarise: Callable[[Batch], Any], _: int, batches: Iterator[Batch]) -> Any:
    return add_all(map(summarise, batches))


def _results(function: Callable[..., Result], args: tuple[Any, ...], partition: _Partition) -> list[Result]:
    return [function(item, *args) for item in partition.items]


def _transformed(
    function: Callable[..., Any], each: list[Any], args: tuple[Any, ...], partition: _Partition
) -> _Partition:
    return _Partition([function(item, own, *args) for item, own in zip(partition.items, each, strict=True)])


def _sum(partition: _Partition, broadcast: bytes) -> Any:
    function, args = pickle.loads(broadcast)
    return add_all(function(item, *args) for item in partition.items)


def _merge(*parts: Any) -> Any:
    return add_all(parts)
