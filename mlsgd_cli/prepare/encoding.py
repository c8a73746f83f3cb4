"""Encoding surveyed cells as the blocks that a solver reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.array_types import Ints
from mlsgd_cli.core.block import Block, is_dense, take_columns
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.loading import LabelledCells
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
    return replace(block, x=take_columns(block.x, columns))


@dataclass(frozen=True)
class _Used:
    columns: Ints

    def __add__(self, other: "_Used") -> "_Used":
        merged = np.concatenate([self.columns, other.columns])
        merged.sort(kind="stable")
        return _Used(_distinct(merged))


def _distinct(ascending: Ints) -> Ints:
    return ascending[np.diff(ascending, prepend=-1) > 0]


def _used(block: Block) -> _Used:
    x = block.x
    if is_dense(x):
        return _Used(np.arange(x.shape[1]))
    if x.shape[1] > 32 * x.nnz:
        return _Used(_distinct(np.sort(x.indices)))
    is_used = np.zeros(x.shape[1], bool)
    is_used[x.indices] = True
    return _Used(np.flatnonzero(is_used))
