"""Model folders on disk."""

from pathlib import Path

from mlsgd_cli.core.errors import DataError
from mlsgd_cli.export.spark_pipeline import pipeline_files
from mlsgd_cli.io.atomic import Output, read_folder, recover
from mlsgd_cli.io.sources import is_hidden
from mlsgd_cli.model import Model
from mlsgd_cli.store.folder import SUBFOLDERS, is_saved_model, model_files, read_model


def read_model_files(path: Path) -> dict[str, bytes]:
    recover(path.resolve())
    if not path.is_dir():
        found = "is a file, and a model is a folder" if path.exists() else "does not exist"
        raise DataError(f"The model {path} {found}.")
    return read_folder(path, SUBFOLDERS)


def load_model(path: Path) -> Model:
    return read_model(read_model_files(path), str(path))


def model_output(path: Path, overwrite: bool) -> Output:
    return Output(path, overwrite, _holds_only_a_model)


def save_model(model: Model, output: Output) -> None:
    output.write_folder(model_files(model))


def export_pipeline(model: Path, output: Output) -> Model:
    loaded = load_model(model)
    output.write_folder(pipeline_files(loaded))
    return loaded


def _holds_only_a_model(folder: Path) -> bool:
    """Anything else in it is someone's, and replacing the folder would lose it."""
    litter = ("_SUCCESS", ".DS_Store")
    strangers = (
        entry.name not in (*SUBFOLDERS, *litter) and not (is_hidden(entry.name) and entry.suffix == ".crc")
        for entry in folder.iterdir()
    )
    return not any(strangers) and is_saved_model(read_folder(folder, ["metadata"]))
