"""--curves: a ranking's ROC, precision-recall and threshold curves, as a folder of CSV files."""

import pyarrow as pa

from mlsgd_cli.core import Location
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.io.writers import TableWriter
from mlsgd_cli.metrics.ranking import ThresholdCurve

_CURVE_FILES = ("roc.csv", "pr.csv", "thresholds.csv")


def curves_output(path: Location, overwrite: bool) -> Output:
    return Output(path, overwrite, lambda folder: all(entry.name in _CURVE_FILES for entry in folder.iterdir()))


def write_curves(curve: ThresholdCurve, output: Output) -> None:
    tables = (
        pa.table(list(curve.roc()), ["fpr", "tpr"]),
        pa.table(list(curve.pr()), ["recall", "precision"]),
        pa.table(
            [curve.thresholds, curve.precision, curve.recall, curve.f_measure],
            ["threshold", "precision", "recall", "fMeasure"],
        ),
    )
    writer = TableWriter()
    with output.staged() as folder:
        folder.mkdir()
        for name, table in zip(_CURVE_FILES, tables, strict=True):
            with (folder / name).open("wb") as file:
                writer.write((writer.render(pa.table(part)) for part in table.to_batches(1 << 17)), file)
