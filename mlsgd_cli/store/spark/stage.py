"""One saved Spark object: a line of JSON, and perhaps a row of Parquet. Folders are mappings from path to bytes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from mlsgd_cli.core import InputError
from mlsgd_cli.store.spark.structs import read_table, write_table

Files: TypeAlias = Mapping[str, bytes]
PACKAGE = "org.apache.spark."
_LAYOUT = "3.5.0"  # Spark picks its reader by this.


def under(files: Files, folder: str) -> dict[str, bytes]:
    return {name.removeprefix(folder): content for name, content in files.items() if name.startswith(folder)}


@dataclass(frozen=True)
class Stage:
    files: Files

    @cached_property
    def metadata(self) -> dict[str, Any]:
        lines = [line for content in under(self.files, "metadata/").values() for line in content.splitlines()]
        if not lines:
            raise InputError("it has no metadata, so it is not a saved model")
        return dict(json.loads(lines[0]))

    @property
    def kind(self) -> str:
        return str(self.metadata["class"]).removeprefix(PACKAGE)

    @cached_property
    def params(self) -> dict[str, Any]:
        return dict(self.metadata.get("defaultParamMap", {}) | self.metadata.get("paramMap", {}))

    @cached_property
    def row(self) -> dict[str, pa.Scalar]:
        tables = [table for table in map(read_table, under(self.files, "data/").values()) if len(table)]
        if [len(table) for table in tables] != [1]:
            raise ValueError(f"{sum(map(len, tables))} rows of data where there should be one")
        return {name: tables[0][name][0] for name in tables[0].column_names}

    def column_pairs(self) -> list[tuple[str, str]]:
        """Pair the input columns with their outputs, from the singular or the plural parameters."""
        if "inputCols" in self.params:
            return list(zip(self.params["inputCols"], self.params["outputCols"], strict=True))
        return [(self.params["inputCol"], self.params["outputCol"])]


def stage_files(
    kind: str, uid: str, params: Mapping[str, Any], row: Mapping[str, pa.Array] | None = None, **extra: Any
) -> dict[str, bytes]:
    """Encode one Spark object as files. The timestamp is fixed, so that the same model is the same bytes."""
    metadata = {"class": PACKAGE + kind, "timestamp": 0, "sparkVersion": _LAYOUT, "uid": uid}
    try:
        line = json.dumps(metadata | {"paramMap": params, "defaultParamMap": {}} | extra, allow_nan=False)
    except ValueError as error:
        raise InputError("The model cannot be saved, since some of its numbers are NaN or have overflowed.") from error
    data = {"data/part-00000.parquet": write_table(row)} if row else {}
    return {"metadata/part-00000": line.encode() + b"\n"} | data
