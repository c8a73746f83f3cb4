"""Summarising the training rows, for `drift` and the range warning.

Shares come from a sample that is picked by the rows' ranks, so files, threads and workers play no part in it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.levels import Coded, LevelCounts
from mlsgd_cli.data import Dataset, Floats, Ints, Kind
from mlsgd_cli.loading import LabelledCells, are_training
from mlsgd_cli.matrix import Block, Matrix, row_ranges
from mlsgd_cli.metrics.profile import Aspect, Distribution, Profile, Range
from mlsgd_cli.metrics.scored import without_round_off
from mlsgd_cli.metrics.seen import SeenValues
from mlsgd_cli.model import Model
from mlsgd_cli.terms import ColumnTerm, Design, Frame, HashKey, Levels, Text

Observed: TypeAlias = Floats | Coded
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 1000, 2_000_000
_MOST_LEVELS, _LEAST_LEVEL_ROWS = 20, 10
_MOST_SLOTS = 100
_PRECEDENCE = (Aspect.NUMBERS, Aspect.GAPS, Aspect.LENGTHS, Aspect.LEVELS)
_SURE_MARGIN = 40.0  # In place of an infinite intercept.


def profile_columns(rows: Dataset[LabelledCells], design: Design) -> Profile:
    """Record the distribution of each column that the design reads, but for vectors."""
    aspects = _aspects(design)
    if not aspects:
        return Profile(())
    numeric = [name for name, aspect in aspects.items() if aspect is Aspect.NUMBERS]
    textual = [name for name, aspect in aspects.items() if aspect is not Aspect.NUMBERS]
    size = min(max(_SAMPLE_CELLS // len(aspects), _LEAST_SAMPLE_ROWS), _SAMPLE_ROWS)
    picks = _picks(rows.collect(_training_rows), size)
    samples, lows, highs, texts = zip(*rows.collect(_sampled_cells, picks, numeric, textual), strict=True)
    extremes = np.fmin.reduce(lows).tolist(), np.fmax.reduce(highs).tolist()
    columns = {}
    for name, values, lowest, highest in zip(numeric, np.hstack(samples), *extremes, strict=True):
        sampled = Distribution.of_numbers(name, values)
        extent = Range(lowest, highest, sampled.range.width) if sampled.range else None
        columns[name] = replace(sampled, range=extent)
    for name, *parts in zip(textual, *texts, strict=True):
        coded = Coded.of(pa.concat_arrays(parts), design.null_values)
        columns[name] = _distribution(name, aspects[name], observed_text(coded, aspects[name]))
    if keys := hash_keys(design):
        for name, (seen, cells) in zip(keys, rows.aggregate(_seen_values, list(keys.values())), strict=True):
            columns[name] = replace(columns[name], seen=seen if seen.can_tell(cells) else None)
    return Profile(tuple(columns[name] for name in aspects))


def hash_keys(design: Design) -> dict[str, HashKey]:
    """Return the hashing of each column whose levels no term lists."""
    listed = {term.column for term in design.everything if isinstance(term, Levels)}
    return {term.column: term for term in design.everything if isinstance(term, HashKey) and term.column not in listed}


def with_scores(model: Model, blocks: Dataset[Block], baseline: Floats) -> Model:
    """Complete a fitted model's profile with its scores, and with the features of its vectors that matter most."""
    places = _largest_slots(model)
    slots = model.weights.columns[places].tolist()
    picks = _picks(blocks.collect(_training_rows), _SAMPLE_ROWS)
    sampled, parts = zip(*blocks.collect(_scores_and_slots, picks, model, places), strict=True)
    named = zip(model.design.names(slots), np.hstack(parts), slots, strict=True)
    of_slots = [replace(Distribution.of_numbers(name, values), slot=slot) for name, values, slot in named]
    scores = observed_scores(model, np.hstack(sampled))
    score = _distribution("score", Aspect.LEVELS if isinstance(scores, Coded) else Aspect.NUMBERS, scores)
    intercepts = np.nan_to_num(baseline, posinf=_SURE_MARGIN, neginf=-_SURE_MARGIN).tolist()
    columns = model.profile.columns if model.profile else ()
    return replace(model, profile=Profile((*columns, *of_slots), score, tuple(intercepts)))


def observed_text(cells: Coded, aspect: Aspect) -> Observed:
    if aspect is Aspect.LEVELS:
        return cells
    lengths = pc.utf8_length(cells.trimmed).to_numpy()
    return np.where(lengths > 0, lengths, np.nan)[cells.codes]


def scores_of(model: Model, x: Matrix) -> Floats | Ints:
    """Return the probability, the prediction, an SVM's margin or the likeliest of many classes, without an offset."""
    if model.labels and model.classes != 2:
        likeliest = [model.margins(x.take_rows(rows)).argmax(axis=0) for rows in row_ranges(x.rows, model.classes)]
        return np.concatenate([np.arange(0), *likeliest])
    margins = model.margins(x)
    probabilities = model.family.probabilities(margins)
    return without_round_off(model.family.mean(margins) if probabilities is None else probabilities[1])


def observed_scores(model: Model, scores: Any) -> Observed:
    return Coded(pa.array(model.labels.names, pa.string()), scores) if model.labels and model.classes != 2 else scores


def _aspects(design: Design) -> dict[str, Aspect]:
    """Choose what to watch of each column. One that is read in several ways gets the earliest in `_PRECEDENCE`."""
    aspects: dict[str, Aspect] = {}
    for term in design.everything:
        of_text = Aspect.LENGTHS if isinstance(term, Text) else Aspect.LEVELS
        if term.reads_dates:
            of_text = Aspect.GAPS
        for column in term.inputs if isinstance(term, ColumnTerm) else ():
            if column.kind is not Kind.VECTOR:
                aspect = Aspect.NUMBERS if column.kind is Kind.NUMBER else of_text
                aspects[column.name] = min(aspect, aspects.get(column.name, aspect), key=_PRECEDENCE.index)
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


def _largest_slots(model: Model) -> Ints:
    """Find the features of vectors with the largest coefficients, as ascending places among the model's weights."""
    design, weights = model.design, model.weights
    is_vector = np.array([any(column.kind is Kind.VECTOR for column in term.inputs) for term in design.terms])
    if not is_vector.any():
        return np.arange(0)
    sizes = np.abs(weights.standardised).max(axis=0) * is_vector[design.owners(weights.columns)]
    places = np.argpartition(-sizes, _MOST_SLOTS)[:_MOST_SLOTS] if len(sizes) > _MOST_SLOTS else np.arange(len(sizes))
    return np.sort(places[sizes[places] > 0])


def _picks(counts: Sequence[tuple[int, int]], size: int) -> dict[int, Ints]:
    """Draw a sample from batches with these numbers and rows. Return each batch's ranks among its own rows."""
    numbers, sizes = zip(*counts, strict=True)
    starts = np.cumsum([0, *sizes])
    ranks = np.sort(np.random.default_rng(0).choice(starts[-1], min(size, starts[-1]), replace=False, shuffle=False))
    parts = np.split(ranks, ranks.searchsorted(starts[1:-1]))
    return {number: part - start for number, part, start in zip(numbers, parts, starts, strict=False)}


def _training_rows(rows: LabelledCells | Block) -> tuple[int, int]:
    return rows.number, int(np.count_nonzero(are_training(rows)))


def _sampled_cells(
    rows: LabelledCells, picks: dict[int, Ints], numeric: list[str], textual: list[str]
) -> tuple[Any, ...]:
    """Return the picked numbers, the lows and the highs of all training rows, and the picked texts."""
    is_training = are_training(rows)
    picked = np.flatnonzero(is_training)[picks[rows.number]]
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
    """Record the hashes that occur in each hashed column, beside its number of filled cells."""
    frame, is_training = Frame(rows.cells), are_training(rows)
    found = []
    for key in keys:
        coded = frame.coded(key.column)
        cells = coded.counts(is_training) * coded.is_filled
        found.append((SeenValues.of(key.hashes(coded)[cells > 0]), int(cells.sum())))
    return tuple(found)


def _scores_and_slots(block: Block, picks: dict[int, Ints], model: Model, places: Ints) -> tuple[Any, Floats]:
    x = block.x.take_rows(np.flatnonzero(are_training(block))[picks[block.number]])
    return scores_of(model, x), x.take_columns(places).to_dense().T
