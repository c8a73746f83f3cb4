"""`export`: a saved model in a form that another system scores."""

from typing import Any

from mlsgd_cli.export.spark_pipeline import pipeline_files
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.workflows.shared.models import load_model, model_output


def export(flags: Flags) -> dict[str, Any]:
    output = model_output(flags["output"], flags["overwrite"])
    model = load_model(flags["model"])
    output.write_folder(pipeline_files(model))
    return {"output": str(flags["output"]), "inputCols": model.design.columns}
