"""The order in which block sums are added. Only the input and --aggregation-depth decide it, so all engines agree."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import TypeVar

from mlsgd_cli.data import Split

Part = TypeVar("Part")
_TYPICAL_SPLIT_BYTES = 4 << 20


def partition_numbers(splits: Sequence[Split]) -> list[int]:
    """Give each split a partition: runs of similar size, about as many as the square root of the number of blocks."""
    total = sum(split.size + 1 for split in splits)
    count = 8 * max(1, round(math.sqrt(total / _TYPICAL_SPLIT_BYTES) / 8))
    starts = [0, *accumulate(split.size + 1 for split in splits)][:-1]
    shares = [start * count // total for start in starts]
    numbers = {share: number for number, share in enumerate(dict.fromkeys(shares))}
    return [numbers[share] for share in shares]


def merge_tree(parts: Iterable[Part], count: int, depth: int, merge: Callable[[Iterator[Part]], Part]) -> Part:
    """Merge `count` parts in at most `depth` levels. Parts are drawn as needed, so few are alive at once."""
    fan_in = max(2, math.ceil(count ** (1 / depth)))
    level = iter(parts)
    while count > fan_in:
        count = math.ceil(count / fan_in)
        level = _groups(level, count, fan_in, merge)
    return merge(level)


def _groups(parts: Iterator[Part], count: int, size: int, merge: Callable[[Iterator[Part]], Part]) -> Iterator[Part]:
    return (merge(islice(parts, size)) for _ in range(count))
