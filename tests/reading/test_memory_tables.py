"""Tables that the caller holds are read as the same table in a file is."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mlsgd_cli.columns.roles import training_roles
from mlsgd_cli.core.errors import InputError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.data.batch import Kind, NumberStyle, Selection
from mlsgd_cli.io.arrow import MemoryTable
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.values import InMemory


def opened(*parts):
    return MemoryTable(InMemory(*parts), NumberStyle())


def batches(table, **selection):
    splits = table.splits(Selection(**selection))
    return [batch for split in splits for piece in split.pieces() for batch in piece.batches()]


def test_types_keep_their_meaning():
    views = pa.array(["a", "b"], pa.string_view())
    columns = {
        "nullable": (pa.array([1, None]), Kind.NUMBER, [1.0, None]),
        "decimal": (pa.array([Decimal("0.1"), Decimal("2.3")]), Kind.NUMBER, [0.1, 2.3]),
        "flag": (pa.array([True, None]), Kind.TEXT, ["true", None]),
        "view": (views, Kind.TEXT, ["a", "b"]),
        "coded": (pa.DictionaryArray.from_arrays([1, None], views), Kind.TEXT, ["b", None]),
        "day": (pa.array([datetime.date(2024, 3, 4), None]), Kind.DATE, ["2024-03-04", None]),
    }
    table = opened(pa.table({name: column[0] for name, column in columns.items()}))
    for position, (name, (_, kind, values)) in enumerate(columns.items()):
        role = "numbers" if kind is Kind.NUMBER else "texts"
        assert table.schema.columns[position].kind is kind
        assert getattr(batches(table, **{role: {name: position}})[0], role)[name].to_pylist() == values


def test_doubles_are_not_copied_and_rows_are_numbered_through():
    values = np.arange(300_000.0)
    found = batches(opened(pa.table({"x": values})), numbers={"x": 0})
    assert len(found) > 1
    assert all(np.shares_memory(batch.numbers["x"].to_numpy(), values) for batch in found)
    assert str(found[-1].locate(found[-1].rows - 1)) == "the table, row 300000"


def test_the_index_is_left_out_and_categories_of_numbers_are_levels():
    frame = pd.DataFrame({"zip": pd.Categorical([10, 20]), "label": [0, 1]}, pd.Index([7, 3], name="row"))
    reporter = Reporter()
    roles = training_roles([opened(pa.table(frame)).schema], ColumnOptions(), True, False, reporter)
    assert [(column.name, column.kind) for column in roles.features] == [("zip", Kind.TEXT)]
    assert not roles.undecided
    assert "'row'" in reporter.warnings[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_a_matrix_is_a_vector_column(form):
    x = np.array([[1, 0], [0, 2], [3, 4]], np.float32)
    read = batches(opened(pa.table({"label": [0, 1, 0]}), {"v": form(x)}), vectors={"v": 1})[0].vectors["v"]
    assert_array_equal(read.to_dense(), x)
    x[2, 0] = np.nan
    with pytest.raises(InputError, match="row 3"):
        batches(opened(None, {"v": form(x)}), vectors={"v": 0})
