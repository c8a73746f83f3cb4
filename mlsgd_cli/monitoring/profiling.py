"""Summarising the training rows, for `drift` and the range warning.

Shares come from a sample that is picked by the rows' ranks, so files, threads and workers play no part in it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.core.array_types import Bools, Floats, Ints
from mlsgd_cli.core.batch import Kind
from mlsgd_cli.core.dataset import Dataset
from mlsgd_cli.loading import LabelledCells
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.indexing import positions_in, row_ranges
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, Range
from mlsgd_cli.metrics.scored import without_round_off
from mlsgd_cli.metrics.seen import SeenValues
from mlsgd_cli.model import Model
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.hashed import HashKey
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.term import ColumnTerm
from mlsgd_cli.terms.text import Text
from mlsgd_cli.training.folds import HELD_OUT

Observed: TypeAlias = Floats | Coded
SCORE = "score"
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 1000, 2_000_000
_MOST_LEVELS, _LEAST_LEVEL_ROWS = 20, 10
_MOST_SLOTS = 100
_SURE_MARGIN = 40.0  # In place of an infinite intercept.


def profile_columns(rows: Dataset[LabelledCells], design: Design) -> Profile:
    aspects = _aspects(design)
    if not aspects:
        return Profile(())
    numeric = [name for name, aspect in aspects.items() if aspect is Aspect.NUMBERS]
    textual = [name for name, aspect in aspects.items() if aspect is not Aspect.NUMBERS]
    size = min(max(_SAMPLE_CELLS // len(aspects), _LEAST_SAMPLE_ROWS), _SAMPLE_ROWS)
    samples, lows, highs, texts = zip(
        *_sampled(rows, LabelledCells.is_training, size, _cells_of, numeric, textual), strict=True
    )
    columns, extremes = {}, (np.fmin.reduce(lows).tolist(), np.fmax.reduce(highs).tolist())
    for name, values, lowest, highest in zip(numeric, np.hstack(samples), *extremes, strict=True):
        found = Distribution.of_numbers(name, values)
        columns[name] = replace(found, range=found.range and Range(lowest, highest, found.range.width))
    for name, *parts in zip(textual, *texts, strict=True):
        coded = Coded.of(pa.concat_arrays(parts), design.null_values)
        columns[name] = _distribution(name, aspects[name], observed_text(coded, aspects[name]))
    if keys := hash_keys(design):
        for name, (seen, cells) in zip(keys, rows.aggregate(_seen_values, list(keys.values())), strict=True):
            columns[name] = replace(columns[name], seen=seen if seen.can_tell(cells) else None)
    return Profile(tuple(columns[name] for name in aspects))


def hash_keys(design: Design) -> dict[str, HashKey]:
    """By column, for those whose levels no term lists."""
    listed = {term.column for term in design.everything if isinstance(term, Levels)}
    return {term.column: term for term in design.everything if isinstance(term, HashKey) and term.column not in listed}


def hashes_of(key: HashKey, frame: Frame) -> tuple[Ints, Bools]:
    """Each row's hash, and whether its cell is filled."""
    coded = frame.coded(key.column)
    return key.encode(frame).codes(), coded.is_filled[coded.codes]


def with_scores(model: Model, blocks: Dataset[Block], baseline: Floats) -> Model:
    """The fitted model, with the rest of its profile: its scores, and the parts of its vectors that matter most."""
    places = _weightiest_slots(model)
    slots = model.weights.columns[places].tolist()
    sampled, parts = zip(*_sampled(blocks, _is_fitted, _SAMPLE_ROWS, _scores_and_slots, model, places), strict=True)
    named = zip(model.design.names(slots), np.hstack(parts), slots, strict=True)
    of_slots = [replace(Distribution.of_numbers(name, values), slot=slot) for name, values, slot in named]
    scores = observed_scores(model, np.hstack(sampled))
    score = _distribution(SCORE, Aspect.LEVELS if isinstance(scores, Coded) else Aspect.NUMBERS, scores)
    intercepts = np.nan_to_num(baseline, posinf=_SURE_MARGIN, neginf=-_SURE_MARGIN).tolist()
    columns = model.profile.columns if model.profile else ()
    return replace(model, profile=Profile((*columns, *of_slots), score, tuple(intercepts)))


def observed_text(cells: Coded, aspect: Aspect) -> Observed:
    if aspect is Aspect.LEVELS:
        return cells
    lengths = pc.utf8_length(cells.trimmed).to_numpy()
    return np.where(lengths > 0, lengths, np.nan)[cells.codes]


def scores_of(model: Model, x: Matrix) -> Floats | Ints:
    """The probability, the prediction or an SVM's margin, without any offset. Of many classes, the likeliest."""
    if model.labels and model.classes != 2:
        likeliest = [model.margins(x.take_rows(rows)).argmax(axis=0) for rows in row_ranges(x.rows, model.classes)]
        return np.concatenate([np.arange(0), *likeliest])
    probabilities = model.family.probabilities(margins := model.margins(x))
    return without_round_off(model.family.mean(margins) if probabilities is None else probabilities[1])


def observed_scores(model: Model, scores: Any) -> Observed:
    return Coded(pa.array(model.labels.names, pa.string()), scores) if model.labels and model.classes != 2 else scores


def observed_slots(model: Model, x: Matrix, slots: Sequence[int]) -> Iterator[Floats]:
    """`x` holds the columns of the model's weights, and `slots` ascend."""
    return x.take_columns(positions_in(model.weights.columns, np.array(slots, np.int64))[0]).columns()


def _aspects(design: Design) -> dict[str, Aspect]:
    """A column that is read in several ways is watched in the first of these."""
    order, aspects = [Aspect.NUMBERS, Aspect.GAPS, Aspect.LENGTHS, Aspect.LEVELS], dict[str, Aspect]()
    for term in design.everything:
        for column in term.inputs if isinstance(term, ColumnTerm) else ():
            if column.kind is not Kind.VECTOR:
                fits = [column.kind is Kind.NUMBER, term.reads_dates, isinstance(term, Text), True]
                aspects[column.name] = min(
                    order[fits.index(True)], aspects.get(column.name, order[-1]), key=order.index
                )
    return aspects


def _distribution(name: str, aspect: Aspect, values: Observed) -> Distribution:
    if not isinstance(values, Coded):
        return Distribution.of_numbers(name, values, aspect)
    is_filled = values.is_filled[values.codes]
    commonest = LevelCounts.of(values, is_filled, _MOST_LEVELS).by_value()[0].most_frequent()
    kept = {level: rows for level, rows in commonest.items() if rows >= _LEAST_LEVEL_ROWS}
    filled = int(is_filled.sum())
    counts = *kept.values(), filled - sum(kept.values()), len(is_filled) - filled
    return Distribution(name, aspect, counts, levels=tuple(kept))


def _weightiest_slots(model: Model) -> Ints:
    """As ascending places among the columns of the weights."""
    design, weights = model.design, model.weights
    is_vector = np.array([any(column.kind is Kind.VECTOR for column in term.inputs) for term in design.terms])
    if not is_vector.any():
        return np.arange(0)
    sizes = np.abs(weights.standardised).max(axis=0) * is_vector[design.owners(weights.columns)]
    places = np.argpartition(-sizes, _MOST_SLOTS)[:_MOST_SLOTS] if len(sizes) > _MOST_SLOTS else np.arange(len(sizes))
    return np.sort(places[sizes[places] > 0])


def _sampled(
    data: Dataset[Any], counts: Callable[[Any], Bools], size: int, take: Callable[..., Any], *args: Any
) -> Any:
    """`take(item, rows that count, positions picked, *args)` for each item."""
    numbers, sizes = zip(*data.collect(_numbered_count, counts), strict=True)
    starts = np.cumsum([0, *sizes])
    ranks = np.sort(np.random.default_rng(0).choice(starts[-1], min(size, starts[-1]), replace=False, shuffle=False))
    parts = np.split(ranks, ranks.searchsorted(starts[1:-1]))
    picks = {number: part - start for number, part, start in zip(numbers, parts, starts, strict=False)}
    return data.collect(_taken, counts, picks, take, args)


def _numbered_count(item: LabelledCells | Block, counts: Callable[[Any], Bools]) -> tuple[int, int]:
    return item.number, int(np.count_nonzero(counts(item)))


def _taken(
    item: Any, counts: Callable[[Any], Bools], picks: dict[int, Ints], take: Callable[..., Any], args: Any
) -> Any:
    is_counted = counts(item)
    return take(item, is_counted, np.flatnonzero(is_counted)[picks[item.number]], *args)


def _is_fitted(block: Block) -> Bools:
    return np.ones(len(block.y), bool) if block.fold is None else block.fold != HELD_OUT


def _cells_of(
    rows: LabelledCells, is_training: Bools, picked: Ints, numeric: list[str], textual: list[str]
) -> tuple[Any, ...]:
    """The picked numbers, the extremes of all training rows, and the picked texts."""
    frame = Frame(rows.cells)
    if tuple(numeric) == rows.cells.number_names:
        numbers = rows.cells.numbers.T
    else:
        numbers = np.array([frame.numbers(name) for name in numeric]).reshape(len(numeric), frame.rows)
    training = numbers if is_training.all() else numbers.compress(is_training, axis=1)
    extremes = (extreme.reduce(training, axis=1, initial=np.nan) for extreme in (np.fmin, np.fmax))
    texts = [coded.values.take(coded.codes[picked]) for coded in map(frame.coded, textual)]
    return numbers.take(picked, axis=1), *extremes, texts


def _seen_values(rows: LabelledCells, keys: list[HashKey]) -> tuple[tuple[SeenValues, int], ...]:
    """Each with the number of cells that it is of."""
    frame, is_training = Frame(rows.cells), rows.is_training()
    counted = (hashes[is_filled & is_training] for hashes, is_filled in (hashes_of(key, frame) for key in keys))
    return tuple((SeenValues.of(hashes), len(hashes)) for hashes in counted)


def _scores_and_slots(block: Block, _: Bools, picked: Ints, model: Model, places: Ints) -> tuple[Any, Floats]:
    x = block.take(picked).x
    return scores_of(model, x), x.take_columns(places).to_dense().T
