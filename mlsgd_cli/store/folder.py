"""A whole model folder, to and from a Model."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from mlsgd_cli.core import InputError, MlsgdError, quoted
from mlsgd_cli.model import Model
from mlsgd_cli.store import schema
from mlsgd_cli.store.checks import check_types
from mlsgd_cli.store.spark.linear import LINEAR_MODELS, linear_files, read_linear
from mlsgd_cli.store.spark.pipeline import BEST_MODEL, PIPELINE, best_of, read_pipeline, stages_of
from mlsgd_cli.store.spark.stage import PACKAGE, Files, Stage, under

SUBFOLDERS = ("metadata", "data", "stages", "mlsgd", BEST_MODEL)
_EMBEDDED = "mlsgd/model/"
# Damage can show as almost any error, since the files decide which keys and shapes are looked up.
_SIGNS_OF_DAMAGE = ValueError, ArithmeticError, RecursionError, LookupError, TypeError, AttributeError, OSError


def model_files(model: Model) -> dict[str, bytes]:
    vector = model.design.lone_vector
    columns = {"featuresCol": vector.column} if vector else {}
    return linear_files(model, columns, mlsgd=schema.describe(model)) | schema.extra_files(model)


def embedded_files(model: Model) -> dict[str, bytes]:
    """Return the files that make an exported pipeline open here as the model that it came from."""
    return {_EMBEDDED + name: content for name, content in model_files(model).items()}


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """Report the errors of reading a model as faults of that model."""
    try:
        yield
    except MlsgdError as error:
        raise InputError(f"Cannot use the model {name}: {str(error).rstrip('.')}.") from error
    except (*_SIGNS_OF_DAMAGE, pa.ArrowException) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".\n")
        raise InputError(f"The model {name} is damaged: {detail}.") from error


def read_model(files: Files, name: str) -> Model:
    with damage_reported(name):
        model = _read(best_of(Stage(under(files, _EMBEDDED) or files)))
        check_types(model)
        return model


def _read(stage: Stage) -> Model:
    saved = schema.saved_part(stage)
    if stage.kind not in (PIPELINE, *LINEAR_MODELS):
        raise InputError(f"{quoted(stage.kind)} is not a fitted linear model or pipeline")
    if saved is None:
        return read_pipeline(stage) if stage.kind == PIPELINE else read_linear(stage)
    (linear,) = [s for s in stages_of(stage) if s.kind in LINEAR_MODELS] if stage.kind == PIPELINE else [stage]
    return schema.restore(read_linear(linear), saved, stage.files)


def is_saved_model(files: Files) -> bool:
    """Whether these files are a model's. Only the metadata counts, so that a damaged model can be replaced."""
    return any(PACKAGE.encode() in content for content in under(files, "metadata/").values())
