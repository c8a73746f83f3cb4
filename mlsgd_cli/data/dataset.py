"""The contract between engines and the work that runs on them, and how the results of that work are added."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

from mlsgd_cli.data.batch import Batch

Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Piece:
    """Input that one thread can parse alone."""

    batches: Callable[[], Iterator[Batch]]
    size: int


@dataclass(frozen=True)
class Split:
    """Input that one machine can read alone: a byte range, a row group, or a whole compressed file."""

    pieces: Callable[[], Iterator[Piece]]
    size: int
    exact_size: bool = True  # False when the pieces add up to more, as with compression.
    columns: int = 0
    open_pages: int = 0  # The bytes that its reader holds throughout.

    @classmethod
    def of_one_piece(cls, batches: Callable[[], Iterator[Batch]], size: int, open_pages: int = 0) -> "Split":
        return cls(partial(iter, [Piece(batches, size)]), size, open_pages=open_pages)

    def changed(self, change: Callable[[Batch], Batch]) -> "Split":
        """Return a split whose batches have gone through `change`."""
        return replace(self, pieces=partial(_changed_pieces, self.pieces, change))


def _changed_pieces(pieces: Callable[[], Iterator[Piece]], change: Callable[[Batch], Batch]) -> Iterator[Piece]:
    return (Piece(partial(_changed_batches, piece, change), piece.size) for piece in pieces())


def _changed_batches(piece: Piece, change: Callable[[Batch], Batch]) -> Iterator[Batch]:
    return map(change, piece.batches())


class Summable(Protocol[Item_co]):
    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        """Add up `function(item, *args)` over all items, in an order that only the input decides.

        Results need `+`; tuples are added element by element.
        """


class Dataset(Summable[Item_co], Protocol[Item_co]):
    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """Return `function(item, *args)` for each item, in order."""

    def transform(
        self, function: Callable[..., Result], each: Sequence[Any] | None, *args: Any, keep: bool = False
    ) -> "Dataset[Result]":
        """Make a dataset of `function(item, each[i], *args)`. Unless kept, this one is used up as that one grows."""

    def discard(self) -> None: ...


class Engine(Protocol):
    def load(self, splits: Sequence[Split], parse: Callable[[Batch], Item]) -> Dataset[Item]:
        """Read the input and keep `parse(batch)` for every batch."""

    def scan(self, splits: Sequence[Split], summarise: Callable[[Batch], Result]) -> Result | None:
        """Add up `summarise(batch)` without keeping the batches. Return None if there are none."""

    def reserve(self, solver_bytes: int, sum_bytes: int) -> None:
        """Set memory aside for a solver's vectors and for block sums of the given size, or refuse."""

    def check_files(self, sizes: Mapping[Path, int]) -> None:
        """Refuse files that are not the same wherever the work runs."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class View(Generic[Item]):
    """A dataset seen through a cheap change to each item."""

    dataset: Summable[Any]
    change: Callable[[Any], Item]

    def aggregate(self, function: Callable[..., Result], *args: Any) -> Result:
        return self.dataset.aggregate(partial(_through, self.change, function), *args)


def _through(change: Callable[[Any], Item], function: Callable[..., Result], item: Any, *args: Any) -> Result:
    return function(change(item), *args)


def add(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(add(*pair) for pair in zip(left, right, strict=True))
    return left + right


def add_all(parts: Iterable[Result]) -> Result:
    """Add up results in order. The sum of none is None."""
    return cast(Result, reduce(add, parts, None))
