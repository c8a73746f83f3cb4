"""Drawing --auto's sample from the training rows, wherever they are held."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mlsgd_cli.auto.sample import SearchSample, drawn, quotas
from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.data import Ints
from mlsgd_cli.loading import LabelledCells, are_training
from mlsgd_cli.matrix import Block, Matrix, stacked
from mlsgd_cli.prepare.folds import class_sizes, strata_of
from mlsgd_cli.prepare.survey import Survey
from mlsgd_cli.terms import Frame

FOLDS = 5  # The last one checks. With --time-col it holds the latest rows.


def draw_sample(survey: Survey, columns: int, seed: int, *, is_random: bool) -> SearchSample:
    """Draw a stratified sample with its checking rows last, each row weighted by how many others it stands for."""
    by_block = survey.rows.collect(_class_sizes, survey.labels)
    sizes = np.sum(by_block, axis=0)
    wanted = quotas(sizes, columns)
    cells, blocks = zip(*survey.rows.collect(_taken, survey.labels, drawn(by_block, wanted, seed)), strict=True)
    is_checking = np.concatenate([block.fold == FOLDS - 1 for block in blocks])
    order = np.argsort(is_checking, kind="stable")
    is_checking = is_checking[order]
    y = np.concatenate([block.y for block in blocks])[order]
    offsets = [block.offset for block in blocks if block.offset is not None]
    stands_for = (sizes / np.maximum(wanted, 1))[strata_of(y, survey.labels)]
    weights = np.concatenate([block.weight for block in blocks])[order] * stands_for
    for side in is_checking, ~is_checking:
        weights[side] /= weights[side].sum()
        stands_for[side] *= sizes.sum() / stands_for[side].sum()
    frame = Frame(replace(_joined_cells(cells, order), weight=weights * ~is_checking))
    learning = int(np.count_nonzero(~is_checking))
    rows = Block(Matrix(len(y), 0), y, weights, offset=np.concatenate(offsets)[order] if offsets else None)
    return SearchSample(frame, rows, learning, stands_for, int(sizes.sum()), is_random)


def _class_sizes(rows: LabelledCells, labels: Labels | None) -> Ints:
    return class_sizes(rows.y[are_training(rows)], labels)


def _taken(rows: LabelledCells, labels: Labels | None, ranks: Sequence[Sequence[Ints]]) -> tuple[Cells, Block]:
    """Take the training rows that have these ranks within their batch and class."""
    cells = rows.cells
    training = np.flatnonzero(are_training(rows))
    strata = strata_of(rows.y[training], labels)
    chosen = np.sort(np.concatenate([training[strata == k][picks] for k, picks in enumerate(ranks[rows.number])]))
    texts = {
        name: Coded(coded.values.take(coded.codes[chosen]), np.arange(len(chosen)))
        for name, coded in cells.texts.items()
    }
    vectors = {name: x.take_rows(chosen) for name, x in cells.vectors.items()}
    some = replace(cells, numbers=cells.numbers[chosen], texts=texts, vectors=vectors, weight=cells.weight[chosen])
    return some, rows.block(Matrix(len(rows.y), 0)).take(chosen)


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
