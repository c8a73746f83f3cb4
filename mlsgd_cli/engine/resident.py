"""A few blocks that stay in this process, whatever engine holds the rest of the data."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Generic

from mlsgd_cli.core.dataset import Item, Result
from mlsgd_cli.core.sums import add_all


@dataclass(frozen=True)
class ResidentBlocks(Generic[Item]):
    """A few blocks that stay in this process, whatever engine holds the rest of the data."""

    pool: Executor
    items: Sequence[Item]

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        each = map if len(self.items) == 1 else self.pool.map
        total: Result = add_all(each(lambda item: function(item, *args), self.items))
        return total
