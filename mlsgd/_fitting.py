"""The calls that fit a model."""

from typing import Unpack

from mlsgd._call import call
from mlsgd._data import Data
from mlsgd._keywords import TrainKeywords, TuneKeywords
from mlsgd._model import Model
from mlsgd._settings import checked, showing_keywords
from mlsgd_cli.report.fields import trained_fields
from mlsgd_cli.settings.commands import settings_for
from mlsgd_cli.workflows.train import run_train
from mlsgd_cli.workflows.tune import run_tune


@showing_keywords(settings_for("train"))
def train(data: Data, **keywords: Unpack[TrainKeywords]) -> Model:
    """Fit a model, as `mlsgd train` does. If a gate fails, GateError is raised and there is no model."""
    with call() as user, checked("train", data, keywords) as settings:
        trained = run_train(settings, user)
        return Model(trained.model, user.result(trained_fields(trained), trained.failures))


@showing_keywords(settings_for("tune"))
def tune(data: Data, **keywords: Unpack[TuneKeywords]) -> Model:
    """Choose the penalty by cross-validation, as `mlsgd tune` does. The model's `result` holds the search."""
    with call() as user, checked("tune", data, keywords) as settings:
        trained = run_tune(settings, user)
        return Model(trained.model, user.result(trained_fields(trained), trained.failures))
