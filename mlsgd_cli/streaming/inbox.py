"""--predict: scoring the unlabelled files that arrive while a stream learns."""

from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.core.errors import DataError, counted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.opening import EmptyInputError
from mlsgd_cli.io.streams.landing import Arrival
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import RuntimeFactory
from mlsgd_cli.scoring.predictor import open_predictor, predict_to_file
from mlsgd_cli.settings.scoring import ScoreOptions


@dataclass(frozen=True)
class Inbox:
    """A folder of files to score, and where and how their predictions are written."""

    folder: Path
    outbox: Path
    writer: TableWriter
    options: ScoreOptions

    def score(
        self, arrival: Arrival, model: Model, new_runtime: RuntimeFactory, reporter: Reporter, on_error: str
    ) -> None:
        """Writes a file's predictions, unless it is still changing or has been scored since it last changed."""
        suffix = self.writer.suffix
        path = self.outbox / (arrival.file.within.removesuffix(suffix) + suffix)
        arrived = Path(arrival.file.name)
        if arrival.has_changed or (path.exists() and path.stat().st_mtime_ns >= arrived.stat().st_ctime_ns):
            return
        try:
            with new_runtime() as runtime:
                data = [arrival.file.source(runtime.read.encoding)]
                source, predictor = open_predictor(runtime, model, data, self.options, self.writer)
                path.parent.mkdir(parents=True, exist_ok=True)
                rows = predict_to_file(runtime, source, predictor, Output(path, overwrite=True).open())
        except DataError as error:
            if on_error == "stop" and not isinstance(error, EmptyInputError):
                raise
            reporter.warn(f"Not scored. {error}")
        else:
            reporter.warn(f"Scored {counted(rows, 'row')} into {path}.")
