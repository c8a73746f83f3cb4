"""The warning that a model does worse on new rows than one without features would."""

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.model import Model

_ROUND_OFF = 1e-6


def losses(model: Model, margins: Floats, block: Block) -> Floats:
    """Returns the weighted loss of the model and of the training rows' best constant, or zeros if none was saved."""
    if not (model.profile and model.profile.baseline):
        return np.zeros(2)
    constant = np.zeros_like(margins) + np.array(model.profile.baseline)[:, None]
    constant += 0 if block.offset is None else block.offset
    with np.errstate(all="ignore"):
        return np.array(
            [block.weight @ model.family.value_and_slope(m, block.y)[0] for m in (margins.copy(), constant)]
        )


def warn_if_worse(sums: Floats, model: Model, rows: str, reporter: Reporter) -> None:
    ours, constant = sums.tolist()
    if ours - constant > _ROUND_OFF * abs(constant):
        guess = "base rate" if model.labels else "mean"
        reporter.warn(
            f"On {rows} the model scores worse than always predicting the training {guess} would. It is overfitted "
            "(try tune, or a larger --reg-param), or these rows differ from the training rows."
        )
