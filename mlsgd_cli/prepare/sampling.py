"""Drawing --auto's sample from the training rows, wherever they are held."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mlsgd_cli.auto.sample import SearchSample, drawn, quotas
from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.combine import stacked
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.terms.frame import Frame

FOLDS = 5  # The last one checks. With --time-col it holds the latest rows.


def draw_sample(rows: Dataset[LabelledCells], classes: int, columns: int, seed: int, is_random: bool) -> SearchSample:
    by_block = rows.collect(_class_sizes, classes)
    sizes = np.sum(by_block, axis=0)
    wanted = quotas(sizes, columns)
    taken = rows.collect(_taken, classes, drawn(by_block, wanted, seed))
    cells, blocks = [cells for cells, _ in taken], [block for _, block in taken]
    is_checking = np.concatenate([block.fold == FOLDS - 1 for block in blocks])
    order = np.argsort(is_checking, kind="stable")
    whole, is_checking = _joined_blocks(blocks).take(order), is_checking[order]
    stands_for = (sizes / np.maximum(wanted, 1))[_strata(whole.y, classes)]
    weights = whole.weight * stands_for
    for side in is_checking, ~is_checking:
        weights[side] /= weights[side].sum()
        stands_for[side] *= sizes.sum() / stands_for[side].sum()
    frame = Frame(replace(_joined_cells(cells, order), weight=weights * ~is_checking))
    learning = int(np.count_nonzero(~is_checking))
    return SearchSample(frame, replace(whole, weight=weights), learning, stands_for, int(sizes.sum()), is_random)


def _strata(y: Floats, classes: int) -> Ints:
    return y.astype(np.intp) if classes else np.zeros(len(y), np.intp)


def _class_sizes(rows: LabelledCells, classes: int) -> Ints:
    return np.bincount(_strata(rows.y[rows.training_frame().is_counted], classes), minlength=max(classes, 1))


def _taken(rows: LabelledCells, classes: int, ranks: Sequence[Sequence[Ints]]) -> tuple[Cells, Block]:
    training, cells = np.flatnonzero(rows.training_frame().is_counted), rows.cells
    strata = _strata(rows.y[training], classes)
    chosen = np.sort(np.concatenate([training[strata == at][own] for at, own in enumerate(ranks[rows.number])]))
    texts = {
        name: Coded(coded.values.take(coded.codes[chosen]), np.arange(len(chosen)))
        for name, coded in cells.texts.items()
    }
    vectors = {name: x.take_rows(chosen) for name, x in cells.vectors.items()}
    some = replace(cells, numbers=cells.numbers[chosen], texts=texts, vectors=vectors, weight=cells.weight[chosen])
    return some, rows.block(Matrix(len(rows.y), 0)).take(chosen)


def _joined_blocks(blocks: Sequence[Block]) -> Block:
    def joined(field: str) -> Any:
        parts = [getattr(block, field) for block in blocks]
        return None if parts[0] is None else np.concatenate(parts)

    return Block(
        Matrix(sum(block.x.rows for block in blocks), 0), joined("y"), joined("weight"), offset=joined("offset")
    )


def _joined_cells(parts: Sequence[Cells], order: Ints) -> Cells:
    first = parts[0]
    numbers = np.asfortranarray(np.concatenate([cells.numbers for cells in parts])[order])
    texts = {
        name: Coded.of(pa.concat_arrays([cells.texts[name].values for cells in parts]).take(order), ())
        for name in first.texts
    }
    vectors = {name: stacked([cells.vectors[name] for cells in parts]).take_rows(order) for name in first.vectors}
    census = Census()
    for name, gaps in zip(first.number_names, np.isnan(numbers).sum(axis=0), strict=True):
        census.note(Finding.GAP, name, gaps)
    return replace(first, numbers=numbers, texts=texts, vectors=vectors, census=census)
