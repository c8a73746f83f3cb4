"""Predictions on a cluster: a folder with a part file for each partition."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TypeAlias

from mlsgd_cli.columns.census import Census
from mlsgd_cli.core import Address
from mlsgd_cli.data import Batch, Engine
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.scoring.predictor import Predictor, announce_rows

_OpenPart: TypeAlias = Callable[[str], AbstractContextManager[BinaryIO]]
_MARKER, _MARKER_TEXT = "_SUCCESS", b"mlsgd predictions\n"  # Spark's own marker is empty.


def holds_only_parts(folder: Path) -> bool:
    """Tell whether the folder is an earlier run's output and nothing else, and so may be replaced."""
    names = {entry.name for entry in folder.iterdir()}
    is_marked = _MARKER in names and (folder / _MARKER).read_bytes() == _MARKER_TEXT
    return is_marked and all(re.fullmatch(r"part-\d{5}\.[a-z0-9.]+", name) for name in names - {_MARKER})


def predict_in_parts(runtime: Runtime, source: Input, predictor: Predictor, output: Output) -> int:
    """Have each worker of a cluster write its partitions' rows, as part files that sort in input order."""
    from mlsgd_cli.engine.cluster import ClusterEngine

    engine = runtime.engine
    assert isinstance(engine, ClusterEngine)
    with _parts_folder(output, engine) as open_part:
        parts = engine.each_partition(source.splits(predictor.reader.roles), partial(_write_part, predictor, open_part))
        total = sum(parts, Census())
        if not total.counts:
            _write(predictor, open_part, 0, iter([]))
    return announce_rows(runtime, source, predictor, total)


@contextmanager
def _parts_folder(output: Output, engine: Engine) -> Iterator[_OpenPart]:
    if isinstance(output.path, Address):
        from mlsgd_cli.io.s3.writing import gathered

        with gathered(output.path, _MARKER, _MARKER_TEXT) as open_part:
            yield open_part
        return
    with output.staged() as folder:
        folder.mkdir()
        (folder / _MARKER).write_bytes(_MARKER_TEXT)
        engine.check_files({folder / _MARKER: len(_MARKER_TEXT)})
        yield partial(_open_in, folder)


def _open_in(folder: Path, name: str) -> BinaryIO:
    return (folder / name).open("wb")


def _write_part(predictor: Predictor, open_part: _OpenPart, number: int, batches: Iterator[Batch]) -> Census:
    first = next(batches, None)
    return Census() if first is None else _write(predictor, open_part, number, chain([first], batches))


def _write(predictor: Predictor, open_part: _OpenPart, number: int, batches: Iterator[Batch]) -> Census:
    with open_part(f"part-{number:05}{predictor.writer.suffix}") as file:
        return predictor.write(map(predictor.convert, batches), file)
