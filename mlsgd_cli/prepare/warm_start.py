"""--initial-model: another model's coefficients, lined up with today's features and classes."""

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import InputError, Reporter, counted, flag, listing
from mlsgd_cli.families.family import Family
from mlsgd_cli.model import Model
from mlsgd_cli.training.scaling import Coefficients


def starting_point(initial: Model, unfitted: Model, reporter: Reporter) -> Coefficients:
    """Return the initial model's coefficients for the new model's features and classes, with 0 for those it lacks."""
    check_same_kind(initial, unfitted.family)
    columns = unfitted.weights.columns
    coefficients, matched = initial.coefficients_for(unfitted.design, columns)
    if not matched:
        raise InputError("The initial model has no feature in common with the data.")
    if matched < len(columns):
        reporter.warn(f"{counted(len(columns) - matched, 'feature')} not in the initial model will start from zero.")
    intercepts = initial.weights.intercepts
    if not (initial.labels and unfitted.labels):
        return coefficients, intercepts
    known = initial.labels.numbers(pa.array(unfitted.labels.names))
    if initial.labels.are_class_numbers and not initial.training and initial.classes == unfitted.classes:
        known = np.arange(unfitted.classes, dtype=float)  # A bare Spark model knows its classes by number only.
    is_known = known >= 0
    if not (is_known.any() if unfitted.multinomial else is_known.all()):
        raise InputError(
            f"The initial model's labels are {listing(initial.labels.names)}, and the data's are "
            f"{listing(unfitted.labels.names)}."
        )
    if not unfitted.multinomial:
        sign = known[1] - known[0]
        return sign * coefficients, sign * intercepts
    rows = np.where(is_known, known, 0).astype(np.intp)
    return np.where(is_known[:, None], coefficients[rows], 0), np.where(is_known, intercepts[rows], 0)


def check_same_kind(initial: Model, family: Family) -> None:
    if initial.family.kind != family.kind:
        raise InputError(f"{flag('initial-model')} is a {initial.family.kind} model, and this is a {family.kind} fit.")
