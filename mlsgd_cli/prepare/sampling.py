"""Drawing --auto's sample from the training rows, wherever they are held."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mlsgd_cli.auto.repeats import originals
from mlsgd_cli.auto.sample import SearchSample, drawn, quotas
from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.labels import Labels
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.loading import LabelledCells, are_training
from mlsgd_cli.matrix import Block, Matrix, stacked
from mlsgd_cli.prepare.folds import class_sizes, strata_of
from mlsgd_cli.prepare.survey import Survey
from mlsgd_cli.terms import Frame

FOLDS = 5  # The last one checks. With --time-col it holds the latest rows.


def draw_sample(survey: Survey, columns: int, seed: int, *, is_random: bool) -> SearchSample:
    """Draw a stratified sample with its checking rows last, each row weighted by how many others it stands for.

    Its classes are numbered among those that occur.
    """
    by_block = survey.rows.collect(_class_sizes, survey.labels)
    sizes = np.sum(by_block, axis=0)
    wanted = quotas(sizes, columns)
    parts, blocks = zip(*survey.rows.collect(_taken, survey.labels, drawn(by_block, wanted, seed)), strict=True)
    cells, y = _joined_cells(parts), np.concatenate([block.y for block in blocks])
    offsets = [block.offset for block in blocks if block.offset is not None]
    strata = strata_of(y, survey.labels)
    stands_for = (sizes / np.maximum(wanted, 1))[strata]
    weights = np.concatenate([block.weight for block in blocks]) * stands_for
    is_checking = np.concatenate([block.fold == FOLDS - 1 for block in blocks])
    kept = np.arange(len(y))
    if (firsts := originals(cells, y)) is not None:
        kept = np.unique(firsts)
        weights, stands_for = (np.bincount(firsts, values, len(y)) for values in (weights, stands_for))
    # A class must be learned before it can be checked.
    is_checking &= np.isin(strata, strata[kept][~is_checking[kept]])
    order = kept[np.argsort(is_checking[kept], kind="stable")]
    weights, learning = weights[order], int(np.count_nonzero(~is_checking[kept]))
    for side in np.split(weights, [learning]):
        side /= side.sum()
    frame = Frame(_reordered(cells, order, weights * (np.arange(len(order)) < learning)))
    targets = (np.cumsum(sizes > 0) - 1.0)[strata] if survey.labels else y
    rows = Block(
        Matrix(len(order), 0), targets[order], weights, offset=np.concatenate(offsets)[order] if offsets else None
    )
    return SearchSample(frame, rows, learning, stands_for[order], int(sizes.sum()), is_random, len(y) / len(order))


def _class_sizes(rows: LabelledCells, labels: Labels | None) -> Ints:
    return class_sizes(rows.y[are_training(rows)], labels)


def _taken(rows: LabelledCells, labels: Labels | None, ranks: Sequence[Sequence[Ints]]) -> tuple[Cells, Block]:
    """Take the training rows that have these ranks within their batch and class."""
    cells = rows.cells
    training = np.flatnonzero(are_training(rows))
    strata = strata_of(rows.y[training], labels)
    chosen = np.sort(np.concatenate([training[strata == k][picks] for k, picks in enumerate(ranks[rows.number])]))
    texts = {name: replace(coded, codes=coded.codes[chosen]) for name, coded in cells.texts.items()}
    texts = {name: _occurring(coded) for name, coded in texts.items()}
    vectors = {name: x.take_rows(chosen) for name, x in cells.vectors.items()}
    some = replace(cells, numbers=cells.numbers[chosen], texts=texts, vectors=vectors, weight=cells.weight[chosen])
    return some, rows.block(Matrix(len(rows.y), 0)).take(chosen)


def _occurring(coded: Coded) -> Coded:
    return Coded.of(pa.DictionaryArray.from_arrays(coded.codes.astype(np.int32), coded.values), coded.null_values)


def _joined_cells(parts: Sequence[Cells]) -> Cells:
    first = parts[0]
    texts = {}
    for name, coded in first.texts.items():
        by_part = [cells.texts[name].values.take(cells.texts[name].codes) for cells in parts]
        texts[name] = Coded.of(pa.concat_arrays(by_part), coded.null_values)
    vectors = {name: stacked([cells.vectors[name] for cells in parts]) for name in first.vectors}
    return replace(first, numbers=np.concatenate([cells.numbers for cells in parts]), texts=texts, vectors=vectors)


def _reordered(cells: Cells, order: Ints, weights: Floats) -> Cells:
    numbers = cells.numbers.T.take(order, axis=1).T
    texts = {name: replace(coded, codes=coded.codes[order]) for name, coded in cells.texts.items()}
    vectors = {name: x.take_rows(order) for name, x in cells.vectors.items()}
    census = Census()
    for name, gaps in zip(cells.number_names, np.isnan(numbers).sum(axis=0), strict=True):
        census.note(Finding.GAP, name, gaps)
    return replace(cells, numbers=numbers, texts=texts, vectors=vectors, census=census, weight=weights)
