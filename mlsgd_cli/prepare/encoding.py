"""Encoding surveyed cells as the blocks that a solver reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.array_types import Ints
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.indexing import distinct
from mlsgd_cli.model import Model
from mlsgd_cli.prepare.survey import Survey
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame


def encode(
    survey: Survey, design: Design, model_for: Callable[[Ints | None], Model], *, keeps_cells: bool
) -> tuple[Model, Dataset[Block]]:
    """Returns an unfitted model, and blocks without the features that no row fills.

    `model_for` gets the features that remain, or None for all. It is called as soon as they are known, so that it can
    refuse them, or set memory aside, before the blocks are made.
    """
    if not any(term.has_empty_slots(survey.findings) for term in design.terms):
        return model_for(None), survey.rows.transform(_encoded, None, design, keep=keeps_cells)
    blocks = survey.rows.transform(_encoded, None, design, keep=keeps_cells)
    used = blocks.aggregate(_used).columns
    columns = used if len(used) else np.arange(1)
    return model_for(columns), blocks.transform(narrowed, None, columns)


def _encoded(rows: LabelledCells, _: None, design: Design) -> Block:
    return rows.block(design.encode(Frame(rows.cells))).labelled()


def narrowed(block: Block, _: None, columns: Ints) -> Block:
    return replace(block, x=block.x.take_columns(columns))


@dataclass(frozen=True)
class _UsedColumns:
    columns: Ints

    def __add__(self, other: "_UsedColumns") -> "_UsedColumns":
        return _UsedColumns(distinct(np.append(self.columns, other.columns)))


def _used(block: Block) -> _UsedColumns:
    x = block.x
    is_full = 0 < x.size == x.rows * x.width  # Leaving columns out of such a block would save nothing.
    return _UsedColumns(np.arange(x.width) if is_full else x.used_columns())
