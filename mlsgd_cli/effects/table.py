"""The effects as one table, with their relativities and points, and what some data holds in each row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import Reporter, SettingError, flag, listing, quoted
from mlsgd_cli.data import Floats
from mlsgd_cli.effects.column import ColumnEffect
from mlsgd_cli.effects.cross import CrossEffect
from mlsgd_cli.effects.effect import Effect, Rows
from mlsgd_cli.effects.listing import effects_of
from mlsgd_cli.effects.words import WordEffect
from mlsgd_cli.families.binomial import Binomial
from mlsgd_cli.model import Model
from mlsgd_cli.settings.scoring import Scale
from mlsgd_cli.terms import Numeric, Text


class Observed(NamedTuple):
    """What some data holds in each row of one effect. The means are NaN where it has no rows."""

    rows: Floats
    actual: Floats  # Classes x rows, as is the next.
    predicted: Floats


class Part(NamedTuple):
    """The rows of the table that belong to one effect, or to the base."""

    effect: Effect | None
    rows: Rows
    observed: Observed | None = None


@dataclass(frozen=True)
class EffectTable:
    model: Model
    parts: Sequence[Part]  # The base comes first.
    scale: Scale | None
    information_values: dict[str, float | None] | None = None

    @classmethod
    def of(cls, model: Model, scale: Scale | None, reporter: Reporter) -> "EffectTable":
        model = _for_points(model) if scale else model
        effects = effects_of(model)
        if scale and (others := [effect.column for effect in effects if not effect.is_steps]):
            raise SettingError(
                f"{flag('points')} needs a model that is all steps, and {listing(others, 6)} would not be. Train with "
                f"{flag('auto')} {flag('max-bins', 6)}, or give each column of numbers a term bins(COLUMN)."
            )
        _warn_of_omissions(model, effects, reporter)
        base = Part(None, Rows.of("base", model.weights.intercepts[:, None]))
        return cls(model, [base, *(Part(effect, effect.rows) for effect in effects if effect.is_listed)], scale)

    @property
    def classes(self) -> Sequence[str]:
        """The classes that have effects of their own. There are none unless the model is multinomial."""
        return self.model.labels.names if self.model.labels and self.model.multinomial else ()

    def numbers(self, part: Part) -> dict[str, Floats]:
        """Return a part's columns of numbers, from `effect` on. Each is classes x rows, with NaN for an empty cell."""
        effects = part.rows.effects + 0.0
        columns = {"effect": effects}
        if self.model.family.link.name in ("log", "logit") or self.model.multinomial:
            with np.errstate(over="ignore"):
                columns["relativity"] = np.exp(effects)
        if self.scale:
            base, odds, doubling = self.scale
            per_unit = doubling / math.log(2)
            columns["points"] = np.round((0 if part.effect else base - per_unit * math.log(odds)) - per_unit * effects)
        if part.observed:
            columns |= {name: np.broadcast_to(own, effects.shape) for name, own in part.observed._asdict().items()}
        if any(isinstance(own.effect, WordEffect) for own in self.parts):
            rarity = part.effect.text.rarity if isinstance(part.effect, WordEffect) else np.nan
            columns["idf"] = np.broadcast_to(rarity, effects.shape)
        return columns

    def as_arrow(self) -> pa.Table:
        return pa.concat_tables(map(self._part_as_arrow, self.parts)).combine_chunks()

    def _part_as_arrow(self, part: Part) -> pa.Table:
        rows, count = part.rows, len(part.rows.kinds)
        classes, places = np.divmod(np.arange(rows.effects.size), count)
        columns = {"class": pa.array(self.classes, pa.string()).take(classes)} if self.classes else {}
        columns["column"] = pa.repeat(pa.scalar(part.effect.column if part.effect else None, pa.string()), len(places))
        columns |= {"kind": pa.array(rows.kinds, pa.string()).take(places), "value": rows.values.take(places)}
        for name, values in {"from": rows.lows[places], "to": rows.highs[places], **self.numbers(part)}.items():
            cells = pa.array(values.ravel(), mask=np.isnan(values.ravel()))
            columns[name] = cells.cast(pa.int64()) if name in ("points", "rows") else cells
        return pa.table(columns)


def _for_points(model: Model) -> Model:
    """Return the model with one margin, the log odds of the positive class, or refuse it."""
    if model.classes != 2 or not model.family.has_probabilities:
        raise SettingError(f"{flag('points')} needs a logistic model of two classes.")
    if model.offset:
        raise SettingError(f"{flag('points')} needs a model without an offset, which is no step.")
    weights = model.weights
    if model.multinomial:
        coefficients, intercepts = np.diff(weights.coefficients, axis=0), np.diff(weights.intercepts)
        model = replace(
            model, family=Binomial(), weights=replace(weights, coefficients=coefficients, intercepts=intercepts)
        )
    if not np.isfinite(model.weights.intercepts).all():
        raise SettingError(f"{flag('points')} needs finite odds, and this model was trained on one class.")
    return model


def _warn_of_omissions(model: Model, effects: Sequence[Effect], reporter: Reporter) -> None:
    if left_out := [effect.terms[0].spelling for effect in effects if not effect.is_listed]:
        reporter.warn(
            f"Hashes and vectors are left out, so the table is not the whole margin: {listing(left_out)}. "
            "inspect lists their coefficients."
        )
    crosses = (effect for effect in effects if isinstance(effect, CrossEffect))
    if worded := [own.column for own in crosses if any(isinstance(part, Text) for part in own.cross.parts)]:
        reporter.warn(
            f"A word in a cross counts by its share of the text, which the table does not give: {listing(worded)}."
        )
    if gapped := [own.column for own in effects if isinstance(own, ColumnEffect) and own.has_several_gaps]:
        reporter.warn(
            f"The model scores the spellings of a gap differently, and the table has the commonest: {listing(gapped)}."
        )
    if model.offset:
        name = quoted(model.offset.column)
        use = f"is for one unit of {name}" if model.offset.is_exposure else f"leaves out the offset {name}"
        reporter.warn(f"The table {use}, as predict {flag('no-offset')} does.")
    fills = [term for term in model.design.terms if isinstance(term, Numeric) and term.truncates and term.fill]
    if cut := [term.column for term in fills if not float(term.fill or 0).is_integer()]:
        reporter.warn(
            f"The rows of gaps are for columns of fractions. Among integers, Spark cuts its fill: {listing(cut)}."
        )
