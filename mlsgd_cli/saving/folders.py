"""Model folders, on disk or in S3."""

from dataclasses import replace
from pathlib import Path

from mlsgd_cli.core import Address, InputError, Location
from mlsgd_cli.io.atomic import Output, read_folder, recover
from mlsgd_cli.io.partitions import is_hidden
from mlsgd_cli.model import Model
from mlsgd_cli.settings.deciding import Thresholds
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.store.folder import SUBFOLDERS, is_saved_model, model_files, read_model


def read_model_files(path: Location) -> dict[str, bytes]:
    if isinstance(path, Address):
        from mlsgd_cli.io.s3.reading import read_prefix

        files = read_prefix(path, SUBFOLDERS)
        if not files:
            raise InputError(f"The model {path} does not exist.")
        return files
    recover(path.resolve())
    if not path.is_dir():
        fault = "is a file, and a model is a folder" if path.exists() else "does not exist"
        raise InputError(f"The model {path} {fault}.")
    return read_folder(path, SUBFOLDERS)


def is_absent(path: Location) -> bool:
    if isinstance(path, Address):
        from mlsgd_cli.io.s3.reading import read_prefix

        return not read_prefix(path, ["metadata"])
    recover(path.resolve())
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def load_model(path: Location) -> Model:
    return read_model(read_model_files(path), str(path))


def model_to_apply(settings: Settings) -> Model:
    """Load the run's model, unless Python has done so, and give it the run's thresholds if there are any."""
    rule = settings.group(Thresholds)
    loaded = settings.model if isinstance(settings.model, Model) else load_model(settings.model)
    loaded.family.check_rule(rule, loaded.classes)
    return replace(loaded, rule=rule) if rule else loaded


def model_output(path: Location, overwrite: bool) -> Output:
    return Output(path, overwrite, _holds_only_a_model)


def save_model(model: Model, output: Output) -> None:
    output.write_folder(model_files(model))


def _holds_only_a_model(folder: Path) -> bool:
    """Tell whether the folder may be replaced. Anything in it but a model is someone's, and would be lost."""
    names = {entry.name for entry in folder.iterdir() if not (is_hidden(entry.name) and entry.suffix == ".crc")}
    return names <= {*SUBFOLDERS, "_SUCCESS", ".DS_Store"} and is_saved_model(read_folder(folder, ["metadata"]))
