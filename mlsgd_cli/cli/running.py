"""Steps that several commands take. The heavy imports happen here, so that --help does without them."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlsgd_cli.cli import results
from mlsgd_cli.cli.options import Flags, filled
from mlsgd_cli.cli.process import allow_pandas
from mlsgd_cli.cli.terminal import Section, Terminal
from mlsgd_cli.core.errors import GateError, UsageError
from mlsgd_cli.core.settings.deciding import Thresholds
from mlsgd_cli.core.settings.reading import ReadOptions
from mlsgd_cli.core.settings.running import EngineOptions

if TYPE_CHECKING:
    from mlsgd_cli.io.atomic import Output
    from mlsgd_cli.model import Model
    from mlsgd_cli.workflows.shared.runtime import Runtime
    from mlsgd_cli.workflows.train import Trained


def require_extra(extra: str, flag: str, *modules: str) -> None:
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{flag} needs the extra mlsgd[{extra}] ({error.name} is missing). In the mlsgd checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error


@contextmanager
def runtime(flags: Flags, terminal: Terminal) -> Iterator["Runtime"]:
    from mlsgd_cli.workflows.shared.runtime import started

    options = filled(EngineOptions, flags)
    if options.engine == "dask":
        allow_pandas()
        require_extra("dask", "--engine dask", "distributed")
    with started(filled(ReadOptions, flags), options, terminal) as running:
        yield running


def model_to_apply(path: Path, flags: Flags) -> "Model":
    """The saved model, under the thresholds of the command line if there are any."""
    from mlsgd_cli.workflows.shared.models import load_model

    rule, model = filled(Thresholds, flags), load_model(path)
    model.family.check_rule(rule, model.classes)
    return replace(model, rule=rule) if rule else model


def report_output(flags: Flags, *folders: Path | None) -> "Output | None":
    """`folders` are the command's other outputs. Each is replaced whole, so a report inside one would be lost."""
    from mlsgd_cli.io.atomic import Output

    if flags["report"] is None:
        return None
    require_extra("report", "--report", "jinja2", "matplotlib")
    if any(folder and flags["report"].resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise UsageError("--report must lie outside the command's other outputs.")
    return Output(flags["report"], flags["overwrite"])


def publish(
    trained: "Trained",
    output: "Output",
    user: Terminal,
    more_fields: Callable[[], dict[str, Any]] = dict,
    first_sections: Callable[[], list[Section]] = list,
) -> None:
    """Save the model unless a gate has failed. The result is printed either way."""
    from mlsgd_cli.workflows.shared.models import save_model

    if not trained.failures:
        save_model(trained.model, output)
    user.finished("saving")
    user.result(
        lambda: results.trained_fields(trained) | more_fields(),
        lambda: first_sections() + results.trained_sections(trained),
    )
    fail_gates(trained.failures, f" {output.path} was not written.")


def fail_gates(failures: list[str], consequence: str = "") -> None:
    if failures:
        raise GateError(f"Gate failed: {'; '.join(failures)}.{consequence}")
