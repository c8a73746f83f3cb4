"""Spark MLlib's linear models, with no JVM. Keywords are the command's flags: `--reg-param` is `reg_param`.

    model = mlsgd.train(frame, label_col="Churn", reg_param=0.01)
    model.predict(tomorrow)

The names in `__all__` and the estimators in `mlsgd.sklearn` are the whole interface.
"""

from mlsgd._errors import DataError, GateError, Notice, UsageError
from mlsgd._fitting import train, tune
from mlsgd._model import Model, load
from mlsgd_cli import __version__

__all__ = ["DataError", "GateError", "Model", "Notice", "UsageError", "__version__", "load", "train", "tune"]

# Pickles and tracebacks then hold the public names, which stay when the files move.
for _public in DataError, GateError, Model, Notice, UsageError:
    _public.__module__ = __name__
