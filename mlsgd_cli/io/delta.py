"""Delta tables. `deltalake` replays the log, and the live files are then read as any Parquet is."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice, takewhile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from mlsgd_cli.core.errors import DataError, listing
from mlsgd_cli.core.extras import require_extra
from mlsgd_cli.core.locations import Address, Location, location
from mlsgd_cli.io.folders import FolderValues

# The last two change nothing until a table uses them, which is checked apart.
_HONOURED = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors", "columnMapping"}
_REWRITES = {"DELETE", "UPDATE", "MERGE", "OPTIMIZE", "RESTORE", "TRUNCATE", "REORG"}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One version of a table."""

    name: str
    version: int
    identity: str
    fields: pa.Schema
    partition_columns: tuple[str, ...]
    files: dict[str, FolderValues]  # By path within the table, oldest first.
    last_rewrite: Callable[[], int | None]  # The version in which rows were last moved, changed or removed.

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.files)

    def paths_at(self, name: str) -> list[str]:
        """The live files that a file or folder inside the table stands for."""
        within = os.path.relpath(name, self.name)
        rest = islice(self._in_order, bisect_left(self._in_order, f"{within}/"), None)
        return [within] if within in self.files else list(takewhile(lambda path: path.startswith(f"{within}/"), rest))


def open_snapshot(name: str, version: int | None) -> Snapshot:
    require_extra("delta", f"The Delta table {name}", "deltalake")
    from deltalake import DeltaTable

    place = location(name)
    with _failures(place):
        if isinstance(place, Address):
            table = DeltaTable(name, storage_options=_storage_options(place))
        else:
            table = DeltaTable(place.absolute())
        if version is not None and version > table.version():
            raise DataError(f"The Delta table {name} has no version {version}. Its latest is {table.version()}.")
        if version is not None:
            table.load_as_version(version)
        actions = pa.table(table.get_add_actions())
        _refuse_features(name, table, actions)
        fields, partitioning = pa.schema(table.schema().to_arrow()), tuple(table.metadata().partition_columns)
    if not actions.num_rows:
        raise DataError(f"{name}: version {table.version()} of the Delta table has no rows.")
    actions = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    paths = [unquote(path) for path in actions["path"].to_pylist()]
    if any(re.match(r"/|\.\./|[a-z0-9]+:/", path) for path in paths):
        raise DataError(f"The Delta table {name} is a shallow clone, whose files lie elsewhere. Read a deep clone.")
    partitions = actions["partition"].combine_chunks() if partitioning else None
    values = {key: partitions.field(key).cast(pa.string()).to_pylist() for key in partitioning if partitions}
    files: dict[str, FolderValues] = {path: {key: values[key][at] for key in values} for at, path in enumerate(paths)}
    rewrite = cache(partial(_last_rewrite, place, table))
    return Snapshot(name, table.version(), str(table.metadata().id), fields, partitioning, files, rewrite)


def _refuse_features(name: str, table: Any, actions: pa.Table) -> None:
    features = set(table.protocol().reader_features or ())
    used = [f"the feature {listing([feature])}" for feature in sorted(features - _HONOURED - {"variantType"})]
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        used.append("column mapping")
    vectors = actions["deletion_vector"] if "deletion_vector" in actions.column_names else None
    if "deletionVectors" in features and (vectors is None or vectors.null_count < len(vectors)):
        used.append("deletion vectors")
    if used:
        raise DataError(
            f"The Delta table {name} uses {' and '.join(used)}, which mlsgd cannot honour. "
            "Copy it to a table without that, or to plain Parquet."
        )


def _last_rewrite(place: Location, table: Any) -> int | None:
    with _failures(place):
        for commit in table.history():
            operation, settings = commit.get("operation", ""), commit.get("operationParameters") or {}
            replaces = settings.get("mode") == "Overwrite" or settings.get("outputMode") == "Complete"
            if replaces or operation in _REWRITES or "REPLACE TABLE" in operation:
                return int(commit["version"])
    return None


def _storage_options(address: Address) -> dict[str, str]:
    from mlsgd_cli.io.s3 import store

    server, seconds = store.Store.of(address), store.PATIENCE_SECONDS
    options = {
        "aws_region": server.region,
        "connect_timeout": f"{seconds}s",
        "timeout": f"{3 * seconds}s",  # For a whole request, which may be for a large checkpoint.
        "max_retries": str(store.ATTEMPTS - 1),
        "retry_timeout": f"{3 * seconds}s",
    }
    if server.endpoint:
        options |= {"aws_endpoint_url": server.endpoint, "allow_http": "true"}
        options |= server.keys or {"aws_skip_signature": "true"}
    return options


@contextmanager
def _failures(place: Location) -> Iterator[None]:
    """The library raises its own errors, OSError, ValueError or a bare Exception, depending on the layer."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(error)).split())
        if isinstance(place, Address):
            from mlsgd_cli.io.s3.store import unreachable, without_secrets

            if re.search(r"Generic S3 error|Error performing|privileges|credentials", reason):
                raise unreachable(place, error) from None
            reason = without_secrets(error)
        raise DataError(f"Cannot read the Delta table {place}: {reason.rstrip('.')}.") from None
