"""A fitted model, and opening a saved one."""

from __future__ import annotations

import os
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from mlsgd._call import call
from mlsgd._data import Data, Location, is_pandas
from mlsgd._keywords import DriftKeywords, EffectsKeywords, EvaluateKeywords, ExportKeywords, PredictKeywords
from mlsgd._settings import checked, showing_keywords
from mlsgd_cli import model as core
from mlsgd_cli.core import counted, listing, location, shown
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.metrics.gates import failures
from mlsgd_cli.report.coefficients import inference_table, largest_coefficients, listed_columns
from mlsgd_cli.report.fields import drift_fields, evaluation_fields, inspected_fields, model_fields
from mlsgd_cli.saving.folders import load_model, model_output, save_model
from mlsgd_cli.saving.settings import explicit_settings
from mlsgd_cli.settings.commands import settings_for
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.scoring import ScoreOptions
from mlsgd_cli.settings.values import InMemory
from mlsgd_cli.store.folder import model_files, read_model
from mlsgd_cli.workflows.drift import run_drift
from mlsgd_cli.workflows.effects import run_effects
from mlsgd_cli.workflows.evaluate import run_evaluate
from mlsgd_cli.workflows.export import as_pipeline, as_sql
from mlsgd_cli.workflows.predict import predictions

if TYPE_CHECKING:
    import pandas as pd

_TERMS_SHOWN = 5
_ROW_NUMBER = "mlsgd row number"


class Model:
    """A fitted model, from `train`, `tune` or `load`. It never changes, so threads can share it."""

    def __init__(self, _model: core.Model, _result: dict[str, Any] | None = None) -> None:
        self._model, self._result = _model, _result

    @property
    def result(self) -> dict[str, Any] | None:
        """What `train --json` or `tune --json` would have printed. None for a model that was loaded."""
        return deepcopy(self._result)

    @showing_keywords(settings_for("predict"))
    def predict(self, data: Data, **keywords: Unpack[PredictKeywords]) -> pd.DataFrame:
        """Score each row, with the columns of `mlsgd predict`, on the input's index if it has one."""
        with call() as user, checked("predict", data, keywords, self._model) as settings:
            is_filtered_frame = is_pandas(data) and bool(settings.value("where"))
            table = predictions(_with_row_numbers(settings) if is_filtered_frame else settings, user)
        labels = self._model.labels
        if labels and sorted(labels.names) == ["false", "true"]:
            position = table.schema.get_field_index("prediction")
            table = table.set_column(position, "prediction", table[position].cast(pa.bool_()))
        scored = table.to_pandas()
        if is_pandas(data):
            frame: pd.DataFrame = data
            if is_filtered_frame:
                frame = frame.iloc[scored.pop(_ROW_NUMBER).astype(int)]
            scored.index = frame.index
            options = settings.group(ScoreOptions)
            kept = [] if options.escape_formulas else [*self._model.id_cols, *options.keep_cols]
            for name in scored.columns.intersection(frame.columns).intersection(kept):
                scored[name] = frame[name].array  # Arrow does not know all of pandas' types.
        return scored

    @showing_keywords(settings_for("evaluate"))
    def evaluate(self, data: Data, **keywords: Unpack[EvaluateKeywords]) -> dict[str, Any]:
        """Return what `mlsgd evaluate --json` would print. A failed gate raises GateError with that as `result`."""
        with call() as user, checked("evaluate", data, keywords, self._model) as settings:
            result = run_evaluate(settings, user)
            return user.result(evaluation_fields(result), result.failures)

    @showing_keywords(settings_for("drift"))
    def drift(self, data: Data, **keywords: Unpack[DriftKeywords]) -> dict[str, Any]:
        """Return what `mlsgd drift --json` would print. A failed gate raises GateError with that as `result`."""
        with call() as user, checked("drift", data, keywords, self._model) as settings:
            result = run_drift(settings, user)
            return user.result(drift_fields(result), failures(result.verdicts))

    @showing_keywords(settings_for("effects"))
    def effects(self, data: Data | None = None, **keywords: Unpack[EffectsKeywords]) -> pd.DataFrame:
        """Return the table of `mlsgd effects`. Any information values are in its `attrs["informationValue"]`."""
        with call() as user, checked("effects", data, keywords, self._model) as settings:
            table = run_effects(settings, user)
        frame = TableWriter("parquet", settings.value("escape_formulas")).render(table.as_arrow()).body.to_pandas()
        if table.information_values is not None:
            frame.attrs["informationValue"] = table.information_values
        return frame

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that train this model again, as `mlsgd inspect --as-config` prints them."""
        with call() as user:
            settings = deepcopy(explicit_settings(self._model, user))
        return {name.replace("-", "_"): value for name, value in settings.items()}

    def inspect(self) -> dict[str, Any]:
        """Return what `mlsgd inspect --json` would print."""
        with call() as user:
            return user.result(inspected_fields(self._model), [])

    @property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients by feature name, in the data's own units: one column, or one for each of many classes."""
        import pandas as pd

        columns = listed_columns(self._model)
        names = pd.Index(self._model.design.names(columns.tolist()), name="feature")
        return pd.DataFrame(self._model.weights.at(columns).T, names, self.intercepts.index)

    @property
    def intercepts(self) -> pd.Series:
        """The intercept of each column of `coefficients`."""
        import pandas as pd

        model = self._model
        names = list(model.labels.names) if model.labels and model.multinomial else ["coefficient"]
        return pd.Series(model.weights.intercepts, names, name="intercept", copy=True)

    @property
    def standard_errors(self) -> pd.DataFrame | None:
        """The table that `mlsgd inspect` shows, by feature name. None unless it was trained with `standard_errors`."""
        import pandas as pd

        if self._model.inference is None:
            return None
        header, rows = inference_table(self._model, self._model.inference)
        return pd.DataFrame(rows, columns=header).set_index("feature")

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the folder that the command and Spark read. It appears whole or not at all."""
        with call():
            save_model(self._model, model_output(location(os.fsdecode(path)), overwrite))

    @showing_keywords(settings_for("export"))
    def to_sql(self, **keywords: Unpack[ExportKeywords]) -> str:
        """Return one SELECT in `dialect` that scores `table` as `predict` does."""
        with call() as user, checked("export", None, keywords, self._model) as settings:
            return as_sql(settings, user)[1]

    def to_pipeline(self, path: Location, *, overwrite: bool = False) -> None:
        """Write a Spark PipelineModel that scores the raw table."""
        with call() as user, checked("export", None, {}, self._model) as settings:
            as_pipeline(settings.updated(overwrite=overwrite), location(os.fsdecode(path)), user)

    def __repr__(self) -> str:
        model = self._model
        facts = [f"{model.algorithm} model of {model.label_col!r}"]
        if model.labels:
            facts.append(f"classes {listing(model.labels.names, 6)}")
        facts.append(f"{counted(model.design.width, 'feature')}, {model_fields(model)['nonZero']:,} non-zero")
        if "rows" in model.training:
            facts.append(counted(model.training["rows"], "row"))
        largest = largest_coefficients(model, _TERMS_SHOWN)
        names = [f"{shown(one.feature)} ({shown(one.label)})" if one.label else shown(one.feature) for one in largest]
        width = max(map(len, names), default=0)
        lines = [f"\n  {name:{width}}  {one.value: .6g}" for name, one in zip(names, largest, strict=True)]
        return f"<mlsgd.Model: {'; '.join(facts)}{''.join(lines)}>"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model in its saved format, so that later releases open it."""
        return {"files": model_files(self._model), "result": self._result}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with call():
            self._model, self._result = read_model(state["files"], "in this pickle"), state["result"]


def _with_row_numbers(settings: Settings) -> Settings:
    """Have the rows' positions copied to the output, so that those that a filter keeps can be given their index."""
    (table,) = settings.data
    assert isinstance(table, InMemory)
    numbered = replace(table, columns=table.columns.append_column(_ROW_NUMBER, pa.arange(0, len(table.columns))))
    return replace(settings.updated(keep_cols=(*settings.value("keep_cols"), _ROW_NUMBER)), data=(numbered,))


def load(path: Location) -> Model:
    """Open a model that mlsgd or Spark saved."""
    with call():
        return Model(load_model(location(os.fsdecode(path))))
