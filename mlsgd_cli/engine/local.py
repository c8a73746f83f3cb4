"""The engine for one machine: threads over blocks that are in memory or spilled."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Batch, Dataset, Item, Piece, Result, Split, add_all
from mlsgd_cli.engine.block_store import BlockStore, StoredItem
from mlsgd_cli.engine.merging import merge_tree, partition_numbers
from mlsgd_cli.engine.resources import MemoryNeeds, default_memory_limit, plan_memory, usable_cores
from mlsgd_cli.settings.running import EngineOptions

Task = TypeVar("Task")
_LARGEST_BUFFERED_PIECE = 32 << 20
_SUM_BYTES_PER_TASK = 4 << 20
_LONGEST_RUN = 8


class LocalEngine:
    def __init__(self, options: EngineOptions, reporter: Reporter) -> None:
        self.depth = options.aggregation_depth
        self._reporter = reporter
        self._limit = options.memory_limit or default_memory_limit()
        self._needs, self._most_threads = MemoryNeeds(), options.threads or usable_cores()
        self._plan = plan_memory(self._limit, self._most_threads, self._needs)
        self.store = BlockStore(self._plan.block_bytes, options.spill_dir)
        self._pool = ThreadPoolExecutor(self._plan.threads)
        self._sum_bytes = _SUM_BYTES_PER_TASK

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def check_files(self, sizes: Mapping[Path, int]) -> None:
        """Do nothing, since the work runs where the files were found."""

    def reserve(self, solver_bytes: int, sum_bytes: int) -> None:
        self._sum_bytes = sum_bytes
        self._replan(replace(self._needs, solver_bytes=solver_bytes, sum_bytes=sum_bytes, open_pages=0))

    def _replan(self, needs: MemoryNeeds) -> None:
        before = self._plan
        self._needs, self._plan = needs, plan_memory(self._limit, self._most_threads, needs)
        self.store.resize(self._plan.block_bytes)
        if self._plan.threads != before.threads:
            self._pool.shutdown()
            self._pool = ThreadPoolExecutor(self._plan.threads)

    def blocks_per_task(self, blocks: int) -> int:
        """Choose how many blocks a thread takes at once: a pass over one may be hardly longer than waking it."""
        return max(1, min(blocks // (2 * self._plan.threads), _SUM_BYTES_PER_TASK // self._sum_bytes, _LONGEST_RUN))

    def in_order(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Work as `map` does, on the threads. Few results wait at a time, and the error raised is the first."""
        if self._plan.threads == 1:
            yield from map(function, tasks)
            return
        running: deque[Future[Result]] = deque()
        most_waiting = self._plan.threads * (1 if self._sum_bytes > _SUM_BYTES_PER_TASK else 2)
        for task in tasks:
            running.append(self._pool.submit(function, task))
            if len(running) > most_waiting:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def load(self, splits: Sequence[Split], parse: Callable[[Batch], Item]) -> Dataset[Item]:
        items, sizes = [], Counter[int]()
        for partition, stored in self._read(splits, lambda batch: self.store.put(parse(batch)), small_results=True):
            items.append(stored)
            sizes[partition] += 1
        pa.default_memory_pool().release_unused()
        partitions = range(max(partition_numbers(splits), default=0) + 1)
        return LocalDataset(self, items, [sizes[number] for number in partitions])

    def scan(self, splits: Sequence[Split], summarise: Callable[[Batch], Result]) -> Result | None:
        return add_all(result for _, result in self._read(splits, summarise, small_results=True))

    def stream(self, splits: Sequence[Split], convert: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield `convert(batch)` for every batch, in order and in constant memory."""
        return (result for _, result in self._read(splits, convert, small_results=False))

    def _read(
        self, splits: Sequence[Split], function: Callable[[Batch], Result], small_results: bool
    ) -> Iterator[tuple[int, Result]]:
        def tasks() -> Iterator[tuple[int, Piece]]:
            for partition, split in zip(partition_numbers(splits), splits, strict=True):
                for piece in split.pieces():
                    if small_results or piece.size <= _LARGEST_BUFFERED_PIECE:
                        yield partition, piece
                    else:  # A huge row group is decoded here, so that its results never pile up.
                        yield from ((partition, Piece(partial(iter, [batch]), 0)) for batch in piece.batches())

        def run(task: tuple[int, Piece]) -> tuple[int, int, list[Result]]:
            partition, piece = task
            return partition, piece.size, [function(batch) for batch in piece.batches()]

        columns = max([self._needs.columns, *(split.columns for split in splits)])
        self._replan(replace(self._needs, columns=columns, open_pages=max([0, *(s.open_pages for s in splits)])))
        total = sum(split.size for split in splits) if all(split.exact_size for split in splits) else None
        done = 0
        for partition, size, results in self.in_order(run, tasks()):
            done += size
            self._reporter.progress("Reading", done, total, f"{done / 1e6:,.0f} MB")
            yield from ((partition, result) for result in results)


class LocalDataset(Generic[Item]):
    def __init__(self, engine: LocalEngine, items: list[StoredItem], partition_sizes: list[int]) -> None:
        self._engine, self._items, self._partition_sizes = engine, items, partition_sizes

    def _results(self, function: Callable[..., Result], args: tuple[Any, ...]) -> Iterator[Result]:
        def run(items: list[StoredItem]) -> list[Result]:
            return [function(stored.get(), *args) for stored in items]

        if len(self._items) == 1:
            return iter(run(self._items))
        length = self._engine.blocks_per_task(len(self._items))
        tasks = (self._items[start : start + length] for start in range(0, len(self._items), length))
        return chain.from_iterable(self._engine.in_order(run, tasks))

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        results = self._results(function, args)
        partitions = (add_all(islice(results, size)) for size in self._partition_sizes)
        return merge_tree(partitions, len(self._partition_sizes), self._engine.depth, add_all)

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return list(self._results(function, args))

    def transform(
        self, function: Callable[..., Result], each: Sequence[Any] | None, *args: Any, keep: bool = False
    ) -> Dataset[Result]:
        store, items = self._engine.store, deque(self._items)
        self._items = self._items if keep else []
        store.start_new_file()

        def convert(task: tuple[StoredItem, Any]) -> StoredItem:
            stored, own = task
            return store.replace(stored, lambda item: function(item, own, *args), keep)

        tasks = ((items.popleft(), own) for own in each or [None] * len(items))  # Each is let go as it is converted.
        converted = list(self._engine.in_order(convert, tasks))
        pa.default_memory_pool().release_unused()
        return LocalDataset(self._engine, converted, self._partition_sizes)

    def discard(self) -> None:
        while self._items:
            self._engine.store.forget(self._items.pop())
        self._engine.store.start_new_file()


@dataclass(frozen=True)
class ResidentBlocks(Generic[Item]):
    """A few blocks that stay in this process, whatever engine holds the rest of the data."""

    pool: Executor
    items: Sequence[Item]

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        each = map if len(self.items) == 1 else self.pool.map
        return add_all(each(lambda item: function(item, *args), self.items))
