"""A number that has been through a 32-bit float: 0.7 comes back as 0.699999988079071."""

import numpy as np

WRITTEN_DIGITS = 10  # A 32-bit float that needs more than these is taken for a copy of a shorter number.


def float32_twin(value: float) -> float | None:
    """Return a number's other form, the long for the short or the short for the long. None if it is neither."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    short, long = float(str(single)), float(single)
    if value not in (short, long) or float(f"{long:.{WRITTEN_DIGITS}g}") == long:
        return None
    return long if value == short else short


def with_float32_twins(values: list[float]) -> list[float]:
    return [*values, *(twin for twin in map(float32_twin, values) if twin is not None and twin not in values)]
