"""The settings that train a model again: saved with it under the flags' names, and written as --config reads them."""

import json
from collections.abc import Mapping
from typing import Any

from mlsgd_cli.core import InputError, Reporter, flag
from mlsgd_cli.model import Model
from mlsgd_cli.settings.commands import READING, settings_for
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.reading import ReadOptions, RowOptions
from mlsgd_cli.terms import Levels


def settings_of(job: TrainJob, read: ReadOptions) -> dict[str, Any]:
    """Return the settings to save beside `params`: those that shape the model, and not files, gates or machines."""
    hold_out = job.hold_out
    split: dict[str, Any] = {"validation_fraction": hold_out.validation_fraction, "refit": hold_out.refit}
    if hold_out.folds:
        split |= {"folds": hold_out.folds, "horizon": hold_out.horizon}
    if hold_out.validation_fraction or (hold_out.folds and not hold_out.validation):
        split |= {"choose_threshold": hold_out.choose_threshold}
    lists = {key: value for key, value in vars(job.params).items() if isinstance(value, tuple)}
    reading = vars(read) | {"delta_version": None}
    inference = {"standard_errors": job.standard_errors, "reference": job.reference}
    return row_settings(job.rows) | _spelled(lists | inference | vars(job.columns) | reading | split)


def row_settings(rows: RowOptions) -> dict[str, Any]:
    where = " AND ".join(f"({text})" if rows.where[1:] else text for text in rows.where)
    return {name: value for name, value in {"where": where, "compute": list(rows.compute)}.items() if value}


def _spelled(by_key: Mapping[str, Any]) -> dict[str, Any]:
    return {
        setting.name: list(map(setting.kind.spell, value)) if setting.is_list else setting.kind.spell(value)
        for setting in settings_for("train")
        if (value := by_key.get(setting.field)) not in (None, (), setting.default)
    }


def explicit_settings(model: Model, reporter: Reporter) -> dict[str, Any]:
    """Return all the settings that train the model again, under the flags' names."""
    if not model.training:
        raise InputError("Spark saved this model, so it holds no settings of mlsgd's. inspect lists Spark's own.")
    if "batches" in model.training:
        reporter.warn(
            f"This model was streamed. train fits the same features to all rows at once, with no {flag('half-life')}."
        )
    if model.settings is None:
        reporter.warn(
            "The mlsgd that saved this model kept neither its hold-out nor how its files were read. Add those flags."
        )
    fitting = FitParams.from_spark_names(model.params)
    params = {key: value for key, value in fitting.items() if not isinstance(value, list | tuple)}
    saved = _from_the_features(model) if model.settings is None else model.settings
    is_implied = "choose-threshold" in saved or model.rule.threshold == model.family.default_threshold
    rule = {} if is_implied else _spelled(vars(model.rule))
    return {"algorithm": model.algorithm} | _spelled(params) | {**saved} | rule


def _from_the_features(model: Model) -> dict[str, Any]:
    """Work out the settings of a model in format version 1, which has plain columns and vectors only."""
    design, vector = model.design, model.design.lone_vector
    levels = [term for term in design.terms if isinstance(term, Levels)]
    values: dict[str, Any] = {"null_values": design.null_values, "header": design.headerless_columns is None}
    values["positive_label"] = model.labels.names[1] if model.labels and model.classes == 2 else None
    if vector and vector.index_base is not None:
        return _spelled(values | {"index_base": vector.index_base, "num_features": vector.size})
    values |= {"label_col": model.label_col, "weight_col": model.weight_col, "id_cols": model.id_cols}
    values |= {"feature_cols": tuple(design.columns), "categorical_cols": tuple(term.column for term in levels)}
    return _spelled(values | {"max_categories": max((len(term.levels) for term in levels), default=None)})


def as_toml(settings: Mapping[str, Any]) -> str:
    """Write a settings file. How files are read serves every command, and the rest goes under [train]."""
    reading = {setting.name for setting in READING}
    shared = [_line(name, value) for name, value in settings.items() if name in reading]
    training = [_line(name, value) for name, value in settings.items() if name not in reading]
    return "\n".join([*shared, "\n[train]" if shared else "[train]", *training, ""])


def _line(name: str, value: Any) -> str:
    line = f"{name} = {_toml(value)}"
    if isinstance(value, list) and len(line) > 100:  # An item on each line, so that a change to one is a small diff.
        return "\n".join([f"{name} = [", *(f"    {_toml(item)}," for item in value), "]"])
    return line


def _toml(value: object) -> str:
    """Spell a value in TOML, which is its JSON but for the characters that JSON leaves unescaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(character if character.isprintable() else f"\\U{ord(character):08X}" for character in text)
