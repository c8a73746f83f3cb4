"""The plain data that all layers share: arrays, batches of input, datasets, and expressions for export."""

from mlsgd_cli.data.arrays import Bools, Floats, Ints, as_arrow_columns, as_one_array, matches, to_bools
from mlsgd_cli.data.batch import (
    USUAL_FIRST_YEAR,
    Batch,
    Column,
    DateStyle,
    Fault,
    Kind,
    NumberStyle,
    OddRow,
    Origin,
    Place,
    Schema,
    Selection,
)
from mlsgd_cli.data.dataset import Dataset, Engine, Item, Piece, Result, Split, Summable, View, add, add_all
from mlsgd_cli.data.float32 import WRITTEN_DIGITS, float32_twin, with_float32_twins
from mlsgd_cli.data.grouping import group_starts
from mlsgd_cli.data.slots import Bases, SlotRules
