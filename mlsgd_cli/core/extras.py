"""Optional dependencies."""

import importlib

from mlsgd_cli.core.errors import SettingError


def require_extra(extra: str, user: str, *modules: str) -> None:
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError as error:
        raise SettingError(missing_extra(extra, user, error)) from error


def missing_extra(extra: str, user: str, error: ImportError) -> str:
    return (
        f"{user} needs the extra mlsgd[{extra}] ({error.name} is missing). In the mlsgd checkout, run: "
        f'pip install ".[{extra}]"'
    )
